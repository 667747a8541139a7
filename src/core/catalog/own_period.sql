-- Conversions between the columns of a user's own period and relata's times: see own_period.c.
CREATE FUNCTION relata_internal.period_time(
    "time" anyelement, type oid, "precision" integer, floor boolean)
RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_period_time_function' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.period_time IS 'called by plans';

CREATE FUNCTION relata_internal.real_time(period_time timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE STRICT PARALLEL SAFE RETURN (period_time AT TIME ZONE 'UTC')::timestamptz;
COMMENT ON FUNCTION relata_internal.real_time IS 'called by plans';

CREATE FUNCTION relata_internal.period_bound(value anyelement, is_end boolean) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_period_bound' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.period_bound IS 'called by plans';

CREATE FUNCTION relata_internal.period_value(value anyelement, is_end boolean, "time" timestamptz)
RETURNS anyelement AS 'MODULE_PATHNAME', 'relata_period_value' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.period_value IS 'called by plans';
