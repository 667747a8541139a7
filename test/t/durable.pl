# No stable time or checkpoint covers a commit that a crash, or failover to a
# synchronous standby, can take back.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node start_standby fails_like);
use Test::More;

# Nothing flushes an asynchronous commit in the background while the test runs.
my $node = start_node(
	'main',
	'wal_writer_delay = 10s',
	'bgwriter_lru_maxpages = 0',
	'autovacuum = off',
	"relata.ledger_delay = '1h'",
	'synchronous_commit = local');

sub sql
{
	my ($sql, $where) = @_;

	return ($where // $node)->safe_psql('postgres', "SET statement_timeout = '60s'; $sql");
}

sub commit_with
{
	my ($level) = @_;

	return sql(
		"SET synchronous_commit = $level; INSERT INTO entry VALUES (1); SELECT relata.last_commit_time()"
	);
}

sub times_out
{
	my ($call, $name) = @_;

	return fails_like(
		$node, 'postgres',
		"SET statement_timeout = '200ms'; SELECT $call",
		qr/statement timeout/, $name);
}

sql('CREATE TABLE entry (id int) USING relata');

# The second transaction fails after its stamp.  It has made the log's page newer
# than the first one's commit record, so hint bits are set without a flush.
for my $call ('relata.stable_time()', 'relata.checkpoint()',
	q{relata_internal.kept_time('entry', 0, relata.last_commit_time())})
{
	my (undef, $flushed) = $node->psql('postgres', <<"SQL", on_error_stop => 0);
SET synchronous_commit = off;
BEGIN; INSERT INTO entry VALUES (1); SELECT pg_current_wal_insert_lsn() AS lsn \\gset
COMMIT;
BEGIN; CREATE TEMP TABLE t (); INSERT INTO entry VALUES (2); PREPARE TRANSACTION 'never';
BEGIN READ ONLY; SELECT $call \\gset
SELECT pg_current_wal_flush_lsn() > :'lsn';
SQL
	is($flushed, 't', "$call flushes an asynchronous commit");
}
sql('SELECT relata.checkpoint()');

my $sealed = sql('SELECT sealed_until FROM relata.ledger_status()');
my $standby = start_standby($node, 'standby');

sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
$node->poll_query_until('postgres', "SELECT sync_state = 'sync' FROM pg_stat_replication")
  or die "no standby\n";

my $lazy = commit_with('off');
is(sql('SELECT relata.wait_stable()'),
	$lazy, 'an asynchronous commit becomes stable once the standby has it');

my $confirmed = commit_with('on');
$standby->stop;
commit_with($_) for qw(off local);
is(sql('SELECT relata.stable_time()'),
	$confirmed, 'with the standby down, the stable time stands still');

$node->psql(
	'postgres', 'SET synchronous_commit = on; INSERT INTO entry VALUES (3)',
	timeout => 0.5,
	timed_out => \my $late);
$node->poll_query_until('postgres',
	"SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
  or die "no commit waits\n";
$node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM entry WHERE id = 3')
  or die "no commit\n";
is(sql('SELECT relata.stable_time()'),
	$confirmed, '... also past a commit whose wait was cancelled');

sql("BEGIN; INSERT INTO entry VALUES (4); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
is(sql('SELECT relata.stable_time()'), $confirmed, '... and a prepared one');
times_out('relata.checkpoint()', 'a checkpoint waits');
times_out("relata.open_tail('entry')", 'so does a cursor');

$node->restart;
is(sql('SELECT relata.stable_time()'),
	$sealed, 'after a restart, only what was sealed is known to be safe');

$standby->start;
my $latest = commit_with('on');
is(sql('SELECT relata.wait_stable()'), $latest, 'it moves on when the standby is back');

my $checkpoint = sql('SELECT relata.checkpoint()');
$standby->stop;
commit_with('local');
my $stable = sql('SELECT relata.stable_time()');
$node->stop('immediate');
$standby->start;
$standby->promote;
is(sql('SELECT relata.stable_time()', $standby), $stable, 'a failover keeps the stable time');
is(sql("SELECT count(*) FROM relata.verify('$checkpoint')", $standby), 0, '... and the checkpoint');

done_testing();
