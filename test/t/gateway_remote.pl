# The server sees the gateway's address, which must not let a remote client in.
use strict;
use warnings FATAL => 'all';

# A private network gives the test an address that is not loopback.
my $address;

BEGIN
{
	my @unshare = qw(unshare --map-current-user --keep-caps --net);

	$address = '192.0.2.1';
	if (!$ENV{RELATA_PRIVATE_NETWORK})
	{
		local $ENV{RELATA_PRIVATE_NETWORK} = 1;
		exec @unshare, 'sh', '-c',
		  "ip link set lo up && ip address add $address dev lo && exec \"\$@\"", 'sh', $^X, $0
		  if system(@unshare, qw(ip link set lo up)) == 0;
		print "1..0 # SKIP could not make a network namespace\n";
		exit;
	}
}

use Relata::Gateway qw(start_tcp_node set_hba);
use Relata::Wire qw(startup query);
use Test::More;

my $node = start_tcp_node('main');
$node->safe_psql('postgres',
	"CREATE ROLE member LOGIN PASSWORD 'secret'; CREATE TABLE visit (n int)");
set_hba($node, 'host all member 127.0.0.1/32 scram-sha-256', 'host all all 127.0.0.1/32 trust');

my @listen = ('--listen', "$address:0");
my $gateway = Relata::Gateway->new($node->port, @listen);

like(
	$gateway->psql('SELECT 1'),
	qr/does not admit remote clients without a password/,
	'trust for loopback is not lent');
is( Relata::Wire->new($gateway->port, $address)
	  ->ask(startup(), query('INSERT INTO visit VALUES (1)')),
	'error(28000) closed',
	'a query sent with the login is refused too');
$node->poll_query_until('postgres', 'SELECT count(client_addr) = 0 FROM pg_stat_activity');
is($node->safe_psql('postgres', 'SELECT count(*) FROM visit'), '0', '... and never ran');
is($gateway->psql('SELECT inet_client_addr()', 'user=member password=secret'),
	'127.0.0.1', 'a password admits');
is(Relata::Gateway->new($node->port, @listen, '--allow-remote-trust')->psql('SELECT 1'),
	'1', 'trust can be allowed');
like(
	Relata::Gateway->new($node->port, @listen, qw(--upstream-tls always))
	  ->psql('SELECT 1', 'user=member password=secret'),
	qr/does not admit remote clients without TLS/,
	"the gateway's TLS is not lent either");

done_testing();
