# The terms of US office holders fit a timeline key on the seat, and a
# correction to them is that of a day-by-day table.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node fails_like same_rows sample_file);
use Test::More;

my $file = sample_file('us_office_terms.csv');
my $node = start_node('main');

is($node->safe_psql('postgres', <<"SQL"), '2923|548', 'terms that meet on one day do not overlap');
CREATE TABLE term (person_id int, name text, office text, seat text, state text, party text, valid_from timestamptz, valid_to timestamptz,
                   PRIMARY KEY (seat, valid_from), UNIQUE (person_id, valid_from)) USING relata;
\\copy term FROM '$file' (FORMAT csv, HEADER, ENCODING 'UTF8')
SELECT count(*), count(DISTINCT seat) FROM term;
SQL

fails_like(
	$node,
	'postgres',
	"INSERT INTO term (seat, valid_from, valid_to) VALUES ('US-president', '1790-01-01', '1791-01-01')",
	qr/"term_pkey".*US-president.*\[1790-01-01 .*, 1791-01-01 .*\).*\[1789-04-30 .*, 1793-03-04 /s,
	'a second president is refused, with the key and both periods');
fails_like(
	$node, 'postgres',
	"UPDATE term SET valid_to = valid_to + interval '1 day'",
	qr/violates timeline key/,
	'so is counting the last day twice');

same_rows($node, 'postgres',
	<<'STEPS', <<'DAYS', 'seats by party over time equal a day-by-day count');
SELECT party, count, generate_series(valid_from, valid_to - 1, '1 day')::date
FROM relata.count_over_time('TABLE term') AS (party text, valid_from date, valid_to date, count bigint)
STEPS
SELECT party, count(*), day::date FROM term, generate_series(valid_from, valid_to - interval '1 day', '1 day') day GROUP BY party, day
DAYS

my $by_day = <<'SQL';
SELECT day, %s, count(*) FROM generate_series(timestamptz '2018-12-20', '2019-02-10', '1 day') day, term t
WHERE relata.as_of(t, day, '%s') GROUP BY 1, 2
SQL
my $before = $node->safe_psql('postgres', 'SELECT relata.wait_stable()');
my $after = $node->safe_psql('postgres', <<'SQL');
UPDATE term SET party = 'none' WHERE office = 'sen' AND relata.portion('2019-01-01', '2019-02-01');
SELECT relata.wait_stable();
SQL

same_rows(
	$node,
	'postgres',
	sprintf($by_day, 'party', $after),
	sprintf($by_day,
		"CASE WHEN office = 'sen' AND day >= '2019-01-01' AND day < '2019-02-01' THEN 'none' ELSE party END",
		$before),
	'seats by party, day by day, after a portion write');

done_testing();
