# Small transactions through a pool of connections, against a history trigger and a plain heap.
# doc/performance.md has the method.  ACCOUNTS and SECONDS_A_RUN change the size.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds watch_workers rounds report report_ratio);
use List::Util qw(sum);
use Peer;

my $accounts = $ENV{ACCOUNTS} // 100_000;
my $seconds = $ENV{SECONDS_A_RUN} // 5;
my $connections = 20;
my @peers = Peer::named(qw(heap trigger relata adopted));
my ($update, $tpcb) = map { Peer::script($_) } qw(update tpcb);

# A pool's connections are mostly idle.  If all 20 were busy, every peer's time would be chiefly
# a wait for the processor.  So the rate is a quarter of what one client can do.
sub compare
{
	my ($label, $script, $has_targets) = @_;
	my ($alone) = Peer::share_run(\@peers, $script, qw(-t 400));
	my $rate = 0.25 * 1e6 * @peers / sum(values %$alone);
	my ($commits, %samples) = (0);

	my ($worked) = watch_workers(
		sub {
			for (1 .. rounds())
			{
				my ($times, $counts) =
				  Peer::share_run(\@peers, $script, '-c', $connections, '-R', $rate, '-T',
					$seconds);

				push @{ $samples{$_} }, $times->{$_} for keys %$times;
				$commits += $counts->{relata} + $counts->{adopted};
			}
			sql("SELECT relata.run_task('ledger')");
		});

	print "  $label\n";
	report_ratio(
		'  relata, time / trigger',
		@samples{qw(relata trigger)},
		'us', $has_targets && '<= 1.0');
	report_ratio(
		'  adopted, time / trigger',
		@samples{qw(adopted trigger)},
		'us', $has_targets && '<= 1.15');
	report_ratio("  $_, time / heap", @samples{ $_, 'heap' }, 'us') for qw(relata adopted);
	report(
		"  the workers' processor time, us a commit",
		1e6 * $worked / $commits,
		"($commits commits)");
	return;
}

# History has been written, compacted and vacuumed before, as on a server that has run for a while.
$_->create_bank($accounts) for @peers;
$_->query($update =~ s/id = :id/id % 2 = 0/r) for @peers;
sql('SELECT relata.wait_stable()');
report("compaction's time, us a version",
	1000 * milliseconds("SELECT relata.compact('with_relata.account')") / ($accounts / 2), '');
Peer::settle(@peers);

compare('single-row UPDATE', $update, 1);
compare('TPC-B', $tpcb, 1);

for my $peer (@peers[ 2, 3 ])
{
	my $time = $peer->repeat($update =~ s/:id/1/r, 200, 8);

	report("8 clients on one row: $peer->{name}, failed runs", defined $time ? 0 : 1, '', '<= 0');
}

$_->query('CREATE INDEX ON account (branch); CREATE INDEX ON account (branch, id);'
	  . 'CREATE INDEX ON account (filler)')
  for @peers;
Peer::settle(@peers);
compare('single-row UPDATE, with three more indexes', $update);
compare('TPC-B, with three more indexes', $tpcb);

# As a server is normally run: each commit waits for the disk.
sql('ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()');
compare('the same single-row UPDATE, with fsync', $update);
