# Tables are adopted under random writes, and the server is killed on the way.  When the adoption
# has been resumed, every row must have begun exactly once.
use strict;
use warnings FATAL => 'all';

use IPC::Run qw(start);
use Relata::Test qw(start_node crash same_rows input_file);
use Test::More;

my $rows = 15_000;
my $node = start_node('adopting');

$node->safe_psql('postgres', <<"SQL");
CREATE SCHEMA shop;
CREATE TABLE shop.account (id int, region int, balance int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE shop.north PARTITION OF shop.account FOR VALUES IN (0);
CREATE TABLE shop.south PARTITION OF shop.account FOR VALUES IN (1);
INSERT INTO shop.account SELECT n, n % 2, 0 FROM generate_series(1, $rows) n;
CREATE TABLE shop.visit (page int);
INSERT INTO shop.visit SELECT n % 50 FROM generate_series(1, $rows) n;
SQL

# Each client keeps to its own rows, so any failure is the adoption's doing.
my $script = <<"SQL";
\\set id random(0, $rows / 3 - 1) * 3 + :client_id
\\set block random(0, $rows / 226)
\\set item random(0, 74) * 3 + :client_id + 1
\\set kind random(1, 6)
BEGIN;
\\if :kind = 1
DELETE FROM shop.visit WHERE ctid = format('(%s,%s)', :block, :item)::tid;
DELETE FROM shop.account WHERE id = :id;
\\elif :kind = 2
UPDATE shop.account SET region = 1 - region WHERE id = :id;
INSERT INTO shop.visit VALUES (:id % 50);
\\elif :kind = 3
INSERT INTO shop.account VALUES (-:id - 1, 0, 0) ON CONFLICT (id, region) DO UPDATE SET balance = 1;
\\else
UPDATE shop.account SET balance = balance + 1 WHERE id = :id;
UPDATE shop.visit SET page = page + :id % 2 WHERE ctid = format('(%s,%s)', :block, :item)::tid;
\\endif
\\sleep 1 ms
\\if :id % 4 = 0
ROLLBACK;
\\else
COMMIT;
\\endif
SQL

sub start_writers
{
	my ($seed) = @_;
	my %writers = (output => '');

	$writers{harness} = start(
		[
			qw(pgbench -n -c 3 -T 600 -f -),
			"--random-seed=$seed",
			$node->connstr('postgres') . ' application_name=pgbench'
		],
		'<',
		input_file($script),
		'>&',
		\$writers{output});
	$node->poll_query_until('postgres',
		"SELECT count(*) = 3 FROM pg_stat_activity WHERE application_name = 'pgbench'")
	  or die "the writers did not start: $writers{output}\n";
	return \%writers;
}

sub stop_writers
{
	my ($writers) = @_;

	$writers->{harness}->pump_nb;
	$writers->{harness}->kill_kill;
	return unlike($writers->{output}, qr/ERROR/, 'no write failed');
}

sub in_background
{
	my ($sql) = @_;

	return start([ qw(psql -Xq -c), $sql, $node->connstr('postgres') ], '>&', \my $output);
}

sub query
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', $sql);
}

my $adopt = "CALL relata.adopt_schema_concurrently('shop', max_pause => '2 s')";

for my $table (qw(account visit))
{
	# Once some rows have begun, this holds up all commits, so that the kill comes in mid-batch.
	my $brake = in_background(<<"SQL");
DO \$\$
BEGIN
    WHILE NOT EXISTS (SELECT FROM relata.progress WHERE table_name = 'shop.$table'::regclass AND rows_done > $rows / 10) LOOP
        PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
    END LOOP;
    LOCK relata.commit_log IN SHARE MODE;
    PERFORM pg_sleep(600);
END \$\$
SQL
	my $writers = start_writers(length $table);
	my $adoption = in_background($adopt);

	ok( $node->poll_query_until(
			'postgres',
			"SELECT EXISTS (SELECT FROM relata.progress JOIN pg_locks USING (pid)
			 WHERE relation = 'relata.commit_log'::regclass AND NOT granted AND pages_done BETWEEN 1 AND pages_total - 1)"
		),
		"$table: progress is shown");
	stop_writers($writers);
	crash($node);
	$_->finish for $brake, $adoption;
	is(query("SELECT table_name FROM relata.tables WHERE state = 'adopting'"),
		"shop.$table", "$table: the kill leaves it half adopted");
}

# A dump from now can be restored, and the adoption resumed there.
query('CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-Fc', '-f', $node->basedir . '/dump', 'postgres' ], 'it is dumped');
$node->command_ok([ 'pg_restore', '-e', '-d', 'restored', $node->basedir . '/dump' ],
	'and restored');
$node->safe_psql('restored', "UPDATE shop.visit SET page = 1 WHERE page = 0; $adopt");

my $writers = start_writers(1);

query($adopt);
stop_writers($writers);
$node->poll_query_until('postgres',
	"SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'");
is(query('SELECT DISTINCT state FROM relata.tables'), 'versioned', 'the adoption resumes');

sub check_table
{
	my ($database, $table) = @_;
	my $count = $node->safe_psql($database, "SELECT count(*) FROM shop.$table");

	is( $node->safe_psql($database,
			<<"SQL"), "$count|$count", "$database: each $table has begun once");
SELECT count(DISTINCT relata.row_id(t)), (SELECT count(*) FROM relata_history.${table}_live) FROM shop.$table t
SQL
	same_rows(
		$node,
		$database,
		"SELECT * FROM shop.$table t WHERE relata.as_of_system(t, relata.stable_time())",
		"SELECT * FROM shop.$table",
		"$database: the latest past of $table is its present");
	return is(
		$node->safe_psql($database,
			<<"SQL"), 0, "$database: each version of $table ends where the next begins");
SELECT count(*) FILTER (WHERE next <> system_to)
FROM (SELECT relata.system_to(t), lead(relata.system_from(t)) OVER (PARTITION BY relata.row_id(t) ORDER BY relata.system_from(t)) AS next
      FROM shop.$table t WHERE relata.all_versions(t)) versions
SQL
}

for my $database (qw(postgres restored))
{
	check_table($database, $_) for qw(account visit);
	$node->safe_psql($database, 'SELECT relata.checkpoint()');
	is($node->safe_psql($database, 'SELECT * FROM relata.verify()'),
		'', "$database: the ledger is whole");
}

done_testing();
