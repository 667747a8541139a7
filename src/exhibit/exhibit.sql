CREATE TABLE relata.exhibit_links (
    exhibit text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    format smallint NOT NULL,
    system_time timestamptz NOT NULL,
    stable_time timestamptz NOT NULL,
    added_at timestamptz NOT NULL,
    role text NOT NULL,
    previous text,
    terms_digest text NOT NULL,
    result_digest text NOT NULL,
    seal text NOT NULL,
    salt text,
    terms text,
    PRIMARY KEY (exhibit, seq)
) USING heap;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.exhibit_links ALTER salt SET STATISTICS 0, ALTER terms SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.exhibit_links', '');
GRANT SELECT ON relata.exhibit_links TO pg_database_owner;

-- A query's text may hold values of rows, so it is not for everyone.
CREATE VIEW relata.exhibits WITH (security_barrier) AS
SELECT l.exhibit, l.seq, l.seal, l.previous, l.system_time, l.added_at, l.role,
    t.terms ->> 'query' AS query, nullif(t.terms ->> 'purpose', '') AS purpose, l.terms IS NULL AS erased
FROM relata.exhibit_links l
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = l.role,
LATERAL (
    SELECT CASE WHEN pg_catalog.pg_has_role(r.oid, 'USAGE') OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE')
        THEN l.terms::jsonb END
) AS t (terms);
GRANT SELECT ON relata.exhibits TO PUBLIC;
COMMENT ON VIEW relata.exhibits IS 'the links of every exhibit';

-- It reads the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.exhibit_add(exhibit text, query text, at_system_time timestamptz DEFAULT NULL,
                                   keep_result boolean DEFAULT false,
                                   OUT seq integer, OUT seal text, OUT system_time timestamptz)
AS 'MODULE_PATHNAME', 'relata_exhibit_add' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_add IS 'seal a query and its result as the next link of an exhibit';

CREATE FUNCTION relata.explain_replay(exhibit text, INOUT seq integer DEFAULT NULL, OUT seal text, OUT replayed_seal text,
                                      OUT status text, OUT detail text, OUT system_time timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'relata_explain_replay' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata.explain_replay IS 'run a link of an exhibit again, or all of them, and derive its seal';

CREATE FUNCTION relata.exhibit_result(exhibit text, seq integer DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_exhibit_result' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_result IS 'the rows that a link sealed; by default, the last link';

CREATE FUNCTION relata.exhibit_export(exhibit text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_exhibit_export' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.exhibit_export IS 'an exhibit as one signed file, which "relata verify" checks with no database';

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
