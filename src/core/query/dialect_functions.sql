
-- The dialect with no gateway.

CREATE FUNCTION relata.translate(statement text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_translate' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.translate(text) IS 'rewrite the AS OF dialect as native SQL';

-- These run the caller's own statement, so they leave search_path as it is.
CREATE FUNCTION relata.query(statement text) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_query' LANGUAGE C;
COMMENT ON FUNCTION relata.query(text) IS 'run a statement in the AS OF dialect';

CREATE FUNCTION relata.query(statement text, VARIADIC parameters "any") RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_query' LANGUAGE C;
COMMENT ON FUNCTION relata.query(text, "any")
IS 'run a statement in the AS OF dialect, with values for $1, $2 and so on';
