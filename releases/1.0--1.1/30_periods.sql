
CREATE FUNCTION relata.fit_time(timestamptz, "precision" integer) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_fit_time' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.fit_time IS 'internal: called by plans';

-- Not VOLATILE, which would keep COPY from storing its rows in batches.
CREATE FUNCTION relata.copy_row() RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_copy_row' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.copy_row IS 'internal: called by COPY';
