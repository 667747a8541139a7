-- No function lets a role with no grants take, or queue for, a lock that would hold up others.
CREATE ROLE regress_passer;
CREATE TABLE item (id int PRIMARY KEY, a text, b text) USING relata;
INSERT INTO item VALUES (1, 'x', 'y');
UPDATE item SET a = 'z';
SELECT relata.register_edges('item', 'a', 'b'), relata.watch('item') \gset

-- A call of each function that anyone may execute, aimed at the table.
CREATE TABLE calls AS
SELECT p.proname, format('SELECT %s.%I(%s)', p.pronamespace::regnamespace, p.proname, string_agg(format('%L::%s',
    CASE
        WHEN t = 'regclass'::regtype THEN 'item'
        WHEN t = 'regclass[]'::regtype THEN '{item}'
        WHEN t = 'regnamespace'::regtype THEN 'public'
        WHEN t = 'jsonb'::regtype THEN '{"id": 1}'
        WHEN t = 'timestamptz'::regtype THEN now()::text
        WHEN t = 'boolean'::regtype THEN 'false'
        WHEN t IN ('integer', 'bigint', 'interval') THEN '1'
        WHEN t IN ('text', 'name') THEN sample
        WHEN t IN ('text[]', 'name[]') THEN '{id}'
    END, t), ', ' ORDER BY n) FILTER (WHERE t IS NOT NULL)) AS statement
FROM pg_proc p
LEFT JOIN unnest(p.proargtypes::regtype[]) WITH ORDINALITY AS a (t, n) ON true,
unnest('{item, a, current, TABLE item, DELETE FROM item, DROP TABLE item, ALTER TABLE item DROP a}'::text[]) AS sample
WHERE pronamespace IN ('relata'::regnamespace, 'relata_internal'::regnamespace) AND prokind = 'f' AND has_function_privilege('public', p.oid, 'EXECUTE')
    AND NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes || prorettype) AND typtype = 'p' AND typname NOT IN ('void', 'record'))
GROUP BY p.oid, p.proname, sample;
GRANT SELECT ON calls TO regress_passer;

CREATE FUNCTION locks_of(statement text) RETURNS text LANGUAGE plpgsql SET lock_timeout = '1s' SET client_min_messages = error AS $$
DECLARE
    held text;
BEGIN
    EXECUTE statement;
    SELECT string_agg(DISTINCT concat_ws(' ', mode, locktype, coalesce(relation, classid)::regclass), ', ') INTO held
    FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype NOT IN ('virtualxid', 'transactionid') AND mode <> 'AccessShareLock'
        AND NOT (mode LIKE 'Row%' AND relation IN (SELECT oid FROM pg_class WHERE relnamespace IN ('relata'::regnamespace, 'relata_internal'::regnamespace)));
    RAISE EXCEPTION USING ERRCODE = 'RL999';
EXCEPTION
    WHEN lock_not_available THEN RETURN 'waits';
    WHEN OTHERS THEN RETURN held;
END $$;

-- These modes conflict with all that are stronger than a plain INSERT or DELETE takes before its own check.
SELECT history FROM relata.tables \gset
SELECT relata.submit_job('SELECT 1') AS job \gset
SELECT relata.wait_job(:job);
BEGIN;
LOCK item, :history IN ROW EXCLUSIVE MODE;
LOCK item, :history IN SHARE UPDATE EXCLUSIVE MODE;
PREPARE TRANSACTION 'regress_stranger_locks';
SET debug_discard_caches = 0; -- too slow for a call of every function
SET ROLE regress_passer;
SELECT count(DISTINCT proname) > 70 AS covers_many, locks_of('SELECT pg_advisory_xact_lock(1)') AS can_tell FROM calls;
SELECT DISTINCT proname, locks FROM (SELECT DISTINCT * FROM calls) c, locks_of(statement) AS locks WHERE locks IS NOT NULL ORDER BY 1, 2;
RESET ROLE;
RESET debug_discard_caches;
ROLLBACK PREPARED 'regress_stranger_locks';

-- Nor does LOCK, which would pass through a view of relata's with the privileges of that view's owner.
SET ROLE regress_passer;
CREATE TEMP VIEW roundabout AS SELECT EXISTS (TABLE relata_internal.stream_rows);
CREATE TEMP VIEW further AS TABLE roundabout;
CREATE TEMP VIEW harmless AS SELECT 1;
BEGIN READ ONLY;
\set ON_ERROR_ROLLBACK on
LOCK relata.streams;
LOCK harmless, further IN SHARE MODE;
LOCK relata.streams, further IN ACCESS SHARE MODE;
LOCK harmless;
ROLLBACK;
SET ROLE pg_write_all_data;
BEGIN;
LOCK relata.commit_log;
LOCK relata.tables;
RESET ROLE;
LOCK relata.streams IN SHARE UPDATE EXCLUSIVE MODE;
ROLLBACK;
RESET ROLE;
DROP OWNED BY regress_passer;
DROP ROLE regress_passer;
