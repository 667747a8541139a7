# A past system time gives the final answer or an error: behind a prepared
# transaction, also after a restart, and on a standby that has not replayed it.
use strict;
use warnings FATAL => 'all';

use IPC::Run qw(start);
use Relata::Test qw(start_node start_standby fails_like input_file);
use Test::More;

my $node = start_node('main', 'autovacuum = off', "relata.ledger_delay = '1h'");

sub sql
{
	my ($sql, $where) = @_;

	return ($where // $node)->safe_psql('postgres', "SET statement_timeout = '60s'; $sql");
}

sub count_at
{
	my ($table, $time) = @_;

	return "SELECT count(*) FROM $table t WHERE relata.as_of_system(t, '$time')";
}

sql('CREATE TABLE entry (id int) USING relata; CREATE TABLE other (id int) USING relata; CREATE TABLE plain (id int)'
);

my $standby = start_standby($node, 'standby');

sub refused_on_standby
{
	my ($table, $time, $cause, $name) = @_;

	return fails_like($standby, 'postgres', count_at($table, $time), qr/not settled.*$cause/s,
		$name);
}

my $before = sql('SELECT clock_timestamp()');

refused_on_standby('entry', $before, 'received',
	'a standby refuses a time after all that it has replayed');
is(sql('SELECT count(*) FROM entry e WHERE relata.as_of_system(e, now())', $standby),
	0, '... but not the present');
sql('INSERT INTO plain VALUES (1)');
$node->wait_for_catchup($standby);
is(sql(count_at('entry', $before), $standby), 0, 'any later commit settles it');

sql("BEGIN; INSERT INTO entry VALUES (1); PREPARE TRANSACTION 'held'");

my $after = sql('SELECT clock_timestamp()');

sql('INSERT INTO other VALUES (1)');
$node->wait_for_catchup($standby);
refused_on_standby(
	'entry', $after,
	'earlier stamp',
	'it refuses a time after a prepared transaction');
is(sql(count_at('other', $after), $standby), 0, '... only for the tables of that');
is(sql(count_at('entry', $before), $standby), 0, '... and not an earlier time');

$node->restart;
is(sql(count_at('other', $after)), 0, 'after a restart the primary reads other tables at once');

is( sql("SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \\gset\n"
		  . count_at('other', $after)),
	0,
	'... also in a parallel worker');

my $reader = start(
	[ qw(psql -XAtq -d), $node->connstr('postgres') ],
	'<', input_file(count_at('entry', $after)),
	'>&', \my $count);

ok( $node->poll_query_until(
		'postgres',
		"SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"),
	"a reader waits for the transaction's lock");
sql("COMMIT PREPARED 'held'");
$reader->finish;
is($count, "1\n", '... and then sees its row');
$node->wait_for_catchup($standby);
is(sql(count_at('entry', $after), $standby), 1, 'so does the standby');

my %pinned = (
	job => [
		'relata.submit_job(%s)',
		'SELECT relata.wait_job(1) \gset' . "\nSELECT relata.job_result(1)"
	],
	exhibit => [ "relata.exhibit_add('entries', %s)", "SELECT relata.exhibit_result('entries')" ]);

for my $kind (sort keys %pinned)
{
	my ($call, $result) = @{ $pinned{$kind} };

	sql("BEGIN; INSERT INTO entry VALUES (2); PREPARE TRANSACTION 'held'");

	my $time = sql('SELECT clock_timestamp()');
	my $pinning = start(
		[ qw(psql -XAtq -d), $node->connstr('postgres') ],
		'<', input_file(sprintf "SELECT $call", "'SELECT count(*) FROM entry', '$time'"),
		'>&', \my $output);

	ok( $node->poll_query_until(
			'postgres',
			"SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"),
		"$kind: pinning waits for an earlier stamp");
	sql("COMMIT PREPARED 'held'");
	$pinning->finish;
	is( sql($result),
		'{"count": ' . sql(count_at('entry', $time)) . '}',
		"$kind: the result is final");
}

done_testing();
