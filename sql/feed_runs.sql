-- The feed gives the same commits whether or not the sealer has indexed them by table.
\pset tuples_only on
\pset format unaligned
ALTER DATABASE :"DBNAME" SET relata.disabled_tasks = 'ledger';
SET synchronous_commit = off;
-- This holds off packing, so that a single commit can be deleted below.
SET client_min_messages = error;
CREATE PUBLICATION unpacked FOR TABLE relata.commit_log;
RESET client_min_messages;
CREATE TABLE busy (n int) USING relata;
CREATE TABLE rare (n int) USING relata;
SELECT relata.open_tail('rare', '-infinity') AS rare, relata.open_tails('{busy, rare}', '-infinity') AS "both" \gset
CREATE TABLE stamps (n int, stamp timestamptz);
CREATE PROCEDURE write(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN first .. last LOOP
        IF i IN (10, 11, 200, 590, 610, 650, 1290) THEN
            INSERT INTO rare VALUES (i);
            COMMIT;
            INSERT INTO stamps VALUES (i, relata.last_commit_time());
        ELSIF i = 900 THEN
            ALTER TABLE rare ADD note text;
        ELSE
            INSERT INTO busy VALUES (i);
        END IF;
        COMMIT;
    END LOOP;
    PERFORM relata.wait_stable();
END $$;
CREATE FUNCTION brief(cursor text) RETURNS text LANGUAGE sql RETURN (
    SELECT string_agg(coalesce(event #>> '{after, n}', event ->> 'op'), ' ' ORDER BY place)
    FROM relata.changes(cursor) WITH ORDINALITY AS c (cursor, event, place)
    WHERE event ->> 'op' NOT IN ('begin', 'commit'));

-- Not indexed, indexed, indexed in part, and with a stretch that has grown.
SET debug_discard_caches = 0; -- too slow for this loop
CALL write(1, 600);
RESET debug_discard_caches;
SELECT brief(:'rare');
SELECT relata.run_task('ledger');
SELECT brief(:'rare');
CALL write(601, 620);
SELECT brief(:'rare');
SELECT relata.run_task('ledger');
SET debug_discard_caches = 0; -- too slow for this loop
CALL write(621, 1300);
RESET debug_discard_caches;
SELECT brief(:'rare'), md5(brief(:'both')) AS before \gset
SELECT relata.run_task('ledger');
SELECT brief(:'rare'), brief(:'rare') = :'brief', md5(brief(:'both')) = :'before';
SELECT count(*) FROM relata.changes(:'both') WHERE event ->> 'op' = 'insert';

-- A table has one run in each stretch that touched it, however often the sealer came.
SELECT table_name, count(*) FROM relata.table_runs LEFT JOIN relata.tables USING (table_id) GROUP BY 1 ORDER BY table_name::text;

-- A tail can begin at, before, between and after the commits of a run.
SELECT n, brief(relata.open_tail('rare', stamp - interval '1 us')), brief(relata.open_tail('rare', stamp)) FROM stamps ORDER BY n;

-- A run's last commit is missed as its first is.
INSERT INTO rare VALUES (1301);
SELECT FROM relata.wait_stable();
SELECT relata.run_task('ledger');
DELETE FROM relata.commit_log WHERE stamp = relata.last_commit_time();
\set VERBOSITY terse
SELECT brief(:'rare');
