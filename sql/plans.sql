-- With no index made by the user, selective questions read little of history.
SET TimeZone = 'UTC';
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SET debug_discard_caches = 0; -- pages of the catalogs would be counted
CREATE TABLE reading (id int PRIMARY KEY, code text UNIQUE, site int, slot int, value int, UNIQUE (site, slot)) USING relata;

-- 2,000 rows of 30 versions, a day apart; and one of 3,000 versions.
CREATE VIEW source AS
SELECT id, 'k' || id AS code, id / 10 AS site, id % 10 AS slot, n AS value,
    timestamptz '2020-01-01' + step * n AS system_from, CASE WHEN n < last THEN timestamptz '2020-01-01' + step * (n + 1) END AS system_to
FROM (SELECT id, 29, interval '1 day' FROM generate_series(1, 2000) id UNION ALL SELECT 0, 2999, interval '10 minutes') AS r (id, last, step),
    generate_series(0, last) n;
SELECT relata.import('reading', 'source');
SELECT relata.last_commit_time() + interval '1 microsecond' AS imported \gset
UPDATE reading SET value = -1 WHERE id = 7;
DELETE FROM reading WHERE id = 8;
INSERT INTO reading (id) VALUES (9999);

-- How each relation is scanned, the rows found, and whether under a tenth of history was read.
CREATE FUNCTION how(query text, OUT scans text, OUT matches int, OUT little boolean) LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT json) ' || query INTO plan;
    SELECT string_agg(concat_ws(' by ', coalesce(node ->> 'Custom Plan Provider',
                CASE WHEN node ->> 'Node Type' = 'Seq Scan' THEN 'sequential' ELSE 'index' END), node ->> 'Rows Found By'), ' + '),
        coalesce(sum((node -> 'Shared Hit Blocks')::int + (node -> 'Shared Read Blocks')::int) FILTER (WHERE node ->> 'Relation Name' ~ 'history'), 0)
            < pg_relation_size('relata_history.reading_history') / 8192 / 10
    INTO scans, little FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Relation Name"))') node;
    matches := (plan #> '{0,Plan,Actual Rows}')::numeric;
END $$;
CREATE TABLE question (name text, query text);
INSERT INTO question VALUES
    ('history of a key', 'id = 5'),
    ('history of a text key', $$code = 'k5'$$),
    ('history of a composite key', 'site = 5 AND slot = 5'),
    ('past of a key', $$id = 0 AND relata.as_of_system(r, '2020-01-02')$$),
    ('past of a text key', $$code = 'k0' AND relata.as_of_system(r, '2020-01-02')$$),
    ('past of a composite key', $$site = 0 AND slot = 0 AND relata.system_between(r, '2020-01-02', '2020-01-02 00:25')$$),
    ('past of a deleted key', $$id = 8 AND relata.as_of_system(r, now())$$),
    ('early system time', $$relata.as_of_system(r, '2020-01-01')$$),
    ('middle system time', $$relata.as_of_system(r, '2020-01-15')$$),
    ('valid time', $$relata.as_of(r, '2020-01-15')$$),
    ('now', 'relata.as_of_current(r)'),
    ('recent changes', format('system_from >= %L', :'imported'));
SELECT name, h.* FROM question, how('SELECT * FROM reading r WHERE ' || query) h;
ANALYZE;
SELECT name, h.* FROM question, how('SELECT * FROM reading r WHERE ' || query) h;

-- The custom scans can be turned off, for tests that compare the answers.
SET relata.enable_custom_scans = off;
SELECT name, scans ~ 'Relata' AS custom, matches FROM question, how('SELECT * FROM reading r WHERE ' || query)
WHERE name IN ('past of a key', 'recent changes');
RESET relata.enable_custom_scans;

-- A probe for each outer row.
SELECT * FROM how($$SELECT * FROM generate_series(1, 3) n JOIN reading r ON id = n - 1 AND relata.as_of_system(r, '2020-01-01'::timestamptz + n * interval '1 day')$$);

-- The commit log has neither imported rows nor this transaction's own.
SELECT * FROM how($$SELECT * FROM ONLY reading WHERE system_from > '2020-01-25'$$);
BEGIN;
UPDATE reading SET value = -1 WHERE id = 9;
SELECT * FROM how(format('SELECT * FROM ONLY reading WHERE system_from >= %L', :'imported'));
ROLLBACK;

-- History that ordinary writes append is skipped too, without waiting for VACUUM.
SELECT 'UPDATE reading SET value = value + 1' FROM generate_series(1, 4) \gexec
SELECT * FROM how(format('SELECT * FROM reading r WHERE relata.as_of_system(r, %L)', '2020-01-03'));

-- A key that is newer than history gets no probe where it did not hold.
CREATE TABLE twin (name text, n int) USING relata;
INSERT INTO twin VALUES ('a', 1), ('a', 2);
SELECT relata.last_commit_time() AS both \gset
UPDATE twin SET name = 'b' WHERE n = 1;
ALTER TABLE twin ADD PRIMARY KEY (name);
UPDATE twin SET n = n * 10;
SELECT n FROM twin t WHERE name = 'a' AND relata.as_of_system(t, :'both') ORDER BY n;

-- Parallel plans agree.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_bitmapscan = off;
SET relata.system_time = '2020-01-15';
CREATE FUNCTION is_parallel(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN plan ~ 'Gather';
END $$;
SELECT is_parallel('SELECT sum(value) FROM reading');
SELECT count(*), sum(value) FROM reading;
RESET relata.system_time;
BEGIN;
UPDATE reading SET value = 0;
SELECT count(*), sum(value) FROM reading r WHERE relata.as_of_system(r, '2020-01-15');
SELECT count(*) FROM reading r WHERE relata.as_of_system(r, relata.stable_time());
ROLLBACK;
