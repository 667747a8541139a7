# The relata tool's options, and the gateway's limits, timeouts and stop.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Relata::Wire qw(startup query);
use Test::More;

my ($version) = slurp_file('relata.control') =~ /^default_version = '(.*)'/m;

command_like(
	[qw(relata --version)],
	qr/^relata \Q$version\E$/,
	'the version is that of the extension');
command_like([qw(relata --help)], qr/^  gateway /m, 'help');
command_like([qw(relata gateway --help)], qr/--upstream HOST:PORT/, "the gateway's help");
for my $case (
	[ 'nope', qr/unknown command "nope"/ ],
	[ 'gateway --nope', qr/unknown option "--nope"/ ],
	[ 'gateway --listen', qr/"--listen" needs a value/ ],
	[ 'gateway --listen 127.0.0.1:70000', qr/must be HOST:PORT/ ],
	[ 'gateway --upstream /nonexistent/.s.PGSQL.1', qr/cannot be a Unix socket/ ],
	[ 'gateway --listen 1 --upstream 127.0.0.1:1', qr/the same address/ ],
	[ 'gateway --max-connections 0', qr/whole number from 1/ ],
	[ 'gateway --tls-key k', qr/needs --tls-cert/ ],
	[ 'gateway --upstream-ca c', qr/has no effect/ ],
	[ 'gateway --tls-cert /nonexistent', qr/could not load certificate.*No such file/ ],
	[ 'translate /nonexistent', qr/could not open/ ])
{
	command_fails_like([ 'relata', split ' ', $case->[0] ], $case->[1], "relata $case->[0]");
}

for my $case (
	[
		"\xEF\xBB\xBFPURPOSE 'p' SELECT 1;\r\n",
		qr{\A\xEF\xBB\xBF/\* PURPOSE 'p' \*/ SELECT 1;\r\n\z},
		'a file from Windows'
	],
	[ "S\0E\0", qr/if it is UTF-16/, 'UTF-16' ],
	[ "SELECT 1;\nFORGET FROM t;", qr/input:2: FORGET needs a WHERE/, 'a refusal' ],
	[
		"DELETE FROM t FOR PORTION OF VALID_TIME FROM :'a' TO :b \\g\nSELECT 1;",
		qr/\ADELETE FROM t\s+WHERE relata.portion\(:'a', :b\) \\g\nSELECT 1;\z/,
		'variables, and a statement that \g sends'
	],
	[
		"SELECT 1 \\g\n\\echo it's here\nPURPOSE 'p' SELECT 2;",
		qr{\\g\n/\* PURPOSE 'p' \*/\\echo it's here\n SELECT 2;\z},
		'a backslash command'
	],
	(   map {
			[
				"$_\nO'Brien\nselect x from y as of today z\n\\.\nSELECT FROM t AS OF :'x';",
				qr/O'Brien\nselect x from y as of today z\n\\\.\n.*relata.as_of\(t\.\*, :'x'\)/,
				"the data of $_"
			]
		} ('COPY t FROM stdin;', '\copy t from stdin')),
	[ '', qr/\A\z/, 'nothing' ])
{
	IPC::Run::run([qw(relata translate)], '<', \$case->[0], '>&', \my $output);
	like($output, $case->[1], "relata translate: $case->[2]");
}

my $node = start_tcp_node('main');
$node->safe_psql('postgres', 'CREATE TABLE done (n int)');

my $gateway = Relata::Gateway->new($node->port, qw(--listen 0 --max-connections 2));
is($gateway->{host}, '127.0.0.1', 'with no host it listens on loopback');
command_fails_like(
	[ qw(relata gateway --listen), $gateway->port, '--upstream', $node->port ],
	qr/already in use/,
	'a port that is taken');

my ($idle, $busy) = map { Relata::Wire->login($gateway->port) } 1 .. 2;
is(Relata::Wire->new($gateway->port)->ask(startup()), 'error(53300) closed', 'one client too many');
$busy->put(query('SELECT pg_sleep(600)'));
$node->poll_query_until('postgres',
	"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
Relata::Wire->new($gateway->port)->ask($busy->cancel_request);
is($busy->answers, 'error(57014) ready(I)', 'a full gateway still passes a cancel request');

$busy->ask(query('BEGIN; INSERT INTO done VALUES (1)'));
kill 'TERM', $gateway->pid;
is($idle->answers, 'error(57P01) closed', 'a stop ends idle sessions');
is( $busy->ask(query('COMMIT')) . ' ' . $busy->answers,
	'ready(I) error(57P01) closed',
	'... and others once they commit');
ok($gateway->finish, '... and the gateway exits cleanly');

$gateway =
  Relata::Gateway->new($node->port, qw(--login-timeout 2 --idle-timeout 1 --stop-timeout 1));
$busy = Relata::Wire->login($gateway->port);
$busy->ask(query('BEGIN; INSERT INTO done VALUES (2)'));
$idle = Relata::Wire->login($gateway->port);
is(Relata::Wire->new($gateway->port)->answers, 'error(57014) closed', 'the login timeout');
is($idle->answers, 'error(57P05) closed', 'the idle timeout');
is($busy->ask(query('SELECT 1')), 'row(1) ready(T)', '... spares a transaction');
kill 'INT', $gateway->pid;
is($busy->answers, 'error(57P01) closed', 'the stop timeout does not');
ok($gateway->finish, '... and the gateway exits cleanly');
is($node->safe_psql('postgres', 'TABLE done'), '1', 'only the committed work remains');

$gateway = Relata::Gateway->new($node->port);
Relata::Wire->login($gateway->port)->ask(query('BEGIN'));
ok($node->poll_query_until('postgres', 'SELECT count(client_addr) = 0 FROM pg_stat_activity'),
	"a client that vanishes ends the server's session");
$node->stop;
like(
	$gateway->psql('SELECT 1'),
	qr/could not connect to the upstream server: Connection refused/,
	'a server that is down');
$node->start;
is($gateway->psql('SELECT 1'), '1', '... and back');

done_testing();
