\pset tuples_only on
\pset format unaligned
-- An event without its times and positions.
CREATE FUNCTION brief(e jsonb) RETURNS text LANGUAGE sql RETURN concat_ws(' ', e ->> 'op', e ->> 'table',
    CASE WHEN e ->> 'op' = 'schema' THEN jsonb_path_query_array(e, '$.before.columns[*].name') || jsonb_build_array('->') || jsonb_path_query_array(e, '$.after.columns[*].name') END,
    CASE WHEN e ->> 'op' <> 'schema' THEN nullif(e -> 'before', 'null') - '{valid_from, valid_to}'::text[] END,
    CASE WHEN e ->> 'op' <> 'schema' THEN nullif(e -> 'after', 'null') - '{valid_from, valid_to}'::text[] END);
-- Do pages of this size add up to one whole read?
CREATE FUNCTION pages_agree(start text, size int) RETURNS boolean LANGUAGE sql AS $$
    WITH RECURSIVE page (number, cursors, events) AS (
        SELECT 0, ARRAY[start], '{}'::jsonb[]
        UNION ALL
        SELECT number + 1, c.* FROM page, LATERAL (SELECT array_agg(cursor), array_agg(event) FROM relata.changes(cursors[cardinality(cursors)], size)) c
        WHERE events[cardinality(events)] ->> 'op' IS DISTINCT FROM 'caught_up' AND cardinality(events) <= size)
    SELECT ARRAY(SELECT e FROM page, unnest(events) WITH ORDINALITY AS u (e, n) ORDER BY number, n) = ARRAY(SELECT event FROM relata.changes(start))
$$;

-- The tail has the net change of each row, commit by commit.
CREATE TABLE item (id int PRIMARY KEY, name text) USING relata;
CREATE TABLE other (n int) USING relata;
SELECT relata.open_tail('item') AS start \gset
INSERT INTO item VALUES (1, 'a'), (2, 'b');
INSERT INTO other VALUES (1);
BEGIN;
SET LOCAL relata.source = 'crm';
UPDATE item SET name = 'x' WHERE id = 1;
UPDATE item SET name = 'c', id = 10 WHERE id = 1;
INSERT INTO item VALUES (3, 'never seen');
DELETE FROM item WHERE id IN (2, 3);
COMMIT;
BEGIN;
INSERT INTO item VALUES (4, 'rolled back');
-- A transaction's own writes are not yet changes.
SELECT count(*) FROM relata.changes(:'start') WHERE event::text LIKE '%rolled%';
ROLLBACK;
SELECT brief(event), event #>> '{provenance, source}' FROM relata.changes(:'start');
SELECT (event ->> 'valid_to')::timestamptz = (SELECT valid_to FROM item WHERE id = 2 AND system_to = 'infinity')
FROM relata.changes(:'start') WHERE event ->> 'op' = 'delete';
SELECT event ->> 'position' = cursor, event ->> 'previous' = lag(cursor, 1, :'start') OVER (),
    (event ->> 'system_time')::timestamptz IN (SELECT system_from FROM item)
FROM relata.changes(:'start') WHERE event ->> 'op' = 'commit';
SELECT brief(event) FROM relata.changes(relata.open_tail('item', since => (SELECT min(system_from) FROM item)));
SELECT brief(event) FROM relata.changes(relata.open_tail('item', since => '-infinity'), max_events => 3);

-- A commit that matched rows and changed none is in the tail.  One that matched none is not.
SELECT relata.configure('item', skip_unchanged => true);
SELECT relata.open_tail('item') AS quiet \gset
UPDATE item SET name = name;
UPDATE item SET name = 'z' WHERE false;
SELECT brief(event) FROM relata.changes(:'quiet');

-- A snapshot stays frozen through writes and DDL, and runs on into its tail.
INSERT INTO item VALUES (5, 'e');
SELECT relata.open_snapshot('item') AS frozen, relata.open_snapshot('item', history => true) AS past \gset
SELECT cursor AS paused FROM relata.changes(:'frozen', 1) \gset
BEGIN;
ALTER TABLE item ADD price int DEFAULT 7;
ALTER TABLE item RENAME name TO label;
UPDATE item SET label = 'f' WHERE id = 5;
COMMIT;
ALTER TABLE item RENAME TO article;
CREATE TABLE item (impostor int) USING relata;
INSERT INTO item VALUES (0);
TRUNCATE article;
SELECT brief(event) FROM relata.changes(:'paused');
SELECT brief(event), event #> '{version, live}', event #>> '{version, system_to}' = 'infinity' FROM relata.changes(:'past') WHERE event ->> 'op' = 'snapshot';
SELECT pages_agree(c, size) FROM unnest(ARRAY[:'start', :'past']) AS c, generate_series(1, 3) AS size;

-- Values keep their digits and their text, under any settings, and no cast runs.
CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql RETURN '"cast"'::json;
CREATE CAST (mood AS json) WITH FUNCTION mood_json;
CREATE TYPE pair AS (m mood, at timestamptz);
CREATE TABLE odd (big bigint, n numeric, f float8[], shifted int[], grid int[], p pair, i interval, b bytea, j json, bad json, jb jsonb, nothing jsonb) USING relata;
INSERT INTO odd VALUES (9007199254740993, 1.000000000000000000000010, '{-0, NaN, 0.30000000000000004}', '[0:1]={1,2}', '{{1,NULL},{3,4}}',
    ROW('calm', '2024-01-01 00:00+02'), '1 day 2 hours', '\x00ff', '{"b": 1,  "a": 2}', '"\u0000"', '{"k": [1, {"z": null}]}', 'null');
SET timezone = 'Asia/Tokyo';
SET extra_float_digits = -3;
SET intervalstyle = sql_standard;
SET bytea_output = escape;
SELECT brief(event), event -> 'verbatim' FROM relata.changes(relata.open_snapshot('odd'), 1);
RESET ALL;

-- An import comes as inserts of its live rows, and does not enter an earlier snapshot.
CREATE TABLE old (id int, n int, system_from timestamptz, system_to timestamptz);
INSERT INTO old VALUES (1, 1, '2020-01-01', '2021-01-01'), (1, 2, '2021-01-01', NULL), (2, 1, '2020-01-01', '2021-01-01');
CREATE TABLE loaded (id int PRIMARY KEY, n int) USING relata;
SELECT relata.open_snapshot('loaded') AS empty \gset
SELECT relata.import('loaded', 'old');
SELECT relata.open_snapshot('loaded', history => true) AS imported \gset
UPDATE old SET id = id + 10;
BEGIN;
SELECT relata.import('loaded', 'old');
UPDATE loaded SET n = n + 1;
COMMIT;
SELECT brief(event) FROM relata.changes(:'empty');
SELECT brief(event) FROM relata.changes(:'imported', 4);
SELECT pages_agree(:'empty', 1);

-- Adoption, and partitions that rows and whole tables enter and leave.
CREATE TABLE spread (id int, part int) PARTITION BY LIST (part);
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES IN (1);
CREATE TABLE spread_2 PARTITION OF spread FOR VALUES IN (2);
INSERT INTO spread VALUES (1, 1), (2, 2);
SELECT relata.adopt('spread');
UPDATE spread SET part = 2 WHERE id = 1;
CREATE TABLE spread_3 (id int, part int);
INSERT INTO spread_3 VALUES (3, 3);
ALTER TABLE spread ATTACH PARTITION spread_3 FOR VALUES IN (3);
ALTER TABLE spread DETACH PARTITION spread_2;
DROP TABLE spread_3;
SELECT brief(event) FROM relata.changes(relata.open_tail('spread', '-infinity'));

-- A transaction of several log parts, rows wider than work_mem, and a row with more versions than fit.
CREATE TABLE many (id int, body text) USING relata;
INSERT INTO many SELECT generate_series(1, 70000);
SELECT relata.open_tail('many') AS scattered \gset
SET debug_discard_caches = 0; -- too slow for so many rows
UPDATE many SET body = '' WHERE id % 2 = 0;
RESET debug_discard_caches;
SELECT count(*), count(DISTINCT event -> 'row_id') FROM relata.changes(:'scattered') WHERE event ->> 'op' = 'update';
SELECT pages_agree(:'scattered', 9999);
SET work_mem = '64kB';
CREATE TABLE wide (id int, body text) USING relata;
INSERT INTO wide SELECT id, repeat('x', id * 5000) FROM generate_series(1, 20) AS id;
SET debug_discard_caches = 0; -- too slow for this loop
DO $$ BEGIN FOR n IN 1 .. 200 LOOP UPDATE wide SET id = id WHERE id = 2 OR n = 9; COMMIT; END LOOP; END $$;
RESET debug_discard_caches;
SELECT count(*) = (SELECT count(*) FROM wide), sum(length(event #>> '{after, body}')) = (SELECT sum(length(body)) FROM wide)
FROM relata.changes(relata.open_snapshot('wide', history => true)) WHERE event ->> 'op' = 'snapshot';
SET debug_discard_caches = 0; -- too slow for so many pages
SELECT pages_agree(relata.open_snapshot('wide', history => true), 7), pages_agree(relata.open_tail('wide', '-infinity'), 7);
RESET debug_discard_caches;
RESET work_mem;

-- Bad arguments and damaged cursors.
\set VERBOSITY terse
SELECT relata.changes(overlay(:'start' PLACING 'g' FROM 9));
SELECT relata.changes(overlay(:'paused' PLACING 'ff' FROM 53));
SELECT relata.changes(left(:'start', -1));
SELECT relata.changes('');
SELECT relata.changes(NULL);
SELECT relata.changes(:'start', 0);
SELECT relata.changes(relata.position(1, now()));
SELECT relata.changes(relata.position(table_id, '2001-01-01')) FROM relata.tables WHERE table_name = 'other'::regclass;
SELECT relata.open_tail('other', since => 'tomorrow');
SELECT relata.open_tail('old');
SELECT relata.open_snapshot('spread_1');

-- A commit that the log has lost is an error.
SELECT relata.open_tail('other') AS lossy \gset
INSERT INTO other VALUES (2);
SELECT FROM relata.wait_stable();
SELECT relata.run_task('ledger');
DELETE FROM relata.commit_log WHERE stamp = relata.last_commit_time();
SELECT relata.changes(:'lossy');
