# Every public call at a usual size, and at ten times the commits, versions of one row, partitions
# and tables.  A call is flagged if its cost grows faster than its result.  growth/calls.sql has the
# calls, and growth/fixture.sql the database.  CALLS=pattern picks some, and shows all their figures.
# GROW='tables ...' picks what is multiplied.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql report);
use FindBin;
use List::Util qw(max min);

exit if $ENV{WAL_LEVEL} ne 'replica';

my %usual = (commits => 2000, versions => 150, partitions => 10, tables => 20);
my @dimensions = qw(commits versions partitions tables);
my $factor = 10;

# A cost may double.  So may each of these amounts be added, which are lost in any statement's.
my %trifle = (pages => 40, rows => 400, ms => 2);

sub read_file
{
	my ($name) = @_;

	open my $file, '<', "$FindBin::Bin/growth/$name" or die "could not read $name: $!\n";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

sub parse_call
{
	my ($paragraph) = @_;
	my ($label, $reads, $script) =
	  $paragraph =~ /\A-- (.*?)(?: \(((?:reads|searches) all .*)\))?\n((?s).*)/;
	my ($before, $statement) = $script =~ /\A((?s).*\n|)(\S.*(?:\n .*)*)\s*\z/;

	return { label => $label, reads => $reads // '', before => $before, statement => $statement };
}

# Pages and rows are counted for the database, where nothing else runs, so they include the commit.
# The time is the backend's on the processor, which a busy machine changes little.
my $meter = <<'SQL';
SELECT pg_stat_force_next_flush() \gset
SELECT '@' || pg_stat_get_db_blocks_fetched(:db) || ' ' || pg_stat_get_db_tuples_returned(:db)
    || ' ' || split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::float8 / 1e6;
SQL

# Returns each call's least costs in three turns of one session, and the length of its result.
sub measure
{
	my ($sizes, @calls) = @_;
	my $database = join '_', 'growth', @$sizes{@dimensions};
	my $script = join '', map { "\\set $_ $sizes->{$_}\n" } @dimensions;

	sql("CREATE DATABASE $database");
	sql("\\connect $database\n$script" . read_file('fixture.sql'));
	$script = "\\connect $database\nSELECT * FROM given \\gset\n";
	for my $call (@calls)
	{
		$script .= "\\set turn $_\n$call->{before}$meter$call->{statement}\n$meter" for 1 .. 3;
	}

	my @turns = sql($script) =~ /^(@[^\n]*\n.*?^@[^\n]*)/msg;
	my %costs;

	for my $call (map { ($_) x 3 } @calls)
	{
		my ($before, $result, $after) = shift(@turns) =~ /\A@([^\n]*)\n(.*)^@(.*)/ms;
		my ($cost, %before, %after) = ($costs{ $call->{label} } //= {});

		@before{qw(pages rows ms)} = split ' ', $before;
		@after{qw(pages rows ms)} = split ' ', $after;
		$cost->{$_} = min($after{$_} - $before{$_}, $cost->{$_} // ()) for keys %after;
		$cost->{result} = 1 + length $result;
	}
	return \%costs;
}

# Immutable functions cannot depend on what is stored, and internal ones are not for calling.
# alter_mirror needs a subscription, and only stores a statement.
sub uncovered
{
	my @calls = @_;
	my $statements = join "\n", map { $_->{statement} } @calls;

	return grep { $statements !~ /\brelata\.$_\b/ } split /\n/, sql(<<'SQL');
SELECT proname FROM pg_proc
WHERE pronamespace = 'relata'::regnamespace AND provolatile <> 'i' AND proname <> 'alter_mirror'
    AND obj_description(oid, 'pg_proc') NOT LIKE 'internal:%'
UNION SELECT viewname FROM pg_views WHERE schemaname = 'relata'
ORDER BY 1
SQL
}

my (undef, @paragraphs) = split /\n\n/, read_file('calls.sql');
my @calls = map { parse_call($_) } @paragraphs;
my @missing = uncovered(@calls);

report('public functions and views that are not measured', scalar @missing, "@missing", '<= 0');
@calls = grep { $_->{label} =~ /$ENV{CALLS}/ } @calls if $ENV{CALLS};
sql(    "ALTER SYSTEM SET relata.disabled_tasks = 'ledger, compaction, retention, watches';"
	  . 'SELECT pg_reload_conf()');

my $base = measure(\%usual, @calls);

for my $dimension ($ENV{GROW} ? split ' ', $ENV{GROW} : @dimensions)
{
	my $grown = measure({ %usual, $dimension => $factor * $usual{$dimension} }, @calls);
	my $flagged = 0;

	for my $call (@calls)
	{
		my ($small, $large) = map { $_->{ $call->{label} } } $base, $grown;
		my $job = $large->{result} / $small->{result};

		$job = $call->{reads} =~ /^reads/ ? $factor : 2 if $call->{reads} =~ /$dimension/;
		my @over = grep { $large->{$_} > 2 * max($job, 1) * $small->{$_} + $trifle{$_} }
		  sort keys %trifle;

		$flagged += @over > 0;
		next unless @over || $ENV{CALLS};
		printf "  %s %-38s %s\n", @over ? "!" : " ", $call->{label}, join ', ',
		  map { sprintf '%.*f to %.*f %s', $_ eq 'ms', $small->{$_}, $_ eq 'ms', $large->{$_}, $_ }
		  qw(pages rows ms);
	}
	report("ten times the $dimension: calls that outgrow their result",
		$flagged, '(of ' . @calls . ')', '<= 0');
}
