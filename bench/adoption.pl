# Concurrent adoption of a table that is being written.  ROWS='1000000 10000000' chooses its sizes.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave median report create_accounts);
use File::Temp;
use IPC::Run qw(start);
use List::Util qw(max);
use Time::HiRes qw(sleep);

# Adopts a new table under 200 updates a second.  Returns the time that took, and the longest that
# an update took from when it was due, both in milliseconds.
sub adopt_under_writes
{
	my ($rows) = @_;
	my $logs = File::Temp->newdir;
	my $connect = create_accounts('heap', $rows);
	my $script = File::Temp->new;

	print {$script}
	  "\\set id random(1, $rows)\nUPDATE account SET balance = balance + 1 WHERE id = :id;\n";
	close $script or die "could not write $script: $!\n";
	sql("$connect CREATE EXTENSION relata; CHECKPOINT");
	my @command = (
		qw(pgbench -n -c 4 -R 200 -T 3600 -M prepared -l), "--log-prefix=$logs/log",
		"--file=$script", 'heap');
	my $writers = start(\@command, '>&', \my $output);

	sleep 0.1 while sql("SELECT count(*) FROM pg_stat_activity WHERE query ~ '^UPDATE'") < 4;
	my $time = milliseconds("$connect CALL relata.adopt_concurrently('account')");

	# The alarm tells pgbench that its time is up, so it ends with its log complete.
	$writers->signal('ALRM');
	$writers->finish or die "the writers failed: $output\n";
	open my $log, '<', glob "$logs/log.*" or die "could not read the log of pgbench: $!\n";
	my $longest = max(map { (split)[2] } <$log>);
	close $log;
	return [ $time, $longest / 1000 ];
}

my @sizes = split ' ', $ENV{ROWS} // '1000000';
my $results = interleave(\&adopt_under_writes, @sizes);

for my $rows (@sizes)
{
	my $time = median(map { $_->[0] } @{ $results->{$rows} });

	report(
		"concurrent adoption of $rows rows, microseconds a row",
		$time * 1000 / $rows,
		sprintf('(%.0f ms)', $time),
		'<= 10');
	report(
		"concurrent adoption of $rows rows, longest write in ms",
		max(map { $_->[1] } @{ $results->{$rows} }),
		'(of all rounds)',
		'<= 100');
}
