# Applications that know nothing of relata, in five frameworks.  Plain tables are the oracle.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;
use Time::HiRes qw(sleep);

my $python = '/usr/bin/python3';
my $pgbouncer = '/usr/sbin/pgbouncer';
my %interpreters = (rails => '/usr/bin/ruby', typeorm => 'node', 'node-postgres' => 'node');

plan skip_all => 'the frameworks are not installed; run "make checks T=frameworks"'
  unless -x $pgbouncer
  && -d 'test/node_modules/typeorm'
  && IPC::Run::run([ $python, '-c', 'import alembic, django, psycopg, psycopg2' ], '2>',
	\my $ignored);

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

# Runs a program of an application, as its role, and tests that it succeeds.  Returns its output.
sub run_in
{
	my ($application, $database, @arguments) = @_;
	my @route = $database =~ /pooled/ ? (PGHOST => $pool_directory, POOLED => 1) : ();
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	local %ENV = (%ENV, PGUSER => 'app', PGDATABASE => $database, @route);
	my $succeeded = IPC::Run::run(
		[ $interpreters{$application} // $python, @arguments ],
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

sub rails
{
	my ($database, @arguments) = @_;
	return run_in('rails', $database, 'db.rb', @arguments);
}

sub typeorm
{
	my ($database, $task) = @_;
	return run_in('typeorm', $database, 'main.js', $task);
}

# All that the application can see of its schema, and its rows, less those that hold the time.
sub contents
{
	my ($database) = @_;

	return $node->safe_psql($database, <<'SQL');
SELECT table_name, column_name, udt_name, is_nullable, column_default FROM information_schema.columns
WHERE table_schema = 'public' ORDER BY table_name, ordinal_position;
SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1;
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1, 2;
SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal AND pg_table_is_visible(tgrelid);
SELECT format('SELECT t::text FROM %I t ORDER BY 1', tablename) FROM pg_tables
WHERE schemaname = 'public' AND tablename !~ '^(django_migrations|auth_permission|ar_internal)' ORDER BY 1 \gexec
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

# A request has set a column to 1 as the guide shows, and the next, which names nobody, to 2.
sub names_actor
{
	my ($name, $database, $table, $column) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(
		$node->safe_psql($database,
			<<"SQL"), "1|ada o'neil|/edit\n2||", "$name names the actor of one request");
SELECT (changes #>> '{$column, new}')::float, actor, context ->> 'path' FROM (
    SELECT * FROM relata.log('$table') ORDER BY system_time DESC LIMIT 2) l ORDER BY system_time
SQL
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
is( django('shop_adopted', 'inspectdb'),
	django('shop_plain', 'inspectdb'),
	'inspectdb gives the same models');
is(django('shop_pooled', qw(shell -c), 'import past'),
	"3.50\n3.50\n9.00\n", 'Django reads the past');
django('shop_pooled', qw(shell -c), 'import serve');
names_actor(qw(Django shop_pooled shop_product price));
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

my $manual = slurp_file('doc/applications.md');
my ($reset) = $manual =~ /^(SELECT relata\.purge.*?;)$/ms;
$node->safe_psql('shop_adopted', "SET ROLE app; $reset");
is( $node->safe_psql(
		'shop_adopted',
		'SELECT DISTINCT table_name FROM relata.tables, relata.versions(table_name)'),
	'django_migrations',
	"the manual's reset leaves only the record of migrations");
like(django('shop_adopted', 'migrate'), qr/No migrations to apply/, 'so none runs again');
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

migrate_everywhere('blog', \&rails, [qw(migrate 1)], ['migrate'], [qw(migrate 1)], ['migrate']);
is(run_in('rails', 'blog_pooled', 'past.rb'), "900\n950\n", 'Active Record reads the past');
for my $program ([qw(rails actor.rb)], [qw(node-postgres actor.js)])
{
	$node->safe_psql('blog_pooled', 'UPDATE posts SET words = 0');
	run_in($program->[0], 'blog_pooled', $program->[1]);
	names_actor($program->[0], qw(blog_pooled posts words));
}

my $schema = rails('blog_adopted', 'dump');
is( $schema =~ s/^  enable_extension "relata"\n//mr,
	rails('blog_plain', 'dump'),
	'schema.rb gains the extension, and nothing else');
append_to_file("$pool_directory/schema.rb", $schema);
rails('blog_pooled', 'load', "$pool_directory/schema.rb");
for my $database (qw(blog_adopted blog_pooled))
{
	like(run_in('rails', $database, 'test_blog.rb'), qr/^6 runs/m, 'its tests run');
	is_versioned($database);
}

migrate_everywhere('garage', \&typeorm, ['first'], ['migrate'], ['revert']);
like(typeorm('garage_adopted', 'drift'), qr/ADD "seats"/, 'TypeORM notices a missing migration');
typeorm('garage_adopted', 'migrate');
is(typeorm('garage_adopted', 'drift'), '', 'and otherwise has nothing to synchronize');
typeorm('garage_adopted', 'test');
is_versioned('garage_adopted');

$node->safe_psql('postgres', 'CREATE DATABASE stock OWNER app');
like(run_in('psycopg', 'stock', qw(-m unittest)), qr/Ran 4 tests/, 'psycopg 3 takes whole rows');
is($node->safe_psql('stock', 'SELECT count(*) FROM relata.retired_tables'),
	4, 'of tables that kept history');

# The manual's code is what was run.
my $code = join '', map { slurp_file($_) } glob 'test/applications/*/past.*';
my @shown = map { split /\n+/ } $manual =~ /^```(?:python|ruby)\n(.*?)^```/gms;
ok(@shown > 0, 'the manual has examples');
is_deeply([ grep { index($code, $_) < 0 } @shown ], [], 'each line of them was run');

$code = join '', map { slurp_file($_) } glob 'test/applications/*/actor.*';
is_deeply(
	[
		map { index($code, $_) >= 0 }
		  slurp_file('doc/everyday.md') =~ /^```(?:python|ruby|js)\n(.*?)^```/gms
	],
	[ 1, 1, 1 ],
	"so were the guide's three, as they stand");

done_testing();
