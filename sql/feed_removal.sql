\pset tuples_only on
\pset format unaligned
\set VERBOSITY terse
SET client_min_messages = warning;
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention';
CREATE FUNCTION events(start text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', e ->> 'op', e ->> 'all', CASE
        WHEN e ->> 'op' = 'schema' THEN concat(jsonb_path_query_array(e, '$.before.columns[*].type'), ' ', jsonb_path_query_array(e, '$.after.columns[*].type'))
        WHEN e ? 'after' THEN concat_ws(' ', nullif(e -> 'before', 'null') - '{valid_from, valid_to}'::text[], nullif(e -> 'after', 'null') - '{valid_from, valid_to}'::text[])
    END)
    FROM relata.changes(start) AS c (cursor, e) WHERE e ->> 'op' <> 'begin'
$$;

-- Erasure arrives as "forget", and no earlier cursor brings the values back.
CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
CREATE TABLE copy (id int PRIMARY KEY, name text);
CREATE TABLE kept (id int PRIMARY KEY, name text) USING relata;
SET relata.source = 'secret form';
INSERT INTO person VALUES (1, 'secret one'), (3, 'secret three');
RESET relata.source;
INSERT INTO person VALUES (2, 'plain');
SELECT relata.materialize(t, 'people', source => 'person') IS NOT NULL FROM unnest('{copy, kept}'::regclass[]) AS t;
UPDATE person SET name = name || '!', id = CASE id WHEN 1 THEN 11 ELSE id END;
DELETE FROM person WHERE id = 3;
INSERT INTO person VALUES (1, 'heir to a key');
SELECT relata.materialize(t, 'people', source => 'person') IS NOT NULL FROM unnest('{copy, kept}'::regclass[]) AS t;
CREATE TABLE cursors AS
SELECT c.* FROM unnest(ARRAY[relata.open_tail('person', '-infinity'), relata.open_snapshot('person'), relata.open_snapshot('person', true)]) AS start,
    LATERAL (SELECT start AS cursor UNION SELECT cursor FROM relata.changes(start)) c;
SELECT count(*) > 0 FROM cursors c, relata.changes(c.cursor) WHERE event::text LIKE '%secret%';
SELECT relata.open_tail('person') AS before, array_agg(DISTINCT _row_id ORDER BY _row_id) AS ids FROM person WHERE name LIKE 'secret%' \gset
SELECT relata.forget('person', row_ids => :'ids', reason => 'asked') IS NOT NULL;
SELECT array_agg((event ->> 'row_id')::bigint) = :'ids' FROM relata.changes(:'before') WHERE event ->> 'op' = 'forget';
SELECT events(cursor) FROM relata.changes(:'before', 2) WHERE event ->> 'op' = 'forget';

-- Nor does a row appear that its own transaction forgot.
BEGIN;
INSERT INTO person VALUES (4, 'secret four'), (5, 'beside it');
SELECT relata.forget('person', '{"id": 4}', 'asked') IS NOT NULL;
COMMIT;
SELECT count(*) FROM cursors c, relata.changes(c.cursor) WHERE event::text LIKE '%secret%';
SELECT events(relata.open_tail('person', '-infinity'));

-- A materialized copy loses them too, with its own history.
SELECT relata.materialize(t, 'people', source => 'person') IS NOT NULL FROM unnest('{copy, kept}'::regclass[]) AS t;
SELECT * FROM copy ORDER BY id;
SELECT id, name FROM kept ORDER BY id, system_from;
SELECT table_name, key FROM relata_internal.stream_rows ORDER BY table_name::text, key;

-- A purge forgets all.  Whoever had not read what it took gets an error.
SELECT relata.open_tail('person') AS before, relata.open_snapshot('person') AS frozen \gset
SELECT relata.purge('person');
INSERT INTO person VALUES (6, 'afterwards');
SELECT events(:'before');
SELECT events(:'frozen');
SELECT events(relata.open_tail('person', '-infinity'));
SELECT relata.materialize(t, 'people', source => 'person') IS NOT NULL FROM unnest('{copy, kept}'::regclass[]) AS t;
SELECT id, name FROM copy UNION ALL SELECT id, name FROM kept;

-- Retention breaks only the cursors that need what it took.
CREATE TABLE price (cents int) USING relata;
INSERT INTO price VALUES (1);
SELECT relata.open_tail('price') AS early, relata.open_snapshot('price') AS early_frozen \gset
UPDATE price SET cents = 2;
SELECT relata.open_tail('price') AS late, relata.open_snapshot('price') AS late_frozen, relata.open_snapshot('price', true) AS past \gset
SELECT relata.configure('price', retention => '1 microsecond');
SELECT relata.expire('price');
SELECT events(:'early');
SELECT events(:'early_frozen');
SELECT events(:'past');
SELECT events(:'late');
SELECT events(:'late_frozen');

-- Each side of a change is decoded by its own schema, also once the table is dropped and its name used again.
CREATE TABLE part (id int, weight text, colour text) USING relata;
INSERT INTO part VALUES (1, '2.5', 'red');
SELECT relata.open_snapshot('part') AS frozen, relata.open_tail('part') AS start \gset
ALTER TABLE part ALTER weight TYPE numeric USING weight::numeric * 1000;
BEGIN;
ALTER TABLE part DROP colour;
ALTER TABLE part ADD colour int DEFAULT 7;
INSERT INTO part (id, weight, colour) VALUES (2, 1, 8);
COMMIT;
SELECT events(relata.open_snapshot('part', history => true));
CREATE TABLE undropped AS SELECT * FROM relata.changes(:'frozen');
DROP TABLE part;
CREATE TABLE part (impostor int) USING relata;
INSERT INTO part VALUES (1);
SELECT events(:'frozen');
SELECT event ->> 'op' FROM (TABLE undropped EXCEPT SELECT * FROM relata.changes(:'frozen')) AS changed;

-- A dropped table is read under its last grants.  With no history left, only the logs remain.
CREATE ROLE regress_feed_follower;
CREATE TABLE granted (n int) USING relata;
CREATE TABLE unused (n int) USING relata;
GRANT SELECT ON granted, unused TO regress_feed_follower;
INSERT INTO granted VALUES (1);
SELECT relata.open_tail('granted') AS granted, relata.open_tail('unused') AS unused \gset
DROP TABLE granted, unused;
SELECT events(:'unused');
SET ROLE regress_feed_follower;
SELECT events(:'granted');
SELECT events(:'start');
SELECT events(:'unused');
RESET ROLE;
SELECT cursor AS dropped FROM relata.changes(:'granted') WHERE event ->> 'op' = 'caught_up' \gset
SELECT relata.purge(history) FROM relata.retired_tables WHERE table_name = 'public.granted';
SELECT events(:'dropped');
SELECT events(:'granted');
DROP OWNED BY regress_feed_follower;
DROP ROLE regress_feed_follower;
