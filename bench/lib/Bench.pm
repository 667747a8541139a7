# What the benchmarks share: ways to time SQL, to compare peers and to report.
package Bench;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run qw(run start);
use List::Util qw(max sum);
use Time::HiRes qw(sleep);

our @EXPORT_OK =
  qw(sql milliseconds megabytes_added pgbench throughput interleave median report report_ratio writing_peers create_accounts);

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

# The kernel's high-water mark would count shared buffers, so this is sampled.
sub private_megabytes
{
	my ($pid) = @_;

	open my $status, '<', "/proc/$pid/status" or die "could not read the backend's status: $!\n";
	my ($kilobytes) = map { /^RssAnon:\s+(\d+)/ } <$status>;
	close $status;
	return $kilobytes / 1024;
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

# Measures each peer once a round, each round starting with another, so that
# the noise of a busy machine falls on all alike.  Returns the samples by peer.
sub interleave
{
	my ($measure, @peers) = @_;
	my %samples;

	for (1 .. $ENV{ROUNDS} // 3)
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

# The kinds of table that writes are compared on here.
sub writing_peers
{
	return qw(heap relata periods)
	  if sql("SELECT 1 FROM pg_available_extensions WHERE name = 'periods'");
	print "  The periods extension is not installed, and is left out.\n";
	return qw(heap relata);
}

# Makes a table like pgbench's accounts, in a database named after the peer,
# and returns the line that connects to it.  The event triggers of periods
# would otherwise slow the others.
sub create_accounts
{
	my ($peer, $rows) = @_;
	my $method = $peer eq 'relata' ? 'relata' : 'heap';
	my $name = $peer eq 'adopted' ? 'relata' : $peer;
	my $extension = $peer eq 'heap' ? '' : "CREATE EXTENSION $name CASCADE;";
	my $versioning = {
		adopted => "SELECT relata.adopt('account');",
		periods =>
		  "SELECT periods.add_system_time_period('account'); SELECT periods.add_system_versioning('account');"
	}->{$peer} // '';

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
