-- A range of history's pages has no BRIN summary while it is filled again, and then gets a new one.
\pset tuples_only on
\pset format unaligned
ALTER DATABASE :"DBNAME" SET relata.disabled_tasks = 'all';
CREATE TABLE gauge (id int PRIMARY KEY, reading int, filler char(1800)) USING relata;
ALTER TABLE relata_history.gauge_history SET (autovacuum_enabled = off);
SELECT indexrelid::regclass AS times FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
WHERE indrelid = 'relata_history.gauge_history'::regclass AND amname = 'brin' \gset

-- Four versions fill a page, and 64 a range.  The emptied pages of an aborted transaction stand for compacted ones.
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO gauge SELECT g, 0, '' FROM generate_series(1, 640) g;
BEGIN;
UPDATE gauge SET reading = 1;
SELECT count(*) FROM gauge WHERE relata.all_versions(gauge);
ROLLBACK;
RESET debug_discard_caches;
VACUUM (TRUNCATE false, INDEX_CLEANUP on) relata_history.gauge_history;
SELECT pg_relation_size('relata_history.gauge_history') / 8192 AS pages, brin_summarize_new_values(:'times');
\connect

-- Of the six ranges that these reach, the last four may still be in use.
SELECT clock_timestamp() AS before \gset
UPDATE gauge SET reading = 2 WHERE id <= 330;
SELECT array_agg(brin_summarize_range(:'times', 16 * range) ORDER BY range) FROM generate_series(0, 9) range;

-- A summary that is made too early goes with the next page.
UPDATE gauge SET reading = 2 WHERE id BETWEEN 331 AND 340;
SELECT brin_summarize_new_values(:'times');
SET enable_seqscan = off;
SELECT count(*) FROM relata_history.gauge_history WHERE system_to > :'before';
