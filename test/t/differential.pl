# Random tables of every built-in type take random writes and DDL, beside plain twins.
# Each state that a twin had must read back from its relata table: at rest, after
# compaction, after a crash, and after dump and restore.
#
# RELATA_SEED varies it, and RELATA_ROUNDS repeats it with the seeds that follow.
use strict;
use warnings FATAL => 'all';

use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use Relata::RandomTable;
use Relata::Test qw(start_node create_database crash);
use Test::More;

my $first_seed = $ENV{RELATA_SEED} // 1;
my $rounds = $ENV{RELATA_ROUNDS} // 1;
my @names = map { "t$_" } 1 .. 14;
my $transactions = 16;
my $node = start_node('main', 'client_min_messages = warning',
	'jit = off', 'max_locks_per_transaction = 256');
my $directory = PostgreSQL::Test::Utils::tempdir();

# None of these may reach what is stored.
my @settings = (
	"DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard",
	"TimeZone = 'Asia/Kathmandu'; SET extra_float_digits = -5",
	"bytea_output = escape; SET search_path = past, public");

sub read_types
{
	my @types;

	for (grep { !/^#/ } split /\n/, slurp_file('test/fixtures/edge_values.txt'))
	{
		my ($type, @values) = map { s/^ | $//gr } split /(?<= );/, $_, -1;
		my $cast = sub { "CAST($_[0] AS $type)" };
		my @literals = map { $cast->("\$v\$$_\$v\$") } grep { !/^[=!]/ } @values;
		my @computed = map { $cast->(substr $_, 1) } grep { /^[=!]/ } @values;

		push @types,
		  {
			type => $type,
			values => [ @literals, @computed ],
			literals => [ @literals, 'NULL' ],
			poison => scalar grep { /^!/ } @values
		  };
	}
	return @types;
}

sub array_of
{
	my ($element) = @_;
	my $type = "$element->{type}\[]";
	my $all = 'ARRAY[' . join(', ', @{ $element->{values} }, 'NULL') . ']';
	my @values = ("'{}'::$type", "${all}::$type");

	# To PostgreSQL, a vector is an array already.
	push @values, "array_fill($element->{values}[0], '{2,1}', '{-1,5}')::$type"
	  if $type !~ /vector\[/;
	return { %$element, type => $type, values => \@values, literals => [ $values[0] ] };
}

my @types = read_types();
my $listed = join ', ', map { "\$\$$_->{type}\$\$" } @types;

# A script for each table.  Every type is dealt once, and then arrays of them.
sub scripts
{
	my @deck;
	my $deal = sub {
		@deck = (shuffle(@types), map { array_of($_) } shuffle @types) unless @deck;
		return shift @deck;
	};
	my @tables = map { Relata::RandomTable->new($_, $deal, "$directory/rows") } @names;

	return map { "SET $settings[rand @settings];\n" . $_->script($transactions) } @tables;
}

# From a file, since psql stops reading at the first error.
sub errors_of
{
	my ($script) = @_;

	unlink "$directory/script";
	append_to_file("$directory/script", $script);
	my (undef, undef, $errors) = $node->psql('source', "\\i $directory/script");
	return $errors && "$errors\n";
}

sub states
{
	my ($database, $route, $scans) = @_;
	my $script = join '', map { "SELECT past.states('$_', '$route');" } @names;

	$script = "SET relata.enable_custom_scans = $scans; $script" if $scans;
	return [ split /\n/, $node->safe_psql($database, $script) ];
}

sub check
{
	my ($database, $round, $when) = @_;
	my $label = "seed $round->{seed}, $when";

	is_deeply(states($database, $_), $round->{expected}, "$label: every state matches, by $_")
	  for qw(predicate setting);
	is_deeply(states($database, 'predicate', 'off'),
		$round->{expected}, "$label: and with no custom scans");
	is( $node->safe_psql(
			$database, "SELECT * FROM relata.verify(\$note\$$round->{checkpoint}\$note\$)"),
		'',
		"$label: verify is clean");
	is( $node->safe_psql($database,
			<<'SQL'), '', "$label: generated columns agree with the period in every version");
SELECT format('SELECT t FROM %s t WHERE relata.all_versions(t) AND during <> tstzrange(valid_from, valid_to)', table_name)
FROM relata.tables JOIN pg_attribute ON attrelid = table_name AND attname = 'during' \gexec
SQL
	return;
}

sub play
{
	my ($seed) = @_;
	my $round = { seed => $seed };

	srand $seed;
	create_database($node, 'source');
	$node->safe_psql('source', slurp_file('test/fixtures/differential.sql'));
	is( $node->safe_psql('source',
			<<"SQL"), '', "seed $seed: every type that takes input has edge values");
SELECT typname FROM pg_type
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typarray <> 0
    AND typname <> 'gtsvector' AND oid <> ALL (ARRAY[$listed]::regtype[])
SQL
	my $errors = join '', map { errors_of($_) } scripts();
	is($errors, '', "seed $seed: each statement fails on both tables, or on neither") or return;

	$round->{expected} = states('source', 'twin');
	$round->{checkpoint} = $node->safe_psql('source', 'SELECT relata.checkpoint()');
	cmp_ok(
		scalar @{ $round->{expected} },
		'>',
		3 * @names * $transactions,
		"seed $seed: the tables had rows");
	check('source', $round, 'at rest');

	$node->safe_psql('postgres', 'CREATE DATABASE restored; CREATE DATABASE restored_compact');
	restore('restored', $round);
	cmp_ok($node->safe_psql('source', 'SELECT sum(relata.compact(table_name)) FROM relata.tables'),
		'>', 0, "seed $seed: versions are compacted");
	check('source', $round, 'compacted');
	is( $node->safe_psql(
			'source',
			'SELECT bool_or(by_segments), min(query) FILTER (WHERE NOT same) FROM past.orders()'),
		't|',
		"seed $seed: segments give the same first rows and ranges as a sort and a filter");
	crash($node);
	check('source', $round, 'after a crash');
	restore('restored_compact', $round);
	return;
}

# The twins' copies have values that do not restore, and are not needed.
sub restore
{
	my ($database, $round) = @_;
	my $dump = "$directory/dump";

	$node->command_ok([ qw(pg_dump -Fc --exclude-table=past.t* -f), $dump, 'source' ],
		"seed $round->{seed}: dump");
	$node->command_ok([ qw(pg_restore --exit-on-error -d), $database, $dump ],
		"seed $round->{seed}: restore");
	check($database, $round, $database);
	return;
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	play($seed);
	$node->safe_psql('postgres', "DROP DATABASE IF EXISTS $_ (FORCE)")
	  for qw(source restored restored_compact);
}

done_testing();
