CREATE TABLE relata.erasure_log (
    id text COLLATE "C" PRIMARY KEY,
    format smallint NOT NULL,
    stamp timestamptz NOT NULL,
    table_id bigint NOT NULL,
    table_name text NOT NULL,
    role text NOT NULL,
    reason text NOT NULL,
    rows bigint NOT NULL,
    versions bigint NOT NULL,
    vacuum text NOT NULL,
    findings text NOT NULL,
    owner relata.role_ref
) USING heap;
-- Statistics would keep a copy of what a later erasure removes.
ALTER TABLE relata.erasure_log ALTER reason SET STATISTICS 0;
ALTER TABLE relata.held_rows ALTER hold SET STATISTICS 0, ALTER key SET STATISTICS 0;
ALTER TABLE relata.read_log ALTER purpose SET STATISTICS 0, ALTER statement SET STATISTICS 0,
    ALTER actor SET STATISTICS 0, ALTER context SET STATISTICS 0;
ALTER TABLE relata.receipt_log ALTER operation_id SET STATISTICS 0;
CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.erasure_log
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.owner_from_role_name();
ALTER TABLE relata.erasure_log ENABLE ALWAYS TRIGGER owner_from_role_name;
SELECT pg_catalog.pg_extension_config_dump('relata.erasure_log', '');
GRANT SELECT ON relata.erasure_log TO pg_database_owner;

CREATE FUNCTION relata.forget(
    "table" regclass, key jsonb DEFAULT NULL, reason text DEFAULT NULL,
    row_ids bigint[] DEFAULT NULL, list_derived boolean DEFAULT true, cascade boolean DEFAULT false,
    dry_run boolean DEFAULT false, keep_exhibits text[] DEFAULT NULL, actors text[] DEFAULT NULL)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.forget
IS 'erase every version of some rows, and return a signed receipt';

CREATE FUNCTION relata.hold(
    hold text, "table" regclass, key jsonb DEFAULT NULL, row_ids bigint[] DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_hold' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.hold IS 'put rows, or a whole table, under a legal hold';

CREATE FUNCTION relata.release_hold(hold text, "table" regclass)
RETURNS void AS 'MODULE_PATHNAME', 'relata_release_hold' LANGUAGE c;
COMMENT ON FUNCTION relata.release_hold IS 'lift a legal hold from a table';

REVOKE EXECUTE ON FUNCTION relata.forget, relata.hold, relata.release_hold FROM PUBLIC;

CREATE FUNCTION relata.erasure_receipt(id text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_erasure_receipt' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.erasure_receipt IS 'the signed receipt of an erasure that has committed';

-- The stored statement has the names of that day, and serves only after a restore or on a mirror.
CREATE VIEW relata.erasures WITH (security_barrier) AS
SELECT e.id, e.stamp AS system_time, e.table_name, e.role, e.reason, e.rows, e.versions, coalesce(
    (SELECT 'VACUUM FULL ' || string_agg(format('%I.%I', n.nspname, c.relname), ', '
        ORDER BY n.nspname = 'pg_catalog', n.nspname, c.relname)
     FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     WHERE c.oid = ANY (coalesce(
        (SELECT array_agg(r.relation) FROM relata.erased_relations r WHERE r.erasure = e.id),
        (SELECT array_agg(c.oid)
        FROM regexp_matches(substr(e.vacuum, length('VACUUM FULL ')), '((?:"[^"]*"|[^ ,"])+)', 'g')
            AS m (name),
            parse_ident(m.name[1]) AS i (parts)
        JOIN pg_catalog.pg_namespace n ON n.nspname = parts[1]::name
        JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = parts[2]::name)))
    ) COLLATE "default", e.vacuum) AS vacuum
FROM relata.erasure_log e
WHERE pg_catalog.pg_has_role(e.owner, 'USAGE') OR (SELECT relata.may_read('relata.erasure_log'));
COMMENT ON VIEW relata.erasures
IS 'the erasures that the user made; for one who may read every relata table, all';

CREATE VIEW relata.holds WITH (security_barrier) AS
SELECT h.hold, t.table_name, nullif(h.owner::text, '') AS role, h.placed_at,
    CASE WHEN pg_catalog.max(h.last_row_id) < 9223372036854775807
        THEN pg_catalog.range_agg(
            pg_catalog.int8range(h.first_row_id, least(h.last_row_id, 9223372036854775806), '[]'))
    END AS row_ids
FROM relata.held_rows h
JOIN (SELECT table_id, table_name FROM relata.tables
      UNION ALL SELECT table_id, history FROM relata.retired_tables) t USING (table_id)
WHERE h.key IS NULL AND relata.may_read(t.table_name)
    AND (pg_catalog.has_function_privilege('relata.hold'::regproc, 'EXECUTE')
         OR pg_catalog.has_function_privilege('relata.forget'::regproc, 'EXECUTE')
         OR (SELECT relata.may_read('relata.held_rows')))
GROUP BY 1, 2, 3, 4;
COMMENT ON VIEW relata.holds IS 'the legal holds in force; row_ids is null for a whole table';

GRANT SELECT ON relata.erasures, relata.holds TO PUBLIC;

