# Imports history as the "temporal_tables" extension keeps it: a range named
# sys_period, in the table and in a history table of the same shape.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node fails_like same_rows);
use Test::More;

my $node = start_node('main');
my $import =
  "SELECT relata.import('imported', source => 'staff', history => 'staff_history', key => '{name}')";

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE staff (name text, salary int, sys_period tstzrange NOT NULL);
CREATE TABLE staff_history (LIKE staff);
INSERT INTO staff VALUES ('ann', 300, '[2022-01-01,)'), ('cat', 150, '[2021-06-01,)');
INSERT INTO staff_history VALUES
    ('ann', 100, '[2020-01-01,2021-01-01)'), ('ann', 200, '[2021-01-01,2022-01-01)'),
    ('bob', 120, '[2020-03-01,2020-03-01 00:00:00.000001)'), ('bob', 130, '[2020-03-01 00:00:00.000001,2021-03-01)');
CREATE TABLE imported (name text, salary int) USING relata;
CREATE ROLE clerk;
GRANT ALL ON staff, staff_history, imported TO clerk;
SQL

fails_like($node, 'postgres',
	"BEGIN; INSERT INTO staff_history VALUES ('cat', 1, '[2021-01-01,2021-07-01)'); $import",
	qr/overlap.*\bcat\b/s, 'overlapping input is refused, naming the key');
fails_like($node, 'postgres', "SET ROLE clerk; $import", qr/owner/, 'only the owner imports');
fails_like($node, 'postgres', <<'SQL', qr/\bdan\b/, 'inverted input is refused, naming the key');
CREATE VIEW inverted (name, salary, system_from, system_to) AS
    VALUES ('dan', 1, timestamptz '2021-01-01', timestamptz '2020-01-01');
SELECT relata.import('imported', source => 'inverted', key => '{name}');
SQL
is($node->safe_psql('postgres', 'SELECT count(*) FROM imported'), 0, 'a refusal leaves nothing');

is($node->safe_psql('postgres', $import), 6, 'import counts every version');

my $instants = "generate_series(timestamptz '2019-12-01', '2022-03-01', '1 month') AS at";
same_rows(
	$node,
	'postgres',
	"SELECT at, name, salary FROM $instants, imported t WHERE relata.as_of_system(t, at)",
	"SELECT at, name, salary FROM $instants, (TABLE staff UNION ALL TABLE staff_history) s WHERE sys_period \@> at",
	'every month reads as the ranges say');
same_rows(
	$node, 'postgres',
	'SELECT name, salary FROM ONLY imported',
	'SELECT name, salary FROM staff',
	'the present rows are live');
is( $node->safe_psql(
		'postgres', 'SELECT count(DISTINCT _row_id), count(DISTINCT (_row_id, name)) FROM imported'
	),
	'3|3',
	'the versions of a key share a row id');

$node->safe_psql('postgres', "INSERT INTO imported (name, salary) VALUES ('eve', 90)");
is($node->safe_psql('postgres', 'SELECT count(DISTINCT _row_id) FROM imported'),
	4, 'a new row gets a new id');
fails_like($node, 'postgres', $import, qr/cannot import/, 'an ordinary write ends importing');

done_testing();
