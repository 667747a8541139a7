# What a query gives as of stable_time() it gives for ever: whatever becomes of
# prepared transactions and of commits that were not yet flushed.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node start_standby crash fails_like);
use Test::More;

# Nothing flushes an asynchronous commit in the background while the test runs.
my $node =
  start_node('main', 'wal_writer_delay = 10s', 'bgwriter_lru_maxpages = 0', 'autovacuum = off');

sub sql
{
	my ($sql, $where) = @_;

	return ($where // $node)->safe_psql('postgres', $sql);
}

sub events_at
{
	my ($time, $where) = @_;

	return sql(
		"SELECT string_agg(name, ',' ORDER BY name) FROM event e WHERE relata.as_of_system(e, '$time')",
		$where);
}

sub commit_event
{
	my ($name) = @_;

	return sql("INSERT INTO event (name) VALUES ('$name'); SELECT relata.last_commit_time()");
}

sub prepare_event
{
	my ($name) = @_;

	return sql("BEGIN; INSERT INTO event (name) VALUES ('$name'); PREPARE TRANSACTION '$name'");
}

sql('CREATE TABLE event (name text PRIMARY KEY) USING relata');
my $first = commit_event('a');
is(sql('SELECT relata.wait_stable()'), $first, 'wait_stable() reaches the last commit');
is(sql('SELECT relata.stable_time()'), $first, 'stable_time() stays there while nothing commits');
crash($node);
is(sql('SELECT relata.stable_time()'), $first, 'and after a crash');

my $standby = start_standby($node, 'standby');

prepare_event('b');
prepare_event('c');
my $later = commit_event('d');
my $held = sql('SELECT relata.stable_time()');
is(sql("SELECT '$held'::timestamptz >= '$first' AND '$held'::timestamptz < '$later'"),
	't', 'a prepared transaction holds stable time back');
fails_like(
	$node, 'postgres',
	"SET statement_timeout = '300ms'; SELECT relata.wait_stable()",
	qr/statement timeout|prepared/,
	'wait_stable() does not pass it, and can be cancelled');

crash($node);
commit_event('e');
is(sql('SELECT relata.stable_time()'), $held, 'it does so after a crash');
$node->restart;
my $latest = commit_event('f');
is(sql('SELECT relata.stable_time()'), $held, 'after a restart');
$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
is(sql('SELECT relata.stable_time()', $standby), $held, 'and on a standby');

sql("COMMIT PREPARED 'b'");
is(sql("SELECT system_from > '$held' AND system_from < '$later' FROM event WHERE name = 'b'"),
	't', 'its stamp was taken as it prepared');
is(sql("SELECT relata.stable_time() < '$later'"),
	't', 'the second one still holds stable time back');
sql("ROLLBACK PREPARED 'c'");
is(sql("SELECT relata.wait_stable() >= '$latest'"), 't', 'a rollback releases it');
is(events_at($first), 'a', 'the stable past has not changed');
is(events_at($later), 'a,b,d', 'the committed one is in its place');
ok($standby->poll_query_until('postgres', "SELECT relata.stable_time() >= '$latest'"),
	'the standby catches up');
is(events_at($later, $standby), 'a,b,d', 'and agrees');
$standby->stop;

for my $function (qw(stable_time wait_stable))
{
	my $commits = join '', map { "INSERT INTO event (name) VALUES ('$function $_');\n" } 1 .. 20;
	my $stable = sql("SET synchronous_commit = off; $commits SELECT relata.$function()");
	my $before = events_at($stable);

	crash($node);
	is(events_at($stable), $before,
		"$function() covers only asynchronous commits that survive a crash");
	is(sql("SELECT relata.stable_time() >= '$stable'"), 't', 'stable time has not gone back');
	commit_event("after $function");
	is(events_at($stable), $before, 'a commit after the crash is stamped later');
}
is(sql("SELECT count(*) FROM event WHERE name LIKE 'wait_stable %'"),
	20, 'wait_stable() made them all durable');

done_testing();
