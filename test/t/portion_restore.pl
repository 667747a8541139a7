# Portion writes in the dialect through the gateway; then their versions, and
# temporal foreign keys, across a crash and a dump.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Relata::Test qw(crash fails_like);
use Test::More;

my $node = start_tcp_node('main');
my $gateway = Relata::Gateway->new($node->port);

is( $gateway->psql(
		<<'SQL'), "b|2020-03-01\nb|2020-03-01\nc|2020-04-01\na\nb\na", 'FOR PORTION OF, through the gateway');
CREATE TABLE contract (id int, terms text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from))
PARTITION BY HASH (id) USING relata;
CREATE TABLE contract_all PARTITION OF contract FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE charge (contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE note (contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.add_foreign_key('charge', '{contract}', 'contract'),
       relata.add_foreign_key('note', '{contract}', 'contract', on_delete => 'cascade', deferred => true) \g /dev/null
INSERT INTO contract SELECT id, 'a', '2020-01-01', '2021-01-01' FROM generate_series(1, 2) id;
INSERT INTO charge VALUES (1, '2020-01-01', '2020-07-01');
INSERT INTO note VALUES (1, '2020-01-01', '2021-01-01');
DELETE FROM contract WHERE id = 2;
UPDATE contract FOR PORTION OF VALID_TIME FROM '2020-03-01' TO '2020-05-01' SET terms = 'b' RETURNING terms, valid_from::date;
PREPARE fix(date, date) AS
UPDATE contract FOR PORTION OF VALID_TIME FROM $1 TO $2 AS c SET terms = 'c' WHERE c.id = 1 RETURNING terms, valid_from::date;
EXECUTE fix('2020-04-01', '2020-05-01');
DELETE FROM contract FOR PORTION OF VALID_TIME FROM '2020-02-01' TO '2020-04-01' WHERE id = 2;
SELECT terms FROM contract FOR SYSTEM_TIME ALL WHERE id = 2 AND system_to = 'infinity' ORDER BY valid_from;
SQL

my $state =
  'SELECT * FROM contract ORDER BY _row_id, system_from; SELECT * FROM relata.foreign_keys ORDER BY name';
my $before = $node->safe_psql('postgres', $state);

crash($node);
is($node->safe_psql('postgres', $state), $before, 'all is there after a crash');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '-j', 2, '-d', 'restored', $dump ], 'restore');
is($node->safe_psql('restored', $state), $before, 'and after a restore');

is( $node->safe_psql(
		'restored',
		"UPDATE contract SET terms = 'd' WHERE id = 2 AND relata.portion('2020-11-01', NULL) RETURNING terms"
	),
	'd',
	'a restored ended row can be corrected');
fails_like($node, 'restored', "INSERT INTO charge VALUES (1, '2020-06-01', NULL)",
	qr/"charge_contract_fkey"/, 'a child is checked');
fails_like($node, 'restored', "DELETE FROM contract WHERE terms = 'c'",
	qr/"charge_contract_fkey"/, 'a parent is checked');
is($node->safe_psql('restored', <<'SQL'), '2020-10-01', 'a deletion cascades');
DELETE FROM contract WHERE relata.portion('2020-10-01', NULL);
SELECT valid_to::date FROM ONLY note;
SQL

done_testing();
