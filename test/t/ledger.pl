# verify reports nothing after concurrent use, a crash, a restore or on a standby, and does report a changed file or a rollback.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby crash create_database fails_like);
use Test::More;

my $node =
  start_node('main', 'relata.ledger_delay = 10ms', 'wal_writer_delay = 10s', 'autovacuum = off');
my $files = PostgreSQL::Test::Utils::tempdir;

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql) }

sub faults
{
	my ($server, $database, $checkpoint) = @_;

	return $server->safe_psql($database,
		"SELECT DISTINCT table_name, fault FROM relata.verify('$checkpoint') ORDER BY 1, 2");
}

sub worker_catches_up
{
	my ($name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return ok(
		$node->poll_query_until(
			$database // 'postgres',
			'SELECT pending_commits = 0 FROM relata.ledger_status()'),
		$name);
}

sql(<<'SQL');
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TYPE place AS (name text, moods mood[]);
CREATE TABLE account (id int PRIMARY KEY, balance int, owner text, homes place[]) USING relata;
CREATE TABLE note (n int) USING relata;
CREATE TABLE old_rate AS SELECT 1 AS id, timestamptz '2001-01-01' AS system_from, timestamptz '2002-01-01' AS system_to;
CREATE TABLE rate (id int PRIMARY KEY) USING relata;
SELECT relata.import('rate', 'old_rate');
INSERT INTO account SELECT i, 0, 'Zoë ' || i, ARRAY[ROW('here', '{calm}')::place] FROM generate_series(1, 20) i;
SQL
worker_catches_up('the worker seals by itself');

my $first = sql('SELECT relata.checkpoint()');
my $standby = start_standby($node, 'standby');

# A fault divides by zero, which fails the run.
$node->pgbench(
	'-n -c 5 -t 80 --random-seed=1',
	0,
	[qr{processed: 400/400}],
	[qr/\A(?!.*error)/s],
	'writers, DDL, purges, checkpoints and verify at once',
	{
		'ledger_write@20' =>
		  "\\set id random(1, 20)\nBEGIN; UPDATE account SET balance = balance + 1 WHERE id = :id; INSERT INTO note VALUES (:id); COMMIT;",
		'ledger_rewrite@1' => 'ALTER TABLE note ALTER n TYPE int USING n + 1',
		'ledger_vacuum@1' => 'VACUUM FULL account',
		'ledger_purge@1' => "SELECT relata.purge('note')",
		'ledger_verify@3' =>
		  "SELECT relata.checkpoint() AS saved \\gset\nSELECT 1 / (count(*) = 0)::int FROM relata.verify(':saved')"
	});
is(faults($node, 'postgres', $first), '', 'concurrent use leaves no fault');

# A prepared transaction holds back what has a later stamp.
sql("BEGIN; INSERT INTO note VALUES (-1); PREPARE TRANSACTION 'held'; INSERT INTO note VALUES (-2)"
);
sql("SELECT relata.run_task('ledger')");
is(sql('SELECT pending_commits, lag > interval $$0$$ FROM relata.ledger_status()'),
	'1|t', 'the ledger does not pass a prepared transaction');
sql("COMMIT PREPARED 'held'");
worker_catches_up('... until it commits');

# With nothing else to flush WAL, only the checkpoint makes this commit durable.
sql("ALTER DATABASE postgres SET relata.disabled_tasks = 'all'");

my $before_crash =
  sql(
	'SET synchronous_commit = off; INSERT INTO note VALUES (-3); BEGIN READ ONLY; SELECT relata.checkpoint()'
  );

crash($node);
is(faults($node, 'postgres', $before_crash),
	'', 'a crash takes back nothing that a checkpoint covers');

$node->wait_for_catchup($standby);
is(faults($standby, 'postgres', $before_crash), '', 'a standby verifies, also what is not sealed');
is($standby->safe_psql('postgres', 'SELECT relata.checkpoint()'),
	$before_crash, '... and makes the same checkpoint');
like(
	$standby->safe_psql(
		'postgres',
		"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM note WHERE n = -3"),
	qr/^relata proof v1/,
	'... and proofs');
unlink $standby->data_dir . '/relata_signing.key';
fails_like(
	$standby, 'postgres',
	'SELECT relata.checkpoint()',
	qr/cannot make a signing key during recovery/,
	'... but no key');

# Another server has other OIDs, another key, and here another encoding.
$standby->promote;
$standby->safe_psql('postgres', "CREATE DATABASE restored TEMPLATE template0 ENCODING 'LATIN1'");
command_ok([ qw(pg_dump -Fc -f), "$files/all", $node->connstr('postgres') ], 'dump');
command_ok([ qw(pg_restore -j 2 --exit-on-error -d), $standby->connstr('restored'), "$files/all" ],
	'restore');
{
	local $ENV{PGCLIENTENCODING} = 'LATIN1';
	my $in_ascii = $before_crash =~ s/\xE2\x80\x94/--/r;

	is(faults($standby, 'restored', $in_ascii), '', 'a restored database verifies');
	$standby->safe_psql('restored', 'UPDATE account SET balance = 0');

	my $later = $standby->safe_psql('restored', 'SELECT relata.checkpoint()');

	is(faults($standby, 'restored', $_), '', '... also after more writes') for $in_ascii, $later;
}

# The promoted standby is now an older copy.
sql('ALTER DATABASE postgres RESET relata.disabled_tasks');
sql("INSERT INTO account VALUES (99, 0, 'a needle in the file')");

my $latest = sql('SELECT relata.checkpoint()');

is(faults($standby, 'postgres', $latest), '|rolled back', 'a rollback is reported');
$standby->safe_psql('postgres', 'INSERT INTO note VALUES (1); INSERT INTO note VALUES (2)');
is( faults($standby, 'postgres', $latest),
	'|checkpoint mismatch',
	'... also once other commits have taken its place');
fails_like(
	$standby, 'postgres',
	"SELECT relata.prove_consistency('$latest')",
	qr/not one of this database's ledger/,
	'... and cannot be proved consistent');
$standby->stop;

# Tables that are restored by themselves bring versions whose commits are elsewhere.
create_database($node, 'part');
command_ok(
	[
		qw(pg_dump -t note -t rate -t relata_history.note_history -t relata_history.rate_history -f),
		"$files/part",
		$node->connstr('postgres')
	],
	'dump two tables');
command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$files/part", $node->connstr('part') ],
	'restore them');

my (undef, $rows, $warnings) = $node->psql('part', 'SELECT * FROM relata.verify()');

like(
	"$rows$warnings",
	qr/\A\S+ WARNING:  table "(?:note|rate)" is not in the ledger/,
	'they give a warning, and no fault');
sql('UPDATE note SET n = 0 WHERE n = -3; INSERT INTO rate VALUES (2)', 'part');

my $of_part = sql('SELECT relata.checkpoint()', 'part');

sql('ALTER TABLE note ADD m int; ALTER TABLE rate RENAME id TO number', 'part');
is(faults($node, 'part', $of_part), '', 'a write seals them');
like(
	sql("SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM rate WHERE number = 1",
		'part'),
	qr/^relata proof v1/,
	'... with their past');

# An edit of the file.  Where there are data checksums, whoever edits can turn them off.
my $path = $node->data_dir . '/' . sql("SELECT pg_relation_filepath('account')");

$node->stop;
system_log('pg_checksums', '--disable', '-D', $node->data_dir);

my $content = slurp_file($path);

ok($content =~ s/a needle/a noodle/g, 'the value is in the file');
truncate $path, 0;
append_to_file($path, $content);
$node->start;
is( faults($node, 'postgres', $latest),
	'public.account|versions changed',
	'a changed file is reported');
fails_like(
	$node, 'postgres',
	"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM account WHERE id = 99",
	qr/does not match the ledger/,
	'... and cannot be proved');

done_testing();
