# DROP EXTENSION leaves nothing of relata behind, loses nothing without CASCADE,
# and can be followed by CREATE EXTENSION.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Survivor;
use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node('main');

$node->safe_psql('postgres', 'CREATE DATABASE used');
$node->safe_psql('used', 'CREATE EXTENSION relata');
my $survivor = Relata::Survivor->new($node, 'used');

sub copy_of_used
{
	my ($database) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE used");
	$node->safe_psql($database, "INSERT INTO road VALUES ('town', 'fort')");
	return $database;
}

sub check_gone
{
	my ($database, $tables) = @_;

	$node->safe_psql($database, 'DROP SCHEMA IF EXISTS relata');
	my ($dump) = run_command([ 'pg_dump', $node->connstr($database) ]);

	is_deeply([ grep { /\brelata/ } split /\n/, $dump ],
		[], "$database: a dump does not mention relata");
	is(join(' ', sort $dump =~ /^CREATE TABLE .*\.(\w+|"adopted)/mg),
		$tables, "$database: these tables stay");
	is($node->safe_psql($database, 'TABLE pg_seclabel'), '', "$database: no label stays");
	is($node->safe_psql($database, 'UPDATE released SET n = n + 1 RETURNING n'),
		3, "$database: a released table works");
	ok( $node->poll_query_until(
			'postgres',
			"SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = '$database' AND backend_type LIKE 'relata%'"
		),
		"$database: no worker stays");
	return;
}

sub check_created_again
{
	my ($database, $before) = @_;

	is( $node->safe_psql($database,
			$before . <<'SQL'), "again\n1\n2\n0", "$database: relata starts afresh");
CREATE TABLE again (n int) USING relata;
CREATE TABLE adopting.plain (n int);
INSERT INTO again VALUES (1);
UPDATE again SET n = 2;
SELECT table_name FROM relata.tables UNION ALL SELECT history FROM relata.retired_tables;
SELECT n FROM again ORDER BY system_from;
SELECT relata.checkpoint() \gset
SELECT count(*) FROM relata.verify(:'checkpoint');
INSERT INTO again VALUES (3);
SQL
	ok( $node->poll_query_until(
			$database, 'SELECT pending_commits = 0 FROM relata.ledger_status()'),
		"$database: and so do its workers");
	return;
}

# A partitioned table loses its partitions, and stays.  Each session has used relata before it drops it, and goes on to create it.
my %cascades = (
	cascaded => 'DROP EXTENSION relata CASCADE;',
	by_schema => 'DROP SCHEMA relata CASCADE;',
	after_writes =>
	  'BEGIN; UPDATE parcel SET id = id + 10; DROP TABLE visit; DROP EXTENSION relata CASCADE; COMMIT;'
);
for my $database (sort keys %cascades)
{
	$node->safe_psql(copy_of_used($database), $cascades{$database});
	check_gone($database, 'copy parcel released');
	check_created_again($database, 'CREATE EXTENSION relata;');
}
check_created_again(copy_of_used('at_once'),
	'UPDATE rate SET cents = 1; BEGIN; DELETE FROM person; DROP EXTENSION relata CASCADE; CREATE EXTENSION relata; COMMIT;'
);

# The steps of doc/upgrade.md, which keep the live rows.
my $kept = copy_of_used('kept');
fails_like(
	$node, $kept,
	'DROP EXTENSION relata',
	qr/table person depends on access method relata/,
	'live tables object');
$node->safe_psql($kept, <<'SQL');
SELECT relata.release_hold(hold, table_name) FROM relata.holds;
SELECT relata.drop_dependency(table_name, name) FROM relata.dependencies;
SELECT relata.release(table_name) FROM relata.tables;
SQL
fails_like(
	$node, $kept,
	'DROP EXTENSION relata',
	qr/person_history depends on/,
	'so does retired history');
$node->safe_psql($kept,
	'SELECT relata.purge(history) FROM relata.retired_tables; DROP EXTENSION relata');
check_gone($kept,
	'"adopted chore copy emptied note parcel parcel_north parcel_south person rate reading released road visit'
);
is($node->safe_psql($kept, 'SELECT count(*) FROM reading'),
	298, 'released tables have their live rows');
check_created_again($kept, 'CREATE EXTENSION relata;');

$node->safe_psql('used', 'BEGIN; DROP EXTENSION relata CASCADE; ROLLBACK');
$survivor->check($node, 'rolled back');

# Whoever installed the extension does not take everyone's history along.
$node->safe_psql('postgres', 'CREATE ROLE installer SUPERUSER; CREATE DATABASE installed');
$node->safe_psql('installed', <<'SQL');
SET ROLE installer;
CREATE EXTENSION relata;
RESET ROLE;
CREATE TABLE others USING relata AS SELECT 1 AS n;
SQL
fails_like(
	$node, 'installed',
	'DROP OWNED BY installer CASCADE',
	qr/cannot drop .* by cascade/,
	'DROP OWNED is refused');

# Another extension's CASCADE must not take a column's past with it.
$node->safe_psql('postgres',
	'CREATE EXTENSION citext; CREATE TABLE named (id int, name citext) USING relata');
fails_like(
	$node, 'postgres',
	'DROP EXTENSION citext CASCADE',
	qr/cannot drop column "name"/,
	'other extensions are guarded');

is_deeply(
	[
		grep { /relata/ && /task|worker/ && /ERROR|WARNING|exit code [2-9]|signal/ } split /\n/,
		slurp_file($node->logfile)
	],
	[],
	'no worker has failed');

done_testing();
