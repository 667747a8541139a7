
-- The tables whose rows are edges.  Names, unlike numbers, survive a restore;
-- the event triggers below keep them up to date.
CREATE TABLE relata.edge_tables (
    table_name regclass PRIMARY KEY,
    from_column name NOT NULL,
    to_column name NOT NULL,
    directed boolean NOT NULL,
    author relata.role_ref  -- who registered it; NULL if that was under release 1.0
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.edge_tables', '');
GRANT SELECT ON relata.edge_tables TO PUBLIC;
COMMENT ON TABLE relata.edge_tables IS 'tables registered with relata.register_edges()';

CREATE FUNCTION relata.register_edges(
    "table" regclass, from_column text, to_column text, directed boolean DEFAULT true)
RETURNS void
AS 'MODULE_PATHNAME', 'relata_register_edges'
LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.register_edges IS 'make each row of a relata table an edge of the graph';

CREATE FUNCTION relata.unregister_edges("table" regclass) RETURNS void
AS 'MODULE_PATHNAME', 'relata_unregister_edges' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.unregister_edges IS 'take the rows of a table out of the graph';

CREATE FUNCTION relata_internal.follow_edge_tables() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'relata_follow_edge_tables' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.follow_edge_tables IS 'internal: called by event triggers';

CREATE EVENT TRIGGER relata_edges_renamed ON ddl_command_end
EXECUTE FUNCTION relata_internal.follow_edge_tables();
CREATE EVENT TRIGGER relata_edges_dropped ON sql_drop
EXECUTE FUNCTION relata_internal.follow_edge_tables();
ALTER EVENT TRIGGER relata_edges_renamed ENABLE ALWAYS;
ALTER EVENT TRIGGER relata_edges_dropped ENABLE ALWAYS;

-- Its queries qualify every name, so policies run on the caller's search_path.
CREATE FUNCTION relata.paths_between(
    from_id text, to_id text, max_hops integer DEFAULT 3, max_paths integer DEFAULT 100000,
    via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
AS 'MODULE_PATHNAME', 'relata_paths_between' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.paths_between(text, text, integer, integer, regclass[])
IS 'simple paths between two nodes, shortest first; ''?'' is any target';

CREATE FUNCTION relata.paths_between(
    from_id bigint, to_id text, max_hops integer DEFAULT 3, max_paths integer DEFAULT 100000,
    via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM relata.paths_between(from_id::text, to_id, max_hops, max_paths, via);
END;
COMMENT ON FUNCTION relata.paths_between(bigint, text, integer, integer, regclass[])
IS 'simple paths from a numbered node';

CREATE FUNCTION relata.paths_between(
    from_id bigint, to_id bigint, max_hops integer DEFAULT 3, max_paths integer DEFAULT 100000,
    via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM relata.paths_between(from_id::text, to_id::text, max_hops, max_paths, via);
END;
COMMENT ON FUNCTION relata.paths_between(bigint, bigint, integer, integer, regclass[])
IS 'simple paths between numbered nodes';
