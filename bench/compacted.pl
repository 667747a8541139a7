# Reads of compacted history, against the same reads of a twin that is not compacted.
# ROWS sets the size of the tables.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds throughput interleave report_ratio);

my $rows = $ENV{ROWS} // 100_000;
my @peers = qw(compacted loose);

# The worker must leave the twins as they are.
sql(<<'SQL');
ALTER SYSTEM SET relata.compact_after = '1d';
SELECT pg_reload_conf();
SQL

# In the statements, % stands for the peer.
sub create_twins
{
	my ($table, $statements) = @_;

	sql($statements =~ s/%/$_/gr) for @peers;
	sql("SELECT relata.wait_stable(); SELECT relata.compact('${table}_compacted');");
	return sql('VACUUM ANALYZE');
}

sub compare
{
	my ($label, $query, $target) = @_;
	my %queries = map { $_ => $query =~ s/%/$_/gr } @peers;
	my ($ours, $theirs) = map { join "\n", sort split /\n/, sql($queries{$_}) } @peers;

	die "the twins differ, or are empty: $label\n" if $ours ne $theirs || $ours eq '';
	my $times = interleave(sub { 1e6 / throughput($queries{ $_[0] }) }, @peers);
	return report_ratio("$label: compacted / not, time", @$times{@peers}, 'us', $target);
}

# Names follow the order of the rows, and hashes do not.
create_twins('sale', <<"SQL");
CREATE TABLE sale_% (id int PRIMARY KEY, name text, hash text, n int) USING relata;
CREATE INDEX ON sale_% (name);
CREATE INDEX ON sale_% (hash);
INSERT INTO sale_% SELECT i, 'customer ' || lpad(i::text, 9, '0'), md5(i::text), 0 FROM generate_series(1, $rows) AS i;
UPDATE sale_% SET n = 1;
SQL

my $select = 'SELECT id, name, hash, n FROM sale_%';
my $names = "$select WHERE name BETWEEN 'customer 000000500' AND 'customer 000000524'";

compare('ORDER BY key LIMIT 10', "$select ORDER BY id DESC LIMIT 10", '<= 3');
compare('ORDER BY text LIMIT 10', "$select ORDER BY name DESC LIMIT 10");
compare('a range of text in the order of the rows', $names);
compare('a range of hashes', "$select WHERE hash >= 'abc' AND hash < 'abd'");

my $first = interleave(sub { 1000 * milliseconds(($names =~ s/%/$_[0]/gr) . ';') }, @peers);
report_ratio("a session's first range of text: compacted / not, time", @$first{@peers}, 'us');

my $flu = ($ENV{RELATA_DATA} // '../shared/data') . '/flu_admissions_versions.csv';
exit !print "  The flu data is absent, and is left out.\n" unless -r $flu;
sql(<<"SQL");
CREATE TABLE flu_csv (location text, valid_from timestamptz, valid_to timestamptz, admissions int, system_from timestamptz, system_to timestamptz);
\\copy flu_csv FROM '$flu' (FORMAT csv, HEADER)
CREATE TABLE forecast AS SELECT timestamptz '2023-10-14' + n * interval '7 days' AS made FROM generate_series(0, 137) AS n;
SQL
create_twins('flu', <<'SQL');
CREATE TABLE flu_% (location text, admissions int, PRIMARY KEY (location, valid_from)) USING relata;
SELECT relata.import('flu_%', source => 'flu_csv');
SQL

# What each of 138 weekly forecasts could know of the week before last.
compare(
	'the flu back-test',
	"SELECT made, sum(admissions) FROM forecast JOIN flu_% f ON relata.as_of(f, made - interval '14 days', made) GROUP BY made",
	'<= 1.5');
