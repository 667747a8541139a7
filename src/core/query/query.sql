-- The planner hook replaces every call of these seven.
CREATE FUNCTION relata.as_of(t record, valid_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of(record, timestamptz) IS 'versions valid at a time, as known now';

CREATE FUNCTION relata.as_of(t record, valid_time timestamptz, system_time timestamptz)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of(record, timestamptz, timestamptz)
IS 'versions valid at one time, as known at another';

CREATE FUNCTION relata.as_of_system(t record, system_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of_system IS 'versions known at a time';

CREATE FUNCTION relata.as_of_current(t record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of_current IS 'versions valid now, as known now';

CREATE FUNCTION relata.system_between(t record, from_time timestamptz, to_time timestamptz)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.system_between IS 'versions known at some time in a half-open period';

CREATE FUNCTION relata.valid_between(t record, from_time timestamptz, to_time timestamptz)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.valid_between
IS 'versions valid at some time in a half-open period, as known now';

CREATE FUNCTION relata.all_versions(t record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.all_versions IS 'every version, deleted rows included';

CREATE FUNCTION relata.shard_versions(
    system_from timestamptz, valid_time timestamptz, system_time timestamptz)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shard_versions' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.shard_versions
IS 'internal: sent to a foreign server with a time predicate';

CREATE FUNCTION relata.shard_rows(
    system_from timestamptz, valid_time timestamptz, system_time timestamptz, which integer)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shard_versions' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.shard_rows
IS 'internal: sent to a foreign server, to leave out deleted rows';

CREATE FUNCTION relata_internal.pass_times(
    value anyelement, predicate integer, timestamptz, timestamptz)
RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_pass_times' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.pass_times IS 'internal: called by plans';

CREATE FUNCTION relata_internal.evaluate(VARIADIC "any") RETURNS "any"
AS 'MODULE_PATHNAME', 'relata_evaluate' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.evaluate IS 'internal: called by plans';

CREATE FUNCTION relata.open_end(bigint) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_open_end' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.open_end IS 'infinity, given the largest bigint';

-- Comparisons with that integer.  The operators are in pg_catalog, the only
-- schema on every search_path; their functions are inlined, so indexes apply.
DO $$
DECLARE
    comparison record;
BEGIN
    FOR comparison IN
        SELECT * FROM
            (VALUES ('=', 'eq'), ('<>', 'ne'), ('<', 'lt'), ('<=', 'le'), ('>', 'gt'), ('>=', 'ge'))
                AS c (operator, name),
            (VALUES ('timestamptz', 'bigint', '$1', 'relata.open_end($2)'),
                    ('bigint', 'timestamptz', 'relata.open_end($1)', '$2'))
                AS s (left_type, right_type, left_value, right_value)
    LOOP
        EXECUTE format(
            'CREATE FUNCTION relata_internal.open_end_%s(%s, %s) '
            'RETURNS boolean LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN %s %s %s',
            comparison.name, comparison.left_type, comparison.right_type, comparison.left_value,
            comparison.operator, comparison.right_value);
        EXECUTE format(
            'CREATE OPERATOR pg_catalog.%s (FUNCTION = relata_internal.open_end_%s, LEFTARG = %s, '
            'RIGHTARG = %s)',
            comparison.operator, comparison.name, comparison.left_type, comparison.right_type);
    END LOOP;
END
$$;

-- The planner hook replaces these too: by the column, or by one of the two functions after them.
CREATE FUNCTION relata.valid_from(t record) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.valid_from IS 'when a version became true';

CREATE FUNCTION relata.valid_to(t record) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.valid_to IS 'when a version stopped being true';

CREATE FUNCTION relata.system_from(t record) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.system_from IS 'when a version was committed';

CREATE FUNCTION relata.system_to(t record) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.system_to IS 'when a version was replaced';

CREATE FUNCTION relata.row_id(t record) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.row_id IS 'the number that all versions of a row share';

CREATE FUNCTION relata_internal.tag(t record) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_column_function' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.tag IS 'the opaque column of a version';

CREATE FUNCTION relata_internal.companion_value(tableoid oid, ctid tid, "column" integer)
RETURNS "any" AS 'MODULE_PATHNAME', 'relata_companion_value'
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION relata_internal.companion_value IS 'called by plans';

CREATE FUNCTION relata_internal.keyless_value(tableoid oid, ctid tid, "column" integer)
RETURNS "any" AS 'MODULE_PATHNAME', 'relata_companion_value'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 5;
COMMENT ON FUNCTION relata_internal.keyless_value IS 'called by plans';

CREATE FUNCTION relata_internal.companion_compare(
    tableoid oid, ctid tid, "column" integer, strategy integer, timestamptz, VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_companion_compare'
LANGUAGE c STABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION relata_internal.companion_compare IS 'called by plans';

CREATE FUNCTION relata_internal.companion_places(tableoid oid, row_ids bigint[]) RETURNS tid[]
AS 'MODULE_PATHNAME', 'relata_companion_places' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.companion_places IS 'called by plans';
