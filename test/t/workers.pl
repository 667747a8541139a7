# Background workers: when they run, and that they are never in the way.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby create_database fails_like);
use Test::More;

my $node = start_node('primary');
my $workers = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'relata worker'};

sub sql
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, $sql);
}

sub await
{
	my ($database, $condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($node->poll_query_until($database, "SELECT $condition"), $name);
}

sub task
{
	my ($name, $column) = @_;
	return "(SELECT $column FROM relata.tasks WHERE task = '$name')";
}

# Leaves a worker in the database that will not end by itself.
sub occupy
{
	my ($database) = @_;

	sql($database, q{SELECT relata.submit_job('SELECT pg_sleep(3600)')});
	$node->poll_query_until('postgres',
		"SELECT ($workers AND datname = '$database' AND wait_event = 'PgSleep') > 0")
	  or die 'no job is running';
	return;
}

# Nothing is started for a database that has no use for it.
sql('postgres', 'CREATE TABLE plain (a int); CREATE TABLE item (a int) USING relata');
await(
	'postgres',
	"($workers) = 0 AND " . task('ledger', 'state') . " = 'idle'",
	'workers end when nothing is due');
my $runs = sql('postgres', 'SELECT sum(runs) FROM relata.tasks');
my $schedule = sql('postgres', 'SELECT task, next_run FROM relata.tasks');
sql('postgres', 'INSERT INTO plain VALUES (1)');
is(sql('postgres', 'SELECT task, next_run FROM relata.tasks'),
	$schedule, 'a plain table requests nothing');
is(sql('postgres', 'SELECT sum(runs) FROM relata.tasks'), $runs, 'and nothing has run');
is(sql('postgres', 'INSERT INTO item VALUES (1); SELECT ' . task('watches', 'state')),
	'idle', 'commits do not request a task that is not in use');
await(
	'postgres',
	'(SELECT pending_commits FROM relata.ledger_status()) = 0',
	'a commit leads to a run');

# A task that fails.
sql('postgres', 'ALTER TABLE relata.watch_list RENAME TO mislaid');
fails_like(
	$node, 'postgres',
	q{SELECT relata.run_task('watches')},
	qr/task "watches" failed: .*watch_list/,
	'run_task raises the error');
await('postgres', task('watches', 'failures') . ' >= 2', 'a failed task is tried again');
is( sql('postgres',
		'SELECT ' . task('watches', q{last_error ~ 'watch_list' AND last_failure > last_success})),
	't',
	'its error is shown');
sql('postgres', 'ALTER TABLE relata.mislaid RENAME TO watch_list');
await('postgres', task('watches', 'failures') . ' = 0', 'it recovers by itself');
fails_like(
	$node, 'postgres',
	q{SELECT relata.run_task('none')},
	qr/does not exist/,
	'an unknown task');

# Turning tasks off, and hurrying them.
create_database($node, 'slow');
sql('slow', q{ALTER DATABASE slow SET relata.disabled_tasks = 'jobs, ledger'});
sql('slow', q{SELECT relata.submit_job('SELECT 1'); CREATE TABLE item (a int) USING relata});
await('slow', task('jobs', 'state') . q{ = 'disabled'}, 'a task can be turned off in one database');
is(sql('slow', 'SELECT state FROM relata.jobs'), 'queued', 'and does nothing then');
sql('slow',
	q{ALTER DATABASE slow SET relata.watch_delay = '1h'; ALTER DATABASE slow SET relata.task_max_delay = '10ms'}
);
sql('slow', 'ALTER DATABASE slow RESET relata.disabled_tasks');
is(sql('slow', 'SELECT relata.wait_job(1)'), 'done', 'it catches up when turned on');
sql('slow',
	q{SELECT relata.watch('item'); SELECT relata.run_task('watches'); INSERT INTO item VALUES (1)});
await(
	'slow',
	'announced = relata.stable_time() FROM relata.watch_progress',
	'a delay can be cut short');

# Retention does not queue for a table that is busy, and does the others meanwhile.
sql('slow', <<'SQL');
CREATE TABLE busy (a int) USING relata;
CREATE TABLE quiet (a int) USING relata;
INSERT INTO quiet VALUES (1);
UPDATE quiet SET a = 2;
ALTER DATABASE slow SET relata.disabled_tasks = 'retention';
SELECT relata.configure('busy', retention => '0'), relata.configure('quiet', retention => '0');
BEGIN; LOCK relata_history.busy_history IN SHARE UPDATE EXCLUSIVE MODE; PREPARE TRANSACTION 'index';
ALTER DATABASE slow RESET relata.disabled_tasks;
SQL
await('slow', '(SELECT count(*) FROM quiet) = 1', 'retention passes over a busy table');
is(sql('slow', 'SELECT count(*) FROM pg_locks WHERE NOT granted'), 0, 'and does not wait for it');
sql('slow', q{ROLLBACK PREPARED 'index'});

# One database cannot take every worker, whether for tasks or for jobs.
sql('slow', q{SELECT relata.submit_job('SELECT pg_sleep(3600)') FROM generate_series(1, 4)});
await(
	'slow',
	q{(SELECT count(*) FROM relata.jobs WHERE state = 'running') = 2},
	'two jobs run at once');
sql('slow',
	q{BEGIN; LOCK relata.job_log, relata.watch_list, relata.commit_log; PREPARE TRANSACTION 'block'}
);
sql('postgres', 'ALTER DATABASE slow RESET relata.watch_delay');
await(
	'postgres',
	"($workers AND datname = 'slow' AND wait_event_type = 'Lock') = 2",
	'its tasks are stuck');
is( sql('postgres',
		"SELECT relata.submit_job('SELECT 1') \\gset\nSELECT relata.wait_job(:submit_job)"),
	'done',
	'another database is still served');
sql('slow', q{ROLLBACK PREPARED 'block'});
sql('postgres', 'DROP DATABASE slow');

# Statements on a whole database, by an owner who is no superuser.
sql('postgres',
	'CREATE ROLE keeper CREATEDB; CREATE ROLE stranger CREATEDB; CREATE DATABASE source OWNER keeper'
);
sql('source', 'CREATE EXTENSION relata');
occupy('source');
my $pid = sql('source', 'SELECT pid FROM relata.jobs');
fails_like(
	$node, 'postgres',
	'SET ROLE stranger; DROP DATABASE source',
	qr/must be owner/,
	'a stranger cannot drop');
fails_like(
	$node, 'postgres',
	'SET ROLE stranger; CREATE DATABASE copy TEMPLATE source',
	qr/permission denied/,
	'or copy');
is(sql('source', 'SELECT pid FROM relata.jobs'), $pid, 'and ends no worker by trying');
sql('postgres', 'SET ROLE keeper; CREATE DATABASE copy TEMPLATE source');
await(
	'postgres',
	"($workers AND wait_event = 'PgSleep') = 2",
	'work goes on in a template and in its copy');
sql('postgres',
	'SET ROLE keeper; ALTER DATABASE copy RENAME TO renamed; DROP DATABASE source WITH (FORCE)');
await(
	'postgres',
	"($workers AND wait_event = 'PgSleep' AND datname = 'renamed') = 1",
	'and after a rename');
sql('postgres', 'SET ROLE keeper; DROP DATABASE renamed');
is(sql('postgres', "$workers AND wait_event = 'PgSleep'"), 0, 'dropping ends it');

# The settings of a dump's script pause the tasks, and only the owner's do.
create_database($node, 'target');
my $as_restore = 'SET check_function_bodies = false; SET row_security = off';
sql('target', 'GRANT pg_monitor TO stranger');
isnt(sql('target', "SET ROLE stranger; $as_restore; SELECT " . task('jobs', 'state')),
	'restoring', 'a stranger cannot pause tasks');
sql('target', q{ALTER DATABASE target SET relata.task_max_delay = '10ms'});
is( sql('target',
		"$as_restore; SELECT relata.submit_job('SELECT 1') \\gset\n"
		  . 'SELECT state, '
		  . task('jobs', 'state')
		  . ' FROM pg_sleep(0.3), relata.jobs'),
	'queued|restoring',
	'nothing runs during a restore');
is(sql('target', 'SELECT relata.wait_job(1)'), 'done', 'tasks run after it');

# A standby runs nothing until it is promoted.
sql('target',
	q{ALTER DATABASE target SET relata.disabled_tasks = 'all'; SELECT relata.submit_job('SELECT 2')}
);
my $standby = start_standby($node, 'standby');
$node->wait_for_catchup($standby);
is($standby->safe_psql('target', 'SELECT DISTINCT state FROM relata.tasks'),
	'standby', 'no task on a standby');
is( $standby->safe_psql('target', 'SELECT relata.job_result(1)'),
	'{"?column?": 1}',
	'but results can be read there');
$node->stop;

# pg_upgrade starts the server like this.
command_ok([ 'pg_ctl', '-D', $node->data_dir, '-l', $node->logfile, '-o', '-b', '-w', 'start' ],
	'binary upgrade mode');
is(sql('postgres', q{SELECT count(*) FROM pg_stat_activity WHERE backend_type ~ 'relata'}),
	0, 'has no launcher');
command_ok([ 'pg_ctl', '-D', $node->data_dir, '-w', 'stop' ], 'and stops');

$standby->promote;
ok($standby->poll_query_until('target', 'SELECT ' . task('jobs', 'state') . q{ = 'disabled'}),
	'a promoted standby visits its databases');
$standby->safe_psql('target', 'ALTER DATABASE target RESET relata.disabled_tasks');
is($standby->safe_psql('target', 'SELECT relata.wait_job(2)'), 'done', 'and takes over the work');

done_testing();
