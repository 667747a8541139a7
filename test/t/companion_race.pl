# Clients move units between the rows of two adopted tables, while those are rewritten: one with a
# key that they also change, and one whose rows are mostly equal.  Every state, past or present,
# has the same total, and every row has a life of its own.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('race', 'jit = off', 'deadlock_timeout = 20ms');

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE keyed (id int PRIMARY KEY, n int);
CREATE TABLE keyless (n int) PARTITION BY LIST ((n % 2 = 0));
CREATE TABLE keyless_even PARTITION OF keyless FOR VALUES IN (true);
CREATE TABLE keyless_odd PARTITION OF keyless FOR VALUES IN (false);
INSERT INTO keyed SELECT id, 1 FROM generate_series(1, 30) AS id;
INSERT INTO keyless SELECT n FROM keyed;
SELECT relata.adopt('keyed', columns => false), relata.adopt('keyless', columns => false);
SELECT relata.wait_stable();

CREATE VIEW versions (name, row_id, n, system_from, system_to, was_live) AS
    SELECT 'keyed', relata.row_id(t), n, relata.system_from(t), relata.system_to(t), relata.is_live(t)
    FROM keyed t WHERE relata.all_versions(t)
    UNION ALL
    SELECT 'keyless', relata.row_id(t), n, relata.system_from(t), relata.system_to(t), relata.is_live(t)
    FROM keyless t WHERE relata.all_versions(t);

CREATE PROCEDURE check_states() LANGUAGE plpgsql AS $$
DECLARE
    at timestamptz := relata.stable_time();
BEGIN
    ASSERT (SELECT sum(n) = 30 FROM keyed t WHERE relata.as_of_system(t, at));
    ASSERT (SELECT sum(n) = 30 FROM keyless t WHERE relata.as_of_system(t, at));
    ASSERT (SELECT count(DISTINCT relata.row_id(t)) = 30 FROM keyed t);
    ASSERT (SELECT count(DISTINCT relata.row_id(t)) = 30 FROM keyless t);
END
$$;

-- A row leaves, and its units come back in a new row or go to another.
CREATE PROCEDURE shuffle(k int) LANGUAGE plpgsql AS $$
DECLARE
    gone record;
    place record;
BEGIN
    DELETE FROM keyed t WHERE abs(id) = k RETURNING *, relata.row_id(t) INTO gone;
    IF FOUND THEN
        UPDATE keyed SET id = -id, n = n + gone.n WHERE abs(id) = k % 30 + 1;
        INSERT INTO keyed VALUES (gone.id, CASE WHEN FOUND THEN 0 ELSE gone.n END);
    END IF;
    SELECT tableoid, ctid INTO place FROM keyless WHERE n > 0 ORDER BY random() LIMIT 1
    FOR UPDATE SKIP LOCKED;
    DELETE FROM keyless WHERE (tableoid, ctid) = (place.tableoid, place.ctid) RETURNING n INTO STRICT gone;
    SELECT tableoid, ctid INTO place FROM keyless ORDER BY n, random() LIMIT 1 FOR UPDATE SKIP LOCKED;
    UPDATE keyless SET n = n + 1 WHERE (tableoid, ctid) = (place.tableoid, place.ctid);
    INSERT INTO keyless VALUES (gone.n - 1);
END
$$;
SQL

# pgbench passes over deadlocks and serialization failures, which plain tables would have too.
my %scripts = ('rewrite@1' => 'VACUUM FULL keyed, keyless_odd, keyless_even;');

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	$scripts{ $level =~ s/ /_/r . '@8' } = <<"SQL";
\\set k random(1, 30)
BEGIN ISOLATION LEVEL $level;
CALL shuffle(:k);
CALL check_states();
\\if :k % 5
COMMIT;
\\else
ROLLBACK;
\\endif
SQL
}
$node->pgbench('--no-vacuum --client=4 --transactions=60 --random-seed=' . ($ENV{RELATA_SEED} // 1),
	0, [qr/processed/], [qr/\A(?!.*ERROR)/s], 'no error that a plain table would not give',
	\%scripts);

cmp_ok($node->safe_psql('postgres', "SELECT count(*) FROM versions WHERE name = 'keyless'"),
	'>', 100, 'the clients made history');
is($node->safe_psql('postgres', <<'SQL'), '', 'every past state has the same total');
SELECT name, at FROM (SELECT DISTINCT system_from FROM versions) AS commits (at)
JOIN versions ON was_live AND system_from <= at AND system_to > at
GROUP BY 1, 2 HAVING sum(n) <> 30 OR count(DISTINCT row_id) <> 30
SQL
is($node->safe_psql('postgres', <<'SQL'), '', 'the versions of a row follow each other');
SELECT * FROM (SELECT *, lead(system_from, 1, 'infinity') OVER (PARTITION BY row_id ORDER BY system_from) AS next
    FROM versions) AS v
WHERE system_to <> next
SQL
$node->safe_psql('postgres', 'SELECT relata.checkpoint()');
is($node->safe_psql('postgres', 'SELECT * FROM relata.verify()'), '', 'the ledger agrees');

done_testing();
