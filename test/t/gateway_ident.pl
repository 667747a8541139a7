# A login that goes by who made the connection would make every client the gateway's user.
use strict;
use warnings FATAL => 'all';

use IO::Socket::INET;
use IO::Socket::UNIX;
use IO::Select;
use Relata::Gateway qw(start_tcp_node set_hba);
use Relata::Wire qw(startup query);
use Test::More;

my $node = start_tcp_node('main');
$node->safe_psql('postgres',
	"CREATE ROLE member LOGIN PASSWORD 'secret'; CREATE TABLE visit (n int)");

# "ident" needs a service on a privileged port.  "peer" is its twin, and is reached by this bridge.
my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) or die "listen: $!\n";
my $gateway = Relata::Gateway->new($listener->sockport);

sub ask_through_bridge
{
	my (@messages) = @_;
	my $client = Relata::Wire->new($gateway->port)->put(@messages);
	my $near = $listener->accept;
	my $far = IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port)
	  or die "connect: $!\n";
	my $sockets = IO::Select->new($near, $far);

	while (my ($ready) = $sockets->can_read($PostgreSQL::Test::Utils::timeout_default))
	{
		sysread($ready, my $bytes, 8192) or last;
		syswrite($ready == $near ? $far : $near, $bytes);
	}
	return $client->ask;
}

unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', 'local all all peer');
$node->restart;
is( ask_through_bridge(
		startup(),
		query('INSERT INTO visit VALUES (1)'),
		Relata::Wire::message('X', '')),
	'error(28000) closed',
	"the gateway's own identity is not lent");
is($node->safe_psql('postgres', 'SELECT count(*) FROM visit'),
	'0', 'a query sent with the login never ran');

set_hba($node, 'host all member 127.0.0.1/32 scram-sha-256', 'host all all 127.0.0.1/32 trust');
$gateway = Relata::Gateway->new($node->port);
is($gateway->psql('SHOW relata.authenticated', 'user=member password=secret'),
	'on', 'a password admits');
is($gateway->psql('SHOW relata.authenticated'), 'off', 'and so does trust, on loopback');

done_testing();
