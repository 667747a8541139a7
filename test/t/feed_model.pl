# Under the model's random transactions, the feed's rows at each commit are the table's as of its stamp.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node same_rows);
use Relata::Workload qw(start_clients finish_clients);
use Test::More;

my $node = start_node('model', 'client_min_messages = warning', 'jit = off');

$node->safe_psql('postgres', slurp_file('test/fixtures/model.sql'));
is(finish_clients(start_clients($node, 'feed', 30)), '', 'no client fails');

for my $table (map { "versioned.$_" } qw(item part spread))
{
	$node->safe_psql('postgres', <<"SQL");
DROP TABLE IF EXISTS seen;
CREATE TABLE seen AS
SELECT (event ->> 'system_time')::timestamptz AS stamp, event -> 'row_id' AS row_id, event FROM relata.changes(relata.open_tail('$table', '-infinity'));
SQL
	my $commits = "(SELECT stamp FROM seen WHERE event ->> 'op' = 'commit') c";

	same_rows($node, 'postgres', <<"FEED", <<"TABLE", "$table: every state");
SELECT c.stamp, row_id, md5(image::text) FROM $commits, LATERAL (
    SELECT DISTINCT ON (row_id) row_id, event -> 'after' AS image FROM seen s WHERE s.stamp <= c.stamp ORDER BY row_id, s.stamp DESC) r
WHERE row_id IS NOT NULL AND image <> 'null'
FEED
SELECT c.stamp, _row_id, md5((to_jsonb(t) - '{system_from, system_to, _row_id, _relata}'::text[])::text)
FROM $commits JOIN $table t ON relata.as_of_system(t, c.stamp) AND relata.is_live(t)
TABLE
}

done_testing();
