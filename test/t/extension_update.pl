# ALTER EXTENSION UPDATE from each earlier release gives the objects of a fresh
# installation.  last_release.pl tests that it keeps the data.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');
my $current = $node->safe_psql('postgres', "SELECT extversion FROM pg_extension WHERE extname = 'relata'");
my $databases = 0;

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

my $fresh = definition(install($current));

for my $release (map { m{/relata--([\d.]+)\.sql$} } glob 'releases/*.sql')
{
	my $database = install($release);

	isnt(join("\n", @{ definition($database) }), join("\n", @$fresh), "$release differs before the update");
	$node->safe_psql($database, 'ALTER EXTENSION relata UPDATE');
	is_deeply(definition($database), $fresh, "$release, updated, equals a fresh installation");
}

done_testing();
