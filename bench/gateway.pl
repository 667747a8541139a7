# The gateway against pgbouncer in session mode, and its memory for idle clients.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql pgbench throughput interleave report report_ratio);
use IO::Socket::INET;
use IPC::Run qw(run start);
use List::Util qw(sum);
use Time::HiRes qw(sleep);

# Nothing here writes.
exit if $ENV{WAL_LEVEL} ne 'replica';

run([qw(scripts/install-packages pgbouncer)], '>', \*STDERR) or die "could not install pgbouncer\n";
run([ 'scripts/open-tcp', $ENV{PGHOST}, 'max_connections = 1100' ], '>', \my $opened)
  or die "could not open TCP\n";
local @ENV{qw(PGPORT PGPASSWORD)} = split ' ', $opened;
run([qw(pgbench -iq)], '>&', \my $ignored) or die "could not make pgbench's tables\n";

my %port = map { $_ => IO::Socket::INET->new(Listen => 1, LocalAddr => '127.0.0.1')->sockport }
  qw(gateway pgbouncer);
my @processes;

sub address { return ('-h', '127.0.0.1', '-p', $port{ shift() }) }

sub start_process
{
	my (@command) = @_;

	push @processes, start(\@command, '<', \undef, '>&', '/dev/null');
	return $processes[-1];
}

END
{
	local $? = $?;
	$_->kill_kill for reverse @processes;
}

sub wait_until
{
	my ($condition) = @_;

	for (1 .. 1200)
	{
		return if $condition->();
		sleep 0.1;
	}
	die "timed out\n";
}

run(['cat'], \qq{"postgres" "$ENV{PGPASSWORD}"\n}, '>', "$ENV{PGHOST}/pgbouncer.users");
run(['cat'], \<<"INI", '>', "$ENV{PGHOST}/pgbouncer.ini");
[databases]
postgres = host=127.0.0.1 port=$ENV{PGPORT}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port{pgbouncer}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $ENV{PGHOST}/pgbouncer.users
pool_mode = session
INI

my %process;
$process{pgbouncer} =
  start_process('/usr/sbin/pgbouncer', $> == 0 ? qw(-u nobody) : (), "$ENV{PGHOST}/pgbouncer.ini");
$process{gateway} = start_process(qw(relata gateway --stop-timeout 0 --listen),
	$port{gateway}, '--upstream', $ENV{PGPORT});
for my $peer (keys %port)
{
	wait_until(sub { run([ qw(pg_isready -q), address($peer) ]) });
}

sub process_file
{
	my ($peer, $name) = @_;

	run([ 'cat', "/proc/$process{$peer}{KIDS}[0]{PID}/$name" ], '>', \my $text)
	  or die "$peer has ended\n";
	return $text;
}

sub cpu_microseconds { return (split ' ', process_file(shift, 'schedstat'))[0] / 1000 }

# The script of "pgbench -S".
my $select =
  "\\set aid random(1, 100000)\nSELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n";

for my $case ([ 'simple', 1 ], [ 'simple', 8 ], [ 'prepared', 8 ])
{
	my ($mode, $clients) = @$case;
	my $seconds = 2;
	my %cpu;
	my $rates = interleave(
		sub {
			my ($peer) = @_;
			my $before = cpu_microseconds($peer);
			my $rate =
			  throughput($select, '-M', $mode, '-c', $clients, '-T', $seconds, address($peer));

			push @{ $cpu{$peer} }, (cpu_microseconds($peer) - $before) / ($rate * $seconds);
			return $rate;
		},
		qw(gateway pgbouncer));

	report_ratio(
		"pgbench -S -M $mode -c $clients, gateway / pgbouncer",
		@$rates{qw(gateway pgbouncer)},
		'tps', '>= 1');
	report_ratio("... the proxy's own processor time a transaction",
		@cpu{qw(gateway pgbouncer)}, 'us');
}

my $idlers = start_process(
	'bash',
	'-c',
	'ulimit -n 2048 && exec pgbench -n -c 1000 -f <(printf "%s\n" "SELECT 1 AS idle;" "\sleep 600 s") "$@"',
	'bash',
	address('gateway'));
wait_until(
	sub { sql("SELECT count(*) FROM pg_stat_activity WHERE query = 'SELECT 1 AS idle;'") == 1000 });
my $status = process_file('gateway', 'status');
report(
	'gateway with 1,000 idle connections, MB',
	($status =~ /^VmHWM:\s*(\d+)/m)[0] / 1024,
	'(peak resident size)', '< 50');

$idlers->kill_kill;
wait_until(sub { sql('SELECT count(*) < 100 FROM pg_stat_activity') eq 't' });

# It is refused at its very end, so the server has nothing to do.
my $huge = 'SELECT FROM t AS OF CURRENT WHERE n IN (' . '1,' x 4e6 . '1) AND t AS OF CURRENT AS OF';
my $sender = start([ 'psql', '-Xq', address('gateway') ], \$huge, '>&', \$ignored);
$sender->pump while length $huge;
my (undef, undef, $output) = pgbench('SELECT 1', qw(-T 3 -R 100 -L 200), address('gateway'));
$sender->finish;
report(
	'queries delayed by 200 ms beside a statement of 8 MB',
	sum($output =~ /^number of transactions (?:skipped|above).*?: (\d+)/mg),
	'(of 300)', '<= 0');
