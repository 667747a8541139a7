# Money moves between accounts.  No system time shows half a transfer.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node create_database);
use Test::More;

my $node = start_node('main', 'jit = off');

my $schema = <<'SQL';
CREATE TABLE account (id int PRIMARY KEY, balance int) USING relata;
CREATE TABLE transfer (payer int REFERENCES account, payee int REFERENCES account, amount int) USING relata;
CREATE TABLE counter (n int) USING relata;
INSERT INTO account (id, balance) SELECT id, 100 FROM generate_series(1, 10) AS id;
INSERT INTO counter (n) VALUES (0);
SELECT relata.wait_stable();
SQL

# The lower account is written first, so that transfers cannot deadlock.
my $transfer = <<'SQL';
\set payer random(1, 9)
\set payee random(:payer + 1, 10)
\set amount random(-20, 20)
BEGIN;
UPDATE account SET balance = balance - :amount WHERE id = :payer;
INSERT INTO transfer (payer, payee, amount) VALUES (:payer, :payee, :amount);
UPDATE account SET balance = balance + :amount WHERE id = :payee;
COMMIT;
SQL

# A wrong total divides by zero, which fails the run.
my $audit = <<'SQL';
SELECT 1 / (sum(balance) IS NOT DISTINCT FROM 1000)::int FROM account a
WHERE relata.as_of_system(a, relata.stable_time());
SQL

for my $level ('read committed', 'repeatable read', 'serializable')
{
	my $database = $level =~ tr/ /_/r;

	create_database($node, $database);
	$node->safe_psql($database,
		"$schema ALTER DATABASE $database SET default_transaction_isolation = '$level'");
	local $ENV{PGDATABASE} = $database;

	$node->pgbench(
		'-n -c 6 -t 120 -M prepared --random-seed=1 --max-tries=1000',
		0,
		[qr{processed: 720/720}],
		[qr/\A(?!.*error)/s],
		"$level: transfers and audits",
		{ "${database}_transfer\@3" => $transfer, "${database}_audit\@1" => $audit });

	is( $node->safe_psql($database,
			<<'SQL'), 't|0|0', "$level: the total is the same at every system time");
SELECT count(*) > 400, count(*) FILTER (WHERE total IS DISTINCT FROM 1000), count(*) FILTER (WHERE accounts <> 10)
FROM (SELECT system_from FROM account UNION SELECT system_to - interval '1 microsecond' FROM account
      WHERE system_to < 'infinity') AS moment (at),
     LATERAL (SELECT sum(balance), count(*) FROM account a WHERE relata.as_of_system(a, at)) AS bank (total, accounts)
SQL

	is( $node->safe_psql($database,
			<<'SQL'), 0, "$level: each balance follows from the transfers known at its time");
SELECT count(*) FROM account a
WHERE balance <> 100 + (SELECT coalesce(sum(CASE a.id WHEN payee THEN amount ELSE -amount END), 0) FROM transfer t
                        WHERE relata.as_of_system(t, a.system_from) AND a.id IN (payer, payee))
SQL
}

local $ENV{PGDATABASE} = 'read_committed';
$node->pgbench(
	'-n -c 8 -t 100',
	0, [qr{processed: 800/800}], [qr/^$/],
	'eight clients share one row',
	{ shared_row => 'UPDATE counter SET n = n + 1' });
is( $node->safe_psql('read_committed',
		<<'SQL'), '801|t', 'its versions follow one another in order');
SELECT count(*), bool_and(n = position - 1 AND system_to = next)
FROM (SELECT n, system_to, row_number() OVER w AS position, lead(system_from, 1, 'infinity') OVER w AS next
      FROM counter WINDOW w AS (ORDER BY system_from)) AS version
SQL

done_testing();
