# The output plugin against wal2json with full row images, each on the same writes to its own kind of table.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave report_ratio create_accounts);

exit if $ENV{WAL_LEVEL} ne 'logical';

my ($bulk, $small) = (100_000, 10_000);
my %database = (relata => 'relata', wal2json => 'heap');

# Its second format has a message for each row, like ours, and is its faster one.
my %options = (relata => '', wal2json => q{, 'format-version', '2'});
my $allow =
  sql(q{SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'})
  ? 'SET output_plugin_libraries = relata, wal2json;'
  : '';

sub session { my ($plugin) = @_; return "\\connect $database{$plugin}\n$allow" }

sub peek
{
	my ($plugin) = @_;
	return
	  "SELECT count(*) FROM pg_logical_slot_peek_changes('$plugin', NULL, NULL $options{$plugin});";
}

# Each slot would also read past the other's WAL, so one is made, filled and dropped at a time.
sub with_slot
{
	my ($plugin, $writes, $measure) = @_;

	sql(session($plugin)
		  . "SELECT pg_create_logical_replication_slot('$plugin', '$plugin'); $writes");
	my $figure = $measure->();
	sql(session($plugin) . "SELECT pg_drop_replication_slot('$plugin')");
	return $figure;
}

sub compare
{
	my ($label, $rows, $writes) = @_;
	my $rates = interleave(
		sub {
			my ($plugin) = @_;
			return with_slot($plugin, $writes,
				sub { $rows / milliseconds(session($plugin) . peek($plugin)) });
		},
		qw(relata wal2json));

	return report_ratio(
		"decoding $label, rate / wal2json",
		@$rates{qw(relata wal2json)},
		'rows/ms', '>= 1');
}

sub peak_megabytes
{
	my ($rows) = @_;
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)');};

	return with_slot(
		'relata',
		"INSERT INTO account SELECT -id - $rows, 0, 0, '' FROM generate_series(1, $rows) AS id",
		sub {
			(   sql(    session('relata')
					  . "SET logical_decoding_work_mem = '4MB';"
					  . peek('relata')
					  . $peak) =~ /(\d+)$/)[0] / 1024;
		});
}

# Decoding needs this level, so its targets are judged here.
local $ENV{WAL_LEVEL} = 'replica';
create_accounts($_, $bulk) for values %database;
sql("\\connect heap\nALTER TABLE account REPLICA IDENTITY FULL");
compare('a bulk UPDATE', $bulk, 'UPDATE account SET balance = balance + 1');
compare(
	'a bulk INSERT',
	$bulk,
	"INSERT INTO account SELECT g + (SELECT max(id) FROM ONLY account), 0, 0, '' FROM generate_series(1, $bulk) AS g"
);
compare(
	'one-row UPDATEs',
	$small,
	"DO \$\$ BEGIN FOR i IN 1 .. $small LOOP UPDATE account SET balance = 0 WHERE id = i; COMMIT; END LOOP; END \$\$"
);
report_ratio(
	'decoding, peak memory for 500,000 rows / 100,000',
	[ peak_megabytes(500_000) ],
	[ peak_megabytes(100_000) ],
	'MB', '<= 1.2');
