CREATE FUNCTION relata.may_read(relation regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_may_read' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION relata.may_read
IS 'may the current user read every row and column of a relation?';

CREATE FUNCTION relata_internal.may_read_statistics(relation oid, "column" smallint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_may_read_statistics' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.may_read_statistics IS 'internal: called by plans';
