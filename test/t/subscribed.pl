# A relata table cannot subscribe to the live rows of another, however the two come to meet.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $node = start_node('main', 'wal_level = logical', 'wal_retrieve_retry_interval = 20ms');
my $refused = qr/relata table "person" cannot subscribe to the live rows of another/;
my $subscribe =
  'CREATE SUBSCRIPTION people CONNECTION $$' . $node->connstr('postgres') . '$$ PUBLICATION';

create_database($node, 'copy');
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE person (id int PRIMARY KEY) USING relata;
CREATE TABLE plain (id int PRIMARY KEY);
INSERT INTO person VALUES (1), (2);
INSERT INTO plain VALUES (1);
SELECT relata.publish('people', '{person}', history => false);
CREATE PUBLICATION plain FOR TABLE plain;
SELECT pg_create_logical_replication_slot('people', 'pgoutput');
SQL
$node->safe_psql('copy', <<'SQL');
CREATE TABLE person (id int PRIMARY KEY) USING relata;
CREATE TABLE plain (id int PRIMARY KEY) USING relata_adopted;
SQL

fails_like(
	$node, 'copy',
	"$subscribe plain, people WITH (create_slot = false)",
	qr/$refused.*relata\.materialize/s,
	'CREATE SUBSCRIPTION is refused, with what works');
$node->safe_psql('copy', "$subscribe plain WITH (create_slot = false, disable_on_error)");
fails_like($node, 'copy', 'ALTER SUBSCRIPTION people ADD PUBLICATION people',
	$refused, 'and so is adding the table');

$node->safe_psql('copy', <<'SQL');
DROP TABLE person;
CREATE TABLE person (id int PRIMARY KEY);
ALTER SUBSCRIPTION people ADD PUBLICATION people;
SQL
$node->wait_for_subscription_sync(undef, undef, 'copy');
$node->safe_psql('postgres',
	'UPDATE plain SET id = 2; DELETE FROM plain; INSERT INTO plain VALUES (3); TRUNCATE plain; DELETE FROM person WHERE id = 2'
);
ok( $node->poll_query_until(
		'copy', 'SELECT count(*) = 1 FROM (SELECT FROM ONLY plain UNION ALL SELECT FROM person) r'),
	'a relata table follows a plain one, and a plain one a relata table');
is( $node->safe_psql(
		'copy', 'SELECT DISTINCT id FROM plain t WHERE relata.all_versions(t) ORDER BY 1'),
	"1\n2\n3",
	'the former keeps a history of its own');

$node->safe_psql('copy', q{SELECT relata.adopt('person')});
my $logged = -s $node->logfile;
$node->safe_psql('postgres', q{SELECT relata.forget('person', '{"id": 1}', 'asked')});
$node->wait_for_log($refused, $logged);
is($node->safe_psql('copy', 'SELECT id FROM person'),
	1, 'a table adopted later stops its subscription');

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE late (id int PRIMARY KEY);
CREATE PUBLICATION late FOR TABLE late;
SELECT pg_create_logical_replication_slot('late', 'pgoutput');
SQL
$node->safe_psql('copy',
		'CREATE TABLE late (id int PRIMARY KEY) USING relata_adopted; '
	  . ($subscribe =~ s/people/late/r)
	  . ' late WITH (create_slot = false, copy_data = false, disable_on_error)');
$node->safe_psql('postgres', 'INSERT INTO late VALUES (1), (2); DELETE FROM late WHERE id = 1');
ok($node->poll_query_until('copy', q{SELECT array_agg(id) = '{2}' FROM ONLY late}),
	'a worker has found its source to be plain');
$node->safe_psql('postgres',
	q{SELECT relata.adopt('late'); SELECT relata.forget('late', '{"id": 2}', 'asked')});
$node->wait_for_log(qr/relata table "late" cannot subscribe/, $logged);
is($node->safe_psql('copy', 'SELECT id FROM ONLY late'), 2, 'and stops once that is adopted');

my %fates = (
	released => q{SELECT relata.release('released')},
	renamed => 'ALTER TABLE renamed RENAME TO other',
	dropped => 'DROP TABLE dropped',
	unlisted => 'ALTER PUBLICATION unlisted DROP TABLE unlisted');
for my $name (sort keys %fates)
{
	$node->safe_psql('postgres', <<"SQL");
CREATE TABLE $name (id int PRIMARY KEY) USING relata_adopted;
CREATE PUBLICATION $name FOR TABLE $name;
SELECT pg_create_logical_replication_slot('$name', 'pgoutput');
SQL
	$node->safe_psql('copy',
		($subscribe =~ s/people/$name/r =~ s/^/CREATE TABLE $name (id int PRIMARY KEY); /r)
		  . " $name WITH (create_slot = false, copy_data = false, enabled = false, disable_on_error)"
	);
	$node->safe_psql('postgres',
		qq{INSERT INTO $name VALUES (1); SELECT relata.forget('$name', '{"id": 1}', 'asked'); $fates{$name}}
	);
	$node->safe_psql('copy', "SELECT relata.adopt('$name'); ALTER SUBSCRIPTION $name ENABLE");
	$node->wait_for_log(qr/relata table "$name" cannot subscribe/, $logged);
	is($node->safe_psql('copy', "SELECT id FROM ONLY $name"),
		1, "one that lags stops though its source has been $name");
}

done_testing();
