# Three hops in a million edges, against a recursive query on the same table and indexes.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report_ratio);

# Nothing that is timed here writes.
exit if $ENV{WAL_LEVEL} ne 'replica';

sql(<<'SQL');
SELECT setseed(0.5);
CREATE TABLE edge (a int, b int) USING relata;
INSERT INTO edge SELECT random() * 99999, random() * 99999 FROM generate_series(1, 1000000);
SELECT relata.register_edges('edge', 'a', 'b');
VACUUM ANALYZE;
SQL

my $recursive = <<'SQL';
WITH RECURSIVE path (last, node_ids, edge_row_ids) AS (
    SELECT :from::int, ARRAY[:from::int], '{}'::bigint[]
    UNION ALL
    SELECT b, node_ids || b, edge_row_ids || _row_id FROM path JOIN edge e ON a = last AND relata.as_of_current(e)
    WHERE b <> ALL (node_ids) AND cardinality(node_ids) <= 3)
SELECT count(*) FROM path WHERE last <> :from::int
SQL

for my $case ([ 'to one node', ':to::int', 'AND last = :to::int' ], [ 'to any node', "'?'", '' ])
{
	my ($label, $target, $filter) = @$case;
	my %queries = (
		relata => "SELECT count(*) FROM relata.paths_between(:from::int::text, ${target}::text, 3)",
		recursive => "$recursive $filter");
	my $far =
	  sql("SELECT node_ids[4] FROM relata.paths_between('1', '?') WHERE hop_count = 3 LIMIT 1");
	my @counts = map { sql("\\set from 1\n\\set to $far\n$_") } values %queries;

	die "the queries disagree: @counts\n" unless $counts[0] > 0 && $counts[0] == $counts[1];

	my $nodes = "\\set from random(0, 99999)\n\\set to random(0, 99999)\n";
	my $rates = interleave(sub { throughput($nodes . $queries{ $_[0] }) }, qw(relata recursive));

	report_ratio(
		"3 hops $label, speed / recursive query",
		@$rates{qw(relata recursive)},
		'tps', '>= 3');
}
