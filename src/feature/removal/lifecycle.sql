-- Each table that has versions, live or retired, if the user owns it or has a right on it.
CREATE VIEW relata_internal.known_tables AS
SELECT table_id, relation
FROM (SELECT table_id, table_name FROM relata.tables
      UNION ALL SELECT table_id, history FROM relata.retired_tables) t (table_id, relation)
JOIN pg_catalog.pg_class c ON c.oid = relation
WHERE pg_catalog.pg_has_role(c.relowner, 'USAGE')
    OR pg_catalog.has_any_column_privilege(relation, 'SELECT, INSERT, UPDATE, REFERENCES')
    OR pg_catalog.has_table_privilege(relation, 'DELETE, TRUNCATE, TRIGGER');
COMMENT ON VIEW relata_internal.known_tables
IS 'internal: the tables whose metadata the user may see';

CREATE VIEW relata.schema_revisions WITH (security_barrier) AS
SELECT k.relation AS table_name, l.revision, l.stamp AS system_from,
    lead(l.stamp, 1, 'infinity')
        OVER (PARTITION BY l.table_id, k.relation ORDER BY l.revision) AS system_to,
    pg_catalog.format('%I.%I', l.schema_name, l.table_name) AS name,
    l.definition::jsonb AS columns,
    pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(l.definition, 'UTF8')), 'hex')
        AS fingerprint,
    l.table_id
FROM relata.schema_log l JOIN relata_internal.known_tables k USING (table_id);
COMMENT ON VIEW relata.schema_revisions IS 'each shape that a table has had';

CREATE VIEW relata.dependencies WITH (security_barrier) AS
SELECT t.table_name, d.name, dependent.table_name AS dependent_table, d.blocking,
    d.role::text AS role
FROM relata.registered_dependencies d
JOIN relata.tables t USING (table_id)
LEFT JOIN relata.tables dependent ON dependent.table_id = d.dependent_table_id
WHERE (d.dependent_table_id IS NULL OR dependent.table_id IS NOT NULL)
    AND EXISTS (SELECT FROM relata_internal.known_tables k
        WHERE k.table_id IN (d.table_id, d.dependent_table_id));
COMMENT ON VIEW relata.dependencies
IS 'what applications have registered as depending on each table';

CREATE VIEW relata.policy_references AS
SELECT DISTINCT t.table_name, p.polname AS policy, p.polrelid::regclass AS policy_table
FROM relata.tables t
JOIN pg_catalog.pg_depend d
    ON d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = t.table_name
        AND d.classid = 'pg_catalog.pg_policy'::regclass
JOIN pg_catalog.pg_policy p ON p.oid = d.objid;
COMMENT ON VIEW relata.policy_references IS 'the policies that are on each table, or read it';

GRANT SELECT ON relata.schema_revisions, relata.dependencies, relata.policy_references TO PUBLIC;

-- The name is looked up on the caller's search_path, so this cannot pin its own.
CREATE FUNCTION relata.find(name text) RETURNS regclass
AS 'MODULE_PATHNAME', 'relata_find' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.find
IS 'the table of this name, or else the history of the retired table that had it';

CREATE FUNCTION relata.lifecycle("table" regclass DEFAULT NULL, table_id bigint DEFAULT NULL)
RETURNS text
LANGUAGE sql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (
    WITH live AS (
        SELECT t.*,
            ARRAY(SELECT l.pid FROM pg_locks l
                  WHERE l.locktype = 'relation' AND l.relation = t.table_name
                      AND l.mode = 'AccessExclusiveLock' AND l.granted
                      AND l.database = (SELECT oid FROM pg_database
                          WHERE datname = current_database())) AS changers
        FROM (SELECT * FROM relata.tables WHERE table_name = "table"
              UNION ALL SELECT * FROM relata.tables t
              WHERE lifecycle.table_id IS NOT NULL AND t.table_id = lifecycle.table_id) t
    )
    SELECT coalesce(
        (SELECT CASE
            WHEN history IS NULL THEN 'unavailable'
            WHEN cardinality(changers) = 0 THEN 'published'
            WHEN EXISTS (SELECT FROM relata.schema_log l WHERE l.table_id = live.table_id)
                THEN 'pending'
            ELSE 'defined'
         END FROM live LIMIT 1),
        (SELECT 'complete' FROM relata.retired_tables WHERE history = "table"),
        (SELECT 'complete' FROM relata.retired_tables r
         WHERE lifecycle.table_id IS NOT NULL AND r.table_id = lifecycle.table_id LIMIT 1),
        'unavailable')
);
CREATE FUNCTION relata.lifecycle("table" text) RETURNS text
LANGUAGE sql VOLATILE RETURN relata.lifecycle(relata.find("table"));
COMMENT ON FUNCTION relata.lifecycle(regclass, bigint)
IS 'defined, published, pending, complete or unavailable';
COMMENT ON FUNCTION relata.lifecycle(text) IS 'the state of a table, live or retired, by its name';

CREATE FUNCTION relata.versions("table" regclass, row_id bigint DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_versions' LANGUAGE c STABLE;
CREATE FUNCTION relata.versions("table" text, row_id bigint DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_versions' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.versions(regclass, bigint)
IS 'every version of a table, live or retired, in its own shape';
COMMENT ON FUNCTION relata.versions(text, bigint)
IS 'every version of a table, live or retired, by its name';

CREATE FUNCTION relata.purge("table" regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge' LANGUAGE c STRICT;
CREATE FUNCTION relata.purge("table" text) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge' LANGUAGE c STRICT;
CREATE FUNCTION relata.purge(tables regclass[]) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge_all' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.purge(regclass) IS 'empty a live or retired table, past and all';
COMMENT ON FUNCTION relata.purge(text) IS 'empty a live or retired table, by its name';
COMMENT ON FUNCTION relata.purge(regclass[]) IS 'empty several live or retired tables together';

CREATE FUNCTION relata.expire("table" regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_expire' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.expire IS 'remove now the versions that are past the table''s retention';

CREATE FUNCTION relata.preview(
    statement text, OUT allowed boolean, OUT table_name text, OUT revision integer,
    OUT target_revision integer, OUT work text, OUT sqlstate text, OUT blocked_by text)
AS 'MODULE_PATHNAME', 'relata_preview' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.preview IS 'say what a statement would do, and change nothing';

