-- Each table's history is a relation here, so that it stays out of users'
-- schemas and their GRANT ... ON ALL TABLES.  Owners need USAGE to dump it.
CREATE SCHEMA relata_history;
GRANT USAGE ON SCHEMA relata_history TO PUBLIC;
GRANT CREATE ON SCHEMA relata_history TO pg_database_owner;  -- to restore a dump

-- The schema relata has what users call, and the functions and views behind that are here.  Tables,
-- their types and a few functions stay in relata, because dumps, mirrors and shards name them.
CREATE SCHEMA relata_internal;
GRANT USAGE ON SCHEMA relata_internal TO PUBLIC;
COMMENT ON SCHEMA relata_internal IS 'what relata calls for itself; any release may change it';

-- Relations that a restore is filling.  Never dumped, so it may hold OIDs.
CREATE TABLE relata.loading (
    relid oid PRIMARY KEY
) USING heap;

CREATE FUNCTION relata_internal.viewpoint_bound(bound integer, reads_current boolean)
RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_viewpoint_bound' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.viewpoint_bound IS 'internal: called by plans';

CREATE FUNCTION relata_internal.viewpoint_shows_all(reads_current boolean) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_viewpoint_shows_all' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.viewpoint_shows_all IS 'internal: called by plans';
