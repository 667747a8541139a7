-- The planner hook replaces every call of this with those below.
CREATE FUNCTION relata.provenance() RETURNS jsonb
AS 'MODULE_PATHNAME', 'relata_provenance' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.provenance IS 'where the versions behind a result row came from';

CREATE FUNCTION relata_internal.trail(
    internal, "table" oid, asker oid, reader oid, mention integer, system_from timestamptz,
    system_to timestamptz, row_id bigint, tag bytea)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_trail' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.trail IS 'internal: called by plans';

CREATE FUNCTION relata_internal.copy_origin(
    internal, "table" oid, asker oid, reader oid, row_id bigint, system_from timestamptz)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_copy_origin' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.copy_origin IS 'internal: called by plans';

CREATE FUNCTION relata_internal.trail_join(bytea, bytea) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_trail_join' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.trail_join IS 'internal: called by plans';

CREATE FUNCTION relata_internal.trail_merge_step(internal, bytea) RETURNS internal
AS 'MODULE_PATHNAME', 'relata_trail_merge_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION relata_internal.trail_merge_final(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_trail_merge_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE relata_internal.trail_merge(bytea) (
    SFUNC = relata_internal.trail_merge_step, STYPE = internal,
    FINALFUNC = relata_internal.trail_merge_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE relata_internal.trail_merge(bytea) IS 'internal: called by plans';

-- Only the leader knows the records of its own transaction.  The cost puts it after a LIMIT.
CREATE FUNCTION relata_internal.trail_provenance(internal, bytea) RETURNS jsonb
AS 'MODULE_PATHNAME', 'relata_trail_provenance' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION relata_internal.trail_provenance IS 'internal: called by plans';

CREATE FUNCTION relata.lineage_entries(ref text) RETURNS TABLE (depth bigint, ref text, entry jsonb)
AS 'MODULE_PATHNAME', 'relata_lineage_entries' LANGUAGE c STABLE STRICT ROWS 10;
COMMENT ON FUNCTION relata.lineage_entries
IS 'relata.lineage(), with entries like those of relata.provenance()';

CREATE FUNCTION relata.lineage(ref text)
RETURNS TABLE (
    depth bigint, ref text, available boolean, table_name text, row_id bigint, source text,
    method text,
    confidence double precision, recorded_at timestamptz, derived_from text, role text,
    purpose text, reason text, ended jsonb, actor text, context jsonb)
LANGUAGE sql STABLE STRICT ROWS 10
BEGIN ATOMIC
    SELECT l.depth, l.ref, l.entry IS NOT NULL, e.*
    FROM relata.lineage_entries($1) l
    LEFT JOIN jsonb_to_record(l.entry) AS e (
        "table" text, row_id bigint, source text, method text, confidence double precision,
        recorded_at timestamptz, derived_from text, role text, purpose text, reason text,
        ended jsonb, actor text, context jsonb) ON true
    ORDER BY l.depth;
END;
COMMENT ON FUNCTION relata.lineage IS 'the chain of versions from one back to its genesis';
