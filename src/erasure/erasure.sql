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
    findings text NOT NULL
) USING heap;
-- Statistics would keep a copy of what a later erasure removes.
ALTER TABLE relata.erasure_log ALTER reason SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.erasure_log', '');
GRANT SELECT ON relata.erasure_log TO pg_database_owner;

CREATE FUNCTION relata.forget("table" regclass, key jsonb DEFAULT NULL, reason text DEFAULT NULL,
                              row_ids bigint[] DEFAULT NULL, list_derived boolean DEFAULT true)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.forget IS 'erase every version of some rows, and return a signed receipt';

CREATE FUNCTION relata.hold(hold text, "table" regclass, key jsonb DEFAULT NULL, row_ids bigint[] DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_hold' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.hold IS 'put rows, or a whole table, under a legal hold';

CREATE FUNCTION relata.release_hold(hold text, "table" regclass)
RETURNS void AS 'MODULE_PATHNAME', 'relata_release_hold' LANGUAGE c;
COMMENT ON FUNCTION relata.release_hold IS 'lift a legal hold from a table';

REVOKE EXECUTE ON FUNCTION relata.forget, relata.hold, relata.release_hold FROM PUBLIC;

CREATE FUNCTION relata.erasure_receipt(id text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_erasure_receipt' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.erasure_receipt IS 'the signed receipt of an erasure that has committed';

CREATE VIEW relata.erasures WITH (security_barrier) AS
SELECT e.id, e.stamp AS system_time, e.table_name, e.role, e.reason, e.rows, e.versions, e.vacuum
FROM relata.erasure_log e
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = e.role
WHERE pg_catalog.pg_has_role(r.oid, 'USAGE') OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE');
COMMENT ON VIEW relata.erasures IS 'the erasures that the user made; for the owner of the database, all';

CREATE VIEW relata.holds WITH (security_barrier) AS
SELECT h.hold, t.table_name, h.role, h.placed_at,
    CASE WHEN pg_catalog.max(h.last_row_id) < 9223372036854775807
        THEN pg_catalog.range_agg(pg_catalog.int8range(h.first_row_id, least(h.last_row_id, 9223372036854775806), '[]')) END AS row_ids
FROM relata.held_rows h
JOIN (SELECT table_id, table_name FROM relata.tables UNION ALL SELECT table_id, history FROM relata.retired_tables) t USING (table_id)
WHERE pg_catalog.has_table_privilege(t.table_name, 'SELECT')
    AND (pg_catalog.has_function_privilege('relata.hold(text, regclass, jsonb, bigint[])', 'EXECUTE')
         OR pg_catalog.has_function_privilege('relata.forget(regclass, jsonb, text, bigint[], boolean)', 'EXECUTE')
         OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE'))
GROUP BY 1, 2, 3, 4;
COMMENT ON VIEW relata.holds IS 'the legal holds in force; row_ids is null for a whole table';

GRANT SELECT ON relata.erasures, relata.holds TO PUBLIC;

