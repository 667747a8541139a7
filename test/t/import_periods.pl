# Takes over a table that the "periods" extension has been versioning.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node same_rows);
use Test::More;

my $node = start_node('main');

plan skip_all => 'the periods extension is not installed'
  unless $node->safe_psql('postgres',
	"SELECT 1 FROM pg_available_extensions WHERE name = 'periods'");

$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION periods CASCADE;
CREATE TABLE stock (id int PRIMARY KEY, label text, units int);
SELECT periods.add_system_time_period('stock');
SELECT periods.add_system_versioning('stock');
INSERT INTO stock SELECT id, 'item ' || id, 0 FROM generate_series(1, 20) AS id;
UPDATE stock SET units = units + 1 WHERE id % 2 = 0;
UPDATE stock SET label = NULL WHERE id % 3 = 0;
DELETE FROM stock WHERE id % 5 = 0;
INSERT INTO stock VALUES (10, 'back again', 7);
UPDATE stock SET units = units + 1;

CREATE TABLE imported (units int, id int PRIMARY KEY, label text) USING relata;
SQL

is( $node->safe_psql(
		'postgres',
		"SELECT relata.import('imported', source => 'stock', history => 'stock_history')"),
	$node->safe_psql('postgres', 'SELECT count(*) FROM stock_with_history'),
	'import counts every version');
same_rows(
	$node,
	'postgres',
	'SELECT id, label, units, system_from, system_to FROM imported',
	'SELECT id, label, units, system_time_start, system_time_end FROM stock_with_history',
	'each keeps its period');
same_rows(
	$node, 'postgres',
	'SELECT id, label, units FROM ONLY imported',
	'SELECT id, label, units FROM stock',
	'the present rows are live');

my $instants =
  '(SELECT system_time_start FROM stock_with_history UNION SELECT system_time_end FROM stock_history) i (at)';
same_rows(
	$node,
	'postgres',
	"SELECT at, id, label, units FROM $instants, imported t WHERE relata.as_of_system(t, at)",
	"SELECT at, id, label, units FROM $instants, stock__as_of(at)",
	'both extensions agree at every instant');

is($node->safe_psql('postgres', <<'SQL'), '4|1|3', 'a write continues the imported history');
UPDATE imported SET units = 99 WHERE id = 2;
SELECT count(*), count(DISTINCT _row_id), count(*) FILTER (WHERE system_to IN (SELECT system_from FROM imported))
FROM imported WHERE id = 2;
SQL

done_testing();
