# doc/reference.md has one row for each function and view of the schema relata, each setting,
# and each command and option of the tool, as the catalog and the tool's help describe them.
#
# A failure prints the lines to add and to remove.  The links, and the order and sections of the
# rows, are the page's own; scripts/check-docs follows the links.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use JSON::PP;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');

sub rows
{
	my ($query) = @_;

	return @{ decode_json($node->safe_psql('postgres', "SELECT json_agg(q) FROM ($query) q")) };
}

sub code
{
	my ($text) = @_;

	return length $text ? "`$text`" : '';
}

# With short names for types, and defaults as a caller would write them.
sub plain_sql
{
	my ($text) = @_;

	$text =~ s/timestamp with time zone/timestamptz/g;
	$text =~ s/ DEFAULT / = /g;
	$text =~ s/::(?:double precision|[\w.]+)(?:\[\])?//g;
	$text =~ s/(?:^|, )OUT [^,]+//g;
	return $text;
}

# Each entry is the cells of a row: a name, some details, and a description.
sub functions
{
	return map {
		[ $_->{name}, code(plain_sql($_->{arguments})), code(plain_sql($_->{result})), $_->{does} ]
	} rows(<<'SQL');
SELECT proname AS name, pg_get_function_arguments(p.oid) AS arguments,
    concat(CASE WHEN prokind = 'p' THEN 'CALL ' WHEN proretset THEN 'setof ' END, coalesce(
        (SELECT '(' || string_agg(name, ', ' ORDER BY n) || ')'
         FROM unnest(proargnames, proargmodes) WITH ORDINALITY AS a (name, mode, n)
         WHERE mode IN ('o', 'b', 't')),
        (SELECT '(' || string_agg(attname, ', ' ORDER BY attnum) || ')'
         FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0),
        prorettype::regtype::text)) AS result,
    obj_description(p.oid, 'pg_proc') AS does
FROM pg_proc p JOIN pg_type t ON t.oid = prorettype
WHERE pronamespace = 'relata'::regnamespace ORDER BY proname, pronargs, 2
SQL
}

sub views
{
	return map { [ $_->{name}, code($_->{columns}), $_->{shows} ] } rows(<<'SQL');
SELECT relname AS name, obj_description(c.oid, 'pg_class') AS shows,
    (SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid) AS columns
FROM pg_class c WHERE relnamespace = 'relata'::regnamespace AND relkind = 'v' ORDER BY 1
SQL
}

# In the largest unit that divides it, as SHOW has it.
sub with_unit
{
	my ($value, $unit) = @_;
	my %larger = (
		ms => [ 1000, 's' ],
		s => [ 60, 'min' ],
		min => [ 60, 'h' ],
		h => [ 24, 'd' ],
		kB => [ 1024, 'MB' ],
		MB => [ 1024, 'GB' ]);

	return $value if !$unit || $value <= 0;
	my ($factor, $next) = @{ $larger{$unit} // [] };

	return $factor && $value % $factor == 0 ? with_unit($value / $factor, $next) : "$value$unit";
}

sub settings
{
	my %set_by = (user => 'anyone', sighup => 'reload', postmaster => 'restart');

	return map {
		[
			$_->{name},
			code(with_unit($_->{boot_val}, $_->{unit})),
			$set_by{ $_->{context} } // $_->{context},
			$_->{short_desc}
		]
	} rows(q{SELECT * FROM pg_settings WHERE name ~ '^relata\.' ORDER BY name});
}

# The indented list under a heading of a help text, as pairs of a term and what it means.
sub help_list
{
	my ($help, $heading) = @_;
	my ($list) = $help =~ /^$heading\b[^\n]*:\n((?: +\S[^\n]*\n)+)/m or return;

	$list =~ s/\n {8,}/ /g;
	return map { [ split / {2,}/, s/^ +//r, 2 ] } split /\n/, $list;
}

sub help
{
	my @command = @_;

	return (run_command([ 'relata', @command, '--help' ]))[0] . "\n";
}

sub commands
{
	my @entries;

	for my $command (help_list(help(), 'Commands'))
	{
		my ($name, $does) = @$command;
		my $help = help($name);

		push @entries,
		  map { [ "relata $name", code($_), $does ] } $help =~ /^  relata $name ?(.*)/mg;
		push @entries, map { [ "relata $name", code($_->[0]), $_->[1] ] }
		  grep { $_->[0] !~ /--help/ } help_list($help, 'Options');
	}
	return @entries;
}

my %pages = map { basename($_) => slurp_file($_) } glob 'doc/*.md';
my $reference = delete $pages{'reference.md'};
my (%listed, %page_of);

while ($reference =~ /^(\| \[([^]]+)\]\(([^)]+)\) \|.*)$/mg)
{
	my ($line, $name, $page) = ($1, $2, $3);

	push @{ $listed{ $line =~ s/\]\([^)]+\)/]/r } }, $line;
	$page_of{$name} = $page;
}

# For a new row: the page that its name has already, or else the one that mentions it most.
sub page_for
{
	my ($name) = @_;
	my $pattern = $name =~ /^relata\W/ ? qr/\Q$name\E\b/ : qr/relata\.\Q$name\E\b/;
	my %mentions = map { $_ => scalar(() = $pages{$_} =~ /$pattern/g) } keys %pages;
	my ($most) = sort { $mentions{$b} <=> $mentions{$a} or $a cmp $b } keys %pages;

	return $page_of{$name} // ($mentions{$most} ? $most : 'PAGE.md');
}

my %entries = (
	functions => [ functions() ],
	views => [ views() ],
	settings => [ settings() ],
	commands => [ commands() ]);

for my $kind (sort keys %entries)
{
	my (@undescribed, @missing);

	for my $entry (@{ $entries{$kind} })
	{
		my ($name, @cells) = @$entry;

		if (!defined $cells[-1])
		{
			push @undescribed, "$name $cells[0]\n";
			next;
		}
		my $rest = join '', map { length ? ' ' . s/\|/\\|/gr . ' |' : ' |' } @cells;

		push @missing, "| [$name](" . page_for($name) . ") |$rest\n"
		  unless shift @{ $listed{"| [$name] |$rest"} };
	}
	ok(scalar @{ $entries{$kind} }, "there are $kind");
	ok(!@undescribed, "all $kind are described")
	  or diag("Write a COMMENT ON in src/ for each of these, or move it to relata_internal:\n",
		@undescribed);
	ok(!@missing, "the reference has all $kind")
	  or diag("Add to doc/reference.md, and check each link:\n", @missing);
}

my @stale = sort map { @$_ } values %listed;

ok(!@stale, 'the reference has nothing else')
  or diag("Remove from doc/reference.md:\n", map { "$_\n" } @stale);

done_testing();
