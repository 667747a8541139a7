# Compacted history, against the same versions in an indexed heap.
# STORAGE_VERSIONS=10000000 runs it at full size, which takes some minutes.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql megabytes_added throughput interleave report report_ratio);

my $updates = 100;
my $rows = ($ENV{STORAGE_VERSIONS} // 600_000) / $updates;
my $memory = 16;

# Twenty columns.  Each update gives one of them, not the key, a new random value.
my %values = (
	int => '(random() * 1e6)::int',
	bigint => '(random() * 1e12)::bigint',
	numeric => 'round((random() * 1e4)::numeric, 2)',
	timestamptz => "date_trunc('second', now() - random() * interval '1 year')",
	text => 'left(md5(random()::text), 16)');
my @types = (sort keys %values) x 4;
my @numbers = (1 .. 19);
my $columns = join ', ', map { "c$_" } @numbers;
my $definitions = join ', ', map { "c$_ $types[$_]" } @numbers;
my $fresh = join ', ', map { $values{ $types[$_] } } @numbers;
my $changes = join ', ', map {
	"c$_ = CASE abs(hashtext(id || round)) % 19 + 1 WHEN $_ THEN $values{$types[$_]} ELSE c$_ END"
} @numbers;

sub report_size
{
	my ($label, $table, $target, $others) = @_;
	my $ours =
	  sql(
		"SELECT history_bytes + segment_bytes + $others FROM relata.storage WHERE table_name = '$table'::regclass"
	  );
	my $theirs = sql("SELECT pg_total_relation_size('${table}_heap')");

	return report(
		$label,
		$theirs / $ours,
		sprintf('(%.0f / %.0f kB)', $theirs / 1024, $ours / 1024), $target);
}

sql(<<"SQL");
CREATE TABLE wide (id text PRIMARY KEY, $definitions) USING relata;
SELECT setseed(0);
INSERT INTO wide (id, $columns) SELECT left(md5(n::text), 12), $fresh FROM generate_series(1, $rows) AS n;
DO \$\$ BEGIN
    FOR round IN 1 .. $updates LOOP
        UPDATE wide SET $changes;
        COMMIT;
    END LOOP;
END \$\$;
CREATE TABLE wide_heap AS
    SELECT id, $columns, valid_from, valid_to, system_from, system_to, _row_id FROM relata_history.wide_history;
CREATE INDEX ON wide_heap (id, system_from);
CREATE INDEX ON wide_heap (system_from, system_to);
SELECT relata.wait_stable();
SQL

my $start = time;
my $megabytes =
  megabytes_added("SET maintenance_work_mem = '${memory}MB';", "SELECT relata.compact('wide')");
report(
	"compaction of @{[ $rows * $updates ]} versions, memory added / maintenance_work_mem",
	$megabytes / $memory,
	sprintf('(%.0f MB, %d s)', $megabytes, time - $start), '<= 1');
sql('VACUUM ANALYZE');
report_size('20 columns, one changed by each update: heap / history, size', 'wide', '>= 10', 0);

# The live rows join the heap only now, as they are no part of history.
sql("INSERT INTO wide_heap SELECT id, $columns, valid_from, valid_to, system_from, system_to, _row_id FROM ONLY wide"
);
my $time =
  sql("SELECT DISTINCT system_from FROM wide_heap ORDER BY 1 OFFSET @{[ $updates / 2 ]} LIMIT 1");
my %aggregates = (
	relata => "SELECT count(*), sum(c1) FROM wide w WHERE relata.as_of_system(w, '$time')",
	heap =>
	  "SELECT count(*), sum(c1) FROM wide_heap WHERE system_from <= '$time' AND system_to > '$time'"
);
sql($aggregates{relata}) eq sql($aggregates{heap}) or die "the aggregates differ\n";
my $times = interleave(sub { 1e6 / throughput($aggregates{ $_[0] }) }, qw(heap relata));
report_ratio(
	'an aggregate as of a past time: heap / relata, time',
	@$times{qw(heap relata)},
	'us', '>= 5');

my %tables = (relata => 'wide', heap => 'wide_heap');
$times = interleave(
	sub {
		1e6 / throughput("\\set n random(1, $rows)\n"
			  . "SELECT id, $columns, system_from, system_to FROM $tables{$_[0]} WHERE id = left(md5(:n::text), 12)"
		);
	},
	qw(heap relata));
report_ratio(
	"one key's $updates versions: relata / heap, time",
	@$times{qw(relata heap)},
	'us', '<= 3');

my $flu = ($ENV{RELATA_DATA} // '../shared/data') . '/flu_admissions_versions.csv';
exit !print "  The flu data is absent, and is left out.\n" unless -r $flu;
sql(<<"SQL");
CREATE DATABASE flu;
\\connect flu
CREATE EXTENSION relata;
CREATE TABLE flu_csv (location text, valid_from timestamptz, valid_to timestamptz, admissions int, system_from timestamptz, system_to timestamptz);
\\copy flu_csv FROM '$flu' (FORMAT csv, HEADER)
CREATE TABLE flu (location text, valid_from timestamptz, valid_to timestamptz, admissions int, PRIMARY KEY (location, valid_from)) USING relata;
SELECT relata.import('flu', source => 'flu_csv');
CREATE TABLE flu_heap AS SELECT location, admissions, valid_from, valid_to, system_from, system_to, _row_id FROM relata_history.flu_history;
CREATE INDEX ON flu_heap (location, valid_from, system_from);
CREATE INDEX ON flu_heap (system_from, system_to);
SELECT relata.checkpoint();
SELECT relata.compact('flu');
VACUUM;
SQL
local $ENV{PGDATABASE} = 'flu';
report_size(
	'flu revisions, with the logs and the ledger: heap / history, size',
	'flu',
	'>= 5',
	"(SELECT sum(pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)) FROM pg_class"
	  . " WHERE relnamespace = 'relata'::regnamespace AND reltuples > 0)");
