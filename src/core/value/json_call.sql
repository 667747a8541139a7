CREATE FUNCTION relata_internal.as_json(anyelement) RETURNS jsonb
AS 'MODULE_PATHNAME', 'relata_as_json' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.as_json
IS 'internal: called by relata.diff() and relata.plot()';
