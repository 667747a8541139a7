# Whether relata.apply() gives a position follows from the client's messages, and not from their timing.
use strict;
use warnings FATAL => 'all';

use Relata::Gateway qw(start_tcp_node);
use Relata::Wire qw(message query parse bind_execute sync);
use Test::More;

my $node = start_tcp_node('main');
my $gateway = Relata::Gateway->new($node->port);
my $operations = 0;

$node->safe_psql('postgres', 'CREATE TABLE payment (id int) USING relata');

# A call that says which stamp it was given, or "none".
sub call
{
	$operations++;
	return "SELECT coalesce(system_time::text, 'none')"
	  . " FROM relata.apply('pay $operations', 'INSERT INTO payment VALUES ($operations)')";
}

sub run { return parse('', shift), bind_execute('') }

sub true_answer
{
	return
		'row('
	  . $node->safe_psql('postgres', "SELECT system_from FROM payment WHERE id = $operations")
	  . ') ready(I)';
}

# Sends a call and nothing after it, and returns once the server has begun to run it.
sub begin_call
{
	my ($client) = @_;

	$client->put(run(call()));
	$node->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'ClientRead' AND query ~ 'pay $operations\\M'"
	) or die 'the call did not arrive';
	return $client;
}

for my $route ([ direct => $node->port ], [ gateway => $gateway->port ])
{
	my ($name, $port) = @$route;
	my $client = Relata::Wire->login($port);
	my $answer;

	$answer = $client->ask(query(call()));
	is($answer, true_answer(), "$name: a simple query");
	$answer = $client->ask(run(call()), sync());
	is($answer, true_answer(), "$name: Sync at once");
	$answer = begin_call($client)->ask(sync());
	is($answer, true_answer(), "$name: a late Sync");

	is( $client->ask(run(call()), run('INSERT INTO payment VALUES (0)'), sync()),
		'row(none) ready(I)',
		"$name: a pipeline");
	is( begin_call($client)->ask(run('INSERT INTO payment VALUES (1 / 0)'), sync()),
		'row(none) error(22012) ready(I)',
		"$name: a slow pipeline that fails");
	is($node->safe_psql('postgres', "SELECT count(*) FROM relata.receipt('pay $operations')"),
		0, "$name: is one transaction");

	is($client->put(run(call()), message('H', ''))->answers(qr/^row/),
		'row(none)', "$name: Flush gets an answer before Sync");
	$client->ask(sync());
	for my $between ([ Flush => message('H', '') ], [ Close => message('C', "P\0") ])
	{
		is( $client->ask(run(call()), $between->[1], run('INSERT INTO payment VALUES (0)'), sync()),
			'row(none) ready(I)',
			"$name: a pipeline goes on after $between->[0]");
		$answer =
		  $node->safe_psql('postgres', "SELECT system_time FROM relata.receipt('pay $operations')");
		is("row($answer) ready(I)", true_answer(), "$name: and the receipt has its stamp");
	}

	begin_call($client);
	Relata::Wire->new($port)->put($client->cancel_request)->read_bytes(1);
	is($client->answers(qr/^error/), 'error(57014)', "$name: the wait can be cancelled");
	is($client->ask(sync()), 'ready(I)', "$name: and the session goes on");
}

done_testing();
