-- What retention has left of each table.  A query may ask for any system time in
-- whole_times, and for any valid time from valid_from on.
CREATE TABLE relata.horizons (
    table_id bigint PRIMARY KEY,
    system_from timestamptz NOT NULL,
    whole_times tstzmultirange NOT NULL,
    valid_from timestamptz NOT NULL,
    times_with_deleted_rows tstzmultirange NOT NULL,
    checked_at timestamptz NOT NULL
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.horizons', '');
GRANT SELECT ON relata.horizons TO pg_database_owner;

-- Its cost puts it after a query's ordinary conditions, so that it checks only rows that pass them.
CREATE FUNCTION relata_internal.kept_time("table" regclass, question integer, "time" timestamptz)
RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_kept_time' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 4;
COMMENT ON FUNCTION relata_internal.kept_time IS 'internal: called by plans';

