# A row that a subscription gives a NULL period is computed and checked with the period that is stored.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node create_database);
use Test::More;

my $node = start_node('main', 'wal_level = logical');

create_database($node, 'copy');
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE stay (id int PRIMARY KEY, valid_from timestamptz, valid_to timestamptz);
INSERT INTO stay VALUES (1, NULL, NULL), (2, '2020-01-01', '2021-01-01');
CREATE PUBLICATION stays FOR TABLE stay;
SELECT pg_create_logical_replication_slot('stays', 'pgoutput');
SQL
my $source = $node->connstr('postgres') =~ s/'/''/gr;
$node->safe_psql('copy', <<"SQL");
CREATE TABLE stay (
	id int PRIMARY KEY, valid_from timestamptz, valid_to timestamptz CONSTRAINT ends CHECK (id < 10 OR valid_to < 'infinity'),
	span tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED) USING relata;
CREATE SUBSCRIPTION stays CONNECTION '$source' PUBLICATION stays WITH (create_slot = false, disable_on_error);
SQL
$node->wait_for_subscription_sync(undef, undef, 'copy');
$node->safe_psql('postgres',
	'INSERT INTO stay VALUES (3, NULL, NULL); UPDATE stay SET valid_from = NULL, valid_to = NULL WHERE id = 2'
);
$node->wait_for_catchup('stays');
is( $node->safe_psql(
		'copy', 'SELECT count(*), bool_and(span = tstzrange(valid_from, valid_to)) FROM stay'),
	'4|t',
	'generated columns agree with the period');

$node->safe_psql('postgres', 'INSERT INTO stay VALUES (10, NULL, NULL)');
$node->wait_for_log(qr/violates check constraint "ends"/);
is($node->safe_psql('copy', 'SELECT count(*) FROM stay WHERE id = 10'),
	0, 'a constraint refuses the open end');

done_testing();
