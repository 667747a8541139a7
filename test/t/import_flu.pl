# Imports the published revisions of weekly influenza admissions, and checks
# each kind of time query against the same predicate over the raw file.
use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node sample_file);
use Test::More;

my $file = sample_file('flu_admissions_versions.csv');
my $node = start_node('main');

# The file's times are ISO 8601 in UTC, so they compare as text, and before "infinity".
my ($header, @lines) = split /\r?\n/, slurp_file($file);
my @versions;
for my $line (@lines)
{
	my %version = (line => $line);

	@version{ split /,/, $header } = split /,/, $line, -1;
	$version{system_to} ||= 'infinity';
	push @versions, \%version;
}

my $as_csv = <<'SQL';
SELECT format('%s,%s,%s,%s,%s,%s', location, valid_from::date, valid_to::date, admissions,
              to_char(system_from, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), to_char(system_to, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))
FROM flu f
SQL

sub agrees
{
	my ($condition, @expected) = @_;
	my @got = sort split /\n/, $node->safe_psql('postgres', "$as_csv WHERE $condition");

	return is_deeply(\@got, [ sort map { $_->{line} } @expected ],
		"$condition: " . @expected . ' rows');
}

sub during
{
	my ($axis, $time, @candidates) = @_;

	return grep { $_->{"${axis}_from"} le $time && $_->{"${axis}_to"} gt $time } @candidates;
}

is($node->safe_psql('postgres', <<"SQL"), scalar @versions, 'import counts every version');
CREATE TABLE flu_csv (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                      system_from timestamptz, system_to timestamptz);
\\copy flu_csv FROM '$file' (FORMAT csv, HEADER)
CREATE TABLE flu (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                  PRIMARY KEY (location, valid_from)) USING relata;
SELECT relata.import('flu', source => 'flu_csv');
ANALYZE;
SQL

my @believed = grep { $_->{system_to} eq 'infinity' } @versions;
my @weeks = uniq sort map { $_->{valid_from} } @versions;
my @instants = grep { $_ ne 'infinity' } uniq sort map { @$_{qw(system_from system_to)} } @versions;

agrees('true', @versions);
agrees('relata.as_of_current(f)',
	during('valid', $node->safe_psql('postgres', 'SELECT current_date'), @believed));
is( $node->safe_psql('postgres', 'SELECT count(*) FROM ONLY flu'),
	scalar @believed,
	'believed versions are live');
is( $node->safe_psql(
		'postgres',
		'SELECT count(DISTINCT _row_id), count(DISTINCT (_row_id, location, valid_from)) FROM flu'),
	join('|', (scalar uniq map { "$_->{location} $_->{valid_from}" } @versions) x 2),
	'the versions of a week share a row id, even across gaps');

# One week's figure, as first published and as revised.
my @revisions = grep { $_->{location} eq 'US' && $_->{valid_from} eq '2024-12-29' } @versions;
isnt($revisions[0]{admissions}, $revisions[-1]{admissions}, 'the figure was revised');
agrees("location = 'US' AND relata.as_of(f, '2025-01-01', '$_->{system_from}')", $_) for @revisions;

srand 1;
for my $round (1 .. 12)
{
	my $at = int rand $#instants;
	my ($instant, $next) = @instants[ $at, $at + 1 ];
	my @known = during('system', $instant, @versions);
	my $week = $known[ rand @known ]{valid_from};

	agrees("relata.as_of(f, '$week')", during('valid', $week, @believed));
	agrees("relata.as_of(f, '$week', '$instant')", during('valid', $week, @known));
	agrees("relata.as_of(f, '$week', timestamptz '$next' - interval '1 microsecond')",
		during('valid', $week, @known));
	agrees("relata.as_of_system(f, '$instant')", @known);
	agrees(
		"location = '06' AND relata.system_between(f, '$instant', '$instants[-1]')",
		grep {
				 $_->{location} eq '06'
			  && $_->{system_from} lt $instants[-1]
			  && $_->{system_to} gt $instant
		} @versions);
}

# Before the first publication, and in a gap from which most rows are missing.
agrees("relata.as_of_system(f, '$_')", during('system', $_, @versions))
  for '2020-01-01', '2024-11-18';
agrees("relata.as_of(f, '$_')", during('valid', $_, @believed)) for @weeks[ 0, -1 ];

is( $node->safe_psql('postgres', <<'SQL'),
SELECT (SELECT count(*) FROM flu f WHERE relata.as_of_system(f, at))
FROM (SELECT system_from FROM flu_csv UNION SELECT system_to FROM flu_csv WHERE system_to IS NOT NULL) AS i (at)
ORDER BY at
SQL
	join("\n", map { scalar during('system', $_, @versions) } @instants),
	'the number of rows at every instant');

done_testing();
