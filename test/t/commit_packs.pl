# While commits are packed, every reader finds each of them once: here, on a standby, on a mirror,
# after a crash and in a dump.  Each of those also verifies the thin leaves that retention leaves.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(new_node start_standby crash);
use Test::More;

my $node = start_decoding_node('primary', 'relata.ledger_delay = 10ms');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

sub sql { my ($sql, $on) = @_; return ($on // $node)->safe_psql('postgres', $sql) }

sql(<<'SQL');
CREATE TABLE counter (id int PRIMARY KEY, n int) USING relata;
INSERT INTO counter SELECT g, 0 FROM generate_series(0, 9) g;
CREATE TABLE quiet (id int PRIMARY KEY) USING relata;
INSERT INTO quiet VALUES (1);
CREATE VIEW missed AS
SELECT (SELECT sum(n) FROM ONLY counter) - sum(updated) AS commits
FROM relata.commit_log, relata.commit_changes(changes);
SELECT relata.publish('everything');
SQL
my $early = sql('SELECT relata.checkpoint()');
my $began = sql('SELECT max(stamp) FROM relata.commit_log');
sql(q{SELECT count(*) FROM pg_logical_slot_get_changes('slot', NULL, NULL)});
my $standby = start_standby($node, 'standby');
my $mirror = new_node('mirror');

$mirror->start;
$node->command_ok([ qw(pg_dump --schema-only --no-publications -f), $dump, 'postgres' ],
	'dump the schema');
$mirror->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'postgres' ], 'restore it');
my $connection = $node->connstr . ' dbname=postgres';
sql("CREATE SUBSCRIPTION everything CONNECTION '$connection' PUBLICATION everything", $mirror);

# A commit that a reader misses, or finds twice, divides by zero.
$node->pgbench(
	'--no-vacuum --client=4 --transactions=400 --random-seed=1',
	0,
	[qr{processed: 1600/1600}],
	[],
	'readers find every commit while it is packed',
	{
		'write@20' => 'UPDATE counter SET n = n + 1 WHERE id = :client_id;',
		'read@2' => 'SELECT 1 / (commits = 0)::int FROM missed',
		'pack@1' => 'SELECT relata.pack_commits()'
	});

sql(<<'SQL');
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE counter SET n = n + 1; COMMIT; END LOOP; END $$;
INSERT INTO quiet VALUES (2);
SQL
ok($node->poll_query_until('postgres', 'SELECT count(*) <= 256 FROM ONLY relata.commit_log'),
	'the worker packs');

$node->poll_query_until('postgres',
	'SELECT max(last_stamp) = (SELECT max(stamp) FROM relata.commit_log) FROM relata.table_runs')
  or die "no runs\n";
is(sql(<<'SQL'), "create,write,write\nt", "a quiet table's audit log reads few commits");
BEGIN;
SET track_functions = 'all';
SELECT string_agg(action, ',') FROM relata.audit(object_type => 'quiet');
SELECT pg_stat_get_xact_function_calls('relata.commit_changes'::regproc) < 10;
SQL

is(sql(<<"SQL"), 't', 'the plugin tells of each commit, and of no packing');
SELECT count(*) = (SELECT count(*) FROM relata.commit_log WHERE stamp > '$began')
FROM pg_logical_slot_get_changes('slot', NULL, NULL) WHERE data::jsonb ->> 'op' = 'begin'
SQL

my $middle = sql(<<'SQL');
SELECT relata.checkpoint();
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE counter SET n = n + 1 WHERE id = 0; COMMIT; END LOOP; END $$;
SELECT relata.pack_commits() \gset
BEGIN;
SELECT relata.configure('counter', retention => '1 microsecond'), relata.expire('counter') \gset
SELECT relata.configure('counter', keep_forever => true) \gset
COMMIT;
SQL
is(sql('SELECT length(content) < 3000 FROM relata.ledger WHERE block = 15'), 't',
	'leaves are thin');

my $late = sql('SELECT relata.checkpoint()');
my $state = <<"SQL";
SELECT count(*), md5(string_agg(l::text, ',' ORDER BY stamp)) FROM relata.commit_log l;
SELECT commits FROM missed;
SELECT count(*) FROM relata.verify('$early');
SELECT count(*) FROM relata.verify('$middle');
SELECT count(*) FROM relata.verify('$late');
SQL
my $expected = sql($state);

like($expected, qr/\n0\n0\n0\n0$/, 'the primary verifies');
$node->wait_for_catchup($standby, 'replay', $node->lsn('insert'));
is(sql($state, $standby), $expected, 'a standby has the same commits');
$mirror->wait_for_subscription_sync($node, 'everything');
is(sql($state, $mirror), $expected, 'a mirror has the same commits');

my $proof = "SELECT relata.prove_consistency('$middle', '$late')";
my $more = <<'SQL';
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE counter SET n = n + 1 WHERE id = 0; COMMIT; END LOOP; END $$;
SELECT relata.pack_commits() \gset
SQL
is(sql($proof, $standby), sql($proof), 'a standby proves over thin leaves');
$standby->promote;
like(sql($more . $state, $standby), qr/\n0\n0\n0\n0$/, 'a promoted standby packs and verifies');
$_->stop for $standby, $mirror;

crash($node);
is(sql($state), $expected, 'a crash loses none');

for my $option ('--no-sync', '--rows-per-insert=1000')
{
	$node->command_ok([ 'pg_dump', $option, '--no-publications', '-f', $dump, 'postgres' ],
		"dump with $option");
	sql('CREATE DATABASE restored');
	$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'restored' ], 'restore it');
	is($node->safe_psql('restored', $state), $expected, 'it has the same commits');
	sql('DROP DATABASE restored WITH (FORCE)');
}

# A parallel dump sees the log as it was when it began.
my $holder = $node->background_psql('postgres');
my $snapshot =
  $holder->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');

sql($more . 'VACUUM relata.commit_log, relata.ledger');
$node->command_ok(
	[
		qw(pg_dump -Fd -j2 --no-sync --no-publications --snapshot),
		$snapshot, '-f', "$dump.d", 'postgres'
	],
	'dump with a snapshot from before some packing');
$holder->quit;
sql('CREATE ROLE app LOGIN; CREATE DATABASE owned OWNER app');
$node->safe_psql('owned', 'CREATE EXTENSION relata');
$node->command_ok([ qw(pg_restore -j2 -U app --no-owner -d owned), "$dump.d" ],
	"the database's owner restores it");
is($node->safe_psql('owned', "SET ROLE app; $state"),
	$expected, 'it has the commits of its snapshot');

done_testing();
