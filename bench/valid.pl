# Portion updates against periods and MariaDB, and timeline keys against an exclusion constraint.
#
# Each peer keeps history, and gets the same statements from its own client.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds throughput interleave report_ratio);
use MariaDB;
use POSIX qw(strftime);
use Time::HiRes qw(time);

my $keys = 5000;
my $statements = 2000;
my $mariadb = MariaDB::is_installed() ? MariaDB->new : undef;
my $periods = sql("SELECT name FROM pg_available_extensions WHERE name = 'periods'");
my @peers = ('relata', $periods || (), $mariadb ? 'mariadb' : ());

print "  The periods extension is not installed, and is left out.\n" unless $periods;
print
  "  MariaDB is not installed, and is left out; \"scripts/install-packages mariadb\" installs it.\n"
  unless $mariadb;

my $fill =
  "INSERT INTO rate (sku, cents, valid_from, valid_to) SELECT seq, 100, '2000-01-01', '2030-01-01' FROM";
my %create = (
	relata => <<"SQL",
CREATE EXTENSION relata;
CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
SQL

	# periods finds a row by its primary key, and gives each piece a new one from the default.
	# It inserts the pieces first, which its own key on a period refuses, so it is spared that check.
	periods => <<"SQL",
CREATE EXTENSION periods CASCADE;
CREATE TABLE rate (id bigserial PRIMARY KEY, sku int, cents int, valid_from timestamptz, valid_to timestamptz);
SELECT periods.add_period('rate', 'valid', 'valid_from', 'valid_to');
CREATE INDEX ON rate (sku, valid_from);
SELECT periods.add_system_time_period('rate');
SELECT periods.add_system_versioning('rate');
SELECT periods.add_for_portion_view('rate', 'valid');
SQL
	mariadb => <<"SQL");
CREATE OR REPLACE TABLE rate (sku int, cents int, valid_from datetime(6), valid_to datetime(6), PERIOD FOR valid (valid_from, valid_to),
                              PRIMARY KEY (sku, valid WITHOUT OVERLAPS)) WITH SYSTEM VERSIONING;
$fill seq_1_to_$keys;
ANALYZE TABLE rate;
SQL

# The arguments are the start, the end, the new value and a condition.
my %update = (
	relata => 'UPDATE rate SET cents = %3$s WHERE %4$s AND relata.portion(%1$s, %2$s)',
	periods =>
	  'UPDATE rate__for_portion_of_valid SET valid_from = %1$s, valid_to = %2$s, cents = %3$s'
	  . ' WHERE %4$s AND valid_from < %2$s AND valid_to > %1$s',
	mariadb => 'UPDATE rate FOR PORTION OF valid FROM %1$s TO %2$s SET cents = %3$s WHERE %4$s');

sub run_on
{
	my ($peer, $script) = @_;

	return $peer eq 'mariadb' ? $mariadb->sql($script) : sql("\\connect $peer\n$script");
}

# Milliseconds for a script, on a new table.  The peers must end with the same rows.
sub time_updates
{
	my ($peer, $script, $results) = @_;

	if ($peer eq 'mariadb')
	{
		$mariadb->sql($create{mariadb});
	}
	else
	{
		sql("DROP DATABASE IF EXISTS $peer; CREATE DATABASE $peer;");
		run_on($peer,
			"$create{$peer} $fill generate_series(1, $keys) AS seq; VACUUM ANALYZE rate;");
	}

	my $start = time;
	run_on($peer, $script);
	my $elapsed = 1000 * (time - $start);

	$results->{
		run_on($peer,
			"SELECT concat(count(*), ' ', sum(cents)) FROM "
			  . ($peer eq 'relata' ? 'ONLY rate' : 'rate'))
	} = $peer;
	die "the peers disagree: @{[ %$results ]}\n" if keys %$results > 1;
	return $elapsed;
}

sub compare_updates
{
	my ($label, $script_for) = @_;
	my %results;
	my $times = interleave(sub { time_updates($_[0], $script_for->($_[0]), \%results) }, @peers);

	report_ratio("$label, time of periods / ours", @$times{qw(periods relata)}, 'ms', '>= 3')
	  if $times->{periods};
	report_ratio("$label, time of MariaDB / ours", @$times{qw(mariadb relata)}, 'ms', '>= 1')
	  if $times->{mariadb};
	return;
}

sub day
{
	my ($number) = @_;

	return strftime("'%F'", gmtime 86400 * $number);
}

# A month's correction to one key, each in a transaction of its own.
sub corrections
{
	my ($format) = @_;

	srand 1;
	return join '',
	  map { sprintf "$format;\n", day($_->[1]), day($_->[1] + 30), $_->[0], 1 + int rand $keys }
	  map { [ 100 + $_, 11_000 + int rand 10_000 ] } 1 .. $statements;
}

sub prepared_corrections
{
	my ($peer) = @_;

	return
	  sprintf("PREPARE fix FROM '$update{$peer}';\n", '?', '?', '?', 'sku = ?')
	  . corrections('EXECUTE fix USING %s, %s, %d, %d')
	  if $peer eq 'mariadb';
	return
	  sprintf("PREPARE fix AS $update{$peer};\n", '$1', '$2', '$3', 'sku = $4')
	  . corrections('EXECUTE fix(%s, %s, %d, %d)');
}

compare_updates('portion UPDATE, prepared', \&prepared_corrections);
compare_updates('portion UPDATE, as text',
	sub { corrections(sprintf $update{ $_[0] }, '%1$s', '%2$s', '%3$d', 'sku = %4$d') });
compare_updates('portion UPDATE of all keys',
	sub { sprintf "$update{$_[0]};", "'2010-01-01'", "'2011-01-01'", 'cents + 1', 'sku > 0' });
undef $mariadb;

# Milliseconds for corrections to the last days of ten keys that have so many periods each.
sub time_with_periods
{
	my ($periods) = @_;
	my $first = 20_000 - $periods;

	sql("DROP DATABASE IF EXISTS relata; CREATE DATABASE relata;");
	run_on('relata', <<"SQL");
$create{relata}
INSERT INTO rate SELECT sku, 100, to_timestamp(86400.0 * n), to_timestamp(86400.0 * (n + 1))
FROM generate_series(1, 10) AS sku, generate_series($first, 19999) AS n;
VACUUM ANALYZE rate;
SQL
	return milliseconds(
		sprintf(
			"\\connect relata\nPREPARE fix AS $update{relata};\n", '$1', '$2', '$3', 'sku = $4')
		  . join '',
		map {
			sprintf "EXECUTE fix(%s, %s, %d, %d);\n", day(19_950 + $_ % 49), day(19_951 + $_ % 49),
			  $_,
			  1 + $_ % 10
		} 1 .. $statements);
}

my $by_periods = interleave(\&time_with_periods, 50, 5000);
report_ratio(
	'portion UPDATE, time with 5,000 periods a key / with 50',
	@$by_periods{qw(5000 50)},
	'ms', '<= 1.2');

# The exclusion constraint is on a plain heap, which keeps no history.
my %key = (
	timeline => 'PRIMARY KEY (sku, valid_from)) USING relata',
	exclusion => 'EXCLUDE USING gist (sku WITH =, tstzrange(valid_from, valid_to) WITH &&))');
my $insert =
  "INSERT INTO slot SELECT n % $keys, 100, to_timestamp(n), to_timestamp(n + $keys) FROM";

sub time_bulk_insert
{
	my ($peer) = @_;

	sql("DROP DATABASE IF EXISTS $peer; CREATE DATABASE $peer;");
	run_on($peer, <<"SQL");
CREATE EXTENSION relata;
CREATE EXTENSION btree_gist;
CREATE SEQUENCE number START 100000;
CREATE TABLE slot (sku int, cents int, valid_from timestamptz, valid_to timestamptz, $key{$peer};
SQL
	return milliseconds("\\connect $peer\n$insert generate_series(1, 50000) AS n");
}

my $times = interleave(\&time_bulk_insert, sort keys %key);
report_ratio(
	'bulk INSERT, time under GiST exclusion / timeline key',
	@$times{qw(exclusion timeline)},
	'ms', '>= 3');

my $rates = interleave(sub { throughput("$insert nextval('number') AS n", $_[0]) }, sort keys %key);
report_ratio(
	'single-row INSERT, throughput under timeline key / GiST',
	@$rates{qw(timeline exclusion)},
	'tps', '>= 3');
