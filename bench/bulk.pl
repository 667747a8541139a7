# Statements that write a whole table, commit included, against a history trigger and a plain heap.
# BULK_ROWS changes the size.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql interleave watch_workers report report_ratio rounds);
use File::Temp;
use Peer;

my $rows = $ENV{BULK_ROWS} // 100_000;
my @names = qw(heap trigger relata adopted);
my %peers = map { $_->{name} => $_ } Peer::named(@names);

my $file = File::Temp->new;
print {$file} "$_\t1\t0\tfiller\n" for 1 .. $rows;
close $file or die "could not write $file: $!\n";

# Each statement gets a new table.  It is sealed before the next is timed, which the worker would slow.
sub compare
{
	my ($label, $statement, $peer_to_beat, $target) = @_;
	my $times = interleave(
		sub {
			my $peer = $peers{ $_[0] };
			my $script = $statement->($peer, $peer->new_table);

			sql("SELECT relata.run_task('ledger')");
			return $peer->milliseconds($script);
		},
		@names);

	for my $name (qw(relata adopted))
	{
		report_ratio(
			"$label: $name, time / $_",
			@$times{ $name, $_ },
			'ms', $name eq 'relata' && $_ eq $peer_to_beat && $target) for qw(heap trigger);
	}
	return;
}

$_->create_bank(1000) for values %peers;

my ($worked) = watch_workers(
	sub {
		compare('bulk INSERT', sub { $_[0]->fill($_[1], $rows) }, 'heap', '<= 1.8');
		compare('COPY', sub { "\\copy \@$_[1] (id, branch, balance, filler) FROM '$file'" },
			'heap', '<= 1.8');
		compare(
			'bulk UPDATE',
			sub {
				$_[0]->query($_[0]->fill($_[1], $rows) . "VACUUM ANALYZE $_[1]");
				return "UPDATE \@$_[1] SET balance = balance + 1";
			},
			'trigger',
			'<= 0.8');
		sql("SELECT relata.run_task('ledger')");
	});

# Each round, each of relata's two peers has had three loads and an update.
report("the workers' processor time, us a row written", 1e6 * $worked / (8 * rounds() * $rows), '');
