# Concurrent clients make random writes while plain tables record each committed
# state.  Every state must be reproduced as of its stamp: on the primary, after
# kill -9, on a standby and after its promotion.  RELATA_SEED varies the writes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby crash);
use Relata::Workload qw(start_clients finish_clients end_prepared);
use Test::More;

my $seed = $ENV{RELATA_SEED} // 1;

sub run_clients
{
	my ($node, $round, $transactions) = @_;

	return is(finish_clients(start_clients($node, $round, $transactions)),
		'', $node->name . ", $round: no error that a heap would not give");
}

sub check_model
{
	my ($node, $when) = @_;

	for my $scans (qw(on off))
	{
		my $faults = $node->safe_psql('postgres',
			"SET relata.enable_custom_scans = $scans; SELECT * FROM faults LIMIT 3");

		is($faults, '',
			$node->name . ", $when, custom scans $scans: every state is reproduced (seed $seed)");
	}
	return;
}

sub crash_under_load
{
	my ($node, $round) = @_;
	my $goal = $node->safe_psql('postgres', 'SELECT count(*) + 40 FROM marker');
	my @clients = start_clients($node, $round, 1000);

	$node->poll_query_until('postgres', "SELECT count(*) >= $goal FROM marker")
	  or die 'the clients made no progress';
	crash($node);
	unlike(finish_clients(@clients), qr/ERROR/,
		$node->name . ", $round: no error before the crash");
	end_prepared($node);
	return;
}

# Each kind of table has a WAL level.  The seed chooses which.
for my $wal_level (qw(replica logical))
{
	my $columns = ($wal_level eq 'replica') == ($seed % 2 == 1) ? 'true' : 'false';
	my $node = start_node($wal_level, "wal_level = $wal_level", 'client_min_messages = warning',
		'jit = off');

	$node->safe_psql('postgres',
		"\\set columns $columns\n" . slurp_file('test/fixtures/model.sql'));
	my $standby = start_standby($node, "${wal_level}_standby");

	run_clients($node, 'calm', 60);
	cmp_ok(
		$node->safe_psql('postgres', "SELECT count(*) FROM versions WHERE system_to < 'infinity'"),
		'>', 100, "$wal_level: the clients made history");
	check_model($node, 'at rest');

	crash_under_load($node, 'crash');
	$node->safe_psql('postgres', 'VACUUM; VACUUM FULL versioned.part, versioned.spread_low');
	run_clients($node, 'recovered', 15);
	check_model($node, 'after kill -9');

	my $stable = $node->safe_psql('postgres', 'SELECT relata.wait_stable()');
	$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
	check_model($standby, 'in recovery');
	ok($standby->poll_query_until('postgres', "SELECT relata.stable_time() >= '$stable'"),
		"$wal_level: the standby's stable time follows the primary's");

	$node->stop;
	$standby->promote;
	run_clients($standby, 'promoted', 15);
	check_model($standby, 'after promotion');

	$standby->safe_psql('postgres', "UPDATE oracle SET contents = '{wrong}' WHERE txn = 'first'");
	is($standby->safe_psql('postgres', 'SELECT fault FROM faults LIMIT 1'),
		'wrong state', "$wal_level: the check can fail");
	$standby->stop;
}

done_testing();
