# What history keeps and logs, against a trigger's.  Then compacted history, against the same
# versions in an indexed heap.  Every size counts relata's logs and its ledger.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report report_ratio);
use Peer;

my $updates = 100;
my $rows = 300_000 / $updates;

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

# All that the database keeps for history: the trigger's tables, or relata's with the logs and the ledger.
my $kept = <<'SQL';
SELECT sum(pg_total_relation_size(oid)) FROM pg_class
WHERE relkind = 'r' AND (relnamespace::regnamespace::text IN ('relata', 'relata_history') OR relname ~ '_history$')
SQL

# Starts over in a new database.
sub new_database
{
	my ($name) = @_;

	sql("CREATE DATABASE $name;\n\\connect $name\nCREATE EXTENSION relata");
	$ENV{PGDATABASE} = $name;    ## no critic (RequireLocalizedPunctuationVars)
	return;
}

# Free space is used again, so it does not count.
sub bytes_kept
{
	sql("SELECT relata.run_task('ledger'), relata.pack_commits(); VACUUM FULL");
	return sql($kept);
}

# The bytes kept for each of some updates of a bank's 1,000 accounts, so many to a commit.
sub bytes_an_update
{
	my ($name, $count, $batch, $expire) = @_;
	my ($peer) = Peer::named($name);

	new_database(join '_', $name, $batch, $expire // ());
	$peer->create_bank(1000);
	my $before = bytes_kept();
	$peer->query(<<"SQL");
DO \$\$ BEGIN
    FOR i IN 1 .. $count / $batch LOOP
        UPDATE account SET balance = balance + 1
        WHERE id BETWEEN 1 + i * 7919 % (1001 - $batch) AND $batch + i * 7919 % (1001 - $batch);
        COMMIT;
    END LOOP;
END \$\$
SQL
	Peer::settle($peer);
	$peer->query(<<'SQL') if $expire;
SELECT relata.pack_commits(), relata.configure('account', retention => '1 microsecond');
SELECT relata.expire('account');
SQL
	return (bytes_kept() - $before) / $count;
}

# The WAL of updating a counter beside a large value, once history has that value.
sub wal_beside_value
{
	my ($name) = @_;
	my ($peer) = Peer::named($name);
	my $update = "UPDATE document SET views = views + 1;\n";

	new_database("${name}_wal");
	$peer->create_bank(1000);
	$peer->query(sprintf $peer->{create}, 'document', 'id int PRIMARY KEY, views int, body text');
	return $peer->query(<<"SQL");
INSERT INTO document (id, views, body) SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 32768) n;
$update$update
SELECT relata.run_task('ledger') \\gset
SELECT pg_current_wal_insert_lsn() AS before \\gset
@{[ $update x 20 ]}
SELECT (pg_current_wal_insert_lsn() - :'before') / 20 / 1000
SQL
}

for
  my $case ([ 'a one-row commit', 20_000, 1, '<= 80' ], [ 'a row of a large commit', 50_000, 1000 ])
{
	my ($label, $count, $batch, $target) = @$case;
	my $theirs = sprintf '(the trigger: %.0f)', bytes_an_update('trigger', $count, $batch);

	report("bytes kept for $label: $_", bytes_an_update($_, $count, $batch), $theirs, $target)
	  for qw(relata adopted);
	report(
		"bytes kept for $label, once it has expired",
		bytes_an_update('relata', $count, $batch, 'expired'),
		'', $target);
}

my $theirs = sprintf '(the trigger: %.0f)', wal_beside_value('trigger');
report("kB of WAL for a counter beside a 1 MB value: $_", wal_beside_value($_), $theirs, '<= 2')
  for qw(relata adopted);

sub report_size
{
	my ($label, $table, $empty, $target) = @_;
	my $ours = bytes_kept() - $empty;
	my $heap = sql("SELECT pg_total_relation_size('${table}_heap')");

	return report(
		$label,
		$heap / $ours,
		sprintf('(%.0f / %.0f kB)', $heap / 1024, $ours / 1024), $target);
}

new_database('wide');
my $empty = bytes_kept();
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
SELECT relata.compact('wide');
SQL

report_size('20 columns, one changed by each update: heap / history, size', 'wide', $empty,
	'>= 10');
sql('VACUUM ANALYZE');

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
new_database('flu');
sql(<<"SQL");
CREATE TABLE flu_csv (location text, valid_from timestamptz, valid_to timestamptz, admissions int, system_from timestamptz, system_to timestamptz);
\\copy flu_csv FROM '$flu' (FORMAT csv, HEADER)
CREATE TABLE flu (location text, valid_from timestamptz, valid_to timestamptz, admissions int, PRIMARY KEY (location, valid_from)) USING relata;
SELECT relata.import('flu', source => 'flu_csv');
CREATE TABLE flu_heap AS SELECT location, admissions, valid_from, valid_to, system_from, system_to, _row_id FROM relata_history.flu_history;
CREATE INDEX ON flu_heap (location, valid_from, system_from);
CREATE INDEX ON flu_heap (system_from, system_to);
SELECT relata.checkpoint();
SELECT relata.compact('flu');
SQL
report_size('flu revisions: heap / history, size', 'flu', $empty, '>= 5');
