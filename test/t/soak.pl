# The model's writes, with compaction, ALTERs, sealing and a consumer beside them, through kill -9
# and a disk that takes no more.  Nothing that was committed, read, or sealed may differ afterwards.
# The tables lose relata's columns, or get them back, after each crash.  RELATA_CRASHES sets the
# number of crashes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node crash processes_of same_rows);
use Relata::Workload qw(start_clients start_script finish_clients end_prepared random_maintenance);
use Test::More;

my $node = start_node(
	'main',
	'client_min_messages = warning',
	'jit = off',
	'restart_after_crash = on',
	'relata.task_max_delay = 50ms',
	'relata.compact_after = 0',
	'relata.compact_threshold = 20');
my $materialize = "SELECT relata.materialize('copy', 'items', source => 'versioned.item');";
my (@acknowledged, @checkpoints, @errors, %events);

sub sql
{
	my ($script) = @_;

	return $node->safe_psql('postgres', $script);
}

sql(slurp_file('test/fixtures/model.sql') . <<'SQL');
CREATE TABLE copy (id int PRIMARY KEY, born text, n int);
CREATE INDEX ON oracle (id, position);
SQL

my %cursors = map { $_ => sql("SELECT relata.open_tail('versioned.$_')") } qw(item part spread);

sub start_load
{
	my ($round) = @_;
	my $goal = sql('SELECT count(*) + 25 FROM marker');
	my @clients = (
		start_clients($node, $round, 300),
		start_script($node, "$round.maintenance", random_maintenance("$round.maintenance", 300)),
		start_script($node, "$round.consumer", ("$materialize SELECT pg_sleep(0.1);") x 200));

	$node->poll_query_until('postgres',
		"SELECT count(*) >= $goal AND count(*) FILTER (WHERE txn ~ '^$round.maintenance') > 2 FROM marker"
	) or die "the clients made no progress\n";
	return @clients;
}

sub feed
{
	my ($cursor, $limit) = @_;

	return sql(<<"SQL");
SELECT count(*), md5(string_agg(event::text, '' ORDER BY n)), (array_agg(cursor ORDER BY n DESC))[1]
FROM relata.changes('$cursor', $limit) WITH ORDINALITY c (cursor, event, n) WHERE event ->> 'op' <> 'caught_up'
SQL
}

# Remembers what the server says now, to be asked again at the end.
sub end_round
{
	my @clients = @_;

	push @errors, finish_clients(@clients) =~ /^.*ERROR.*$/mg;
	push @acknowledged, map { split /\n/, $_->{output} } @clients;
	end_prepared($node);
	push @checkpoints, sql('SELECT relata.checkpoint()');
	sql(q{SELECT relata.exhibit_add('states', 'SELECT id, born, n FROM versioned.item AS OF CURRENT')}
	);
	for my $cursor (values %cursors)
	{
		my $answer = feed($cursor, 'NULL');

		next if $answer =~ /^0/;
		$events{$cursor} = $answer;
		$cursor = (split /\|/, $answer)[2];
	}
	return;
}

for my $round (1 .. $ENV{RELATA_CRASHES} // 4)
{
	my @clients = start_load("crash$round");

	crash($node);
	end_round(@clients);

	# That makes versions of the rows that have a value in a dropped column.
	sql(<<"SQL") for qw(item part spread);
BEGIN;
SELECT relata.configure('versioned.$_', columns => $round % 2 = 0);
CALL record_state('columns$round/$_', '{1}');
COMMIT;
SQL
}
is_deeply(\@errors, [], 'no client had an error');

# A limit on the size of files fails writes as a full disk does, and needs no root.
sub limit_files
{
	my ($bytes, @processes) = @_;

	run_log([ 'prlimit', "--fsize=$bytes:", "--pid=$_" ]) for @processes;
	return;
}

# History cannot grow, so a commit fails after it has taken its stamp.  WAL is at the start of a segment, and can.
sql(<<'SQL');
CREATE TABLE bulky (id int, filler text) USING relata;
ALTER TABLE bulky ALTER filler SET STORAGE PLAIN;
INSERT INTO bulky SELECT i, repeat('x', 1500) FROM generate_series(1, 4000) i;
ALTER DATABASE postgres SET relata.disabled_tasks = 'compaction';
SQL
sql('UPDATE bulky SET id = -id; VACUUM (TRUNCATE false) bulky; CHECKPOINT; SELECT pg_switch_wal()');
my (undef, undef, $refusal) = $node->psql('postgres', <<'SQL');
BEGIN;
UPDATE bulky SET id = 0 WHERE id >= -100;
SELECT pg_backend_pid() AS pid, pg_relation_size('relata_history.bulky_history') + 16384 AS room \gset
\setenv LIMIT '--fsize=':room': --pid=':pid
\! prlimit $LIMIT
COMMIT;
SQL
like($refusal, qr/ERROR:  could not extend file/, 'a commit fails for lack of room');
is(sql('SELECT count(*), count(*) FILTER (WHERE id = 0) FROM bulky'),
	'8000|0', 'and leaves nothing');
sql('ALTER DATABASE postgres RESET relata.disabled_tasks');

# Nothing can be written, so the server panics in mid-load.
my @clients = start_load('full');
my (undef, @children) = processes_of($node);

limit_files(0, @children);
like(
	finish_clients(@clients[ 0 .. 3 ]),
	qr/could not (?:write|extend)|terminating connection|server closed/,
	'the disk is full');
$node->poll_query_until('postgres', 'SELECT true') or die "the server did not come back\n";
crash($node);
end_round(@clients);

cmp_ok(scalar @acknowledged, '>', 20, 'commits were acknowledged');
is( sql("SELECT unnest('{" . join(',', @acknowledged) . "}'::text[]) EXCEPT SELECT txn FROM marker"
	),
	'',
	'none is lost');
is(sql('SELECT count(*) > 2 FROM relata.schema_revisions WHERE revision > 1'),
	't', 'tables were altered');
is(sql('SELECT * FROM faults LIMIT 3'), '', 'every state is reproduced');
is(sql("SELECT * FROM relata.verify('$_')"), '', 'a checkpoint verifies')
  for @checkpoints[ 0, @checkpoints / 2, -1 ];
is(sql("SELECT DISTINCT status FROM relata.explain_replay('states')"),
	'verified', 'every exhibit replays');
is_deeply({ map { $_ => feed($_, $events{$_} =~ /^(\d+)/) } keys %events },
	\%events, 'the feed repeats its events');
sql($materialize);
same_rows(
	$node, 'postgres',
	'TABLE copy UNION ALL VALUES (0, $$$$, 0)',
	'SELECT id, born, n FROM plain.item UNION ALL VALUES (0, $$$$, 0)',
	'the mirror is equal');
unlike(slurp_file($node->logfile), qr/terminated by signal 11|TRAP/,
	'no process crashed by itself');

done_testing();
