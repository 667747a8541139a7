# Tables with a companion come through every kind of dump and restore, whole or in part.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $node = start_node('main');
my $files = PostgreSQL::Test::Utils::tempdir;
my @tables = qw(person visit parcel store.item store.empty);

$node->safe_psql('postgres', slurp_file('test/fixtures/companions.sql'));

# Equal rows of a table with no key may swap their versions, which no one can tell.
my $state = join '', map { <<"SQL" } @tables;
SELECT '$_', t, relata.row_id(t), relata.valid_from(t), relata.system_from(t), relata.system_to(t)
FROM $_ t WHERE relata.all_versions(t) ORDER BY 3, 5, 6;
SQL
$state .= <<'SQL';
SELECT table_name FROM relata.tables ORDER BY table_name::text;
SELECT count(*) FROM pg_indexes WHERE schemaname IN ('store', 'relata_history');
SELECT count(*) FROM relata.event_log;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
my $expected = $node->safe_psql('postgres', $state);

sub dump_to
{
	my ($name, @options) = @_;

	$node->command_ok([ 'pg_dump', '-f', "$files/$name", @options, 'postgres' ], "$name: dump");
	return "$files/$name";
}

sub restore
{
	my ($database, $file, @options) = @_;
	my @program = $file =~ /\.sql$/ ? qw(psql -Xq -v ON_ERROR_STOP=1 -f) : ('pg_restore', @options);

	$node->psql('postgres', "CREATE DATABASE $database");
	$node->command_checks_all(
		[ @program, $file, '-d', $database ],
		0, [],
		[qr/\A(?!.*(?:ERROR|WARNING))/s],
		"$database: restore @options");
	return;
}

sub check_versioning
{
	my ($database) = @_;

	is( $node->safe_psql($database,
			<<'SQL'), "3\n3|3\n4|0\n4|4\n0", "$database: versioning goes on");
UPDATE person SET name = 'Adele' WHERE id = 1;
SELECT count(*) FROM person t WHERE relata.all_versions(t) AND id = 1;
INSERT INTO person (name) VALUES ('Dee');
SELECT count(*), count(DISTINCT relata.row_id(t)) FROM person t;
DELETE FROM visit;
SELECT count(DISTINCT relata.row_id(t)), count(*) FILTER (WHERE relata.is_live(t) AND relata.system_to(t) = 'infinity')
FROM visit t WHERE relata.all_versions(t);
INSERT INTO parcel VALUES (4, 'north');
UPDATE parcel SET depot = 'north';
SELECT count(DISTINCT id), count(DISTINCT relata.row_id(t)) FROM parcel t WHERE relata.all_versions(t);
SELECT count(*) FROM relata.event_log WHERE kind = 'pair';
SELECT * FROM relata.verify(relata.checkpoint());
SQL
	return;
}

my $archive = dump_to('archive', '-Fc');

for my $route (
	[ 'plain', dump_to('plain.sql') ],
	[ 'inserts', dump_to('inserts.sql', '--inserts') ],
	[ 'parallel', $archive, '-j3' ],
	[ 'parallel', $archive, '--clean' ])
{
	restore(@$route);
	is($node->safe_psql($route->[0], $state), $expected, "$route->[0]: all is back");
	check_versioning($route->[0]);
}

restore('steps', $archive, @$_) for ['--schema-only'], [qw(--data-only --disable-triggers)];
is($node->safe_psql('steps', $state), $expected, 'schema, then data');
restore('steps', $archive, qw(--clean -1));
is($node->safe_psql('steps', $state), $expected, 'over a copy that was never written to');
fails_like(
	$node, 'plain',
	'INSERT INTO relata_history.person_live SELECT * FROM relata_history.person_live',
	qr/cannot write to history/,
	'after the first write, a companion takes no more');

# Scripts that fill a table and not its companion, or the reverse.
my $paired = q{SELECT table_name, detail FROM relata.event_log WHERE kind = 'pair' ORDER BY stamp;};

restore('lopsided', dump_to('schema.sql', '--schema-only'));
restore('lopsided', dump_to('rows.sql', qw(--data-only -t person -t visit -t parcel*)));
fails_like($node, 'lopsided', $_, qr/partly restored/, "no answer to $_")
  for 'SELECT FROM person t WHERE relata.all_versions(t)', q{SELECT relata.versions('person')};
is($node->safe_psql('lopsided', <<"SQL") . "\n", <<'OUT', 'rows with no version begin');
UPDATE person SET name = 'Adele' WHERE id = 1;
UPDATE person SET name = 'Adela' WHERE id = 1;
SELECT string_agg(name, ' ' ORDER BY name) FROM person t WHERE relata.all_versions(t) AND id = 1;
SELECT relata.adopt('visit') \\gset
SELECT count(DISTINCT relata.row_id(t)) FROM visit t;
TRUNCATE parcel;
$paired
SELECT * FROM relata.verify(relata.checkpoint());
SQL
Adela Adele
4
public.person|rows begun: 2, versions dropped: 0
public.visit|rows begun: 4, versions dropped: 0
public.parcel|rows begun: 2, versions dropped: 0
OUT

restore('emptied', dump_to('emptied.sql', '--exclude-table-data=store.item'));
is( $node->safe_psql(
		'emptied', "INSERT INTO store.item VALUES (1); UPDATE store.item SET code = 1; $paired"),
	'store.item|rows begun: 0, versions dropped: 2',
	'versions with no row go');

my $rows = 'SELECT id, name FROM person ORDER BY id';

create_database($node, $_) for qw(alone with_history);
restore('alone', dump_to('person.sql', qw(-t person)));
is($node->safe_psql('alone', $rows), $node->safe_psql('postgres', $rows), 'one table restores');
fails_like(
	$node, 'alone',
	'DELETE FROM person',
	qr/history of table "person" is missing.*adopt\('public.person'\)/s,
	'and says what it lacks');
is($node->safe_psql('alone', <<'SQL'), "Adah\nAdele", 'adoption starts its history anew');
SELECT relata.adopt('person') \gset
UPDATE person SET name = 'Adele' WHERE id = 1;
SELECT name FROM person t WHERE relata.all_versions(t) AND id = 1 ORDER BY 1;
SQL

restore('with_history', dump_to('history.sql', qw(-t person -t relata_history.person_*)));
is($node->safe_psql('with_history', <<'SQL'), "Ada\nAdah\nAdele", 'one table with its history');
UPDATE person SET name = 'Adele' WHERE id = 1;
SELECT name FROM person t WHERE relata.all_versions(t) AND id = 1 ORDER BY 1;
SQL

create_database($node, 'adopting');
$node->safe_psql('adopting', q{SELECT relata.adopt_schema('public', columns => false)});
restore('adopting', dump_to('parcel.sql', qw(-t parcel* -t relata_history.parcel_*)));
is($node->safe_psql('adopting', <<'SQL'), "5\n2", 'a partitioned table, into an adopted schema');
SELECT count(*) FROM parcel t WHERE relata.all_versions(t);
SELECT count(*) FROM pg_tables WHERE schemaname = 'relata_history';
SQL

# The statements that name the missing parent fail, as for plain tables.
create_database($node, 'branch');
$node->psql(
	'branch',
	slurp_file(dump_to('branch.sql', qw(-t parcel_north* -t parcel_south))),
	on_error_stop => 0);
is($node->safe_psql('branch', <<'SQL'), "2\n12\n1\n11", 'partitions without their root');
SELECT count(relata.adopt(name)) FROM unnest('{parcel_north, parcel_south}'::regclass[]) name \gset
UPDATE parcel_north SET id = id + 10;
UPDATE parcel_south SET id = id + 10;
SELECT id FROM parcel_north t WHERE relata.all_versions(t) ORDER BY 1;
SELECT id FROM parcel_south t WHERE relata.all_versions(t) ORDER BY 1;
SELECT * FROM relata.verify();
SQL

restore('no_extension',
	dump_to('bare.sql', qw(-t person --no-security-labels --no-table-access-method)));
is( $node->safe_psql('no_extension', $rows),
	$node->safe_psql('postgres', $rows),
	'one table restores as a plain one, with no extension');

create_database($node, 'named');
$node->safe_psql('named', <<'SQL');
CREATE TABLE export (_row_id text PRIMARY KEY) USING relata_adopted;
INSERT INTO export VALUES ('a');
UPDATE export SET _row_id = 'b';
SQL
$node->command_ok([ 'pg_dump', '-f', "$files/named.sql", 'named' ], 'named: dump');
restore('named_again', "$files/named.sql");
is($node->safe_psql('named_again', <<'SQL'), "a,b\nc\n0", 'a table may have its own _row_id');
INSERT INTO export VALUES ('c');
SELECT string_agg(_row_id, ',' ORDER BY _row_id) FROM export t WHERE relata.all_versions(t)
GROUP BY relata.row_id(t) ORDER BY 1;
SELECT count(*) FROM relata.verify(relata.checkpoint());
SQL

done_testing();
