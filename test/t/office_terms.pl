# Terms of office, kept as dates, give the same holder of each seat in every zone.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node sample_file);
use Test::More;

my $file = sample_file('us_office_terms.csv');
my $node = start_node('main');

# The days asked about are the first of each president's term, and the one before it.
$node->safe_psql('postgres', <<"SQL");
CREATE TABLE plain (person_id int, name text, office text, seat text, state text, party text,
    valid_from date, valid_to date);
\\copy plain FROM '$file' (FORMAT csv, HEADER)
DELETE FROM plain WHERE valid_from >= valid_to;
CREATE TABLE declared (LIKE plain) USING relata;
INSERT INTO declared SELECT * FROM plain;
CREATE TABLE adopted AS TABLE plain;
SELECT relata.adopt('adopted', period => '{valid_from, valid_to}');
CREATE TABLE days AS
SELECT DISTINCT valid_from - back AS day FROM plain, generate_series(0, 1) back
WHERE seat = 'US-president';
SQL

my $holders = 'SELECT day, seat, name FROM days, %s t WHERE %s ORDER BY 1, 2, 3';
my $expected = $node->safe_psql('postgres', sprintf $holders,
	'plain', "day >= valid_from AND day < coalesce(valid_to, 'infinity')");

like($expected, qr/^2021-01-20\|US-president\|Joseph Biden$/m, 'a term includes its first day');
for my $zone (qw(UTC Asia/Tokyo Pacific/Kiritimati Pacific/Pago_Pago America/Sao_Paulo))
{
	for my $table (qw(declared adopted))
	{
		my $query = sprintf $holders, $table, 'relata.as_of(t, day)';

		ok($node->safe_psql('postgres', "SET timezone = '$zone'; $query") eq $expected,
			"$table in $zone");
	}
}

done_testing();
