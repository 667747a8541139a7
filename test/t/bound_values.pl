# A domain's check sees live rows when its value is bound for a write.
use strict;
use warnings FATAL => 'all';

use Relata::Gateway qw(start_tcp_node);
use Relata::Wire qw(parse bind_execute sync);
use Test::More;

my $node = start_tcp_node('main');

$node->safe_psql(
	'postgres', q{
	CREATE TABLE member (name text) USING relata;
	INSERT INTO member VALUES ('stays'), ('leaves');
	DELETE FROM member WHERE name = 'leaves';
	CREATE FUNCTION is_member(text) RETURNS boolean STABLE RETURN EXISTS (SELECT FROM member WHERE name = $1);
	CREATE DOMAIN member_name AS text CHECK (is_member(VALUE));
	CREATE TABLE vote (voter member_name)});

my $client = Relata::Wire->login($node->port);

sub vote
{
	return $client->ask(parse('', 'INSERT INTO vote VALUES ($1)'), bind_execute('', shift), sync());
}

is(vote('stays'), 'ready(I)', 'a live row passes');
is(vote('leaves'), 'error(23514) ready(I)', 'a deleted one does not');

done_testing();
