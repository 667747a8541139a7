# The SQL feed: events a second, the cost of an empty poll, and memory.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave report report_ratio create_accounts);
use List::Util qw(min);

my $rows = 200_000;

create_accounts('relata', $rows);
local $ENV{PGDATABASE} = 'relata';

# Reads in pages, as a consumer does, and returns how many events there were.
sql(<<'SQL');
CREATE FUNCTION drain(next text, stop text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    total bigint := 0;
    op text;
BEGIN
    LOOP
        SELECT cursor, event ->> 'op', total + n INTO next, op, total
        FROM relata.changes(next, 10000) WITH ORDINALITY AS c (cursor, event, n) WHERE n = 10000 OR cursor = stop LIMIT 1;
        EXIT WHEN next = stop;
    END LOOP;
    RETURN total;
END $$;
CREATE FUNCTION poll(start text) RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM generate_series(1, 2000) AS n, relata.changes(start, n));
SQL

sub position
{
	my ($table) = @_;

	return sql("SELECT relata.open_tail('$table')");
}

sub report_rate
{
	my ($label, $start, $target) = @_;
	my $drain = "SELECT drain('$start', '" . position('account') . "')";
	my $events = sql($drain);
	my $times = interleave(sub { milliseconds($drain) }, 'feed');

	report(
		"$label, thousand events a second",
		$events / min(@{ $times->{feed} }),
		"($events events)", $target);
	return $times->{feed};
}

report_rate('a snapshot', sql("SELECT relata.open_snapshot('account')"), '>= 200');
my $inserts =
  report_rate('one large INSERT', sql("SELECT relata.open_tail('account', '-infinity')"), '>= 200');
my $start = position('account');
sql('UPDATE account SET balance = 1; VACUUM');
my $updates = report_rate('one large UPDATE', $start, '>= 200');
report_ratio('the feed, time for updates / inserts', $updates, $inserts, 'ms', '<= 1.3');
$start = position('account');
sql('DO $$ BEGIN FOR n IN 1 .. 30000 LOOP UPDATE account SET balance = 2 WHERE id = n; COMMIT; END LOOP; END $$; VACUUM'
);
report_rate('transactions of one row', $start, '>= 200');

# "quiet" last changed before 30,000 other commits, and "small" after them.
sql(<<'SQL');
CREATE TABLE quiet (n int) USING relata;
INSERT INTO quiet SELECT generate_series(1, 1000);
DO $$ BEGIN FOR n IN 1 .. 30000 LOOP UPDATE account SET balance = 3 WHERE id = n; COMMIT; END LOOP; END $$;
CREATE TABLE large (n int) USING relata;
CREATE TABLE small (n int) USING relata;
INSERT INTO large SELECT generate_series(1, 2000000);
INSERT INTO small SELECT generate_series(1, 1000);
SQL
my %at = map { $_ => position($_) } qw(small large quiet);
my $polls =
  interleave(sub { milliseconds("SELECT poll('$at{ $_[0] }')") / 2 }, qw(small large quiet));
report_ratio(
	'an empty poll, 2 million versions / a thousand',
	@$polls{qw(large small)},
	'us', '<= 1.5');
report_ratio(
	"an empty poll, after 30,000 of another table's commits / none",
	@$polls{qw(quiet small)},
	'us', '<= 1.5');

# The peak of the address space, which unlike that of resident memory does not grow as shared buffers are touched.
my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmPeak:\s+(\d+)');};
my ($before, $events, $after) = split /\n/, sql(<<"SQL");
SELECT FROM relata.changes('$at{small}') WHERE false;
$peak
SELECT count(*) FROM relata.changes(relata.open_tail('large', '-infinity'));
$peak
SQL
report(
	'one transaction in one call, MB added',
	($after - $before) / 1024,
	"($events events)", '< 32');
