# How the step aggregate and the overlap join grow.  For 8 times the rows, n log n is 9.6 times the time.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave report_ratio);

my %sizes = (small => 25_000, large => 200_000);

# All under one key, where a plain join would compare every pair.  Each period overlaps about four.
sql(<<"SQL") for keys %sizes;
CREATE TABLE $_ AS SELECT n, 1 AS k, to_timestamp(at) AS valid_from, to_timestamp(at + 2) AS valid_to
FROM (SELECT n, random() * $sizes{$_} AS at FROM generate_series(1, $sizes{$_}) AS n) s;
VACUUM ANALYZE $_;
SQL

my $period = 'valid_from timestamptz, valid_to timestamptz';
my %calls = (
	'sum_over_time' => "('TABLE \@', 'n') AS (k int, sum bigint, $period)",
	'overlap_join' =>
	  "('TABLE \@', 'SELECT k, n AS m, valid_from, valid_to FROM \@', '{k}') AS (k int, n int, m int, $period)"
);

for my $name (sort keys %calls)
{
	my $times = interleave(
		sub { milliseconds("SELECT count(*) FROM relata.$name" . $calls{$name} =~ s/\@/$_[0]/gr) },
		qw(small large));

	report_ratio("$name, time for 8 times the rows", @$times{qw(large small)}, 'ms', '<= 12');
}
