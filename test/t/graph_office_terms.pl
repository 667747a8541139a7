# Paths among US office holders, their seats and their parties equal those of a recursive query.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node same_rows sample_file);
use Test::More;

my $file = sample_file('us_office_terms.csv');
my $node = start_node('main');

$node->safe_psql('postgres', <<"SQL");
CREATE TABLE term (person_id int, name text, office text, seat text, state text, party text, valid_from date, valid_to date);
\\copy term FROM '$file' (FORMAT csv, HEADER, ENCODING 'UTF8')
CREATE TABLE holds (person_id int, seat text, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE belongs (person_id int, body text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO holds SELECT person_id, seat, valid_from, valid_to FROM term;
INSERT INTO belongs SELECT person_id, body, valid_from, valid_to FROM term, unnest(ARRAY[party, state]) body WHERE body <> '';
SELECT relata.register_edges('holds', 'person_id', 'seat', false), relata.register_edges('belongs', 'person_id', 'body', false);

CREATE TABLE arc AS
SELECT a, b, valid_from, valid_to
FROM term, unnest(ARRAY[seat, party, state]) other, LATERAL (VALUES (person_id::text, other), (other, person_id::text)) v (a, b)
WHERE other <> '';
CREATE INDEX ON arc (a);
ANALYZE;
SQL

for my $case (
	[ '1865-04-01', 'US-president', '?', 4 ],
	[ '2009-06-01', 'US-president', 'CA', 4 ],
	[ '2019-01-03', 'VT', '?', 4 ],
	[ '2026-01-01', 'US-vice-president', 'NY-sen-1', 6 ])
{
	my ($date, $from, $to, $hops) = @$case;

	same_rows(
		$node,
		'postgres',
		"SET relata.valid_time = '$date'; SELECT node_ids FROM relata.paths_between('$from', '$to', $hops)",
		<<"SQL", "from $from to $to on $date");
WITH RECURSIVE path (last, node_ids) AS (
    SELECT '$from', ARRAY['$from']
    UNION ALL
    SELECT b, node_ids || b FROM path JOIN arc ON a = last
    WHERE valid_from <= '$date' AND valid_to > '$date' AND b <> ALL (node_ids) AND cardinality(node_ids) <= $hops)
SELECT node_ids FROM path WHERE '$to' IN ('?', last) AND last <> '$from'
SQL
}

done_testing();
