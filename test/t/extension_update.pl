# ALTER EXTENSION UPDATE from each earlier release gives the objects of a fresh
# installation.  last_release.pl tests that it keeps the data.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');
my $current =
  $node->safe_psql('postgres', "SELECT extversion FROM pg_extension WHERE extname = 'relata'");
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
	my ($dump, $errors) = run_command(
		[
			qw(pg_dump --binary-upgrade --schema-only -e relata -n relata -n relata_internal),
			$node->connstr($database)
		]);

	BAIL_OUT("pg_dump: $errors") unless $dump =~ /CREATE TABLE relata\.commit_log/;
	return [
		(   grep { !/^(?:--|\\|$)|binary_upgrade_(?:set|create)|relfrozenxid|^WHERE oid = |setval/ }
			  split /\n/,
			$dump),
		split /\n/,
		$node->safe_psql($database, <<'SQL') ];
SELECT 'dumped', relid::regclass::text, condition
FROM pg_extension, unnest(extconfig, extcondition) AS c (relid, condition) WHERE extname = 'relata' ORDER BY 2
SQL
}

my $fresh = definition(install($current));

for my $release (map { m{/relata--([\d.]+)\.sql$} } glob 'releases/*.sql')
{
	my $database = install($release);

	isnt(
		join("\n", @{ definition($database) }),
		join("\n", @$fresh),
		"$release differs before the update");
	$node->safe_psql($database, 'ALTER EXTENSION relata UPDATE');
	is_deeply(definition($database), $fresh, "$release, updated, equals a fresh installation");
}

# A function that gains an argument keeps the views on it, and its grants.
my $used = install('1.0');
my $signature =
	'relata.exhibit_add(exhibit text, query text, at_system_time timestamp with time zone, '
  . 'OUT seq integer, OUT seal text, OUT system_time timestamp with time zone)';
my $grants =
  "REVOKE ALL ON FUNCTION $signature FROM PUBLIC; GRANT ALL ON FUNCTION $signature TO clerk";
my $rights = <<'SQL';
SELECT has_function_privilege(r, 'relata.exhibit_add'::regproc, 'EXECUTE') FROM unnest('{clerk, public}'::name[]) r
SQL

$node->safe_psql($used, <<"SQL");
CREATE ROLE clerk;
$grants;
CREATE VIEW sealed AS SELECT seq FROM relata.exhibit_add('e', 'SELECT 1', NULL);
CREATE VIEW by_name AS SELECT (relata.exhibit_add(query => 'SELECT 2', exhibit => 'e')).seq;
ALTER EXTENSION relata UPDATE;
SQL
is($node->safe_psql($used, 'TABLE sealed; TABLE by_name'), "1\n2", 'stored calls go on working');
is($node->safe_psql($used, $rights), "t\nf", 'grants and revokes stay');
is($node->safe_psql(install($current), "$grants; $rights"),
	"t\nf", 'a dump may name the earlier signature');
like(
	($node->psql($used, 'GRANT ALL ON FUNCTION relata.exhibit_add(text, integer) TO clerk'))[2],
	qr/does not exist/,
	'a signature that it never had is refused');

# Grants on all that release 1.0 had in the schema relata follow what has moved, by either route.
my $granted = install('1.0');
my $moved = <<'SQL';
SELECT has_function_privilege('clerk', 'relata_internal.task_states()', 'EXECUTE'),
    has_table_privilege('clerk', 'relata_internal.known_tables', 'SELECT')
SQL

$node->safe_psql($granted, <<'SQL');
GRANT ALL ON ALL FUNCTIONS IN SCHEMA relata TO clerk;
GRANT SELECT ON ALL TABLES IN SCHEMA relata TO clerk;
SQL
my ($dump) = run_command([ 'pg_dump', '--schema-only', $node->connstr($granted) ]);

$node->safe_psql('postgres', 'CREATE DATABASE restored');
is($node->safe_psql('restored', "\\o /dev/null\n$dump\n\\o\n$moved"),
	't|t', 'a dump may name the earlier schema');
is($node->safe_psql($granted, "ALTER EXTENSION relata UPDATE; $moved"),
	't|t', 'what moves keeps its grants');

my $generous = install('1.0');

is( $node->safe_psql($generous,
		<<'SQL'), 'f|f|f|f|t', 'default privileges do not reach what is new');
GRANT CREATE ON SCHEMA relata_history TO clerk;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO clerk;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO clerk;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO clerk;
ALTER EXTENSION relata UPDATE;
CREATE TABLE later ();
SELECT has_schema_privilege('clerk', 'relata_internal', 'CREATE'), has_schema_privilege('clerk', 'relata_history', 'CREATE'),
    has_table_privilege('clerk', 'relata.job_stops', 'TRUNCATE'),
    has_function_privilege('clerk', 'relata.forget_columns'::regproc, 'EXECUTE'), has_table_privilege('clerk', 'later', 'SELECT');
SQL

# Before the update, a schema of that name is a user's, and relata leaves it alone.
my $taken = install('1.0');

$node->safe_psql($taken, <<'SQL');
CREATE SCHEMA relata_internal;
CREATE FUNCTION relata_internal.mine() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN 'ran'; END $$;
SQL
is($node->safe_psql($taken, 'SELECT relata_internal.mine()'),
	'ran', "a function there is not taken for relata's");
like(
	($node->psql($taken, 'ALTER EXTENSION relata UPDATE'))[2],
	qr/schema "relata_internal" already exists/,
	'the update does not take the schema over');
is($node->safe_psql($taken, <<'SQL'), 0, 'once it is renamed, the update runs');
ALTER SCHEMA relata_internal RENAME TO mine;
ALTER EXTENSION relata UPDATE;
CREATE TABLE item (id int) USING relata;
SELECT count(*) FROM relata.diff('item', now(), now());
SQL

done_testing();
