# Django and SQLAlchemy applications that know nothing of relata.  Plain tables are the oracle.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;
use Time::HiRes qw(sleep);

my $python = '/usr/bin/python3';
my $pgbouncer = '/usr/sbin/pgbouncer';

plan skip_all => 'the frameworks are not installed; run "make checks T=frameworks"'
  unless -x $pgbouncer
  && IPC::Run::run([ $python, '-c', 'import alembic, django, psycopg2' ], '2>', \my $ignored);

my $node = start_node('main', 'fsync = off');
my $pool_directory = PostgreSQL::Test::Utils::tempdir_short();
my $pool;

local @ENV{qw(PGHOST PGPORT PYTHONDONTWRITEBYTECODE)} = ($node->host, $node->port, 1);

sub start_pool
{
	append_to_file("$pool_directory/users", qq{"app" ""\n});
	append_to_file("$pool_directory/pool.ini", <<"INI");
[databases]
* = host=$ENV{PGHOST} port=$ENV{PGPORT}
[pgbouncer]
unix_socket_dir = $pool_directory
listen_port = $ENV{PGPORT}
auth_type = trust
auth_file = $pool_directory/users
pool_mode = transaction
server_round_robin = 1
min_pool_size = 3
INI
	$pool = IPC::Run::start([ $pgbouncer, '-q', "$pool_directory/pool.ini" ]);
	sleep 0.05 while !-S "$pool_directory/.s.PGSQL.$ENV{PGPORT}" && $pool->pumpable;
	return;
}

END
{
	local $? = $?;
	$pool->kill_kill if $pool;
}

# Runs Python in an application's directory, as its role, and tests that it succeeds.  Returns its output.
sub run_in
{
	my ($application, $database, @arguments) = @_;
	my @route = $database =~ /pooled/ ? (PGHOST => $pool_directory, POOLED => 1) : ();
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	local %ENV = (%ENV, PGUSER => 'app', PGDATABASE => $database, @route);
	my $succeeded = IPC::Run::run(
		[ $python, @arguments ],
		'<', \undef, '>&', \my $output,
		init => sub { chdir "test/applications/$application" or die "$!\n" },
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	ok($succeeded, "$application on $database: @arguments") or diag $output;
	return $output;
}

sub django
{
	my ($database, @arguments) = @_;
	return run_in('django', $database, 'manage.py', @arguments);
}

sub alembic
{
	my ($database, @arguments) = @_;
	return run_in('sqlalchemy', $database, qw(-m alembic), @arguments);
}

# Each table of the application, as "name|columns|rows", without relata's own columns or the times of migrations.
sub contents
{
	my ($database) = @_;

	return $node->safe_psql($database, <<'SQL');
SELECT format('SELECT %L, %L, array_agg(r ORDER BY r) FROM (SELECT ROW(%s)::text FROM %I) rows (r)', table_name,
	string_agg(concat_ws(' ', column_name, udt_name, is_nullable, column_default), ', ' ORDER BY column_name),
	string_agg(quote_ident(column_name), ', ' ORDER BY column_name), table_name)
FROM information_schema.columns
WHERE table_schema = 'public' AND column_name !~ '^(valid_|system_|_r|applied$)' AND table_name !~ '^auth_permission'
GROUP BY table_name ORDER BY table_name \gexec
SQL
}

sub is_versioned
{
	my ($database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(
		$node->safe_psql($database,
			<<'SQL'), 't|0', "$database: all tables keep history, which verifies");
SELECT FROM relata.checkpoint();
SELECT bool_and(t.state IS NOT DISTINCT FROM 'versioned'), (SELECT count(*) FROM relata.verify())
FROM pg_class c LEFT JOIN relata.tables t ON t.table_name = c.oid
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r';
SQL
}

# Tables are adopted after the first migrations in one database, and made under adopt_schema in another.
sub migrate_everywhere
{
	my ($prefix, $migrate, $first, @steps) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE ${prefix}_$_ OWNER app TEMPLATE template0")
	  for qw(plain adopted);
	$node->safe_psql('postgres', "CREATE DATABASE ${prefix}_pooled OWNER app");
	$migrate->("${prefix}_$_", @$first) for qw(plain adopted pooled);
	$node->safe_psql("${prefix}_adopted",
		"CREATE EXTENSION relata; SET ROLE app; SELECT relata.adopt_schema('public')");
	for my $step (@steps)
	{
		$migrate->("${prefix}_$_", @$step) for qw(plain adopted pooled);
		is( contents("${prefix}_$_"),
			contents("${prefix}_plain"),
			"${prefix}_$_ equals plain tables after @$step") for qw(adopted pooled);
	}
	is_versioned("${prefix}_$_") for qw(adopted pooled);
	return;
}

# Test runners make their databases from template1.
$node->safe_psql('postgres', 'CREATE ROLE app LOGIN CREATEDB');
$node->safe_psql('template1', "CREATE EXTENSION relata; SELECT relata.adopt_schema('public')");
start_pool();

migrate_everywhere('shop', \&django, [qw(migrate shop 0002)], ['migrate'], [qw(migrate shop 0002)],
	['migrate']);
is( $node->safe_psql(
		'shop_adopted',
		"SELECT v ->> 'fax' FROM relata.versions('shop_customer') v WHERE v ->> 'fax' > ''"),
	'1',
	'a value outlives its column');
like(django('shop_pooled', qw(makemigrations --check --dry-run)),
	qr/No changes/, 'makemigrations finds nothing');
like(
	django('shop_pooled', qw(inspectdb shop_tag)),
	qr/name = .*primary_key=True/,
	'inspectdb finds the key');
is(django('shop_pooled', qw(shell -c), 'import past'),
	"3.50\n3.50\n9.00\n", 'Django reads the past');
like(
	django('shop_adopted', qw(test --parallel 2)),
	qr/Cloning.*Ran 9 tests/s,
	'tests run in clones');
is($node->safe_psql('postgres', "SELECT count(*) FROM pg_database WHERE datname ~ '^test_'"),
	0, 'which are dropped');

# A pool's idle connections would block DROP DATABASE.
like(django('shop_pooled', qw(test --keepdb)), qr/Ran 9 tests/, 'tests run through the pool');
is_versioned('test_shop_pooled');

# A tool that resets the database by purging it fails before its last table.
my $versions = "SELECT count(*) FROM relata.tables, relata.versions(table_name)";
my $kept = $node->safe_psql('shop_adopted', $versions);
my (undef, undef, $error) = $node->psql('shop_adopted', <<'SQL');
SET ROLE app;
BEGIN;
SELECT relata.purge(array_agg(table_name)) FROM relata.tables WHERE table_name::text ~ '^shop';
SELECT relata.purge('auth_group_permissions');
SELECT pg_terminate_backend(pg_backend_pid()) FROM set_config('role', 'none', true);
SQL
like($error, qr/terminating connection/, 'the reset is cut off');
is($node->safe_psql('shop_adopted', $versions), $kept, 'it removes nothing');
$node->safe_psql('shop_adopted', "UPDATE shop_product SET price = 5");
is($node->safe_psql('shop_adopted', $versions), $kept + 1, 'and versioning is still on');
$node->safe_psql('shop_adopted',
	'SET ROLE app; SELECT relata.purge(array_agg(table_name)) FROM relata.tables');
is($node->safe_psql('shop_adopted', $versions), 0, 'a reset that finishes leaves no version');
is_versioned('shop_adopted');

migrate_everywhere('library', \&alembic, [qw(upgrade first)], [qw(upgrade head)],
	[qw(downgrade first)], [qw(upgrade head)]);
is(run_in('sqlalchemy', 'library_pooled', 'past.py'),
	"1815\n1815\n1816\n", 'SQLAlchemy reads the past');

alembic('library_adopted', qw(revision --autogenerate --rev-id found));
my ($generated) = glob 'test/applications/sqlalchemy/migrations/versions/found*.py';
like(slurp_file($generated), qr/^    pass$/m, 'autogenerate finds nothing');
unlink $generated;

for my $database (qw(library_adopted library_pooled))
{
	alembic($database, qw(downgrade base));
	$node->safe_psql($database, 'DROP TABLE alembic_version');
	like(
		run_in('sqlalchemy', $database, qw(-m unittest)),
		qr/Ran 4 tests/,
		'tests create and drop their tables');
}

# The manual's code is what was run.
my $code = join '',
  map { slurp_file($_) } glob 'test/applications/*/past.py test/applications/*/*/env.py';
my @shown = map { split /\n+/ } slurp_file('doc/applications.md') =~ /^```python\n(.*?)^```/gms;
ok(@shown > 0, 'the manual has examples');
is_deeply([ grep { index($code, $_) < 0 } @shown ], [], 'each line of them was run');

done_testing();
