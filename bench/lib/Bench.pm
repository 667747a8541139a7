# What the benchmarks share: ways to time SQL, to compare peers and to report.
package Bench;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run qw(run start);
use List::Util qw(max sum);
use POSIX ();
use Time::HiRes qw(sleep);

our @EXPORT_OK =
  qw(sql milliseconds megabytes_added watch_workers pgbench throughput rounds interleave median report report_ratio create_accounts);

STDOUT->autoflush;

sub sql
{
	my ($script) = @_;

	run([qw(psql -XqAt -v ON_ERROR_STOP=1)], \$script, \my $output) or die "failed: $script\n";
	chomp $output;
	return $output;
}

# The time that the statements take, commit included, once connected.
sub milliseconds
{
	my ($script) = @_;

	local $ENV{LC_ALL} = 'C';
	return sum(sql("\\timing on\n$script") =~ /^Time: ([\d.]+) ms/mg);
}

# A file of a process, or nothing if that has ended.
sub process_file
{
	my ($pid, $name) = @_;

	open my $file, '<', "/proc/$pid/$name" or return '';
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text // '';
}

# The kernel's high-water mark would count shared buffers, so this is sampled.
sub private_megabytes
{
	my ($pid) = @_;

	return (process_file($pid, 'status') =~ /^RssAnon:\s+(\d+)/m ? $1 : 0) / 1024;
}

# The most private memory that a statement adds to its backend.
sub megabytes_added
{
	my ($connect, $statement) = @_;
	my ($input, $output, @samples) = ("$connect SELECT pg_backend_pid();\n", '');
	my $psql = start([qw(psql -XqAt -v ON_ERROR_STOP=1)], \$input, \$output);

	$psql->pump until $output =~ /\n/;
	my ($pid) = $output =~ /(\d+)/;
	$input = "$statement;\n\\echo done\n";
	while ($output !~ /done/)
	{
		push @samples, private_megabytes($pid);
		$psql->pumpable or die "failed: $statement\n";
		$psql->pump_nb;
		sleep 0.01;
	}
	$psql->kill_kill;
	return max(@samples) - $samples[0];
}

# Notes the processor seconds and private megabytes of each of the server's relata workers.
sub sample_workers
{
	my ($postmaster, $seconds, $megabytes) = @_;

	for my $pid (split ' ', process_file($postmaster, "task/$postmaster/children"))
	{
		next unless process_file($pid, 'cmdline') =~ /relata worker/;
		my ($nanoseconds) = process_file($pid, 'schedstat') =~ /(\d+)/ or next;

		$seconds->{$pid} = $nanoseconds / 1e9;
		push @$megabytes, private_megabytes($pid);
	}
	return;
}

# Calls a function, and returns the processor seconds that relata's workers took meanwhile, and the most
# private memory that one had.  A worker can end at any time, so another process samples them.
sub watch_workers
{
	my ($work) = @_;
	my ($postmaster) = sql("SELECT pg_read_file('postmaster.pid')") =~ /(\d+)/;
	my $sampler = open my $result, '-|';    ## no critic (RequireBriefOpen)

	defined $sampler or die "could not fork: $!\n";
	if ($sampler == 0)
	{
		my ($done, $parent, %before, %after, @megabytes) = (0, getppid);
		local $SIG{TERM} = sub { $done = 1 };

		print "ready\n";
		sample_workers($postmaster, \%before, []);
		%after = %before;
		until ($done || getppid != $parent)
		{
			sleep 0.05;
			sample_workers($postmaster, \%after, \@megabytes);
		}
		print sum(0, values %after) - sum(0, values %before), ' ', max(0, @megabytes), "\n";
		POSIX::_exit(0);
	}
	readline $result;
	my $succeeded = eval { $work->(); 1 };
	kill 'TERM', $sampler;
	my @figures = split ' ', readline $result;
	close $result;
	$succeeded or die "$@\n";
	return @figures;
}

# Runs the script for a second.  Returns its rate, and how many clients or transactions failed.
sub pgbench
{
	my ($script, @options) = @_;

	run([ qw(pgbench -n -T 1 -M prepared -f -), @options ], \"$script;\n", '>&', \my $output);
	my ($rate) = $output =~ /^tps = ([\d.]+)/m;
	my ($failed) = $output =~ /^number of failed transactions: (\d+)/m;
	my @aborted = $output =~ /client \d+ .*aborted/g;

	die "failed: $script\n$output\n" unless $rate || @aborted;
	return ($rate, ($failed // 0) + @aborted, $output);
}

# Transactions a second, of a script that must not fail.
sub throughput
{
	my ($script, @options) = @_;
	my ($rate, $errors, $output) = pgbench($script, @options);

	die "failed: $script\n$output\n" if $errors;
	return $rate;
}

sub rounds { return $ENV{ROUNDS} // 3 }

# Measures each peer once a round, each round starting with another, so that
# the noise of a busy machine falls on all alike.  Returns the samples by peer.
sub interleave
{
	my ($measure, @peers) = @_;
	my %samples;

	for (1 .. rounds())
	{
		push @{ $samples{$_} }, $measure->($_) for @peers;
		push @peers, shift @peers;
	}
	return \%samples;
}

sub median
{
	my @values = @_;

	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

# Prints a figure.  A target, such as ">= 0.95", holds at the default wal_level.
sub report
{
	my ($label, $figure, $detail, $target) = @_;
	my $verdict = '';

	if ($target && $ENV{WAL_LEVEL} eq 'replica')
	{
		my ($operator, $bound) = split ' ', $target;
		my %met = ('>=' => $figure >= $bound, '<=' => $figure <= $bound, '<' => $figure < $bound);

		$verdict = "$target " . ($met{$operator} ? 'met' : 'MISSED');
	}
	print sprintf('  %-66s %6.2f  %-38s %s', $label, $figure, $detail, $verdict) =~ s/ +$//r, "\n";
	return;
}

# Reports the median of the rounds' ratios, with their range and each side's median.
sub report_ratio
{
	my ($label, $ours, $theirs, $unit, $target) = @_;
	my @ratios = sort { $a <=> $b } map { $ours->[$_] / $theirs->[$_] } 0 .. $#$ours;

	return report(
		$label,
		median(@ratios),
		sprintf(
			'(%.2f-%.2f; %.0f / %.0f %s)',
			@ratios[ 0, -1 ],
			median(@$ours), median(@$theirs), $unit),
		$target);
}

# Makes a table like pgbench's accounts, in a database named after the peer,
# and returns the line that connects to it.  The peer is heap, relata or adopted.
sub create_accounts
{
	my ($peer, $rows) = @_;
	my $method = $peer eq 'relata' ? 'relata' : 'heap';
	my $extension = $peer eq 'heap' ? '' : 'CREATE EXTENSION relata;';
	my $versioning = $peer eq 'adopted' ? "SELECT relata.adopt('account');" : '';

	sql(<<"SQL");
DROP DATABASE IF EXISTS $peer;
CREATE DATABASE $peer;
\\connect $peer
$extension
CREATE TABLE account (id int PRIMARY KEY, branch int, balance int, filler char(84)) USING $method;
$versioning
INSERT INTO account (id, branch, balance, filler) SELECT id, id % 10, 0, '' FROM generate_series(1, $rows) AS id;
VACUUM ANALYZE;
SQL
	return "\\connect $peer\n";
}

1;
