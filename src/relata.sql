\echo Use "CREATE EXTENSION relata" to load this file. \quit

-- Refuses unless the library is preloaded.
LOAD 'MODULE_PATHNAME';

-- The schema may have been made beforehand.  Its owner could drop what is in it, and a function
-- that was put there could be called in place of one of the server's, with a superuser's rights.
DO $$
DECLARE
    planter name := (
        SELECT r.rolname
        FROM pg_catalog.pg_depend d
        JOIN pg_catalog.pg_shdepend s
            ON (s.classid, s.objid) OPERATOR(pg_catalog.=) (d.classid, d.objid)
        JOIN pg_catalog.pg_database b ON b.oid OPERATOR(pg_catalog.=) s.dbid
        JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) s.refobjid
        WHERE d.refclassid OPERATOR(pg_catalog.=)
                'pg_catalog.pg_namespace'::pg_catalog.regclass::pg_catalog.oid
            AND d.refobjid OPERATOR(pg_catalog.=) 'relata'::pg_catalog.regnamespace::pg_catalog.oid
            AND b.datname OPERATOR(pg_catalog.=) pg_catalog.current_database()
            AND s.deptype OPERATOR(pg_catalog.=) 'o' AND NOT r.rolsuper
        LIMIT 1);
BEGIN
    IF planter IS NOT NULL THEN
        RAISE 'schema "relata" has objects of role %', planter
            USING ERRCODE = 'object_not_in_prerequisite_state',
                HINT = 'Rename or drop the schema first.';
    END IF;
END
$$;
ALTER SCHEMA relata OWNER TO CURRENT_USER;
GRANT USAGE ON SCHEMA relata TO PUBLIC;

-- Default privileges are meant for users' objects.  On relata's they would make auditors and
-- erasers unasked.  So they are set aside until the end of this script.
UPDATE pg_catalog.pg_default_acl SET defaclrole = 0
WHERE defaclrole OPERATOR(pg_catalog.=)
    pg_catalog.quote_ident(CURRENT_USER)::pg_catalog.regrole::pg_catalog.oid;
