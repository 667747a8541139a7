# After point-in-time recovery the past is that of the chosen point, and the clock and the ledger carry on.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node('main');

$node->enable_archiving;
$node->restart;
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE account (id int PRIMARY KEY, balance int) USING relata;
INSERT INTO account SELECT id, 0 FROM generate_series(1, 100) AS id;
SELECT relata.checkpoint();
SQL
$node->backup('base');

my $past = 'SELECT md5(string_agg(a::text, $$ $$ ORDER BY id, system_from)) FROM account a';
my $cursor = $node->safe_psql('postgres', "SELECT relata.open_tail('account')");

$node->safe_psql('postgres', <<'SQL');
UPDATE account SET balance = 1;
SELECT relata.exhibit_add('total', 'SELECT sum(balance) FROM account AS OF CURRENT');
SELECT relata.compact('account');
SQL
my $kept = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');

# This commit is before the point, and may be sealed only after it.
my $last = $node->safe_psql('postgres',
	'DELETE FROM account WHERE id = 1; SELECT relata.last_commit_time()');
my $expected = $node->safe_psql('postgres', $past);

$node->safe_psql('postgres',
	"SELECT pg_create_restore_point('point'); UPDATE account SET balance = -1");
my $lost = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');
my $lost_cursor = $node->safe_psql('postgres', "SELECT relata.open_tail('account')");
my $segment = $node->safe_psql('postgres', 'SELECT pg_walfile_name(pg_switch_wal())');

$node->poll_query_until('postgres', "SELECT last_archived_wal >= '$segment' FROM pg_stat_archiver")
  or die "no archive\n";
$node->stop;

my $recovered = PostgreSQL::Test::Cluster->new('recovered');

$recovered->init_from_backup($node, 'base', has_restoring => 1, standby => 0);
$recovered->append_conf('postgresql.conf',
	"recovery_target_name = 'point'\nrecovery_target_action = promote\narchive_mode = off");
$recovered->start;
$recovered->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()') or die "no promotion\n";

sub sql
{
	my ($script) = @_;

	return $recovered->safe_psql('postgres', $script);
}

is(sql($past), $expected, 'the past is that of the point');
is(sql("SELECT relata.wait_stable() >= '$last'"), 't', 'all of it is stable');
is(sql("SELECT fault FROM relata.verify('$kept')"), '', 'an earlier checkpoint verifies');
is(sql("SELECT fault FROM relata.verify('$lost')"), 'rolled back',
	'a later one shows the rollback');
is(sql("SELECT status FROM relata.explain_replay('total')"), 'verified', 'an exhibit replays');

is( sql("INSERT INTO account VALUES (200, 2); SELECT system_from > '$last', _row_id > 100 FROM account WHERE id = 200"
	),
	't|t',
	'stamps and row ids go on');
ok($recovered->poll_query_until('postgres', 'SELECT ledger_pending = 0 FROM relata.status'),
	'the worker seals again');
like(sql("SELECT relata.prove_consistency('$kept')"),
	qr/relata/, 'the ledger extends the earlier checkpoint');
is(sql('SELECT relata.checkpoint() \gset' . "\nSELECT * FROM relata.verify(:'checkpoint')"),
	'', 'and verifies');
is( sql("SELECT event ->> 'op', count(*) FROM relata.changes('$cursor') WHERE event ? 'row_id' GROUP BY 1 ORDER BY 1"
	),
	"delete|1\ninsert|1\nupdate|100",
	'a cursor from before the point goes on');
fails_like(
	$recovered, 'postgres',
	"SELECT * FROM relata.changes('$lost_cursor')",
	qr/history that the cursor needs is missing/,
	'one from after it is refused');

done_testing();
