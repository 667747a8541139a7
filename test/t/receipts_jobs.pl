# Receipts and jobs through retries, crashes, a dump and the extended protocol.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node crash same_rows);
use Test::More;

my $node = start_node('main');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $scripts = 0;

sub sql
{
	return $node->safe_psql('postgres', shift);
}

sub pgbench
{
	my ($script, $name, @options) = @_;
	my $file = "$directory/" . $scripts++;

	append_to_file($file, $script);
	return $node->command_ok([ qw(pgbench -n --random-seed=1 -f), $file, @options, 'postgres' ],
		$name);
}

sql('CREATE TABLE payment (id int, n int) USING relata');

# Clients race to apply the same few operations.
my $pay = <<~'SQL';
	\set id random(1, 60)
	SELECT matched FROM relata.apply('pay ' || :id, 'INSERT INTO payment VALUES ($1, 1)', :id::int);
	SQL
pgbench($pay, 'racing clients', qw(-c 4 -t 20));
crash($node);
pgbench($pay, 'the same again after a crash', qw(-c 4 -t 60));
is(sql('SELECT count(*) = count(DISTINCT id) AND count(*) > 40 FROM payment'),
	't', 'no operation ran twice');
same_rows(
	$node,
	'postgres',
	'SELECT operation_id, system_time FROM generate_series(1, 60) id, relata.receipt($$pay $$ || id)',
	'SELECT $$pay $$ || id, system_from FROM payment',
	'each row has one receipt, with its stamp');

# Dividing by zero makes pgbench fail.
pgbench(<<~'SQL', 'the extended protocol gets the position', qw(-t 1 -M prepared));
	SELECT (position IS NOT NULL)::int AS placed FROM relata.apply('alone', 'INSERT INTO payment VALUES (100, 1)') \gset
	\set check 1 / :placed
	SQL
pgbench(<<~'SQL', 'a pipeline can write after an operation', qw(-t 1 -M extended));
	\startpipeline
	SELECT * FROM relata.apply('piped', 'INSERT INTO payment VALUES (101, 1)');
	INSERT INTO payment VALUES (102, 1);
	\endpipeline
	SQL
is(sql('SELECT count(*), count(DISTINCT system_from) FROM payment WHERE id > 100'),
	'2|1', 'in the same transaction');

sql(q{BEGIN; SELECT relata.apply('prepared', 'INSERT INTO payment VALUES (200, 1)'); PREPARE TRANSACTION 'p'}
);

# A job that is under way at a crash.  The gate is a plain table, so it opens for the second run.
sql(<<~'SQL');
	CREATE TABLE gate (open boolean);
	CREATE FUNCTION pass() RETURNS boolean LANGUAGE sql AS 'SELECT pg_sleep(3600) WHERE NOT EXISTS (TABLE gate); SELECT true';
	SQL
sql(q{SELECT relata.submit_job('SELECT id FROM payment WHERE pass()', page_rows => 7)});
my $expected = sql('SELECT sum(id) FROM payment');
$node->poll_query_until('postgres',
	q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
  or die;
sql('INSERT INTO gate VALUES (true); INSERT INTO payment VALUES (300, 1)');
crash($node);
is(sql('SELECT relata.wait_job(1); SELECT attempts FROM relata.jobs'),
	"done\n2", 'a job starts again after a crash');
my $total = q{SELECT sum((r ->> 'id')::int) FROM relata.job_result(1) r};
is(sql($total), $expected, 'and reads the time that it was pinned to');
crash($node);
is(sql($total), $expected, 'its result is durable');

is( sql(q{COMMIT PREPARED 'p'; SELECT system_from = system_time FROM payment, relata.receipt('prepared') WHERE id = 200}
	),
	't',
	'a prepared operation has its receipt');

# Receipts and watches are dumped, and jobs are not.
sql(q{SELECT relata.watch('payment'); CREATE DATABASE restored});
$node->command_ok([ 'pg_dump', '-Fc', '-f', "$directory/dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '-d', 'restored', '--exit-on-error', "$directory/dump" ],
	'restore');
my $repeat =
  q{SELECT *, (SELECT count(*) FROM payment) FROM relata.apply('alone', 'INSERT INTO payment VALUES (100, 1)')};
is($node->safe_psql('restored', $repeat), sql($repeat), 'a restored database knows the operation');
is( $node->safe_psql(
		'restored', 'SELECT table_name, (SELECT count(*) FROM relata.jobs) FROM relata.watches'),
	'payment|0',
	'has the watch, and no jobs');

done_testing();
