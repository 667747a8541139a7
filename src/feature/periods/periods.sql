CREATE FUNCTION relata.diff(
    "table" regclass, from_time timestamptz, to_time timestamptz, axis text DEFAULT 'system',
    with_ended boolean DEFAULT false, key jsonb DEFAULT NULL)
RETURNS TABLE (row_id bigint, key jsonb, change text, changed_columns text[], before jsonb,
    after jsonb)
AS 'MODULE_PATHNAME', 'relata_diff' LANGUAGE c;
COMMENT ON FUNCTION relata.diff IS 'the rows that differ between two times';

CREATE FUNCTION relata.restore(
    "table" regclass, key jsonb DEFAULT NULL, system_time timestamptz DEFAULT NULL,
    OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'relata_restore' LANGUAGE c;
COMMENT ON FUNCTION relata.restore
IS 'bring back what a key, or a whole table, held at an earlier system time';

CREATE FUNCTION relata.plot(
    "table" regclass, key jsonb, format text DEFAULT 'text', since timestamptz DEFAULT '-infinity',
    until timestamptz DEFAULT 'infinity')
RETURNS text AS 'MODULE_PATHNAME', 'relata_plot' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.plot IS 'draw the versions of a key on the two axes, as text or SVG';

CREATE FUNCTION relata.coalesce_periods(query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_coalesce_periods' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.coalesce_periods
IS 'merge the periods of equal rows that meet or overlap';

CREATE FUNCTION relata.gaps(
    query text, from_time timestamptz DEFAULT NULL, to_time timestamptz DEFAULT NULL)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_gaps' LANGUAGE c;
COMMENT ON FUNCTION relata.gaps IS 'the periods that no row of a group covers';

CREATE FUNCTION relata.count_over_time(query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_count_over_time' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.count_over_time
IS 'the number of rows in each group, as a step function of time';

CREATE FUNCTION relata.sum_over_time(query text, "column" name)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_sum_over_time' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.sum_over_time
IS 'the sum of a column in each group, as a step function of time';

CREATE FUNCTION relata.overlap_join(left_query text, right_query text, keys name[])
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_overlap_join' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.overlap_join
IS 'pairs of rows with equal keys and overlapping periods, and the period that they share';

CREATE FUNCTION relata_internal.refuse_inverted(timestamptz, timestamptz)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_refuse_inverted'
LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.refuse_inverted
IS 'internal: called by the functions over periods';

CREATE FUNCTION relata_internal.require_finite(numeric)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_require_finite'
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.require_finite IS 'internal: called by relata.sum_over_time()';

CREATE FUNCTION relata_internal.piece_derivation(
    table_id bigint, row_id bigint, system_from timestamptz)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_piece_derivation'
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.piece_derivation IS 'internal: called by relata.restore()';

CREATE FUNCTION relata_internal.is_piece(tag bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_is_piece' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.is_piece IS 'internal: called by relata.restore()';
