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
    owner relata.role_ref,
    author relata.role_ref,
    kept_versions boolean NOT NULL DEFAULT true,
    keep_result boolean NOT NULL DEFAULT false,
    kept_lines text,
    kept_rows text,
    replayed_seal text,
    PRIMARY KEY (exhibit, seq)
) USING heap;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.exhibit_links ALTER salt SET STATISTICS 0, ALTER terms SET STATISTICS 0;
ALTER TABLE relata.exhibit_links
    ALTER kept_lines SET STATISTICS 0, ALTER kept_rows SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.exhibit_links', '');
GRANT SELECT ON relata.exhibit_links TO pg_database_owner;

-- Release 1.0 dumped only the name of the role that sealed a link.
CREATE FUNCTION relata_internal.link_roles_from_name() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.owner := NEW.role::relata.role_ref;
    NEW.author := NEW.owner;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION relata_internal.link_roles_from_name
IS 'internal: gives an owner to a link that release 1.0 dumped';
REVOKE ALL ON FUNCTION relata_internal.link_roles_from_name FROM PUBLIC;
CREATE TRIGGER roles_from_name BEFORE INSERT ON relata.exhibit_links
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.link_roles_from_name();
ALTER TABLE relata.exhibit_links ENABLE ALWAYS TRIGGER roles_from_name;

CREATE FUNCTION relata_internal.shows_link(exhibit text, seq integer) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shows_link' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.shows_link IS 'internal: called by the view relata.exhibits';

-- A query's text, and even an exhibit's name, may hold values of rows.
CREATE VIEW relata.exhibits WITH (security_barrier) AS
SELECT l.exhibit, l.seq, l.seal, l.previous, l.system_time, l.added_at, l.role,
    l.terms::jsonb ->> 'query' AS query, nullif(l.terms::jsonb ->> 'purpose', '') AS purpose,
    l.terms IS NULL AS erased, nullif(l.owner::text, '') AS owner, l.keep_result
FROM relata.exhibit_links l
WHERE relata_internal.shows_link(l.exhibit, l.seq);
GRANT SELECT ON relata.exhibits TO PUBLIC;
COMMENT ON VIEW relata.exhibits IS 'the links of your exhibits';

-- It reads the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.exhibit_add(
    exhibit text, query text, at_system_time timestamptz DEFAULT NULL,
    keep_result boolean DEFAULT false, OUT seq integer, OUT seal text, OUT system_time timestamptz)
AS 'MODULE_PATHNAME', 'relata_exhibit_add' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_add
IS 'seal a query and its result as the next link of an exhibit';

CREATE FUNCTION relata.explain_replay(
    exhibit text, INOUT seq integer DEFAULT NULL, OUT seal text, OUT replayed_seal text,
    OUT status text, OUT detail text, OUT system_time timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'relata_explain_replay' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata.explain_replay
IS 'run a link of an exhibit again, or all of them, and derive its seal';

CREATE FUNCTION relata.exhibit_result(exhibit text, seq integer DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_exhibit_result' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_result
IS 'the rows that a link sealed; by default, the last link';

CREATE FUNCTION relata.exhibit_export(exhibit text, checkpoint text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_exhibit_export' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_export
IS 'an exhibit as one signed file, which "relata verify" checks with no database';

CREATE FUNCTION relata_internal.spelling(record) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_spelling' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.spelling IS 'internal: breaks ties in a sealed query';

CREATE FUNCTION relata_internal.row_mark()
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_row_mark' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.row_mark IS 'internal: breaks ties in a sealed query';

CREATE FUNCTION relata_internal.always_equal(bytea, bytea) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_always_equal' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.always_equal IS 'internal: breaks ties in a sealed query';

CREATE OPERATOR relata_internal.=?= (
    FUNCTION = relata_internal.always_equal, LEFTARG = bytea, RIGHTARG = bytea);

CREATE FUNCTION relata_internal.without_clock(anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_without_clock' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.without_clock IS 'internal: called by relata.exhibit_add()';

CREATE FUNCTION relata_internal.spelt_one_way(anyelement, bigint, bigint) RETURNS anyelement
AS 'MODULE_PATHNAME', 'relata_spelt_one_way' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.spelt_one_way IS 'internal: called by relata.exhibit_add()';
