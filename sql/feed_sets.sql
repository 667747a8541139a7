\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE line (id int PRIMARY KEY, invoice int) USING relata;
CREATE TABLE invoice (id int PRIMARY KEY, code text) USING relata;
CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff, email text, active bool) USING relata;
ALTER TABLE line ADD FOREIGN KEY (invoice) REFERENCES invoice ON UPDATE CASCADE;
CREATE UNIQUE INDEX ON staff (lower(email)) WHERE active;

CREATE FUNCTION told(event jsonb) RETURNS text LANGUAGE sql
RETURN concat_ws(' ', event ->> 'op', substr(event ->> 'table', 8), coalesce(event #>> '{after, id}', event #>> '{before, id}'));

-- The events after a cursor, which must be the same when they are read one at a time.
CREATE FUNCTION story(start text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    whole record;
    one record;
    next text := start;
    story text[];
BEGIN
    FOR whole IN SELECT * FROM relata.changes(start) LOOP
        SELECT * INTO one FROM relata.changes(next, 1);
        ASSERT one = whole, format('%s is not %s', one, whole);
        next := one.cursor;
        story := story || told(one.event);
    END LOOP;
    RETURN array_to_string(story, ', ');
END $$;

-- One cut, with parents first, and one begin and commit for each transaction.
INSERT INTO invoice VALUES (1);
INSERT INTO line VALUES (10, 1);
SELECT relata.open_snapshots('{line, invoice}') AS start \gset
WITH i AS (INSERT INTO invoice VALUES (2)) INSERT INTO line VALUES (20, 2);
INSERT INTO staff VALUES (1);
SELECT story(:'start');
SELECT story(relata.open_snapshots('{line, invoice}', history => true));
SELECT story(relata.open_tails('{line, invoice}', '-infinity'));
SELECT jsonb_path_query_array(event, '$.schemas[*].table') FROM relata.changes(:'start') WHERE event ->> 'op' = 'snapshot_end';

-- A position does not depend on how the tables are listed, and one table is a set of one.
SELECT relata.open_tails('{line, invoice}') = relata.open_tails('{invoice, line, line}'), relata.open_tails('{line}') = relata.open_tail('line'),
    relata.open_snapshots('{line}') = relata.open_snapshot('line'), relata.open_tails('{line, invoice}') > relata.open_tails('{line, invoice}', '2000-01-01') COLLATE "C";
SELECT relata.open_tails('{}');
SELECT relata.open_tails('{line, NULL}');
SELECT relata.open_snapshots('{line, pg_class}');
SELECT relata.changes(overlay(:'start' PLACING '3' FROM 18));

-- A parent is replaced along with its child.  Children that follow their parent come after it.
SELECT relata.open_tails('{line, invoice}') AS start \gset
BEGIN;
DELETE FROM line WHERE id = 10;
DELETE FROM invoice WHERE id = 1;
INSERT INTO invoice VALUES (1, 'again');
INSERT INTO line VALUES (11, 1);
COMMIT;
BEGIN;
INSERT INTO invoice VALUES (3);
UPDATE line SET invoice = 3 WHERE invoice = 2;
DELETE FROM invoice WHERE id = 2;
COMMIT;
UPDATE invoice SET id = 4 WHERE id = 3;
SELECT story(:'start');

-- Rows of one table wait for each other too: in a snapshot, for a key, and for a partial index.
INSERT INTO staff VALUES (2, 3), (3, 4), (4, NULL);
SELECT story(relata.open_snapshot('staff'));
UPDATE staff SET email = 'Ann', active = id = 4 WHERE id IN (1, 4);
SELECT relata.open_tail('staff') AS start \gset
BEGIN;
UPDATE staff SET active = false WHERE id = 4;
UPDATE staff SET active = true, email = 'ANN' WHERE id = 1;
COMMIT;
BEGIN;
UPDATE staff SET id = 9 WHERE id = 2;
UPDATE staff SET id = 2 WHERE id = 1;
COMMIT;
DELETE FROM staff;
SELECT story(:'start');

-- An order that does not fit in work_mem: each row refers to the next.
SELECT relata.open_tail('staff') AS start \gset
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO staff SELECT id, nullif(id + 1, 3001) FROM generate_series(1, 3000) id;
RESET debug_discard_caches;
SET work_mem = '64kB';
SELECT count(*), bool_and((event #>> '{after, id}')::int = 3002 - n) FROM relata.changes(:'start') WITH ORDINALITY c (cursor, event, n) WHERE event ? 'after';
SELECT cursor AS within FROM relata.changes(:'start', 1001) OFFSET 1000 \gset
\connect
SELECT told(event) FROM relata.changes(:'within', 1);

-- If the order is no longer what it was, nothing is skipped or repeated in silence.
ALTER TABLE staff DROP CONSTRAINT staff_boss_fkey;
\connect
SELECT relata.changes(:'within', 1);

-- Privileges and policies hold for each table.
CREATE ROLE regress_follower;
GRANT SELECT ON invoice TO regress_follower;
SELECT relata.open_snapshots('{line, invoice}') AS start, relata.open_tails('{line, invoice}') AS idle \gset
SET ROLE regress_follower;
SELECT relata.open_tails('{line, invoice}');
SELECT relata.changes(:'idle');
RESET ROLE;
GRANT SELECT (id) ON line TO regress_follower;
ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
CREATE POLICY named ON invoice USING (code IS NOT NULL);
SET ROLE regress_follower;
SELECT event ->> 'table', (event -> 'after') - '{valid_from, valid_to}'::text[] FROM relata.changes(:'start') WHERE event ? 'after';
RESET ROLE;

-- An erasure takes children first, and no older cursor shows what it took.
SELECT relata.open_tails('{line, invoice}') AS start \gset
SELECT FROM relata.forget('invoice', '{"id": 4}', reason => 'asked', cascade => true);
SELECT story(:'start');
SELECT count(*) FROM relata.changes(relata.open_tails('{line, invoice}', '-infinity')) WHERE event #> '{after, id}' IN ('4', '20');

-- A purge of either table stops an older cursor, and a dropped table does not stop a newer one.
DROP TABLE line;
SELECT relata.purge(relata.find('line')) IS NULL;
\set VERBOSITY terse
SELECT relata.changes(:'start');
\set VERBOSITY default
CREATE TABLE brief (id int) USING relata;
SELECT relata.open_tails('{invoice, brief}') AS start \gset
DROP TABLE brief;
SELECT story(:'start');
SELECT cursor AS start FROM relata.changes(:'start') WHERE event ->> 'op' = 'caught_up' \gset
INSERT INTO invoice VALUES (5, 'late');
SET ROLE regress_follower;
SELECT story(:'start');
RESET ROLE;
DROP OWNED BY regress_follower;
DROP ROLE regress_follower;

-- Cost follows the events, and not the number of partitions or tables.
CREATE FUNCTION pages(start text) RETURNS bigint LANGUAGE plpgsql SET debug_discard_caches = 0 AS $$
DECLARE
    plan json;
BEGIN
    PERFORM relata.changes(start);
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT relata.changes($1)' INTO plan USING start;
    RETURN (plan #>> '{0, Plan, Shared Hit Blocks}')::bigint + (plan #>> '{0, Plan, Shared Read Blocks}')::bigint;
END $$;
CREATE TABLE whole (k int, n int) USING relata;
CREATE TABLE split (k int, n int) PARTITION BY LIST (k) USING relata;
DO $$
BEGIN
    FOR k IN 0..29 LOOP
        EXECUTE format('CREATE TABLE split_%s PARTITION OF split FOR VALUES IN (%1$s); CREATE TABLE idle_%1$s (n int) USING relata', k);
    END LOOP;
END $$;
SELECT relata.open_tail('whole') AS whole, relata.open_tail('split') AS split,
    relata.open_tails(ARRAY(SELECT table_name FROM relata.tables WHERE table_name::text ~ '^(whole|idle)')) AS many \gset
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
BEGIN
    FOR n IN 1..150 LOOP
        INSERT INTO whole VALUES (n % 30, n);
        INSERT INTO split VALUES (n % 30, n);
        COMMIT;
    END LOOP;
END $$;
RESET debug_discard_caches;
SELECT pages(:'split') < 2 * pages(:'whole'), pages(:'many') < 3 * pages(:'whole');

-- Rows are found though they have moved to an earlier partition or a later one.
UPDATE split SET k = (k + 15) % 30;
SET debug_discard_caches = 0; -- too slow for so many commits
SELECT event ->> 'op', count(*) FROM relata.changes(:'split') WHERE event ? 'after' GROUP BY 1 ORDER BY 1;
RESET debug_discard_caches;
