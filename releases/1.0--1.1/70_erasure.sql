-- Erasures and holds belong to a role by identity, and a hold keeps its keys.
ALTER TABLE relata.erasure_log ADD owner relata.role_ref;
ALTER TABLE relata.held_rows ADD key jsonb, ADD owner relata.role_ref;
CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.erasure_log
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata.owner_from_role_name();
ALTER TABLE relata.erasure_log ENABLE ALWAYS TRIGGER owner_from_role_name;
CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.held_rows
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata.owner_from_role_name();
ALTER TABLE relata.held_rows ENABLE ALWAYS TRIGGER owner_from_role_name;

ALTER TABLE relata.held_rows ALTER hold SET STATISTICS 0, ALTER key SET STATISTICS 0;
ALTER TABLE relata.read_log ALTER purpose SET STATISTICS 0, ALTER statement SET STATISTICS 0;
ALTER TABLE relata.receipt_log ALTER operation_id SET STATISTICS 0;
DELETE FROM pg_catalog.pg_statistic s USING pg_catalog.pg_attribute a
WHERE a.attrelid IN ('relata.held_rows'::regclass, 'relata.read_log'::regclass, 'relata.receipt_log'::regclass)
    AND a.attstattarget = 0 AND (s.starelid, s.staattnum) = (a.attrelid, a.attnum);

CREATE INDEX event_log_by_kind ON relata.event_log (kind COLLATE "C");

-- The relations in which erasures left dead tuples; see owed_vacuum.c.  It is not dumped.
CREATE TABLE relata.erased_relations (
    erasure text COLLATE "C",  -- NULL for one that came from a publisher
    relation oid NOT NULL,
    erased_at timestamptz NOT NULL,
    next_xid xid8 NOT NULL,
    owed boolean NOT NULL
) USING heap;
CREATE INDEX erased_relations_by_erasure ON relata.erased_relations (erasure);
ALTER TABLE relata.erased_relations REPLICA IDENTITY FULL;

-- The relations of earlier erasures, by their names of then and by their table's id.  One that has
-- been rewritten since has frozen the erasure's transaction.
INSERT INTO relata.erased_relations
SELECT e.id, r.oid, e.stamp, pg_current_xact_id(), e.versions > 0 AND age(r.relfrozenxid) >= age(e.xmin)
FROM relata.erasure_log e, LATERAL (
    SELECT r.oid, r.relfrozenxid FROM pg_catalog.pg_class r
    WHERE r.relkind = 'r' AND coalesce(pg_partition_root(r.oid), r.oid) = ANY (ARRAY(
        SELECT c.oid
        FROM regexp_matches(substr(e.vacuum, length('VACUUM FULL ')), '((?:"[^"]*"|[^ ,"])+)', 'g') AS m (name),
            parse_ident(m.name[1]) AS i (parts)
        JOIN pg_catalog.pg_namespace n ON n.nspname = parts[1]::name
        JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = parts[2]::name
        UNION
        SELECT objoid FROM pg_catalog.pg_seclabel
        WHERE provider = 'relata' AND classoid = 'pg_class'::regclass AND strpos(label, lpad(to_hex(e.table_id), 16, '0')) > 0))) r;
UPDATE relata.erasure_log SET owner = role::relata.role_ref;
UPDATE relata.held_rows SET owner = role::relata.role_ref;

CREATE FUNCTION relata.forget_draft("table" regclass, key jsonb DEFAULT NULL, reason text DEFAULT NULL,
                              row_ids bigint[] DEFAULT NULL, list_derived boolean DEFAULT true,
                              cascade boolean DEFAULT false, dry_run boolean DEFAULT false,
                              keep_exhibits text[] DEFAULT NULL)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget' LANGUAGE c SET search_path = pg_catalog, pg_temp;
CALL relata.redefine_function('relata.forget', 'relata.forget_draft');

-- The stored statement has the names of that day, and serves only after a restore or on a mirror.
CREATE OR REPLACE VIEW relata.erasures WITH (security_barrier) AS
SELECT e.id, e.stamp AS system_time, e.table_name, e.role, e.reason, e.rows, e.versions, coalesce(
    (SELECT 'VACUUM FULL ' || string_agg(format('%I.%I', n.nspname, c.relname), ', ' ORDER BY n.nspname = 'pg_catalog', n.nspname, c.relname)
     FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     WHERE c.oid = ANY (coalesce(
        (SELECT array_agg(r.relation) FROM relata.erased_relations r WHERE r.erasure = e.id),
        (SELECT array_agg(c.oid)
        FROM regexp_matches(substr(e.vacuum, length('VACUUM FULL ')), '((?:"[^"]*"|[^ ,"])+)', 'g') AS m (name),
            parse_ident(m.name[1]) AS i (parts)
        JOIN pg_catalog.pg_namespace n ON n.nspname = parts[1]::name
        JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = parts[2]::name)))
    ) COLLATE "default", e.vacuum) AS vacuum
FROM relata.erasure_log e
WHERE pg_catalog.pg_has_role(e.owner, 'USAGE') OR (SELECT relata.may_read('relata.erasure_log'));
COMMENT ON VIEW relata.erasures IS 'the erasures that the user made; for one who may read every relata table, all';

CREATE OR REPLACE VIEW relata.holds WITH (security_barrier) AS
SELECT h.hold, t.table_name, nullif(h.owner::text, '') AS role, h.placed_at,
    CASE WHEN pg_catalog.max(h.last_row_id) < 9223372036854775807
        THEN pg_catalog.range_agg(pg_catalog.int8range(h.first_row_id, least(h.last_row_id, 9223372036854775806), '[]')) END AS row_ids
FROM relata.held_rows h
JOIN (SELECT table_id, table_name FROM relata.tables UNION ALL SELECT table_id, history FROM relata.retired_tables) t USING (table_id)
WHERE h.key IS NULL AND relata.may_read(t.table_name)
    AND (pg_catalog.has_function_privilege('relata.hold'::regproc, 'EXECUTE')
         OR pg_catalog.has_function_privilege('relata.forget'::regproc, 'EXECUTE')
         OR (SELECT relata.may_read('relata.held_rows')))
GROUP BY 1, 2, 3, 4;

CREATE OR REPLACE VIEW relata.status AS
SELECT l.pending_commits AS ledger_pending, coalesce(l.lag, '0') AS ledger_lag,
    s.stable_time,
    coalesce(pg_catalog.clock_timestamp() - (SELECT min(c.stamp) FROM relata.commit_log c WHERE c.stamp > s.stable_time), '0') AS stable_lag,
    (SELECT coalesce(sum(backlog_bytes), 0)::bigint FROM relata.storage) AS compaction_backlog_bytes,
    j.jobs_queued, j.jobs_running, t.failing_tasks, t.disabled_tasks, t.task_errors,
    v.vacuum_owed, v.vacuum_owed_since
FROM relata.ledger_status() l,
    relata.stable_time() s (stable_time),
    (SELECT count(*) FILTER (WHERE state = 'queued') AS jobs_queued, count(*) FILTER (WHERE state = 'running') AS jobs_running
     FROM relata.job_log) j,
    (SELECT count(*) FILTER (WHERE failures > 0) AS failing_tasks, count(*) FILTER (WHERE state = 'disabled') AS disabled_tasks,
         string_agg(task || ': ' || last_error, E'\n' ORDER BY task) FILTER (WHERE failures > 0) AS task_errors
     FROM relata.tasks) t,
    (SELECT 'VACUUM FULL ' || string_agg(format('%I.%I', n.nspname, c.relname), ', ' ORDER BY n.nspname = 'pg_catalog', n.nspname, c.relname) AS vacuum_owed,
         min(r.since) AS vacuum_owed_since
     FROM (SELECT relation, min(erased_at) AS since FROM relata.erased_relations WHERE owed GROUP BY relation) r
     JOIN pg_catalog.pg_class c ON c.oid = r.relation
     JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace) v;

CREATE FUNCTION relata.erase_draft(table_id bigint, kind text DEFAULT '') RETURNS void
AS 'MODULE_PATHNAME', 'relata_erase_local_copies' LANGUAGE c STRICT;
CALL relata.redefine_function('relata.erase_local_copies', 'relata.erase_draft');

CREATE OR REPLACE FUNCTION relata.follow_erasure() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM relata.erase_local_copies(NEW.table_id, NEW.kind);
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER follow_erasure AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('forget', 'forget_columns', 'purge', 'retention')) EXECUTE FUNCTION relata.follow_erasure();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_erasure;
