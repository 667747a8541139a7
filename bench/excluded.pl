# Updates of a column that history leaves out, against those of a plain heap.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report_ratio);

my $rows = 100_000;
my @tables = qw(plain adopted with_columns);

sql(<<"SQL") for @tables;
CREATE TABLE $_ (id int PRIMARY KEY, name text, visits int) WITH (fillfactor = 90);
INSERT INTO $_ SELECT id, 'user ' || id, 0 FROM generate_series(1, $rows) id;
SQL
sql(<<'SQL');
SELECT relata.adopt('adopted', exclude_columns => '{visits}');
SELECT relata.adopt('with_columns', columns => true, exclude_columns => '{visits}');
SELECT relata.checkpoint();
VACUUM ANALYZE;
SQL

my $rates = interleave(
	sub {
		throughput(
			"\\set id random(1, $rows)\nUPDATE $_[0] SET visits = visits + 1 WHERE id = :id");
	},
	@tables);
report_ratio(
	'UPDATE of an excluded column, throughput / heap',
	@$rates{qw(adopted plain)},
	'tps', '>= 0.9');
report_ratio("  the same with relata's columns", @$rates{qw(with_columns plain)}, 'tps', '>= 0.9');
