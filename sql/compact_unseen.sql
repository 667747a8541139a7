-- Whatever reads or changes history works alike on versions that are in segments.
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention, compaction';
SET client_min_messages = warning;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\pset format unaligned
\pset tuples_only
\set SHOW_CONTEXT never
CREATE FUNCTION compact("table" regclass) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.wait_stable();
    RETURN relata.compact("table");
END $$;

CREATE TYPE grade AS ENUM ('low', 'high');
CREATE TYPE span AS (days int, since timestamptz);
CREATE TABLE rate (sku int, valid_from timestamptz, cents int, note text, g grade, s span, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE kept (name text, value text);
INSERT INTO kept VALUES ('tail', relata.open_tail('rate'));
SET relata.source = 'list';
INSERT INTO rate (sku, valid_from, cents, note, g, s) SELECT n, '2020-01-01', n * 10, 'n' || n, 'low', (n, '2001-01-01')::span FROM generate_series(1, 4) n;
INSERT INTO kept VALUES ('time', relata.wait_stable());
INSERT INTO kept SELECT 'ref', relata.provenance() -> 0 ->> 'ref' FROM rate WHERE sku = 1;
INSERT INTO kept VALUES ('snapshot', relata.open_snapshot('rate'));
SELECT seq FROM relata.exhibit_add('prices', 'SELECT sku, cents FROM rate');
SET relata.source = 'clerk';
UPDATE rate SET cents = cents + 1, g = 'high' WHERE sku <= 2;
UPDATE rate SET cents = 0 WHERE sku = 1 AND relata.portion('2020-03-01', '2020-06-01');
DELETE FROM rate WHERE sku = 3;
RESET relata.source;
INSERT INTO kept VALUES ('checkpoint', relata.checkpoint());
CREATE FUNCTION kept(name text) RETURNS text LANGUAGE sql STABLE AS $$ SELECT value FROM kept WHERE name = $1 $$;
INSERT INTO kept VALUES ('history', relata.open_snapshot('rate', history => true));

-- The server's to_jsonb() reads the names of a nested row from a cache entry that a flush frees.
CREATE FUNCTION seen() RETURNS TABLE (way text, item text) LANGUAGE sql AS $$
    SELECT 'query', (to_json(r)::jsonb - '_relata', relata.is_live(r), relata.provenance())::text FROM rate r
    UNION ALL SELECT 'as of', (to_json(r)::jsonb - '_relata')::text FROM rate r WHERE relata.as_of(r, '2020-04-01', kept('time')::timestamptz)
    UNION ALL SELECT 'versions', v::text FROM relata.versions('rate') v
    UNION ALL SELECT feed, (c.n, c.event)::text FROM unnest('{tail,snapshot,history}'::text[]) feed,
        relata.changes(kept(feed)) WITH ORDINALITY c (cursor, event, n) WHERE c.event ->> 'kind' IS DISTINCT FROM 'watermark'
    UNION ALL SELECT 'proof', relata.prove(kept('ref'), kept('checkpoint'))
    UNION ALL SELECT 'lineage', l::text FROM (SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM rate) r, relata.lineage(r.ref) l
    UNION ALL SELECT 'exhibit', e::text FROM relata.explain_replay('prices') e
$$;

-- Compare segments with the heap, which is all that there was before them.
CREATE FUNCTION compare(OUT compacted bigint, OUT ways bigint, OUT differences text, OUT faults bigint, OUT exhibit text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.wait_stable();
    CREATE TEMP TABLE as_found AS SELECT * FROM seen();
    PERFORM relata.decompact('rate');
    CREATE TEMP TABLE in_heap AS SELECT * FROM seen();
    compacted := relata.compact('rate');
    CREATE TEMP TABLE in_segments AS SELECT * FROM seen();
    SELECT count(DISTINCT way) INTO ways FROM in_heap;
    SELECT string_agg(d::text, E'\n') INTO differences FROM (
        (TABLE in_heap EXCEPT ALL TABLE in_segments) UNION ALL (TABLE in_segments EXCEPT ALL TABLE in_heap)
        UNION ALL (TABLE in_heap EXCEPT ALL TABLE as_found) UNION ALL (TABLE as_found EXCEPT ALL TABLE in_heap)) d;
    SELECT count(*) INTO faults FROM relata.verify(kept('checkpoint'));
    SELECT status INTO exhibit FROM relata.explain_replay('prices');
    DROP TABLE as_found, in_heap, in_segments;
END $$;
SELECT * FROM compare();

-- A portion write finds a row that was ended, and whose earlier version is compacted.
UPDATE rate SET cents = 7 WHERE sku = 3 AND relata.portion('2020-02-01', '2020-03-01');
SELECT cents, valid_from::date FROM rate r WHERE sku = 3 AND relata.as_of(r, '2020-02-15');
SELECT * FROM compare();

-- With writes in between: add a column, retype one, drop one, and use its name again.
ALTER TABLE rate ADD tax int DEFAULT 5;
UPDATE rate SET tax = 6 WHERE sku = 2;
SELECT * FROM compare();
ALTER TABLE rate ALTER note TYPE varchar(20), ALTER tax TYPE numeric USING tax / 100.0;
UPDATE rate SET tax = 0.07 WHERE sku = 2;
SELECT * FROM compare();
ALTER TABLE rate DROP note;
ALTER TABLE rate ADD note date;
UPDATE rate SET note = '2020-02-02' WHERE sku = 2;
SELECT * FROM compare();
SELECT count(note) FROM rate;
SELECT DISTINCT v ->> 'note' FROM relata.versions('rate') v WHERE v ->> 'sku' = '2' ORDER BY 1;

-- The types of dropped columns can go.
ALTER TABLE rate DROP g, DROP s;
DROP TYPE grade, span;
ALTER TABLE rate RENAME tax TO duty;
SELECT * FROM compare();
SELECT DISTINCT v ->> 'g', v ->> 's' FROM relata.versions('rate') v WHERE v ->> 'sku' = '2' ORDER BY 1;
SELECT count(*) FROM relata.verify(relata.checkpoint());

-- An import can be compacted in its own transaction.
CREATE TABLE source (id int, n int, system_from timestamptz, system_to timestamptz);
INSERT INTO source VALUES (1, 10, '1990-01-01', '1995-01-01'), (1, 11, '1995-01-01', '2000-01-01'), (1, 12, '2000-01-01', now() - interval '1 day'),
    (1, 13, now() - interval '1 day', NULL), (2, 20, '1990-01-01', '1999-01-01');
CREATE TABLE old (id int PRIMARY KEY, n int) USING relata;
BEGIN;
SELECT relata.import('old', 'source');
SELECT relata.compact('old');
COMMIT;
SELECT relata.checkpoint() AS imported \gset

-- A table whose versions are all in segments is not taken for an empty one.
CREATE TABLE gone (id int PRIMARY KEY, n int) USING relata;
DELETE FROM source WHERE id = 1;
SELECT relata.import('gone', 'source');
SELECT compact('gone');
VACUUM gone, relata_history.gone_history;
SELECT relata.import('gone', 'source');
SELECT count(*) FROM gone;

-- A key that did not hold in the compacted past does not hide a version.
CREATE TABLE keyless (id int, n int) USING relata;
INSERT INTO keyless VALUES (1, 1), (1, 2);
SELECT relata.wait_stable() AS twice \gset
UPDATE keyless SET id = n;
SELECT compact('keyless');
ALTER TABLE keyless ADD PRIMARY KEY (id);
SELECT relata.decompact('keyless');
SET enable_seqscan = off;
SELECT n FROM keyless k WHERE id = 1 AND relata.as_of_system(k, :'twice') ORDER BY n;
RESET enable_seqscan;

-- Retention takes some of a segment's versions, and purge takes all.
SELECT relata.configure('old', retention => '1 year');
SELECT relata.expire('old');
SELECT n FROM old ORDER BY n;
SELECT segments, compacted_versions FROM relata.storage WHERE table_name = 'old'::regclass;
SELECT count(*) FROM relata.verify(:'imported');
SELECT relata.purge('old');
SELECT segments, compacted_versions FROM relata.storage WHERE table_name = 'old'::regclass;

-- A retired table keeps its segments, can be compacted, and loses them when it is purged.
CREATE TYPE shade AS ENUM ('dark', 'light');
CREATE TABLE lamp (id int, s shade) USING relata;
INSERT INTO lamp VALUES (1, 'dark');
UPDATE lamp SET s = 'light';
SELECT compact('lamp');
ALTER TABLE lamp RENAME TO light;
DROP TABLE light;
DROP TYPE shade;
SELECT compact(relata.find('light'));
SELECT v ->> 's' FROM relata.versions('light') v ORDER BY 1;
SELECT s FROM relata_history.light_history WHERE s = 'dark';
SELECT retired, compacted_versions, segments_relation FROM relata.storage WHERE table_name = relata.find('light');
SELECT relata.purge('light');
SELECT count(*) FROM pg_class WHERE relname ~ '^(lamp|light)';
SELECT count(*) FROM relata.verify(relata.checkpoint());

-- A partition that is detached leaves its compacted past behind.
CREATE TABLE parted (id int, n int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE high (n int, id int);
ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
SELECT relata.adopt('parted', reads => 'all');
INSERT INTO parted VALUES (1, 1), (11, 2);
UPDATE parted SET id = 12 - id, n = n + 10;
SELECT compact('parted');
SELECT id, n FROM high ORDER BY n;
ALTER TABLE parted ALTER n TYPE text;
SELECT compact('parted');
ALTER TABLE parted DETACH PARTITION high;
SELECT id, n FROM parted WHERE id > 10 ORDER BY n;
SELECT count(*) FROM relata.verify(relata.checkpoint());

-- Rights and row security cover segments, and only the owner compacts.
CREATE ROLE regress_compact_owner;
CREATE ROLE regress_compact_reader;
GRANT CREATE ON SCHEMA public TO regress_compact_owner;
SET ROLE regress_compact_owner;
CREATE TABLE memo (id int, secret text) USING relata;
INSERT INTO memo VALUES (1, 'a'), (2, 'b');
UPDATE memo SET secret = 'c';
ALTER TABLE memo ENABLE ROW LEVEL SECURITY;
CREATE POLICY first ON memo USING (id = 1);
GRANT SELECT (id) ON memo TO regress_compact_reader;
SELECT compact('memo');
SET ROLE regress_compact_reader;
SELECT id FROM memo;
SELECT id FROM memo WHERE secret = 'a';
SELECT count(*) FROM relata_history.memo_segments;
SELECT count(*) FROM relata.segment_columns('memo');
SELECT relata.compact('memo');
SELECT relata.decompact('memo');
SELECT compacted_versions FROM relata.storage WHERE table_name = 'memo'::regclass;
SET ROLE regress_compact_owner;
DELETE FROM relata_history.memo_segments;
TRUNCATE relata_history.memo_segments;
DROP TABLE relata_history.memo_segments;
ALTER TABLE relata_history.memo_segments DROP data;
RESET ROLE;
DROP OWNED BY regress_compact_owner, regress_compact_reader;
DROP ROLE regress_compact_owner, regress_compact_reader;
