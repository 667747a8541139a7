# Passwords, TLS and channel binding through the gateway.
use strict;
use warnings FATAL => 'all';

use Relata::Gateway qw(start_tcp_node set_hba make_certificate);
use Test::More;

my ($certificate, $key) = make_certificate('127.0.0.1');
my ($other_certificate, $other_key) = make_certificate('127.0.0.1');
my @same = ('--tls-cert', $certificate, '--tls-key', $key);
my @other = ('--tls-cert', $other_certificate, '--tls-key', $other_key);

my $node =
  start_tcp_node('main', 'ssl = on', "ssl_cert_file = '$certificate'", "ssl_key_file = '$key'");
$node->safe_psql('postgres',
	"CREATE ROLE anyhow LOGIN PASSWORD 'secret'; CREATE ROLE careful LOGIN PASSWORD 'secret'");
set_hba(
	$node,
	'host all anyhow 127.0.0.1/32 scram-sha-256',
	'hostssl all careful 127.0.0.1/32 scram-sha-256');

# Returns whether the server sees TLS, or the error.
sub try_login
{
	my ($options, $connection) = @_;

	return Relata::Gateway->new($node->port, @$options)
	  ->psql('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
		"user=anyhow password=secret $connection");
}

is(try_login([], ''), 'f', 'SCRAM with no TLS');
like(try_login([], 'password=wrong'), qr/password authentication failed/, 'a wrong password');
like(
	try_login([], 'user=careful'),
	qr/no pg_hba.conf entry/,
	'hostssl refuses a client without TLS');
like(
	try_login(\@same, 'user=careful sslmode=disable'),
	qr/no pg_hba.conf entry/,
	'... though the gateway has a certificate');
is( try_login(
		\@same, "user=careful sslmode=verify-full sslrootcert=$certificate channel_binding=require"
	),
	't',
	"channel binding works with the server's certificate");
like(
	try_login(\@other, 'sslmode=require'),
	qr/channel binding cannot succeed.*channel_binding=disable/s,
	'with another it fails, and says why');
is(try_login(\@other, 'sslmode=require channel_binding=disable'), 't', '... and the remedy works');
is(try_login([qw(--upstream-tls always)], ''), 't', 'TLS to the server alone');
is(try_login([ @other, qw(--upstream-tls never) ], 'sslmode=require'),
	'f', 'TLS from the client alone');
is(try_login([ qw(--upstream-tls always --upstream-ca), $certificate ], ''),
	't', 'the server is verified');
like(
	try_login([ qw(--upstream-tls always --upstream-ca), $other_certificate ], ''),
	qr/could not set up TLS.*self.signed/,
	'... against the authority');
like(
	try_login(
		[
			qw(--upstream-tls always --upstream-ca), $certificate,
			'--upstream', 'localhost:' . $node->port
		],
		''),
	qr/hostname mismatch/i,
	'... and by name');

my $text = 'x' x 5_000_000;
ok( Relata::Gateway->new($node->port, @same)->psql("SELECT '$text'", 'user=careful password=secret')
	  eq $text,
	'large messages pass both ways');

$node->append_conf('postgresql.conf', 'ssl = off');
$node->restart;
like(
	try_login(\@same, 'sslmode=require'),
	qr/does not accept TLS/,
	'TLS is never dropped in silence');

done_testing();
