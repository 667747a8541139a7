-- Segments give their first rows in order, and ranges of any type, without being read whole.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
SET debug_discard_caches = 0; -- too slow for these loops
SET jit = off;
SET max_parallel_workers_per_gather = 0;
\pset format unaligned
\pset tuples_only

-- An order that is not that of the bytes, where the server has one.
DO $$ BEGIN
    CREATE COLLATION human (provider = icu, locale = 'en-u-kn');
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION human FROM "C";
    CREATE COLLATION caseless FROM "C";
END $$;
CREATE TYPE size AS ENUM ('small', 'medium', 'large');
CREATE DOMAIN label AS text;

-- "name" follows the order of the rows under its collation, and "hash" has none.
CREATE TABLE item (id int PRIMARY KEY, name text COLLATE human, hash varchar, word label COLLATE caseless, code char(3), uid uuid,
    price numeric, weight float8, day date, size size, rare int, turn int) USING relata;
CREATE INDEX ON item (hash);
CREATE INDEX ON item (day);
CREATE FUNCTION fill(target regclass, first int, last int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        INSERT INTO %s (id, name, hash, word, code, uid, price, weight, day, size, rare, turn)
        SELECT n, 'item ' || lpad(n::text, 5, '0'), md5(n::text), ('{a,B,b,A,c,Z}'::text[])[n %% 7] || n %% 50, n %% 90,
            md5(n || 'u')::uuid, nullif(n %% 1000, 7) / 8.0, CASE n %% 500 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' ELSE sin(n)::float8 END,
            date '2020-01-01' + n * 7919 %% 1000, (enum_range(NULL::size))[n %% 4], CASE WHEN n > 2500 AND n %% 9 = 0 THEN -n END, 0
        FROM generate_series($1, $2) n
    $sql$, target) USING first, last;
END $$;

-- With so little memory, a segment has a few hundred versions.
SET maintenance_work_mem = '1MB';
CREATE FUNCTION squeeze(target regclass) RETURNS boolean LANGUAGE sql
RETURN relata.wait_stable() IS NOT NULL AND relata.compact(target) >= 0;
SELECT fill('item', 1, 3000);
UPDATE item SET turn = 1;
UPDATE item SET turn = 2, hash = md5(hash) WHERE id % 3 = 0;
SELECT squeeze('item');
SELECT segments > 5, compacted_versions FROM relata.storage WHERE table_name = 'item'::regclass;

CREATE FUNCTION segment_scan(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "RelataSegments")');
END $$;

-- The queries that give other rows without relata's scans.  Each is repeated, since a session learns from them.
CREATE FUNCTION differences(queries text[], repeats int) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    query text;
    expected text;
    found text;
BEGIN
    FOREACH query IN ARRAY queries LOOP
        query := format('SELECT array_agg(q)::text FROM (%s) q', query);
        SET LOCAL relata.enable_custom_scans = off;
        EXECUTE query INTO expected;
        SET LOCAL relata.enable_custom_scans = on;
        FOR n IN 1 .. repeats LOOP
            EXECUTE query INTO found;
            IF found IS DISTINCT FROM expected OR expected IS NULL THEN
                RETURN NEXT query;
                EXIT;
            END IF;
        END LOOP;
    END LOOP;
END $$;
CREATE FUNCTION ordered(source text, keys text[]) RETURNS text[] LANGUAGE sql
RETURN (SELECT array_agg(format('SELECT id, turn, hash FROM %s ORDER BY %s %s, id, turn DESC LIMIT %s', source, key, direction, count))
        FROM unnest(keys) key,
            (VALUES ('', 7), ('DESC', 1), ('NULLS FIRST', 300), ('DESC NULLS LAST', 150)) o (direction, count));
CREATE FUNCTION ranges(source text) RETURNS text[] LANGUAGE sql
RETURN (SELECT array_agg(format('SELECT count(*), sum(id * 3 + turn) FROM %s AND %s HAVING count(*) > 0', source, condition))
        FROM unnest(ARRAY[$$hash >= 'a' AND hash < 'ab'$$, $$hash COLLATE human BETWEEN '1' AND '40'$$, $$hash LIKE 'c_%3'$$,
            $$name > 'item 00990' AND name <= 'item 01010'$$, $$name ~ '^item 010.5'$$, $$word <= 'b1' AND word > 'A4'$$,
            $$code < '2' AND turn = 0$$, $$uid > ANY ('{ff000000-0000-0000-0000-000000000000,NULL}')$$, 'price BETWEEN 0.5 AND 1',
            'weight >= 0.999', 'weight <= 0::float4 AND weight > -0.01', $$size > 'small' AND id < 40$$,
            $$day BETWEEN '2021-01-01' AND '2021-01-05'$$, $$day < timestamp '2020-01-03 12:00'$$]) condition);

SELECT differences(ordered('item', '{id, name, "name COLLATE \"C\"", hash, word, code, uid, price, weight, day, size, rare, system_from, _row_id}'), 2);
SELECT differences(ranges('item WHERE true'), 10);

-- Again, now that the session has the values sorted; and with conditions, which make it take more slices.
SELECT differences(ordered('item WHERE id % 11 = 0 AND turn < 2', '{id, hash, price, day, rare}'), 1);
SELECT differences(ordered($$item WHERE size = 'large' AND hash > '8'$$, '{name, hash}'), 1);
SELECT differences(ordered('item WHERE id = 33', '{system_from}'), 1);
SELECT differences(ARRAY['SELECT min(id), max(hash), min(rare), max(price) FROM item',
    'SELECT k, l.* FROM generate_series(0, 3000, 250) k, LATERAL (SELECT id, turn FROM item WHERE id > k ORDER BY id, turn LIMIT 3) l',
    'SELECT id, turn FROM item ORDER BY id DESC, turn + 0 OFFSET 900 LIMIT 3'], 1);

-- Few segments are read.  The first query of a text's order reads them all, to learn where each begins and ends.
SELECT query, scan -> 'Ordered By', (scan -> 'Segments Read')::int <= 2
FROM unnest(ARRAY['SELECT * FROM item ORDER BY id LIMIT 10', 'SELECT * FROM item ORDER BY id DESC, turn LIMIT 10',
    'SELECT * FROM item ORDER BY name DESC LIMIT 10', 'SELECT max(id) FROM item', 'SELECT * FROM item ORDER BY id',
    $$SELECT * FROM item WHERE name BETWEEN 'item 00100' AND 'item 00110'$$, $$SELECT * FROM item WHERE name LIKE 'item 0010%'$$]) query,
    segment_scan(query) scan;

-- What the session has learned is not taken for the segments that replace those, or that follow them.
SELECT relata.forget('item', '{"id": 3000}', reason => 'request 1') IS NOT NULL;
SELECT fill('item', -40, 0);
UPDATE item SET turn = 3, name = 'a' || name WHERE id % 500 <= 0;
SELECT squeeze('item');
ALTER TABLE item ADD COLUMN added text DEFAULT 'old', ADD COLUMN blank int;
UPDATE item SET turn = 4, added = 'new', blank = id WHERE id < 20;
UPDATE item SET turn = 5, added = 'plain' WHERE id < 10;
SELECT squeeze('item');
SELECT differences(ordered('item', '{id, name, hash, added, blank}'), 2);
SELECT differences(ranges('item WHERE true') || $$SELECT count(*) FROM item WHERE added >= 'old'$$::text, 2);

-- Nor is what it has learned of a column that was rolled back taken for the next one that is added.
BEGIN;
ALTER TABLE item ADD COLUMN retried text, ADD COLUMN again int;
SELECT differences(ordered('item', '{retried, again}') || $$SELECT count(*) FROM item WHERE retried >= 'a' AND again = 5$$::text, 1);
ROLLBACK;
ALTER TABLE item ADD COLUMN retried text DEFAULT 'old', ADD COLUMN again int DEFAULT 5;
SELECT count(*) = (SELECT count(*) FROM item WHERE retried >= 'a'), count(*) = (SELECT count(*) FROM item WHERE again = 5) FROM item;
SELECT differences(ordered('item', '{retried, again}'), 1);

-- With little memory, and in parallel, where the workers have learned nothing.
SET work_mem = '64kB';
SELECT differences(ordered('item WHERE id % 40 = 0', '{id, hash}'), 1);
RESET work_mem;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT differences(ARRAY[$$SELECT count(*), sum(id) FROM item WHERE name > 'item 01500' AND md5(repeat(hash, 50)) <> ''$$], 3);
SET max_parallel_workers_per_gather = 0;

-- A partitioned table, and one that was adopted without relata's columns.
CREATE TABLE plain AS SELECT id, name, hash, word, code, uid, price, weight, day, size, rare, turn FROM item WHERE false;
CREATE TABLE spread (LIKE plain, PRIMARY KEY (id)) PARTITION BY HASH (id);
CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE plain ADD PRIMARY KEY (id);
SELECT relata.adopt('plain'), relata.adopt('spread');
SELECT fill('plain', 1, 1200), fill('spread', 1, 1200);
SELECT clock_timestamp() AS before \gset
UPDATE plain SET turn = 1;
UPDATE spread SET turn = 1, id = id + 5000 * (id % 2);
SELECT squeeze('plain'), squeeze('spread');
SELECT differences(ordered(source, '{id, hash}') || ranges(source), 2)
FROM unnest(ARRAY['plain t WHERE relata.all_versions(t)', format('spread t WHERE relata.as_of_system(t, %L)', :'before'),
    'spread_1 t WHERE relata.all_versions(t)']) source;
SELECT segment_scan(format('SELECT id FROM %s t WHERE relata.all_versions(t) ORDER BY id LIMIT 1', name)) -> 'Ordered By'
FROM unnest('{plain, spread, spread_1}'::text[]) name;

-- A join on times visits the same segments for each row, and fetches them only once or twice.
CREATE FUNCTION fetches(segments regclass, query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_stat_get_xact_blocks_fetched(segments);
BEGIN
    EXECUTE query;
    RETURN pg_stat_get_xact_blocks_fetched(segments) - before;
END $$;
CREATE TABLE revisions AS
SELECT place, timestamptz '2020-01-01' + week * interval '7 days' AS valid_from, timestamptz '2020-01-08' + week * interval '7 days' AS valid_to,
    place * week + revision AS cases, timestamptz '2020-01-09' + (week + revision) * interval '7 days' AS system_from,
    timestamptz '2020-01-16' + (week + revision) * interval '7 days' AS system_to
FROM generate_series(1, 10) place, generate_series(0, 59) week, generate_series(0, 4) revision;
CREATE TABLE report (place int, cases int, PRIMARY KEY (place, valid_from)) USING relata;
SELECT relata.import('report', 'revisions');
SELECT squeeze('report');
\set join 'SELECT d, (SELECT sum(cases) FROM report r WHERE relata.as_of(r, d - interval ''15 days'', d)) FROM generate_series(timestamptz ''2020-02-01'', ''2021-03-01'', ''7 days'') d'
SELECT fetches('relata_history.report_segments', :'join') BETWEEN 1 AND 40;
SELECT differences(ARRAY[:'join'], 1);

-- One row's commits are read from the feed, and its lineage is followed, without fetching its segments again and again.
CREATE TABLE counter (id int PRIMARY KEY, n int) USING relata;
INSERT INTO counter SELECT generate_series(1, 200), 0;
SELECT format('SELECT * FROM relata.changes(%L, 3000)', relata.open_tail('counter')) AS feed \gset
SET synchronous_commit = off;
DO $$ BEGIN
    FOR i IN 1 .. 600 LOOP
        UPDATE counter SET n = i WHERE id = CASE WHEN i % 20 = 0 THEN i / 20 + 1 ELSE 1 END;
        COMMIT;
    END LOOP;
END $$;
SELECT format('SELECT * FROM relata.lineage(%L)', relata.provenance() -> 0 ->> 'ref') AS lineage FROM ONLY counter c WHERE id = 1 \gset
SELECT squeeze('counter');
SELECT fetches('relata_history.counter_segments', :'feed') BETWEEN 1 AND 40, count(*) FROM (:feed) f;
SELECT fetches('relata_history.counter_segments', :'lineage') BETWEEN 1 AND 40, count(*) FROM (:lineage) l;

-- They skip the row's dead index entries, and still find its later versions in history.
UPDATE counter SET n = -1 WHERE id = 1;
UPDATE counter SET n = -2 WHERE id = 1;
SELECT format('SELECT * FROM relata.lineage(%L)', relata.provenance() -> 0 ->> 'ref') AS lineage FROM ONLY counter c WHERE id = 1 \gset
SELECT relata.wait_stable() IS NOT NULL;
SELECT (SELECT count(*) FROM (:feed) f), (SELECT count(*) FROM (:lineage) l);
