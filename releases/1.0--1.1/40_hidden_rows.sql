
CREATE INDEX event_log_by_table ON relata.event_log (table_id);

CREATE FUNCTION relata.copy_origin(internal, "table" oid, asker oid, reader oid, row_id bigint, system_from timestamptz)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_copy_origin' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.copy_origin IS 'internal: called by plans';
