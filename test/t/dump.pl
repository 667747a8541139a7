# Every way to dump and restore brings back each version, stamp and right, in
# another cluster, and versioning goes on.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $adopted = '"Odd Schema"."adopted ""one"""';
my @tables = (qw(person visit rate parcel parcel_north parcel_south emptied note), $adopted);
my $all_versions = 'relata.all_versions(t)';
my $files = PostgreSQL::Test::Utils::tempdir;
my ($source, $target) = map { start_node($_) } qw(source target);

$_->safe_psql('postgres', 'CREATE ROLE keeper; CREATE ROLE tenant') for $source, $target;
$source->safe_psql('postgres', slurp_file('test/fixtures/dump.sql'));
my $stable = $source->safe_psql('postgres', 'SELECT relata.wait_stable()');

sub contents
{
	my ($node, $database, $predicate) = @_;

	return [
		split /\n/,
		$node->safe_psql(
			$database,
			join '',
			map {
				"SELECT '$_', to_jsonb(t) - '_relata', relata.is_live(t) FROM $_ t WHERE $predicate ORDER BY 2;"
			} @tables)
	];
}

sub stable_past
{
	my ($node, $database) = @_;

	return [ sort map { s/"system_to": "[^"]*"//r }
		  @{ contents($node, $database, "relata.as_of_system(t, '$stable')") } ];
}

sub dump_to
{
	my ($node, $database, $name, @options) = @_;

	command_checks_all([ 'pg_dump', '-f', "$files/$name", @options, $node->connstr($database) ],
		0, [], [qr/\A\z/], "$name: dump");
	return "$files/$name";
}

sub restore
{
	my ($database, $file, @options) = @_;
	my @program = $file =~ /\.sql$/ ? qw(psql -Xq -v ON_ERROR_STOP=1 -f) : ('pg_restore', @options);

	$target->psql('postgres', "CREATE DATABASE $database") unless grep { $_ eq '--clean' } @options;
	command_checks_all(
		[ @program, $file, '-d', $target->connstr($database) ],
		0, [],
		[qr/\A(?!.*(?:ERROR|WARNING))/s],
		"$database: restore");
	return;
}

sub check_contents
{
	my ($database) = @_;

	is_deeply(
		contents($target, $database, $all_versions),
		contents($source, 'postgres', $all_versions),
		"$database: every version and stamp");
	is_deeply(
		contents($target, $database, 'true'),
		contents($source, 'postgres', 'true'),
		"$database: each table reads as it did");
	is($target->safe_psql($database, "SELECT relata.wait_stable() >= '$stable'"),
		't', "$database: the past is stable");
	return;
}

sub check_rights
{
	my ($database) = @_;

	is( $target->safe_psql(
			$database, "SET ROLE tenant; SELECT body FROM note t WHERE $all_versions ORDER BY 1"),
		"draft\nfinal",
		"$database: row security covers history");
	fails_like(
		$target, $database,
		"SET ROLE tenant; SELECT secret FROM note t WHERE $all_versions",
		qr/permission denied/,
		"$database: so do column rights");
	is($target->safe_psql($database, <<'SQL'), 't|f', "$database: history relations are closed");
SELECT count(*) > 0, bool_or(has_any_column_privilege('tenant', oid, 'SELECT, INSERT, UPDATE'))
FROM pg_class WHERE relnamespace = 'relata_history'::regnamespace AND relkind = 'r'
SQL
	return;
}

sub check_versioning
{
	my ($database) = @_;

	is( $target->safe_psql($database,
			<<"SQL"), "4|t\n4|4\n4|4\n3\n3", "$database: versioning goes on");
UPDATE person SET name = 'Adele' WHERE id = 1;
SELECT count(*), max(system_from) = relata.last_commit_time() FROM person WHERE id = 1;
INSERT INTO person (name) VALUES ('Dee');
SELECT count(DISTINCT id), count(DISTINCT _row_id) FROM person;
INSERT INTO parcel (id, depot) VALUES (4, 'north');
UPDATE parcel SET depot = 'north' WHERE id = 1;
SELECT count(DISTINCT id), count(DISTINCT _row_id) FROM parcel;
DELETE FROM $adopted WHERE id = 1;
SELECT count(*) FROM $adopted t WHERE $all_versions AND id = 1;
SET ROLE tenant;
UPDATE note SET body = 'revised';
SELECT count(body) FROM note;
SQL
	is_deeply(
		stable_past($target, $database),
		stable_past($source, 'postgres'),
		"$database: the past stays");
	fails_like($target, $database,
		"INSERT INTO rate (sku, valid_from, valid_to) VALUES ('tea', '2020-06-01', '2020-07-01')",
		qr/overlap/, "$database: the timeline key holds");
	fails_like($target, $database,
		"INSERT INTO person (name, system_from) VALUES ('Forged', '2001-01-01')",
		qr/system/, "$database: stamps cannot be set");
	return;
}

my $archive = dump_to($source, 'postgres', 'archive', '-Fc');

for my $route (
	[ 'plain', dump_to($source, 'postgres', 'plain.sql') ],
	[ 'inserts', dump_to($source, 'postgres', 'inserts.sql', '--inserts') ],
	[
		'column_inserts',
		dump_to($source, 'postgres', 'columns.sql', '--column-inserts', '--rows-per-insert=2')
	],
	[ 'parallel', dump_to($source, 'postgres', 'directory', '-Fd', '-j2'), '-j3' ],
	[ 'single', $archive, '-1' ],
	# Over the copy that the route before it has restored and written to.
	[ 'single', $archive, '--clean' ])
{
	my ($database) = @$route;

	restore(@$route);
	check_contents($database);
	check_rights($database);
	check_versioning($database);
}

# A copy that nothing has written to can itself be dumped.
restore('first_copy', $archive);
restore('second_copy', dump_to($target, 'first_copy', 'copy.sql'));
check_contents('second_copy');
check_versioning('second_copy');

restore('schema_only', dump_to($source, 'postgres', 'schema.sql', '--schema-only'));
is_deeply(contents($target, 'schema_only', $all_versions), [], 'schema only: the tables are empty');
is($target->safe_psql('schema_only', <<'SQL'), "Eve|f\nEva|t", 'schema only: they keep history');
INSERT INTO person (name) VALUES ('Eve');
UPDATE person SET name = 'Eva';
SELECT name, system_to = 'infinity' FROM person ORDER BY system_from;
SQL

my $live_rows = 'SELECT id, name, _row_id, system_from FROM ONLY person ORDER BY id';

create_database($target, 'one_table');
restore('one_table', dump_to($source, 'postgres', 'person.sql', '-t', 'person'));
is( $target->safe_psql('one_table', $live_rows),
	$source->safe_psql('postgres', $live_rows),
	'-t: live rows return');
fails_like($target, 'one_table', $_, qr/history/, "-t: says what is missing for $_")
  for "UPDATE person SET name = 'Adele'",
  "SELECT * FROM person t WHERE relata.as_of_system(t, '$stable')";
$target->safe_psql('one_table', "SELECT relata.adopt('person', use_columns => true)");
is($target->safe_psql('one_table', <<"SQL"), "Adah\nAdele\n3", '-t: adopt resumes versioning');
UPDATE person SET name = 'Adele' WHERE id = 1;
SELECT name FROM person t WHERE $all_versions AND id = 1 ORDER BY system_from;
INSERT INTO person (name) VALUES ('Dee');
SELECT count(DISTINCT _row_id) FROM ONLY person;
SQL

done_testing();
