-- What plans need to pass a time to shards and to functions.
CREATE FUNCTION relata.shard_rows(system_from timestamptz, valid_time timestamptz, system_time timestamptz, which integer) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shard_versions' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.shard_rows IS 'internal: sent to a foreign server, to leave out deleted rows';

CREATE FUNCTION relata.pass_times(value anyelement, predicate integer, timestamptz, timestamptz) RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_pass_times' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.pass_times IS 'internal: called by plans';

CREATE FUNCTION relata.evaluate(VARIADIC "any") RETURNS "any"
AS 'MODULE_PATHNAME', 'relata_evaluate' LANGUAGE c;
COMMENT ON FUNCTION relata.evaluate IS 'internal: called by plans';
