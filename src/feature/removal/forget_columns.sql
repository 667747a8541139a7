CREATE FUNCTION relata.forget_columns(
    "table" regclass, columns text[], key jsonb DEFAULT NULL, reason text DEFAULT NULL,
    keep_exhibits text[] DEFAULT NULL)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget_columns'
LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.forget_columns
IS 'erase the past values of some columns, and return a signed receipt';
REVOKE EXECUTE ON FUNCTION relata.forget_columns FROM PUBLIC;

CREATE FUNCTION relata_internal.is_erased(tag bytea, column_id integer)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_is_erased' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.is_erased IS 'internal: called by relata.restore()';
