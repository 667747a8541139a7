# The gateway, message by message: pipelines, errors, COPY, cancel and NOTIFY.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Relata::Wire qw(message startup query parse bind_execute sync);
use Test::More;

my $node = start_tcp_node('main');
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE rate (cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO rate VALUES (100, '2020-01-01', '2021-01-01'), (200, '2021-01-01', NULL);
CREATE TABLE plain (n int);
SQL

my $gateway = Relata::Gateway->new($node->port);
my $client = Relata::Wire->login($gateway->port);
my $old = "SELECT cents FROM rate AS OF '2020-06-01'";
my $wrong = "$old r WHERE nope";
my $wrong_at = 'error(42703 at ' . (1 + index $wrong, 'nope') . ')';
my $refused = "$old AS OF CURRENT";
my $refused_at = 'error(42601 at ' . (2 + length $old) . ')';

is( $client->ask(query("$old; SELECT cents FROM rate AS OF CURRENT")),
	'row(100) row(200) ready(I)',
	'simple query');
is( $client->ask(
		parse('at', 'SELECT cents FROM rate AS OF $1'),
		bind_execute('at', '2020-06-01'),
		bind_execute('at', '2022-01-01'),
		sync),
	'row(100) row(200) ready(I)',
	'prepared statement');
$client->put($_) for split //, query($old);
is($client->answers, 'row(100) ready(I)', 'a message that comes a byte at a time');
is( Relata::Wire->new($gateway->port)->put(startup(), query($old))->answers(qr/^row/),
	'ready(I) row(100)',
	'a query sent with the login');

# Errors.
is( $client->ask(query($wrong)),
	"$wrong_at ready(I)",
	"the server's error points into the user's text");
is( $client->ask(query("SELECT FROM rate AS OF 'never' r")),
	'error(22007 at 24) ready(I)',
	'... also inside a time');
is( $client->ask(query("/* \xC3\xA9\xE2\x82\xAC */ SELECT FROM rate AS OF CURRENT WHERE nope")),
	'error(42703 at 47) ready(I)',
	'... counted in characters');
is( $client->ask(query('BEGIN')) . ' ' . $client->ask(query($refused)),
	"ready(T) $refused_at ready(E)",
	'a refusal aborts the transaction');
$client->ask(query('ROLLBACK'));
is( $client->ask(query("INSERT INTO plain VALUES (1); $refused")) =~
	  s/ at \d+//r . $client->ask(query('TABLE plain')),
	'error(42601) ready(I)ready(I)',
	'... and nothing of its message runs');
is( $client->ask(parse('', "CREATE VIEW v AS $wrong"), bind_execute(''), sync),
	'error(42703 at ' . (18 + index $wrong, 'nope') . ') ready(I)',
	'an error that arises on execution');

$client->put(
	parse('', $old), bind_execute(''),
	parse('', $wrong), bind_execute(''),
	parse('', $refused), query($old),
	sync, parse('', 'SELECT nope'),
	sync, parse('', $refused),
	bind_execute(''), sync,
	query($wrong), bind_execute('at', '2022-01-01'),
	sync);
is( join(' ', map { $client->answers } 1 .. 5),
	"row(100) $wrong_at ready(I) error(42703 at 8) ready(I) $refused_at ready(I) $wrong_at ready(I) row(200) ready(I)",
	'in a pipeline each error belongs to its own statement');
is( $client->put(parse('', $wrong), message('H', ''))->answers(qr/^error/) . ' '
	  . $client->ask(parse('', $refused), sync) . ' '
	  . $client->ask(query($wrong)),
	"$wrong_at ready(I) $wrong_at ready(I)",
	'... also when the Sync follows the error');
is( $client->ask(
		(map { (parse("s$_", $old), bind_execute("s$_")) } 1 .. 600),
		bind_execute('s1'), sync),
	'row(100) ' x 601 . 'ready(I)',
	'a long pipeline of named statements');

# Settings that change where a string ends.
$client->put(
	query('SET standard_conforming_strings = off; SET escape_string_warning = off'),
	query("SELECT '\\' FROM rate AS OF CURRENT --'"),
	query('RESET ALL'));
is( join(' ', map { $client->answers } 1 .. 3),
	"ready(I) row(' FROM rate AS OF CURRENT --) ready(I) ready(I)",
	'a pipelined SET applies to the next query');
is( Relata::Wire->login($gateway->port, client_encoding => 'SJIS')
	  ->ask(query("SELECT E'\x95\\', cents FROM rate AS OF CURRENT")),
	"row(\x95\\,200) ready(I)",
	'a character that ends in a backslash');

# COPY, with the early Sync that drivers send.
is($client->put(parse('', 'COPY plain FROM STDIN'), bind_execute(''), sync)->answers(qr/^copy/),
	'copy', 'COPY starts');
is( $client->ask(message('d', "1\n2\n"), message('c', ''), sync) . ' '
	  . $client->ask(query("$wrong -- \\")),
	"ready(I) $wrong_at ready(I)",
	'... ends, and leaves the gateway in step');
$client->put(query('COPY plain FROM STDIN'))->answers(qr/^copy/);
is( $client->ask(message('d', "3\n"), message('f', "no\0")),
	'error(57014) ready(I)',
	'COPY can fail');
is( $gateway->psql(
			"COPY plain FROM STDIN;\n"
		  . "1\n" x 300_000
		  . "\\.\nSELECT sum(n) FROM plain; COPY ($old) TO STDOUT;"),
	"300003\n100",
	'COPY in and out with psql');

# NOTIFY and cancel.
$client->ask(query('LISTEN news'));
$node->safe_psql('postgres', "NOTIFY news, 'hello'");
is($client->answers(qr/^notify/), 'notify(news,hello)', 'a notification reaches an idle client');
$client->put(query('SELECT pg_sleep(600)'));
$node->poll_query_until('postgres',
	"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
is(Relata::Wire->new($gateway->port)->ask($client->cancel_request),
	'closed', 'a cancel request gets no answer');
is($client->answers, 'error(57014) ready(I)', '... and cancels');

# Size.
is( $client->ask(query("SELECT length('" . 'x' x 20_000_000 . "')")),
	'row(20000000) ready(I)',
	'ordinary SQL of any length passes');
is( $client->ask(query("$old -- " . 'x' x 3_000_000)),
	'row(100) ready(I)',
	'a long query is translated');

{
	my $fresh = Relata::Gateway->new($node->port);
	my $slow =
	  Relata::Wire->login($fresh->port)
	  ->put(query("SELECT repeat('x', 1000000) FROM generate_series(1, 200)"));

	ok( $node->poll_query_until(
			'postgres',
			"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'ClientWrite'"),
		'a client that does not read holds the server back');
	is( Relata::Wire->login($fresh->port)->ask(query($old)),
		'row(100) ready(I)',
		'... and no other client');
	is( length $slow->answers,
		200 * length('row() ') + 200_000_000 + length 'ready(I)',
		'... gets all of its rows later');
	cmp_ok((slurp_file('/proc/' . $fresh->pid . '/status') =~ /^VmHWM:\s*(\d+)/m)[0],
		'<', 30_000, '... and never filled the gateway');
}

# Long statements are translated in threads, which are fewer than these clients.
{
	my $long = "$old r WHERE cents IN (" . '0, ' x 20_000 . '100)';
	my $at = length "$long AND n";
	my @clients = map { Relata::Wire->login($gateway->port) } 1 .. 6;

	Relata::Wire->login($gateway->port)->put(query($long)) for 1 .. 6;
	$_->put(query($old), query($long), parse('', "$long AND nope"), sync, query($old)) for @clients;
	for my $each (@clients)
	{
		is( join(' ', map { $each->answers } 1 .. 4),
			"row(100) ready(I) row(100) ready(I) error(42703 at $at) ready(I) row(100) ready(I)",
			'long statements keep their place in a pipeline, and their positions');
	}
	$_->put(query($old . ' ' x 1_100_000)) for @clients;
	is( join(' ', map { $_->answers } @clients),
		join(' ', ('row(100) ready(I)') x 6),
		'huge ones take turns');
	is( $client->ask(query("SELECT length('" . 'x' x 40_000 . "')")),
		'row(40000) ready(I)',
		'a long one in ordinary SQL');
	is( $client->ask(query(' ' x 40_000 . $refused)) =~ s/ at \d+//r,
		'error(42601) ready(I)',
		'a long one that is refused');
}

# This statement is refused once it is translated, so the server never has it to cancel.  The
# requests can all miss the translation, and then it is sent again.
{
	my $huge = "$old r WHERE cents IN (" . '0, ' x 400_000 . "100); $refused";
	my $answer = '';

	for (my $tries = 0; $tries < 10 && $answer !~ /57014/; $tries++)
	{
		my $each = Relata::Wire->login($gateway->port);

		$each->ask(query('BEGIN'));
		$each->put(query($huge));
		Relata::Wire->new($gateway->port)->ask($each->cancel_request) until $each->has_answer(0.01);
		$answer = $each->answers . ' ' . $each->ask(query("ROLLBACK; $old"));
	}
	is( $answer,
		'error(57014) ready(E) row(100) ready(I)',
		'a statement can be cancelled while it is translated');
}

# Input that is not the protocol.
is( Relata::Wire->new($gateway->port)->ask("GET / HTTP/1.1\r\n\r\n"),
	'error(08P01) closed',
	'not a startup packet');
is( Relata::Wire->new($gateway->port)->ask(pack('N N', 8, 80_877_103) . startup()),
	'error(08P01) closed',
	'plain text after a request for TLS');
is( Relata::Wire->login($gateway->port)->ask("Q\0\0\0\1"),
	'error(08P01) closed',
	'an impossible length');
is( $client->ask(query('SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(600)')),
	'error(57P01) closed',
	"the server's last words arrive");

done_testing();
