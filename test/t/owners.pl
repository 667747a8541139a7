# One role cannot hold up another's work, and things keep their owners from place to place.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node(
	'main',
	q{relata.compact_threshold = 10},
	q{relata.compact_after = 0},
	q{relata.ledger_delay = '1h'});

sub sql
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // 'postgres', "SET statement_timeout = '120s'; $sql");
}

sub submit
{
	my ($role, $query, $database) = @_;
	return sql("SET ROLE $role; SELECT relata.submit_job(\$\$$query\$\$)", $database);
}

sub await_sleepers
{
	my ($count) = @_;
	$node->poll_query_until('postgres',
		"SELECT count(*) = $count FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	  or die "no $count sleepers";
	return;
}

sub drop_jobs
{
	sql('SELECT relata.drop_job(id) FROM relata.jobs', $_) for qw(postgres other);
	await_sleepers(0);
	return;
}

sql(<<~'SQL');
	CREATE ROLE stranger; CREATE ROLE drifter; CREATE ROLE analyst; CREATE ROLE staff; CREATE ROLE reader IN ROLE staff;
	CREATE DATABASE other;
	CREATE TABLE item (id int PRIMARY KEY, n int) USING relata;
	INSERT INTO item VALUES (1, 0), (2, 0);
	GRANT SELECT ON item TO staff, analyst;
	SQL
sql('CREATE EXTENSION IF NOT EXISTS relata', 'other');
my $sleep = 'SELECT pg_sleep(3600)';

submit('reader', $sleep) for 1 .. 2;
await_sleepers(2);
is(sql('SELECT relata.wait_job(' . submit('analyst', 'SELECT 1') . ')'),
	'done', 'a role gives up its second place');
await_sleepers(2);
is(sql('SELECT max(attempts) FROM relata.jobs'),
	1, 'and that job starts again, at no cost in attempts');
drop_jobs();

submit($_, $sleep) for qw(stranger drifter);
await_sleepers(2);
is(sql('SELECT relata.wait_job(' . submit('analyst', 'SELECT 1') . ')'),
	'done', 'roles with no grants give up any');
drop_jobs();

submit('stranger', $sleep, $_) for qw(other other postgres);
await_sleepers(3);
is(sql('SELECT relata.wait_job(' . submit('drifter', 'SELECT 1') . ')'),
	'done', 'in whichever database');
drop_jobs();

submit('reader', 'SELECT pg_sleep(3600) FROM item');
await_sleepers(1);
is(sql('ALTER TABLE item ADD note text; SELECT true'),
	't', q{a reader's job makes way for the owner's DDL});
sql(q{ALTER DATABASE postgres SET relata.job_timeout = '1s'});
is(sql('SELECT relata.wait_job(id) FROM relata.jobs; SELECT sqlstate FROM relata.jobs'),
	"failed\n57014", 'and does not run for ever');

# What a role does to its own things, in a transaction that it leaves open.
my $job = submit('reader', 'TABLE item');
sql("SELECT relata.wait_job($job)");
sql(<<~'SQL');
	GRANT CREATE ON SCHEMA public TO stranger;
	SET ROLE stranger;
	CREATE TABLE decoy (a text, b text) USING relata;
	GRANT SELECT ON decoy TO PUBLIC;
	SELECT relata.register_edges('decoy', 'a', 'b'), relata.watch('decoy');
	INSERT INTO decoy VALUES ('a', 'b');
	RESET ROLE;
	SELECT relata.watch('item'), relata.run_task('ledger');
	UPDATE item SET n = -1;
	SQL
my $idle = $node->background_psql('postgres');
$idle->query_safe(<<~"SQL");
	BEGIN;
	SET ROLE reader;
	SELECT relata.drop_job($job);
	DROP OWNED BY reader;
	SET ROLE stranger;
	SELECT relata.checkpoint();
	SELECT relata.apply('taken', 'INSERT INTO decoy VALUES (1, 2)'), relata.unwatch('decoy');
	SQL
is(sql(q{SELECT relata.forget('item', '{"id": 2}', 'request 1') IS NOT NULL}),
	't', 'an open transaction holds up no erasure');
is( sql(qq{SELECT relata.run_task('ledger') \\gset\nSELECT pending_commits FROM relata.ledger_status()}
	),
	0,
	'nor the ledger');
$idle->query_safe('LOCK decoy');
is(sql(q{SELECT matched FROM relata.apply('taken', 'UPDATE item SET n = 1')}),
	1, 'nor an operation with its id');
is(sql(q{SELECT count(*) FROM relata.paths_between('a', '?')}), 0, 'nor a search');
sql('UPDATE item SET n = n + 1;' x 12);
sql(q{SELECT relata.run_task('watches'), relata.run_task('compaction')});
is(sql(q{SELECT count(*) > 0 FROM relata.segment_columns('item')}), 't', 'nor the tasks');
$idle->quit;

# Retention fails on the table that comes first, whose segment is damaged.
sql(<<~'SQL', 'other');
	ALTER DATABASE other SET relata.disabled_tasks = 'retention';
	CREATE TABLE damaged (n int) USING relata;
	CREATE TABLE sound (n int) USING relata;
	INSERT INTO sound VALUES (1);
	UPDATE sound SET n = 2;
	SELECT relata.configure('sound', retention => '1 hour'), relata.expire('sound');
	INSERT INTO damaged VALUES (1);
	UPDATE damaged SET n = 2;
	SELECT relata.wait_stable(), relata.checkpoint(), relata.compact('damaged');
	CREATE TEMP TABLE kept AS SELECT oid, relam FROM pg_class WHERE relname = 'damaged_segments';
	UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = (SELECT oid FROM kept);
	UPDATE relata_history.damaged_segments SET data = NULL;
	UPDATE pg_class c SET relam = k.relam FROM kept k WHERE c.oid = k.oid;
	SELECT relata.configure(t, retention => '1 ms') FROM unnest('{damaged, sound}'::regclass[]) t;
	UPDATE relata.horizons SET checked_at = checked_at - interval '1 day';
	SQL
fails_like($node, 'other', q{SELECT relata.run_task('retention')},
	qr/segment/, 'a task reports a table that fails');
is(sql('SELECT count(*) FROM sound', 'other'), 1, 'and goes on to the others');

# DROP ROLE in another database.
sql(q{CREATE ROLE passing; GRANT ALL ON item TO PUBLIC});
sql(qq{SET ROLE $_; SELECT relata.watch('item'); SELECT relata.apply('of $_', 'UPDATE item SET n = 0')}
) for qw(passing analyst drifter);
sql(q{ALTER SYSTEM SET relata.task_max_delay = 10; SELECT pg_reload_conf()});
sql('DROP ROLE passing', 'other');
ok( $node->poll_query_until(
		'postgres',
		q{SELECT role::oid = 0 FROM relata.receipt_log WHERE operation_id = 'of passing'}),
	'no later role can get a thing along with the OID');

# A dump names the owners, whatever their OIDs are where it is restored.
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'dump');
sql(<<~'SQL');
	ALTER ROLE analyst RENAME TO former_analyst; ALTER ROLE drifter RENAME TO former_drifter;
	CREATE ROLE analyst; CREATE DATABASE restored;
	SQL
$node->command_ok([ qw(pg_restore --no-owner --no-acl --exit-on-error -d restored), $dump ],
	'restore');
sql('CREATE ROLE drifter');
is( sql(q{SELECT operation_id, role FROM relata.receipt_log WHERE operation_id LIKE 'of %' ORDER BY 1},
		'restored'),
	"of analyst|analyst\nof drifter|\nof passing|",
	q{a role that is found gets its things, and a missing one's are nobody's});

done_testing();
