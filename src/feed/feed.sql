CREATE FUNCTION relata.position(table_id bigint, stamp timestamptz) RETURNS text
AS 'MODULE_PATHNAME', 'relata_position' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.position IS 'the cursor that follows a commit in the changes of a table';
