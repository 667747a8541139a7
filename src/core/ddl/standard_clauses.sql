-- IMMUTABLE, so that it runs as the statement is planned.  A change to the table plans it again.
CREATE FUNCTION relata_internal.require_period("table" regclass, name text) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_require_period' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.require_period IS 'called by FOR PORTION OF';
