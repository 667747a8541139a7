
CREATE FUNCTION relata.all_versions(t record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.all_versions IS 'every version, deleted rows included';
