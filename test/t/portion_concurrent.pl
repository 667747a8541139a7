# Clients write random portions of the same timelines at READ COMMITTED.  None
# may fail, and since additions commute, each day's sum shows any that was lost.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node same_rows);
use Test::More;

my $node = start_node('main');

$node->safe_psql('postgres', <<'SQL');
CREATE FUNCTION day(int) RETURNS timestamptz LANGUAGE sql STABLE RETURN timestamptz '2020-01-01' + $1 * interval '1 day';
CREATE TABLE t (k int, v int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (k, valid_from)) USING relata;
INSERT INTO t SELECT k, 0, day(0), day(400) FROM generate_series(1, 3) k;
DELETE FROM t WHERE k = 3;
CREATE TABLE added (k int, a int, b int);
SQL

my $period = "\\set k random(1, 3)\n\\set a random(0, 390)\n\\set b :a + random(1, 10)\n";
my $add = 'UPDATE t SET v = v + 1 WHERE k = :k AND relata.portion(day(:a), day(:b))';

$node->pgbench(
	'--no-vacuum --client=6 --transactions=120 --protocol=prepared --random-seed=1',
	0,
	[qr{processed: 720/720}],
	[qr/\A(?!.*error)/is],
	'no client fails',
	{
		'single@6' => "${period}WITH w AS ($add) INSERT INTO added VALUES (:k, :a, :b)",
		'twice@3' => "${period}BEGIN;\n$add;\nINSERT INTO added VALUES (:k, :a, :b);\n"
		  . "\\set a 390 - :a\n\\set b :a + 5\n$add;\nINSERT INTO added VALUES (:k, :a, :b);\nCOMMIT;",
		'every_key@2' =>
		  "${period}WITH w AS (UPDATE t SET v = v + 1 WHERE relata.portion(day(:a), day(:b))) "
		  . 'INSERT INTO added SELECT k, :a, :b FROM generate_series(1, 3) k',
	});

same_rows(
	$node,
	'postgres',
	'SELECT k, d, v FROM generate_series(0, 399) d, t WHERE relata.as_of(t, day(d))',
	'SELECT key, d, (SELECT count(*) FROM added WHERE k = key AND a <= d AND d < b) FROM generate_series(1, 3) key, generate_series(0, 399) d',
	'every addition is there, once');
is($node->safe_psql('postgres', 'SELECT count(*) FROM ONLY t WHERE k = 3'),
	0, 'the deleted key has not returned');

done_testing();
