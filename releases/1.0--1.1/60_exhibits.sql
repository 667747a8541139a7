-- Links of format 2.
CREATE FUNCTION relata.spelling(record) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_spelling' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.spelling IS 'internal: breaks ties in a sealed query';

CREATE FUNCTION relata.row_mark() RETURNS bytea AS 'MODULE_PATHNAME', 'relata_row_mark' LANGUAGE c;
COMMENT ON FUNCTION relata.row_mark IS 'internal: breaks ties in a sealed query';

CREATE FUNCTION relata.always_equal(bytea, bytea) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_always_equal' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.always_equal IS 'internal: breaks ties in a sealed query';

CREATE OPERATOR relata.=?= (FUNCTION = relata.always_equal, LEFTARG = bytea, RIGHTARG = bytea);
COMMENT ON OPERATOR relata.=?= (bytea, bytea) IS 'internal: breaks ties in a sealed query';

CREATE FUNCTION relata.without_clock(anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_without_clock' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.without_clock IS 'internal: called by relata.exhibit_add()';

CREATE FUNCTION relata.spelt_one_way(anyelement, bigint, bigint) RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_spelt_one_way' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.spelt_one_way IS 'internal: called by relata.exhibit_add()';

CREATE FUNCTION relata.draft(exhibit text, query text, at_system_time timestamptz DEFAULT NULL,
                             keep_result boolean DEFAULT false,
                             OUT seq integer, OUT seal text, OUT system_time timestamptz)
AS 'MODULE_PATHNAME', 'relata_exhibit_add' LANGUAGE c;
CALL relata.redefine_function('relata.exhibit_add', 'relata.draft');
