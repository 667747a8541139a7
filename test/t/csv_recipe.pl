# The README's recipe gives the same table for a CSV file as people save it, or an error that names
# the cause.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my ($before, $options, $csv, $after) =
  slurp_file('README.md') =~
  /^(SET TimeZone[^`]*?)^COPY flu_csv FROM stdin (\(.*?\));\n(.*?)^\\\.\n(.*?AS versions;)/ms
  or die 'the README has no recipe';
my $node = start_node('main');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $files = 0;

# The versions that the recipe makes of a file, or else its error.
sub load
{
	my ($text) = @_;
	my $file = "$directory/" . ++$files . '.csv';

	append_to_file($file, $text);
	my (undef, $out, $error) = $node->psql('postgres', <<"SQL");
BEGIN;
$before
\\copy flu_csv FROM '$file' $options
$after
SELECT location, admissions, valid_from, valid_to, system_from, system_to FROM flu ORDER BY 5;
SQL
	return $error || $out;
}

my $expected = load($csv);

like($expected, qr/\A2\nUS\|20100\|.*\nUS\|21400\|.*\|infinity\z/, 'the file as it is shown');
is(load($csv =~ s/\n/\r\n/gr), $expected, 'with Windows line ends');
is(load($csv =~ s/\n\z//r), $expected, 'with no last line end');
is(load($csv =~ s/([^,\n]*)([,\n])/"$1"$2/gr), $expected, 'with every field in quotes');
is(load($csv =~ s/,(?=2)/, /gr), $expected, 'with spaces before times and numbers');
is(load($csv =~ s/,$/,9999-12-31/mr), $expected, 'with a far-future end');

like(load("\xef\xbb\xbf$csv"), qr/column name mismatch/, 'a byte order mark');
like(
	load($csv =~ s/valid_from,valid_to/valid_to,valid_from/r),
	qr/column name mismatch/,
	'columns in another order');
like(load($csv =~ s/\A.*\n//r), qr/column name mismatch/, 'no header');
like(load($csv =~ s/,/;/gr), qr/wrong number of fields in header/, 'semicolons');
like(load($csv =~ s/^US/US /mr), qr/flu_csv_location_check/, 'a key with a space after it');
like(load($csv =~ s{2023-12-24}{23/12/24}gr), qr/years_have_four_digits/, 'a short year');
like(
	load($csv =~ s{2023-12-24}{05/12/2023}gr),
	qr{'05/12/2023' in column "valid_from"},
	'a date that could be read in two ways');

done_testing();
