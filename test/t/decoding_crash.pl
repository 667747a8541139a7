# Under concurrent writes, DDL, and kill -9 of the server and of the consumer, a copy
# built from the plugin equals the table, and each commit has the SQL feed's row events.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(crash same_rows);
use Test::More;

my $node = start_decoding_node('main');
my $directory = PostgreSQL::Test::Utils::tempdir;
my @files;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub start_consumer
{
	my @options = @_;

	$node->poll_query_until('postgres', 'SELECT NOT active FROM pg_replication_slots')
	  or die "the slot stays in use\n";
	push @files, "$directory/events" . @files;
	append_to_file($files[-1], '');
	return IPC::Run::start(
		[
			qw(pg_recvlogical --start --no-loop -S slot -F 1 -s 1 -d),
			$node->connstr('postgres'),
			'-f', $files[-1], @options
		],
		'2>',
		"$files[-1].log");
}

sub start_writers
{
	my ($seed) = @_;

	return IPC::Run::start(
		[
			qw(pgbench -n -c 3 -T 600 -R 300 -f), "$directory/writes.sql",
			"--random-seed=$seed", $node->connstr('postgres')
		],
		'>&',
		"$directory/pgbench.log");
}

sub wait_for_commits
{
	my $wanted = sql('SELECT count(*) + 40 FROM relata.commit_log');

	return $node->poll_query_until('postgres', "SELECT count(*) > $wanted FROM relata.commit_log")
	  || die "the writers stopped\n";
}

sub kill_9
{
	my ($process) = @_;

	$process->signal('KILL');
	return $process->finish;
}

# What a consumer does: keep whole transactions, each once.
sub whole_transactions
{
	my (%seen, @kept);

	for my $file (@files)
	{
		my @pending;

		for my $line (slurp_file($file) =~ /^.*\n/mg)
		{
			push @pending, $line;
			next unless $line =~ /^\{"op":"commit".*"last":true.*"system_time":"([^"]+)"/;
			push @kept, @pending unless $seen{$1}++;
			@pending = ();
		}
	}
	return join '', @kept;
}

append_to_file("$directory/writes.sql", <<'SQL');
\set id random(1, 30)
\set what random(1, 10)
BEGIN;
SELECT pg_advisory_xact_lock(:id), set_config('relata.source', 'client :client_id', true);
INSERT INTO item AS i (id, n, note) VALUES (:id, 0, repeat(md5(':what'), 100)) ON CONFLICT (id) DO UPDATE SET n = i.n + 1;
\if :what = 1
DELETE FROM item WHERE id = :id;
\elif :what = 2
SELECT count(*) FROM item;
UPDATE item SET note = repeat(md5(':id'), :id * 10), doc = '{"b":  1e2}' WHERE id = :id;
\elif :what = 3
SAVEPOINT s;
DELETE FROM item WHERE id = :id;
ROLLBACK TO s;
\elif :what = 4
DELETE FROM item WHERE id = :id;
INSERT INTO item (id, n, valid_from) VALUES (:id, -1, '2999-01-01');
\endif
\if :what = 5
ROLLBACK;
\else
COMMIT;
\endif
SQL

sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, n int, note text, doc json) USING relata;
ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
SQL
my $start = sql(q{SELECT relata.open_tail('item', since => '-infinity')});
my @changes = (
	[ 'ALTER TABLE item ADD size int DEFAULT 3', 'ALTER TABLE item RENAME size TO weight' ],
	[
		'TRUNCATE item',
		'BEGIN; LOCK item; UPDATE item SET n = 0; ALTER TABLE item ADD tags text[]; COMMIT'
	],
	[
		'VACUUM FULL item',
		'ALTER TABLE item DROP weight, DROP tags',
		'ALTER TABLE item ALTER n TYPE numeric USING n * 1.5'
	]);

for my $round (0 .. $#changes)
{
	my ($writers, $consumer) = (start_writers($round), start_consumer());

	for my $ddl (@{ $changes[$round] })
	{
		wait_for_commits();
		sql($ddl);
	}
	kill_9($consumer);
	$consumer = start_consumer();
	wait_for_commits();
	crash($node);
	$_->finish for $writers, $consumer;
}

sql('UPDATE item SET n = n + 1');
start_consumer('--endpos', sql('SELECT pg_current_wal_lsn()'))->finish
  or die "pg_recvlogical failed\n";
append_to_file("$directory/kept", whole_transactions());
sql(<<"SQL");
CREATE TABLE decoded (seq serial, event jsonb);
\\copy decoded (event) FROM '$directory/kept' (FORMAT csv, QUOTE E'\\x01', DELIMITER E'\\x02')
CREATE TABLE fed AS SELECT event FROM relata.changes('$start', max_events => 1000000);
SQL

same_rows(
	$node, 'postgres', <<'SQL',
SELECT * FROM (
    SELECT DISTINCT ON (1) event -> 'row_id', event -> 'after' AS after FROM decoded
    WHERE event ->> 'op' IN ('insert', 'update', 'delete') ORDER BY 1, seq DESC
) AS latest WHERE after <> 'null'
SQL
	q{SELECT _row_id, to_jsonb(i) - '{system_from,system_to,_row_id,_relata}'::text[] FROM ONLY item i},
	'the copy equals the table');

my $events =
  q{SELECT event ->> 'op', event ->> 'system_time', md5(event::text) FROM %s WHERE event ->> 'op' NOT IN ('begin', 'commit', 'caught_up')};
same_rows(
	$node, 'postgres',
	sprintf($events, 'decoded'),
	sprintf($events, 'fed'),
	'the plugin and the feed have the same events');

done_testing();
