# Watches: one notification for many commits, and only for those who may know.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);
use Relata::Test qw(start_node fails_like);
use Test::More;

# The task runs only when a test says so, until the last part.
my $node = start_node('main', q{relata.disabled_tasks = 'watches'});

sub sql
{
	return $node->safe_psql('postgres', shift);
}

# The channels and payloads that a listener gets when the task runs after the SQL.
sub heard
{
	my ($sql) = @_;
	my $output = sql(
		"LISTEN relata; LISTEN other; $sql; RESET ROLE; SELECT relata.run_task('watches'); SELECT");
	my @heard;

	while ($output =~ /notification "(\w+)" with payload "(\{.*?\})"/g)
	{
		push @heard, { channel => $1, %{ decode_json($2) } };
	}
	return @heard;
}

sub tables_heard
{
	return join ' ', sort map { "$_->{channel}:$_->{table}" } heard(shift);
}

sql(<<~'SQL');
	CREATE TABLE item (a int) USING relata;
	CREATE TABLE quiet (a int) USING relata;
	CREATE TABLE part (a int) PARTITION BY RANGE (a);
	CREATE TABLE part_1 PARTITION OF part DEFAULT;
	SELECT relata.adopt('part');
	CREATE ROLE reader;
	SQL

is( tables_heard(
		q{SELECT relata.watch('item'), relata.watch('item'), relata.watch('part', 'other')}),
	'',
	'what came before the watch is not announced');
my @heard =
  heard('INSERT INTO item VALUES (1); INSERT INTO item VALUES (2); UPDATE item SET a = 3');
is(scalar @heard, 1, 'three commits make one notification');
is( $heard[0]{position},
	sql(q{SELECT relata.position(table_id, relata.stable_time()) FROM relata.tables WHERE table_name = 'item'::regclass}
	),
	'with the position of the last');
is(tables_heard('INSERT INTO quiet VALUES (1); BEGIN; DELETE FROM item; ROLLBACK'),
	'', 'no change, no notification');
is( tables_heard('INSERT INTO part_1 VALUES (1); TRUNCATE item'),
	'other:public.part relata:public.item',
	'each to its channel');
is(tables_heard('ALTER TABLE item RENAME TO thing'),
	'relata:public.thing', 'a watch follows a rename, and reports it');

is( tables_heard(
		q{BEGIN; INSERT INTO quiet VALUES (2); PREPARE TRANSACTION 'p'; INSERT INTO thing VALUES (4)}
	),
	'',
	'a change that the feed could not show yet is held back');
is(tables_heard(q{ROLLBACK PREPARED 'p'}), 'relata:public.thing', 'until it could');

fails_like(
	$node, 'postgres',
	q{SET ROLE reader; SELECT relata.watch('quiet')},
	qr/permission denied/,
	'a watch takes SELECT');
fails_like(
	$node, 'postgres',
	q{SELECT relata.watch('quiet', '')},
	qr/channel name/,
	'and a channel');
sql(q{GRANT SELECT ON quiet TO reader; SET ROLE reader; SELECT relata.watch('quiet')});
is(sql(q{SET ROLE reader; SELECT relata.unwatch('thing'), * FROM relata.watches}),
	'f|quiet|relata|reader', 'a user has only its own');
is(tables_heard('INSERT INTO quiet VALUES (3)'), 'relata:public.quiet', 'which works');
is(tables_heard('REVOKE SELECT ON quiet FROM reader; INSERT INTO quiet VALUES (4)'),
	'', 'while the right lasts');
is(tables_heard(q{SELECT relata.unwatch('part', 'other'); INSERT INTO part VALUES (2)}),
	'', 'a watch can be ended');

sql('INSERT INTO thing VALUES (5)');
$node->restart;
is(tables_heard('SELECT'), 'relata:public.thing', 'a change outlives a restart');

sql(q{ALTER DATABASE postgres SET relata.disabled_tasks = ''});
sql(q{BEGIN; INSERT INTO thing VALUES (6); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'});
ok( $node->poll_query_until(
		'postgres', 'SELECT announced = relata.stable_time() FROM relata.watch_progress'),
	'the task runs by itself, also after a prepared commit');

is(tables_heard('DROP TABLE thing'), 'relata:public.thing', 'a drop is announced');
is(sql('SELECT count(*) FROM relata.watch_list'), 1, 'and ends the watch');

done_testing();
