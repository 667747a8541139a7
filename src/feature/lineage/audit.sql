CREATE FUNCTION relata.commit_records(provenance bytea)
RETURNS TABLE (
    number bigint, erased boolean, confidence double precision, role text, login text, source text,
    method text, reason text, purpose text, actor text, context jsonb)
AS 'MODULE_PATHNAME', 'relata_commit_records' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION relata.commit_records IS 'decode the provenance column of relata.commit_log';

-- A view, because it reads the logs with its owner's rights and yet knows who asks.
CREATE VIEW relata.audit_log WITH (security_barrier) AS
WITH known AS (
    SELECT t.table_id, format('%I.%I', n.nspname, c.relname) AS table_name, t.owner
    FROM relata.tables t
    JOIN pg_catalog.pg_class c ON c.oid = t.table_name
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    UNION ALL
    SELECT table_id, table_name, owner FROM relata.retired_tables
), committed AS (
    SELECT l.stamp, NULL::integer AS seq, 'write' AS action, c.table_id, NULL AS table_name,
        NULL AS role,
        sum(c.inserted + c.ended_inserted)::bigint AS inserted,
        sum(c.updated + c.ended_updated)::bigint AS updated,
        greatest(sum(c.closed - c.updated - c.ended_updated - c.returned), 0)::bigint AS deleted,
        NULL AS detail
    FROM relata.commit_log l, relata.commit_changes(l.changes) c
    GROUP BY l.stamp, c.table_id
    HAVING sum(c.inserted + c.updated + c.closed + c.ended_inserted) > 0
    UNION ALL
    SELECT stamp, seq, kind, table_id, table_name, role,
        CASE kind WHEN 'import' THEN substring(detail, ', ([0-9]+) live$')::bigint END,
        NULL, NULL, detail
    FROM relata.event_log
    WHERE kind NOT IN ('add bounds', 'drop bounds')
), entries AS (
    SELECT c.stamp AS at, c.seq, c.action, c.table_id, c.table_name,
        coalesce(c.role, r.role) AS role, r.login, r.purpose,
        r.reason, r.source, c.inserted, c.updated, c.deleted, c.detail, r.actor, r.context
    FROM committed c, LATERAL (
        SELECT string_agg(DISTINCT r.role, '; ' ORDER BY r.role) AS role,
            string_agg(DISTINCT r.login, '; ' ORDER BY r.login) AS login,
            string_agg(DISTINCT r.purpose, '; ' ORDER BY r.purpose) AS purpose,
            string_agg(DISTINCT r.reason, '; ' ORDER BY r.reason) AS reason,
            string_agg(DISTINCT r.source, '; ' ORDER BY r.source) AS source,
            string_agg(DISTINCT r.actor, '; ' ORDER BY r.actor) AS actor,
            CASE count(DISTINCT r.context) WHEN 1
                THEN (array_agg(r.context) FILTER (WHERE r.context IS NOT NULL))[1]
                ELSE jsonb_agg(DISTINCT r.context) FILTER (WHERE r.context IS NOT NULL)
            END AS context
        FROM (
            SELECT provenance, sum(length(provenance)) OVER (ORDER BY part) > 1e8 AS is_excess
            FROM relata.commit_log WHERE stamp = c.stamp
        ) l, relata.commit_records(l.provenance) kept, LATERAL (
            -- Beyond that, the texts of one commit might not fit in a row.
            SELECT kept.role, kept.login, kept.purpose, kept.reason, kept.source, kept.actor,
                kept.context
            WHERE NOT l.is_excess
            UNION ALL
            SELECT kept.role, kept.login, '...', '...', '...', '...', '"..."' WHERE l.is_excess
        ) r
    ) r
    UNION ALL
    SELECT read_at, NULL, 'read', table_id, table_name, role, coalesce(login, role), purpose, NULL,
        NULL, NULL, NULL, NULL, statement, actor, context::jsonb
    FROM relata.read_log
)
SELECT e.at, e.action,
    coalesce(e.table_name, (
        SELECT format('%I.%I', s.schema_name, s.table_name) FROM relata.schema_log s
        WHERE s.table_id = e.table_id AND s.stamp <= e.at ORDER BY s.revision DESC LIMIT 1),
        (SELECT k.table_name FROM known k WHERE k.table_id = e.table_id LIMIT 1)) AS table_name,
    e.role, e.login, e.purpose, e.reason, e.source, e.inserted, e.updated, e.deleted, e.detail,
    e.table_id, e.seq, e.actor, e.context
FROM entries e
WHERE (SELECT relata.may_read('relata.event_log'))
    OR e.table_id IN (SELECT k.table_id FROM known k WHERE pg_has_role(k.owner, 'USAGE'));
COMMENT ON VIEW relata.audit_log
IS 'writes, changes to tables and reads under a purpose: of one''s own tables, or of all';
GRANT SELECT ON relata.audit_log TO PUBLIC;

-- Where each table's commits can be: in its runs, or beyond those of all tables.
CREATE VIEW relata_internal.audit_spans WITH (security_barrier) AS
SELECT t.relid, s.first, s.last
FROM (SELECT table_name AS relid, table_id, owner FROM relata.tables
      UNION ALL SELECT history, table_id, owner FROM relata.retired_tables) t,
LATERAL (
    SELECT r.first_stamp AS first, r.last_stamp AS last
    FROM relata.table_runs r WHERE r.table_id = t.table_id
    UNION ALL
    SELECT coalesce(max(r.last_stamp) + '1 microsecond', '-infinity'), 'infinity'
    FROM relata.table_runs r WHERE r.table_id = 0
) s
WHERE pg_has_role(t.owner, 'USAGE') OR (SELECT relata.may_read('relata.event_log'));
COMMENT ON VIEW relata_internal.audit_spans IS 'internal: behind relata.audit()';
GRANT SELECT ON relata_internal.audit_spans TO PUBLIC;

CREATE FUNCTION relata.audit(since interval DEFAULT NULL, object_type regclass DEFAULT NULL)
RETURNS SETOF relata.audit_log
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
DECLARE
    wanted record;
    -- As an expression, it would be kept out of the view, which is a barrier.
    earliest timestamptz := coalesce(statement_timestamp() - since, '-infinity');
BEGIN
    SELECT relid, table_id, owner INTO wanted
    FROM (SELECT table_name AS relid, table_id, owner FROM relata.tables
          UNION ALL
          SELECT history, table_id, owner FROM relata.retired_tables) t
    WHERE relid = coalesce(pg_partition_root(object_type), object_type);
    IF object_type IS NOT NULL AND NOT FOUND THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a relata table', object_type),
            HINT = 'For a table that was dropped, name its history, '
                'as relata.retired_tables shows it.';
    END IF;
    IF NOT (pg_has_role(wanted.owner, 'USAGE') OR relata.may_read('relata.event_log')) THEN
        RAISE insufficient_privilege
            USING MESSAGE = format('permission denied for the audit log of table %s', object_type),
            HINT = 'It is open to the table''s owner, '
                'and to those with SELECT on relata.event_log.';
    END IF;
    RETURN QUERY
        SELECT * FROM relata.audit_log a
        WHERE a.at >= earliest
            AND (wanted.table_id IS NULL OR a.table_id = wanted.table_id AND a.action <> 'write')
        UNION ALL
        SELECT w.* FROM relata_internal.audit_spans s, LATERAL (
            SELECT * FROM relata.audit_log a
            WHERE a.at >= earliest AND a.at BETWEEN s.first AND s.last
                AND a.table_id = wanted.table_id AND a.action = 'write'
            OFFSET 0
        ) w
        WHERE s.relid = wanted.relid AND s.last >= earliest
        ORDER BY at, seq, table_name;
END
$$;
COMMENT ON FUNCTION relata.audit
IS 'what was done to relata tables, and who read them under a purpose, oldest first';
