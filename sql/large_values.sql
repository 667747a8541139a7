-- Versions of a row share a large value that did not change, and it goes with the last of them.
\pset tuples_only on
\pset format unaligned
ALTER DATABASE :"DBNAME" SET relata.disabled_tasks = 'compaction, retention';
CREATE FUNCTION noise(seed int, bytes int) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN (SELECT string_agg(md5(seed || ' ' || g), '' ORDER BY g) FROM generate_series(1, bytes / 32) g);
-- How many values history's TOAST table has.
CREATE FUNCTION stored(history regclass DEFAULT NULL, OUT count bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT count(DISTINCT chunk_id) FROM ' || (SELECT reltoastrelid::regclass FROM pg_class
        WHERE oid = coalesce(history, 'relata_history.doc_history')) INTO count;
END $$;
CREATE TABLE doc (id int PRIMARY KEY, hits int, body text, scan text) USING relata;
-- Each version's counter, and the seeds of its values.
CREATE FUNCTION seed(value text) RETURNS text LANGUAGE sql RETURN CASE WHEN value IS NULL THEN '-' ELSE
    coalesce((SELECT s::text FROM generate_series(1, 6) s WHERE value IN (noise(s, 8000), repeat(noise(s, 1600), 200))), '?') END;
CREATE FUNCTION versions() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('%s.%s:%s%s', id, hits, seed(body), seed(scan)), ' ' ORDER BY id, system_from)
    FROM doc WHERE relata.all_versions(doc) $$;
CREATE PROCEDURE hit(times int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. times LOOP
        UPDATE doc SET hits = hits + 1;
        COMMIT;
    END LOOP;
    PERFORM relata.wait_stable();
END $$;

-- One value is stored as it is, and one compressed.  A change to one leaves the other shared.
INSERT INTO doc VALUES (1, 0, noise(1, 8000), repeat(noise(2, 1600), 200));
CALL hit(3);
SELECT stored();
UPDATE doc SET body = noise(3, 8000), hits = 4;
CALL hit(2);
SELECT stored(), versions();

-- History that is written before the commit shares too, and a rollback takes nothing away.
BEGIN;
UPDATE doc SET hits = 7;
SAVEPOINT s;
SELECT stored(), versions();
ROLLBACK TO s;
SELECT stored(), versions();
COMMIT;
SELECT FROM relata.wait_stable();
BEGIN;
SELECT relata.compact('doc');
SELECT stored();
ROLLBACK;
SELECT stored(), versions();

-- A copy of a version has values of its own, and a rewrite keeps each once.
CREATE TABLE backup AS TABLE relata_history.doc_history;
VACUUM FULL relata_history.doc_history;
SELECT stored(), stored('backup'), versions();

-- Compaction leaves what later versions need.
BEGIN;
UPDATE doc SET hits = 8;
SELECT count(*) FROM doc WHERE relata.all_versions(doc);
SELECT relata.compact('doc');
COMMIT;
SELECT stored(), versions();
SELECT FROM relata.wait_stable();
SELECT relata.compact('doc');
SELECT stored(), versions(), (SELECT string_agg(seed(body), '' ORDER BY hits) FROM backup);
CALL hit(3);
SELECT stored(), versions();
SELECT count(*) FROM relata.verify();

-- Erasing one column leaves the other, and erasing one row leaves an equal value of another.
SELECT FROM relata.forget_columns('doc', '{body}', reason => 'test');
SELECT stored(), versions();
INSERT INTO doc VALUES (2, 0, NULL, repeat(noise(2, 1600), 200));
CALL hit(3);
SELECT stored();
SELECT FROM relata.forget('doc', '{"id": 1}', 'test');
SELECT stored(), versions();

-- So does retention.
SELECT relata.configure('doc', retention => '0');
BEGIN;
UPDATE doc SET hits = hits + 1;
SELECT count(*) > 0 FROM doc WHERE relata.all_versions(doc);
SELECT relata.expire('doc');
COMMIT;
SELECT stored(), versions();
SELECT FROM relata.wait_stable();
SELECT relata.expire('doc');
SELECT stored(), versions();
CALL hit(2);

-- Changes of the table's shape.
ALTER TABLE doc ALTER hits TYPE bigint;
CALL hit(2);
ALTER TABLE doc ALTER scan SET STORAGE EXTERNAL;
UPDATE doc SET scan = scan || '', hits = hits + 1;
CALL hit(2);
SELECT stored(), versions();
DELETE FROM doc;
SELECT versions();
SELECT count(*) FROM relata.verify();
SELECT FROM relata.forget('doc', '{"id": 2}', 'test');
SELECT stored(), versions();

-- The WAL for a counter beside a megabyte, in an adopted table whose companion has whole rows.
CREATE TABLE page (id int, hits int, body text);
INSERT INTO page VALUES (1, 0, noise(1, 1 << 20));
SELECT relata.adopt('page');
CREATE TABLE cost (bytes numeric);
DO $$
DECLARE
    before pg_lsn;
    sizes numeric[];
BEGIN
    FOR i IN 1 .. 10 LOOP
        before := pg_current_wal_insert_lsn();
        UPDATE page SET hits = i;
        COMMIT;
        sizes := sizes || (pg_current_wal_insert_lsn() - before);
    END LOOP;
    INSERT INTO cost SELECT unnest(sizes);
END $$;
SELECT min(bytes) < 2000 FROM cost;
SELECT stored('relata_history.page_history'), count(*), count(DISTINCT md5(body)) FROM page WHERE relata.all_versions(page);
SELECT stored('relata_history.page_live'), (SELECT count(*) FROM relata.verify());

-- VACUUM FULL may compress a shared value to less than 2 kB.  It is still shared.
CREATE TABLE memo (id int PRIMARY KEY, hits int, body text, scan text, title text) USING relata;
ALTER TABLE memo ALTER body SET STORAGE EXTERNAL;
INSERT INTO memo VALUES (1, 0, NULL, noise(2, 8000), noise(3, 960));
UPDATE memo SET hits = 1, body = repeat(noise(1, 1280), 8);
UPDATE memo SET hits = 2;
UPDATE memo SET hits = 3;
VACUUM FULL relata_history.memo_history;
SELECT stored('relata_history.memo_history'), max(pg_column_size(body)) < 2000 FROM relata_history.memo_history;
SELECT FROM relata.wait_stable();
SELECT relata.compact('memo');
SELECT stored('relata_history.memo_history'), count(*) FROM memo
WHERE relata.all_versions(memo) AND body = repeat(noise(1, 1280), 8);
