# Each kind of restore is known by what it does to the objects, also where the
# target has holds and dependencies, and where a schema adopts new tables.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $node = start_node('main');
my $files = PostgreSQL::Test::Utils::tempdir;

# A dump has "app" before relata_history, and "store" after it.
$node->safe_psql('postgres', <<"SQL") for qw(app store);
CREATE SCHEMA $_;
CREATE TYPE $_.size AS ENUM ('small');
CREATE TABLE $_.empty (id int PRIMARY KEY) USING relata;
CREATE TABLE $_.item (id int PRIMARY KEY, code int UNIQUE, size $_.size) USING relata;
CREATE INDEX ON $_.item (size);
CREATE TABLE $_.log (id int) PARTITION BY LIST (id);
CREATE TABLE $_.parted (id int) PARTITION BY LIST (id) USING relata;
CREATE TABLE $_.parted_a PARTITION OF $_.parted FOR VALUES IN (1) PARTITION BY LIST (id);
CREATE TABLE $_.parted_a_1 PARTITION OF $_.parted_a FOR VALUES IN (1);
CREATE TABLE $_.scratch (id int) USING heap;
INSERT INTO $_.parted VALUES (1);
INSERT INTO $_.item VALUES (1, 1, 'small'), (2, 2, 'small');
UPDATE $_.item SET code = code + 10;
SELECT relata.wait_stable();
SELECT relata.compact('$_.item');
UPDATE $_.item SET code = code + 10;
ALTER TABLE $_.item ADD stock int DEFAULT 7;
SELECT relata.hold('audit', '$_.item'), relata.add_dependency('$_.item', 'report');
SQL
$node->safe_psql('postgres', <<'SQL');
SELECT relata.adopt_schema('app');
SELECT relata.release('app.log'), relata.release('app.scratch');
SQL

my $state = <<'SQL';
SELECT table_name FROM relata.tables ORDER BY table_name::text;
SELECT id, code, stock, system_from FROM app.item t WHERE relata.all_versions(t) AND stock = 7 ORDER BY 1, 2;
SELECT count(*) FROM relata.held_rows;
SELECT count(*) FROM pg_indexes WHERE schemaname IN ('app', 'store', 'relata_history');
SELECT count(*) FROM relata.event_log;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
my $expected = $node->safe_psql('postgres', $state);

sub restore
{
	my ($name, $database, @options) = @_;

	$node->command_ok([ 'pg_restore', '--exit-on-error', @options, '-d', $database, "$files/dump" ],
		$name);
	return;
}

$node->command_ok([ 'pg_dump', '-Fc', '-f', "$files/dump", 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE copy; CREATE DATABASE steps');
for my $options ([qw(-j 2)], ['--clean'], [qw(--clean --if-exists -1)])
{
	restore("@$options", 'copy', @$options);
	is($node->safe_psql('copy', $state), $expected, "@$options: all is back, and nothing more");
	$node->safe_psql('copy', 'UPDATE store.item SET stock = 8') if $options->[0] eq '--clean';
}

restore($_, 'steps', $_) for qw(--schema-only --data-only);
is($node->safe_psql('steps', $state), $expected, 'schema, then data');

# Workers of a parallel restore add the keys of a root and of its partitions at the same time.
is($node->safe_psql('steps', <<'SQL'), "app.parted\napp.parted_a_1", 'neither locks the other');
SET check_function_bodies = off;
SET row_security = off;
PREPARE locked AS SELECT DISTINCT relation::regclass FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relnamespace = 'app'::regnamespace AND relkind IN ('r', 'p');
BEGIN;
ALTER TABLE ONLY app.parted ADD UNIQUE (id);
EXECUTE locked;
ROLLBACK;
BEGIN;
ALTER TABLE ONLY app.parted_a_1 ADD UNIQUE (id);
EXECUTE locked;
ROLLBACK;
SQL

# A migration is recorded whatever its settings, although nothing has been written yet.
is($node->safe_psql('steps', <<'SQL'), "t\nt\nt", 'a migration after a restore');
SET check_function_bodies = off;
SET row_security = off;
ALTER TABLE app.item ADD note text;
CREATE TABLE app.fresh (id int);
ALTER TABLE store.item ALTER stock SET DEFAULT 9;
UPDATE store.item SET stock = DEFAULT;
SELECT bool_or(columns @> '[{"name": "note"}]') FROM relata.schema_revisions;
SELECT bool_or(columns @> '[{"default": "9"}]') FROM relata.schema_revisions;
SELECT 'app.fresh'::regclass IN (SELECT table_name FROM relata.tables);
SELECT * FROM relata.verify(relata.checkpoint());
SQL

# A part of a database replaces itself, unless that would take held versions.
create_database($node, 'part');
$node->safe_psql('part', 'CREATE SCHEMA store');
$node->command_ok(
	[ qw(pg_dump -Fc -t store.item -t relata_history.item_*1 -f), "$files/dump", 'postgres' ],
	'dump of a table');
$node->safe_psql('part', q{CREATE TYPE store.size AS ENUM ('small')});
restore('a table', 'part');
$node->safe_psql('part', 'DELETE FROM store.item');
restore('a table, with --clean', 'part', '--clean');
is($node->safe_psql('part', 'SELECT count(*), sum(stock) FROM store.item'),
	'6|42', 'it is as it was dumped');
like(
	(   $node->psql(
			'part', q{SELECT relata.restore('store.item', NULL, min(system_from)) FROM store.item})
	)[2],
	qr/may not have had its values/,
	'without its revisions, relata.restore() does not guess');
$node->command_fails([ qw(pg_restore --clean -d copy), "$files/dump" ],
	'a held table is not replaced');
is( $node->safe_psql(
		'copy', q{SELECT count(*) FROM relata.versions('relata_history.item_history1')}),
	8,
	'and keeps every version');

# A script with a dump's settings gets no definition past a table that is still loading.
create_database($node, 'terms');
$node->safe_psql('terms', <<'SQL');
CREATE TABLE term (id int, seat int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE parted (id int, seat int, valid_from timestamptz, valid_to timestamptz)
PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE early PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
CREATE TABLE late PARTITION OF parted DEFAULT;
INSERT INTO term VALUES (1, 1, '2020-01-01'), (1, 2, '2022-01-01');
INSERT INTO parted VALUES (1, 1, '2020-01-01'), (1, 2, '2022-01-01');
SQL
$node->command_ok([ qw(pg_dump -Fc -f), "$files/dump", 'terms' ], 'dump of rows that overlap');
restore('rows that overlap', 'terms', '--clean');

my $settings = 'SET check_function_bodies = off; SET row_security = off;';

fails_like(
	$node, 'terms',
	"$settings ALTER TABLE $_ ADD UNIQUE (id, valid_from)",
	qr/could not create timeline key/,
	"$_ takes no key over them") for 'term', 'ONLY term', 'parted', 'ONLY parted';
fails_like(
	$node, 'terms',
	"$settings ALTER TABLE term ALTER system_from SET NOT NULL",
	qr/cannot use column "system_from"/,
	'nor a constraint that would stop all writes');
fails_like(
	$node,
	'terms',
	"$settings ALTER TABLE term ADD UNIQUE (seat, valid_from); INSERT INTO term VALUES (2, 2, '2023-01-01')",
	qr/violates timeline key/,
	'a key that holds is enforced at once');

done_testing();
