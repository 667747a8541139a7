# A standby replays the dropping of a BRIN summary, and finds the versions that fill its range.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node start_standby);
use Test::More;

my $node = start_node('main', "wal_consistency_checking = 'brin'\nautovacuum = off");

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE gauge (id int PRIMARY KEY, reading int, filler char(1800)) USING relata;
INSERT INTO gauge SELECT g, 0, '' FROM generate_series(1, 320) g;
BEGIN;
UPDATE gauge SET reading = 1;
SELECT count(*) FROM gauge WHERE relata.all_versions(gauge);
ROLLBACK;
VACUUM (TRUNCATE false, INDEX_CLEANUP on) relata_history.gauge_history;
SQL

my $standby = start_standby($node, 'standby');
my $start = $node->lsn('insert');
my $before = $node->safe_psql('postgres', 'SELECT clock_timestamp()');

$node->safe_psql('postgres', 'UPDATE gauge SET reading = 2 WHERE id <= 200');
$node->wait_for_catchup($standby);
$node->command_like(
	[
		qw(pg_waldump -r BRIN -p),
		$node->data_dir . '/pg_wal',
		'-s', $start, '-e', $node->lsn('flush')
	],
	qr/DESUMMARIZE/,
	'summaries are dropped');
is( $standby->safe_psql(
		'postgres', "SET enable_seqscan = off;
		SELECT count(*) FROM relata_history.gauge_history WHERE system_to > '$before'"),
	200,
	'the standby finds every version');

done_testing();
