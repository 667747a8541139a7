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

CREATE FUNCTION relata.draft(exhibit text, checkpoint text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_exhibit_export' LANGUAGE c;
CALL relata.redefine_function('relata.exhibit_export', 'relata.draft');

ALTER TABLE relata.exhibit_links
    ADD owner relata.role_ref,
    ADD author relata.role_ref,
    ADD kept_versions boolean NOT NULL DEFAULT true,
    ADD keep_result boolean NOT NULL DEFAULT false,
    ADD kept_lines text,
    ADD kept_rows text,
    ADD replayed_seal text;
ALTER TABLE relata.exhibit_links ALTER kept_lines SET STATISTICS 0, ALTER kept_rows SET STATISTICS 0;
UPDATE relata.exhibit_links SET owner = role::relata.role_ref, author = role::relata.role_ref;

-- Release 1.0 dumped only the name of the role that sealed a link.
CREATE FUNCTION relata.link_roles_from_name() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.owner := NEW.role::relata.role_ref;
    NEW.author := NEW.owner;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION relata.link_roles_from_name IS 'internal: gives an owner to a link that release 1.0 dumped';
REVOKE ALL ON FUNCTION relata.link_roles_from_name FROM PUBLIC;
CREATE TRIGGER roles_from_name BEFORE INSERT ON relata.exhibit_links
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata.link_roles_from_name();
ALTER TABLE relata.exhibit_links ENABLE ALWAYS TRIGGER roles_from_name;

CREATE FUNCTION relata.shows_link(exhibit text, seq integer) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shows_link' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.shows_link IS 'internal: called by the view relata.exhibits';

-- A query's text, and even an exhibit's name, may hold values of rows.
CREATE OR REPLACE VIEW relata.exhibits WITH (security_barrier) AS
SELECT l.exhibit, l.seq, l.seal, l.previous, l.system_time, l.added_at, l.role,
    l.terms::jsonb ->> 'query' AS query, nullif(l.terms::jsonb ->> 'purpose', '') AS purpose,
    l.terms IS NULL AS erased, nullif(l.owner::text, '') AS owner, l.keep_result
FROM relata.exhibit_links l
WHERE relata.shows_link(l.exhibit, l.seq);
COMMENT ON VIEW relata.exhibits IS 'the links of your exhibits';
