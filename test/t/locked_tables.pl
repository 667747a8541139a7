# A locked table delays nothing that does not need it, and monitoring never waits.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node create_database fails_like);
use Test::More;

# A wait is an error here.  The tasks run only when they are asked to.
my $node = start_node('main', "relata.disabled_tasks = 'all'", 'autovacuum = off');
my $impatient = "SET lock_timeout = '5s'; SET client_min_messages = warning;";

sub sql
{
	my ($sql, $database) = @_;

	return $node->safe_psql($database // 'postgres', "$impatient $sql");
}

sub lock_tables
{
	my ($name, $tables, $database) = @_;

	return sql("BEGIN; LOCK $tables; PREPARE TRANSACTION '$name'", $database);
}

sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, note text) USING relata;
CREATE TABLE part (id int PRIMARY KEY, item int) PARTITION BY RANGE (id) USING relata;
CREATE TABLE part_low PARTITION OF part DEFAULT;
CREATE TABLE adopted (id int PRIMARY KEY);
CREATE TABLE person (id int PRIMARY KEY, n int) USING relata;
SELECT relata.adopt('adopted'), relata.watch('item'), relata.hold('case', 'item');
SELECT relata.configure('part', retention => '0'), relata.add_dependency('item', 'reports');
CREATE POLICY few ON item USING (id IN (SELECT id FROM adopted));
INSERT INTO item SELECT n, repeat(md5(n::text), 5000) FROM generate_series(1, 20) n;
INSERT INTO part VALUES (1, 1);
INSERT INTO adopted VALUES (1);
INSERT INTO person VALUES (1, 0), (2, 0);
UPDATE item SET note = note || '!';
UPDATE part SET item = 2;
SELECT relata.checkpoint(), relata.compact('item');
VACUUM;
SQL

my $sizes =
  'SELECT table_name, live_bytes, history_bytes, segment_bytes FROM relata.storage ORDER BY 1';
my $expected = sql(<<'SQL');
SELECT table_name,
    (SELECT sum(pg_total_relation_size(oid)) FROM pg_class
     WHERE relkind = 'r' AND relname IN (table_name::text, table_name || '_low', table_name || '_live')),
    pg_total_relation_size(history), coalesce(pg_total_relation_size(segments_relation), 0)
FROM relata.tables JOIN relata.storage USING (table_name) ORDER BY 1
SQL
is(sql($sizes), $expected, 'sizes are those that the server gives, a companion included');

my $everything = sql(<<'SQL');
SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text IN ('public', 'relata_history')
SQL
my $counts = "SELECT segments IS NULL FROM relata.storage WHERE table_name = 'item'::regclass";

lock_tables('all', $everything);
for my $view (split /\n/, sql("SELECT viewname FROM pg_views WHERE schemaname = 'relata'"))
{
	my (undef, undef, $error) = $node->psql('postgres', "$impatient TABLE relata.$view");

	is($error, '', "relata.$view answers while every table is locked");
}
is(sql($sizes), $expected, 'sizes stay known');
is(sql($counts), 't', 'the count of locked segments is null');
like(sql('SELECT relata.checkpoint()'), qr/^until /m, 'a checkpoint needs no table that is sealed');
sql("ROLLBACK PREPARED 'all'");

lock_tables('segments', 'relata_history.item_segments');
is(sql($counts), 't', 'likewise if only the segments are locked');
sql("ROLLBACK PREPARED 'segments'");
is(sql($counts), 'f', 'and then it is known again');

# Nothing after a commit to a locked table can be sealed, but all before it can.
sql('UPDATE person SET n = 1 WHERE id = 1');
my $saved = sql('BEGIN READ ONLY; SELECT relata.checkpoint()');
sql('UPDATE person SET n = 2 WHERE id = 1; UPDATE part SET item = 3');
lock_tables('partition', 'part_low');
my $ref = sql("SELECT relata.provenance() -> 0 ->> 'ref' FROM person WHERE n = 1");
my $entries = sub { scalar(() = sql($_[0]) =~ /^entry /mg) };

is($entries->("SELECT relata.prove('$ref', '$saved\n')"), 2, 'a proof up to an earlier checkpoint');
is($entries->("SELECT relata.prove('$ref')"), 4, 'one up to a new checkpoint has the closing too');
like(sql("SELECT relata.prove_consistency('$saved\n')"), qr/^path /m, 'a proof of consistency');
like(
	sql(q{SELECT relata.forget('person', '{"id": 2}', 'asked')}),
	qr/^unsearched .*part/m,
	'an erasure names the table that it could not search');
fails_like(
	$node, 'postgres',
	"SET lock_timeout = '10ms'; SELECT relata.checkpoint()",
	qr/lock timeout/,
	'a checkpoint leaves out no commit');

for my $task (qw(ledger compaction retention watches))
{
	sql("SELECT relata.run_task('$task')");
	is(sql("SELECT failures FROM relata.tasks WHERE task = '$task'"),
		0, "the $task task gives way, and has not failed");
}
sql("ROLLBACK PREPARED 'partition'; SELECT relata.run_task('ledger')");
is(sql('SELECT ledger_pending, (SELECT count(*) FROM relata.verify()) FROM relata.status'),
	'0|0', 'the ledger catches up');

# There are three workers.
for my $database (qw(first second third))
{
	create_database($node, $database);
	sql('CREATE TABLE item (id int) USING relata; INSERT INTO item VALUES (1)', $database);
	lock_tables($database, 'item', $database);
}
sql('ALTER SYSTEM SET relata.disabled_tasks = \'\'; SELECT pg_reload_conf()');
for my $database (qw(first second third))
{
	ok( $node->poll_query_until(
			$database,
			"SELECT runs > 1 AND last_failure IS NULL FROM relata.tasks WHERE task = 'ledger'"),
		"the sealer of the $database database keeps no worker waiting");
}
sql('INSERT INTO person VALUES (3, 0)');
ok($node->poll_query_until('postgres', 'SELECT ledger_pending = 0 FROM relata.status'),
	'and a fourth is sealed');

done_testing();
