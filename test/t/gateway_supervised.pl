# The gateway that the server runs under relata.gateway_listen.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node set_hba make_certificate);
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_tcp_node('supervised');
my $offset = 0;

# Waits for the next gateway to listen.  Its port is one that the system chose.
sub next_gateway
{
	$node->wait_for_log($_, $offset) for qr/gateway: listening on .*\n/, qr/gateway \(PID \d+\)/;
	my $log = slurp_file($node->logfile, $offset);
	my ($pid) = $log =~ /started the relata gateway \(PID (\d+)\)/;
	my ($port) = $log =~ /gateway: listening on 127\.0\.0\.1:(\d+)/;

	$offset += length $log;
	return bless { host => '127.0.0.1', port => $port, child => $pid }, 'Relata::Gateway';
}

# An orphan may stay a zombie for a while.
sub ends
{
	my ($gateway) = @_;

	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return 1 if (run_command([ qw(ps -o stat= -p), $gateway->{child} ]))[0] !~ /^\s*[^Z\s]/;
		usleep 100_000;
	}
	return 0;
}

my $query = 'SELECT cents FROM price AS OF CURRENT';

$node->safe_psql('postgres',
	'CREATE TABLE price (cents int) USING relata; INSERT INTO price VALUES (300)');
unlike(slurp_file($node->logfile), qr/relata gateway/, 'it is off by default');

$node->append_conf('postgresql.conf', "relata.gateway_listen = '0'");
$node->restart;
my $gateway = next_gateway();
is($gateway->psql($query), 300, 'with no host it listens on loopback, and translates');

# Parameters come with no types, and the zone is far from that of the stored periods.
my $script = PostgreSQL::Test::Utils::tempdir . '/lease.sql';
append_to_file($script, <<'SQL');
SET timezone = 'Pacific/Pago_Pago';
CREATE TABLE lease (rent int, s date, e date, PERIOD FOR p (s, e)) WITH SYSTEM VERSIONING;
CREATE TABLE total (rent bigint);
INSERT INTO lease VALUES (1, '2020-01-01', '9999-12-31');
UPDATE lease FOR PORTION OF p FROM :a TO :b SET rent = 2;
INSERT INTO total SELECT sum(rent) FROM lease FOR VALID_TIME BETWEEN :a AND :b;
SQL
$node->command_ok(
	[
		qw(pgbench -n -t 1 -M prepared -D a=2021-03-01 -D b=2021-04-01 -h 127.0.0.1 -p),
		$gateway->{port}, '-f', $script, 'postgres'
	],
	'it takes a period of dates in prepared statements');
is($node->safe_psql('postgres', <<'SQL'), "2021-03-01|2021-04-01\n3", 'which mean those days');
SELECT s, e FROM lease WHERE rent = 2;
TABLE total;
SQL

my $checkpointer = $node->safe_psql('postgres',
	"SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'");
kill 'KILL', $gateway->{child};
$gateway = next_gateway();
is($gateway->psql($query), 300, 'it is started again if it dies');
is($gateway->psql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"),
	$checkpointer, 'and the server goes on');

for my $mode (qw(smart fast immediate))
{
	$node->stop($mode);
	ok(ends($gateway), "it ends at a $mode shutdown");
	$node->start;
	$gateway = next_gateway();
}

$node->set_standby_mode;
$node->restart;
$gateway = next_gateway();
is($gateway->psql('SELECT pg_is_in_recovery()'), 't', 'it runs on a standby');
$node->promote;
is($gateway->psql($query), 300, 'and goes on after a promotion');

my ($certificate, $key) = make_certificate('127.0.0.1');
$node->safe_psql('postgres', "CREATE ROLE ada LOGIN PASSWORD 'secret'");
$node->append_conf(
	'postgresql.conf', "ssl = on\nssl_cert_file = '$certificate'\nssl_key_file = '$key'
relata.gateway_options = '--login-timeout 90  --max-connections=50'");
set_hba($node, 'hostssl all all 127.0.0.1/32 scram-sha-256');
$gateway = next_gateway();
is( $gateway->psql(
		'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
		"user=ada password=secret channel_binding=require sslmode=verify-full sslrootcert=$certificate"
	),
	't',
	"it offers the server's certificate");
like(
	$gateway->psql('SELECT 1', 'user=ada password=secret sslmode=disable'),
	qr/no pg_hba.conf entry/,
	'hostssl keeps its meaning');

for my $case (
	[ "relata.gateway_options = '--nope'", qr/unknown option "--nope".*not be started again/s ],
	[
		"relata.gateway_options = ''\nrelata.gateway_listen = '" . $node->basedir . "/socket'",
		qr/cannot be a Unix socket.*not be started again/s
	],
	[ "listen_addresses = ''", qr/cannot run the relata gateway while listen_addresses is empty/ ])
{
	$node->append_conf('postgresql.conf', $case->[0]);
	$node->restart;
	$offset = $node->wait_for_log($case->[1], $offset);
	is($node->safe_psql('postgres', 'SELECT 1'), 1, 'a bad setting leaves the server running');
}

done_testing();
