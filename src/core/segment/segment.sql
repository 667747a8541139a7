CREATE FUNCTION relata_internal.is_sampled(
    row_id bigint, system_from timestamptz, percent real, seed double precision)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (pg_catalog.hashint8extended(row_id,
        pg_catalog.timestamp_hash(system_from AT TIME ZONE 'UTC') # pg_catalog.hashfloat8(seed))
    & 1048575) < percent * 10485.76;
COMMENT ON FUNCTION relata_internal.is_sampled IS 'internal: called by plans';
