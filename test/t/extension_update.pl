# ALTER EXTENSION UPDATE from each earlier release gives the objects of a fresh
# installation, and keeps the data.  A made-up next release rehearses the same.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Survivor;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');
my $current = $node->safe_psql('postgres', "SELECT extversion FROM pg_extension WHERE extname = 'relata'");
my $scripts = $node->safe_psql('postgres', "SELECT setting || '/extension' FROM pg_config WHERE name = 'SHAREDIR'");
my $databases = 0;
my @made_up;

END { unlink @made_up }

sub install
{
	my ($version) = @_;
	my $database = 'db' . ++$databases;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, "CREATE EXTENSION relata VERSION '$version'");
	return $database;
}

# The extension's objects with their rights and comments, which only a binary
# upgrade's dump spells out, less the numbers that it would preserve.
sub definition
{
	my ($database) = @_;
	my ($dump, $errors) =
	  run_command([ qw(pg_dump --binary-upgrade --schema-only -e relata -n relata), $node->connstr($database) ]);

	BAIL_OUT("pg_dump: $errors") unless $dump =~ /CREATE TABLE relata\.commit_log/;
	return [
		(grep { !/^(?:--|\\|$)|binary_upgrade_(?:set|create)|relfrozenxid|^WHERE oid = |setval/ } split /\n/, $dump),
		split /\n/, $node->safe_psql($database, <<'SQL') ];
SELECT 'dumped', relid::regclass::text, condition
FROM pg_extension, unnest(extconfig, extcondition) AS c (relid, condition) WHERE extname = 'relata' ORDER BY 2
SQL
}

sub check_update
{
	my ($from, $to) = @_;
	my $database = install($from);
	my $survivor = Relata::Survivor->new($node, $database);

	$node->safe_psql($database, "ALTER EXTENSION relata UPDATE TO '$to'");
	is_deeply(definition($database), definition(install($to)), "$from to $to: equal to a fresh installation");
	$survivor->check($node, "$from to $to");
	return;
}

sub make_up
{
	my ($versions, $sql) = @_;

	push @made_up, "$scripts/relata--$versions.sql";
	append_to_file($made_up[-1], $sql);
	return;
}

check_update($_, $current) for map { m{/relata--([\d.]+)\.sql$} } glob 'releases/*.sql';

SKIP:
{
	skip "cannot write a next release to $scripts", 1 unless -w $scripts;

	my $script = slurp_file("$scripts/relata--$current.sql");
	my $additions = <<'SQL';
CREATE TABLE relata.novelty (id bigint PRIMARY KEY) USING heap;
CREATE INDEX event_log_kind ON relata.event_log (kind);
SELECT pg_catalog.pg_extension_config_dump('relata.novelty', '');
GRANT SELECT ON relata.novelty TO pg_database_owner;
SQL
	my $update = $additions . "ALTER FUNCTION relata.wait_stable COST 7;\n";

	$script =~ s/'relata_wait_stable' LANGUAGE c\K/ COST 7/ or BAIL_OUT('the function to change is gone');
	make_up('next', $script . $additions);
	make_up("$current--next", $update);
	check_update($current, 'next');

	# The comparison must notice each statement that an update script could forget.
	my $fresh = join "\n", @{ definition(install('next')) };
	for my $forgotten (qw(INDEX config_dump GRANT COST))
	{
		my $database = install($current);

		make_up("$current--no_$forgotten", $update =~ s/^.*$forgotten.*$//mr);
		$node->safe_psql($database, "ALTER EXTENSION relata UPDATE TO 'no_$forgotten'");
		ok(join("\n", @{ definition($database) }) ne $fresh, "an update without $forgotten is noticed");
	}
}

done_testing();
