-- relata.audit(), and reads under a purpose.
CREATE ROLE regress_audit_owner;
CREATE ROLE regress_audit_nurse;
GRANT CREATE ON SCHEMA public TO regress_audit_owner, regress_audit_nurse;
SET ROLE regress_audit_owner;
CREATE TABLE patient (id int PRIMARY KEY, name text, urgent boolean) USING relata;
CREATE TABLE visit (patient int REFERENCES patient) USING relata;
GRANT ALL ON patient, visit TO regress_audit_nurse;

-- Commits, with counts for each table, and changes to tables.
INSERT INTO patient VALUES (1, 'Ann'), (2, 'Bo'), (3, 'Cy');
SET ROLE regress_audit_nurse;
BEGIN;
SET LOCAL relata.reason = 'ward round';
UPDATE patient SET urgent = true WHERE id = 1;
DELETE FROM patient WHERE id = 3;
INSERT INTO visit VALUES (1);
COMMIT;
BEGIN;
DELETE FROM visit;
ROLLBACK;
SET ROLE regress_audit_owner;
ALTER TABLE visit ADD room text;
SELECT action, table_name, role, reason, inserted, updated, deleted FROM relata.audit();
SELECT action FROM relata.audit(since => '1 hour', object_type => 'visit');
SELECT count(*) FROM relata.audit(since => '0');

-- Reads.  This shows those since it was last called.
RESET ROLE;
CREATE FUNCTION reads() RETURNS TABLE (table_name text, purpose text, statement text) LANGUAGE sql SECURITY DEFINER AS $$
    WITH shown AS (DELETE FROM relata.read_log RETURNING *) SELECT table_name, purpose, statement FROM shown ORDER BY read_at, 1
$$;
SET ROLE regress_audit_nurse;
SELECT count(*) FROM ONLY patient;
BEGIN READ ONLY;
/* PURPOSE 'triage' */ SELECT id FROM patient WHERE name IN ('Ann', E'B\'o', $x$Cy$x$) /* about Ann */ AND urgent = TRUE AND id > -1.5e0;
SELECT pg_current_xact_id_if_assigned();
ROLLBACK;
SET ROLE regress_audit_owner;
SELECT action, table_name, role, purpose, detail FROM relata.audit(object_type => 'patient') WHERE action = 'read';
SET ROLE regress_audit_nurse;
SELECT count(*) FROM reads();

-- One that fails half way is logged.  One that is refused, or only explained, is not.
/* PURPOSE 'fails' */ SELECT 1 / (id - id) FROM patient;
/* PURPOSE 'refused' */ SELECT * FROM patient, pg_authid;
/* PURPOSE 'explained' */ EXPLAIN (COSTS OFF) SELECT FROM ONLY patient;
SELECT * FROM reads();

-- Each table once a statement, by whatever route.  A comment outranks the setting, for its statement alone.
CREATE FUNCTION name_of(int) RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN (SELECT name FROM ONLY patient WHERE id = $1); END $$;
CREATE VIEW names AS SELECT name FROM patient;
SET relata.purpose = 'session';
SELECT count(*) FROM patient, visit, names;
UPDATE visit SET room = 'a' WHERE patient = 9;
/* orm */ /* purpose 'Ann''s care' */ SELECT name_of(n), relata.purpose() FROM generate_series(1, 2) n;
COPY visit (patient) TO stdout;
RESET relata.purpose;
SELECT 1 \; /* PURPOSE 'second' */ SELECT FROM ONLY visit \; SELECT FROM ONLY visit;
/* PURPOSE 'first' */ SELECT 1 \; COPY (SELECT patient FROM visit) TO stdout;
PREPARE one AS SELECT name FROM ONLY patient WHERE id = $1;
/* PURPOSE 'prepared' */ EXECUTE one(1);
EXECUTE one(2);
SELECT * FROM relata.query($$PURPOSE 'dialect' SELECT name FROM patient AS OF CURRENT WHERE id = 2$$);
BEGIN;
/* PURPOSE 'cursor' */ DECLARE c CURSOR FOR SELECT name_of(1);
/* PURPOSE 'write' */ UPDATE patient SET name = 'Bob' WHERE id = 2 RETURNING name;
FETCH c;
ROLLBACK;
/* PURPOSE 'lineage' */ SELECT count(*) FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM visit));
/* PURPOSE of this: none */ SELECT relata.purpose() FROM ONLY visit;
SELECT * FROM reads();
\set VERBOSITY terse
SELECT relata.query(format('PURPOSE %L SELECT 1', repeat('x', 2001)));
SELECT relata.query(format('PURPOSE %L SELECT %s FROM visit', repeat('x', 2000), repeat('1 + ', 1500) || '1'));
SELECT length(purpose), length(statement) FROM reads();

-- A table can require a purpose.
SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM ONLY patient WHERE id = 1 \gset
SELECT relata.configure('patient', require_purpose => true);
SET ROLE regress_audit_owner;
ANALYZE patient, relata_history.patient_history;
SELECT DISTINCT tablename FROM pg_stats WHERE tablename ~ '^patient' ORDER BY 1;
SELECT relata.configure('patient', require_purpose => true);
SELECT DISTINCT tablename FROM pg_stats WHERE tablename ~ '^patient' ORDER BY 1;
SELECT table_name, require_purpose FROM relata.tables ORDER BY table_name::text;
SELECT count(*) FROM relata_history.patient_history;
SET ROLE regress_audit_nurse;
SELECT count(*) FROM names;
SELECT name_of(1);
EXECUTE one(1);
COPY patient TO stdout;
DELETE FROM patient WHERE id = 2 RETURNING name;
SELECT * FROM relata.lineage(:'ref');
/* PURPOSE '' */ SELECT FROM patient;
\set VERBOSITY default
SELECT FROM patient;
/* PURPOSE 'care' */ SELECT id FROM ONLY patient WHERE name = name_of(1);

-- Inserts and foreign keys need none.
INSERT INTO patient VALUES (4, 'Di');
INSERT INTO visit VALUES (4);
SELECT * FROM reads();

-- Parallel workers have the purpose too.
RESET ROLE;
ALTER FUNCTION name_of PARALLEL SAFE;
CREATE TABLE ids AS SELECT 1 AS id;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT 1 \; /* PURPOSE 'parallel' */ SELECT name_of(id) FROM ids;
RESET ALL;
SELECT DISTINCT table_name, purpose FROM reads();

-- The log is for a table's owner, and for those who may read relata.event_log.
SET ROLE regress_audit_nurse;
SELECT count(*) FROM relata.audit();
SELECT count(*) FROM relata.audit(object_type => 'patient');
SELECT count(*) FROM relata.read_log;
RESET ROLE;
GRANT SELECT ON relata.event_log TO regress_audit_nurse;
SET client_min_messages = warning;
DROP TABLE visit;
SET ROLE regress_audit_nurse;
SELECT action, table_name, inserted, deleted FROM relata.audit(object_type => (SELECT history FROM relata.retired_tables));
SELECT * FROM relata.audit(object_type => 'ids');
RESET ROLE;
DROP OWNED BY regress_audit_owner, regress_audit_nurse CASCADE;
DROP ROLE regress_audit_owner, regress_audit_nurse;

-- Every record of a commit is shown, and a span of time costs no more than its own commits.
CREATE TABLE tick (id int PRIMARY KEY) USING relata;
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
BEGIN
    FOR i IN 1..1100 LOOP
        PERFORM set_config('relata.reason', 'step ' || i, true);
        INSERT INTO tick VALUES (i);
    END LOOP;
END $$;
RESET debug_discard_caches;
SELECT cardinality(string_to_array(reason, '; ')) AS reasons FROM relata.audit(object_type => 'tick') WHERE action = 'write';
BEGIN;
SET LOCAL track_functions = 'all';
SELECT count(*) FROM relata.audit(since => '-1 hour');
SELECT coalesce(pg_stat_get_xact_function_calls('relata.commit_changes'::regproc), 0) AS commits_decoded;
COMMIT;

-- Decoding commit after commit takes no more memory.
BEGIN;
DECLARE decoded NO SCROLL CURSOR FOR
SELECT FROM (SELECT changes, provenance, generate_series(1, 5000) FROM relata.commit_log) l,
    relata.commit_changes(l.changes), relata.commit_records(l.provenance);
MOVE 4000 IN decoded;
SELECT max(used_bytes) < 1000000 AS is_small FROM pg_backend_memory_contexts WHERE name = 'ExecutorState';
COMMIT;
