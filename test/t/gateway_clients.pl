# Real drivers through the gateway, with SCRAM, prepared statements and an open end.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node set_hba make_certificate);
use Test::More;

plan skip_all => 'the drivers are not installed; run "make checks T=drivers"'
  unless -d 'test/node_modules/pg';

my ($certificate, $key) = make_certificate('127.0.0.1');
my $node =
  start_tcp_node('main', 'ssl = on', "ssl_cert_file = '$certificate'", "ssl_key_file = '$key'");

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE rate (cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO rate VALUES (100, '2020-01-01', '2021-01-01'), (200, '2021-01-01', NULL);
CREATE ROLE reader LOGIN PASSWORD 'secret';
GRANT SELECT ON rate TO reader;
SQL
set_hba($node, 'host all reader 127.0.0.1/32 scram-sha-256');

my $gateway = Relata::Gateway->new($node->port, '--tls-cert', $certificate, '--tls-key', $key);
my $rows = "100 2021\n200 open\nprepared\n";
my @clients = (
	[
		'psql',
		[
			qw(psql -XqAt -c),
			'PREPARE at AS SELECT cents, valid_to FROM rate AS OF $1',
			'-c', "EXECUTE at('2022-06-01')"
		],
		"200|infinity\n"
	],
	[ 'psycopg', [qw(/usr/bin/python3 test/clients/client.py)], "needs the remedy\n$rows" ],
	[ 'JDBC', [qw(java -cp /usr/share/java/postgresql.jar test/clients/Client.java)], $rows ],
	[ 'node-postgres', [qw(node --no-warnings test/clients/client.js)], $rows ]);

local @ENV{qw(PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE NODE_EXTRA_CA_CERTS)} =
  ('127.0.0.1', $gateway->port, qw(reader secret postgres), $certificate);

for my $mode (qw(disable require))
{
	local $ENV{PGSSLMODE} = $mode;
	for my $client (@clients)
	{
		my ($name, $command, $expected) = @$client;

		IPC::Run::run($command, '<', \undef, '>&', \my $output,
			IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
		is($output, $expected, "$name, sslmode=$mode");
	}
}

my ($remedy) = slurp_file('doc/gateway.md') =~ /^(class OpenEndLoader.*?)\n\n/ms;
ok($remedy && index(slurp_file('test/clients/client.py'), $remedy) >= 0,
	"the manual's remedy is the one that was tested");

done_testing();
