-- The scan of segments reads no more than it must, and says what it skipped.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
\pset format unaligned
\pset tuples_only

-- 200 keys, in no order, with a version for each of 300 days.
CREATE TABLE plain AS
SELECT md5(k::text) AS id, k, d AS day, k * 1000 + d / 10 AS n, timestamptz '2000-01-01' + d * interval '1 day' AS valid_from,
    timestamptz '2000-01-02' + d * interval '1 day' AS valid_to,
    timestamptz '2010-01-01' + d * interval '1 day' AS system_from, timestamptz '2010-01-02' + d * interval '1 day' AS system_to
FROM generate_series(0, 299) d, generate_series(1, 200) k;
CREATE TABLE reading (id text PRIMARY KEY, k int, day int, n int) USING relata;
SET debug_discard_caches = 0; -- too slow for so many rows
SELECT relata.import('reading', 'plain');
SELECT relata.compact('reading');
VACUUM ANALYZE;
RESET debug_discard_caches;
-- A worker's snapshot or lock may have kept VACUUM from giving the space back.
\set ECHO none
SELECT 'DO $$ BEGIN PERFORM pg_sleep(1); END $$', 'VACUUM ANALYZE' FROM relata.storage, generate_series(1, 10) WHERE history_bytes >= 200000 \gexec
\set ECHO all
SELECT segments, compacted_versions, history_bytes < 200000, backlog_bytes FROM relata.storage WHERE table_name = 'reading'::regclass;

CREATE FUNCTION scan(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    plan := jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "RelataSegments")');
    RETURN format('read %s, zone %s, bloom %s, parallel %s', plan -> 'Segments Read', plan -> 'Segments Skipped by Zone Map',
                  plan -> 'Segments Skipped by Bloom Filter', plan -> 'Parallel Aware');
END $$;
CREATE FUNCTION try(condition text, OUT rows bigint, OUT same boolean, OUT scan text) LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT count(*), sum(n) FROM %s WHERE ' || replace(condition, '%', '%%');
BEGIN
    EXECUTE format('SELECT a.count, a IS NOT DISTINCT FROM b FROM (%s) a, (%s) b', format(query, 'reading'), format(query, 'plain')) INTO rows, same;
    scan := scan(format(query, 'reading'));
END $$;
SET max_parallel_workers_per_gather = 0;
SELECT * FROM try('true');
SELECT * FROM try($$system_from <= '2010-03-01' AND system_to > '2010-03-01'$$);
SELECT * FROM try($$valid_from <= '2000-03-01' AND valid_to > '2000-03-01'$$);
SELECT * FROM try($$system_to < '2001-01-01'$$);
SELECT * FROM try($$id = md5('77')$$);
SELECT * FROM try($$id = md5('none')$$);
SELECT * FROM try($$id IN (md5('77'), md5('78')) AND day < 20$$);
SELECT * FROM try('n = 77500');
SELECT * FROM try('n = 77005 OR day = 3');
SELECT * FROM try('n > ANY (ARRAY[199000, 150000, NULL])');
SELECT scan($$SELECT n FROM reading r WHERE relata.as_of(r, '2000-03-01', '2010-03-01')$$);
DO $$
DECLARE
    line text;
BEGIN
    FOR line IN EXPLAIN (ANALYZE, BUFFERS OFF) SELECT n FROM relata_history.reading_history WHERE day = 3 AND n % 2 = 1 LOOP
        CONTINUE WHEN line !~ '^ *(Segments|Rows Removed)';
        RAISE WARNING '%', trim(line);
    END LOOP;
END $$;

-- A lookup finds its stretch of a segment, and gives the same from memory, with other columns too.
CREATE TABLE keyed (id int PRIMARY KEY, code char(4), word text, uid uuid, note text, turn int) USING relata;
INSERT INTO keyed SELECT n, n % 700, (n % 500) || repeat(' ', n % 2), md5(n::text)::uuid, nullif(n % 3, 0), 0 FROM generate_series(-1500, 1500) n;
SET debug_discard_caches = 0; -- too slow for so many rows
UPDATE keyed SET turn = 1;
UPDATE keyed SET turn = 2 WHERE id > 0;
UPDATE keyed SET turn = 3, note = 'x' WHERE id % 7 = 0;
RESET debug_discard_caches;
CREATE TABLE keyed_copy AS TABLE keyed;
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.compact('keyed');
CREATE FUNCTION look_up(condition text, OUT rows bigint, OUT same boolean) LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT count(*), array_agg(%1$s ORDER BY %1$s)::text FROM %2$s t WHERE %3$s';
    shown text;
    agrees boolean;
BEGIN
    same := true;
    FOREACH shown IN ARRAY '{turn, turn, system_to, t::text}'::text[] LOOP
        EXECUTE format('SELECT a.count, a IS NOT DISTINCT FROM b FROM (%s) a, (%s) b',
                       format(query, shown, 'keyed', condition), format(query, shown, 'keyed_copy', condition)) INTO rows, agrees;
        same := same AND agrees;
    END LOOP;
END $$;
SET debug_discard_caches = 0; -- too slow for this loop
SELECT condition, l.* FROM unnest(ARRAY['id = -1500', 'id = 1500', 'id = 7', 'id = 7::bigint', 'id = 5000000000', $$code = '12'$$,
    $$word = '13'$$, $$word = '13 '$$, $$word = ''$$, $$uid = md5('21')::uuid$$, $$note = '1'$$, $$note = 'x' AND id < 0$$, 'turn = 2',
    '_row_id = (SELECT max(_row_id) FROM ONLY keyed)', $$id = 14 AND system_to < 'infinity'$$]) condition, look_up(condition) l;
RESET debug_discard_caches;
VACUUM FULL relata_history.keyed_segments;
SELECT * FROM look_up('id = 7');

-- A join gives each key to the scan.
CREATE TABLE wanted AS SELECT md5(k::text) AS id FROM generate_series(1, 2) k;
ANALYZE wanted;
SELECT scan('SELECT n FROM wanted JOIN reading USING (id)');
SELECT count(*) FROM wanted JOIN reading USING (id);

-- In parallel, each segment is read once.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM try('n % 7 = 0');
SELECT * FROM try('day >= 100');
RESET ALL;
SET client_min_messages = warning;

-- Damage is an error that names the segment, and only for those who need the damaged column.
CREATE FUNCTION damage(change text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    segments regclass := 'relata_history.reading_segments';
    method oid := (SELECT relam FROM pg_class WHERE oid = segments);
    result text;
BEGIN
    UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = segments;
    EXECUTE format('UPDATE %s SET %s WHERE segment = 2', segments, change);
    UPDATE pg_class SET relam = method WHERE oid = segments;
    EXECUTE query INTO result;
    RAISE '%', result;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT damage('data = set_bit(data, 3, 1 - get_bit(data, 3))', 'SELECT count(r.*) FROM reading r');
SELECT damage('data = set_bit(data, 3, 1 - get_bit(data, 3))', 'SELECT count(n) FROM reading');
SELECT damage('data = set_bit(data, 3, 1 - get_bit(data, 3))', $$SELECT count(*) FROM relata.versions('reading')$$);
SELECT damage('data = set_byte(data, length(data) - 1, 255 - get_byte(data, length(data) - 1))', $$SELECT count(*) FROM relata.segment_columns('reading')$$);
SELECT damage('data = substr(data, 2)', 'SELECT count(n) FROM reading');
SELECT damage('data = NULL', 'SELECT count(n) FROM reading');
SELECT damage('header = set_bit(header, 90, 1 - get_bit(header, 90))', 'SELECT count(n) FROM reading');
SELECT damage($$header = ''$$, 'SELECT count(n) FROM reading');
SELECT damage('(header, data) = (SELECT header, data FROM relata_history.reading_segments WHERE segment = 3)', 'SELECT count(n) FROM reading');
SELECT damage('segment = 1000', 'SELECT count(n) FROM reading');

-- 300 columns, in the least memory.
SELECT format('CREATE TABLE wide (id int PRIMARY KEY, %s) USING relata', string_agg(format('c%s %s DEFAULT %1$s', c, ('{int,text,numeric}'::text[])[c % 3 + 1]), ', ')) AS statement
FROM generate_series(1, 300) c \gset
:statement;
INSERT INTO wide (id) SELECT generate_series(1, 100);
UPDATE wide SET c1 = id, c300 = NULL;
UPDATE wide SET c299 = id / 4.0;
UPDATE wide SET c150 = -id;
SELECT relata.wait_stable() IS NOT NULL;
SELECT md5(string_agg(w::text, '' ORDER BY id, system_from)) AS before FROM wide w \gset
SET maintenance_work_mem = '1MB';
SELECT relata.compact('wide');
RESET maintenance_work_mem;
SELECT md5(string_agg(w::text, '' ORDER BY id, system_from)) = :'before' FROM wide w;
SELECT id FROM wide WHERE c299 = 2.5 AND c300 IS NULL AND c150 > 0;

-- 5 MB of text that 100 updates leave alone is stored about once.
CREATE TABLE book (id int PRIMARY KEY, body text, reads int) USING relata;
ALTER TABLE book ALTER body SET STORAGE EXTERNAL;
INSERT INTO book SELECT 1, string_agg(md5(n::text), ''), 0 FROM generate_series(1, 163840) n;
SELECT md5(body) AS body FROM book \gset
SET debug_discard_caches = 0; -- too slow for this loop
DO $$ BEGIN FOR i IN 1 .. 100 LOOP UPDATE book SET reads = i; COMMIT; END LOOP; END $$;
RESET debug_discard_caches;
DELETE FROM book;
SELECT relata.wait_stable() IS NOT NULL;
VACUUM;
SELECT relata.compact('book');
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'relata_history.book_history'::regclass \gset
SELECT count(*), bool_and(md5(body) = :'body') FROM book WHERE reads % 25 = 0;
SELECT segments, round(segment_bytes / 5e6), (SELECT count(DISTINCT chunk_id) FROM :toast) FROM relata.storage WHERE table_name = 'book'::regclass;
