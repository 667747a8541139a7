
-- ALTER DEFAULT PRIVILEGES is meant for users' tables.  On these it would make auditors unasked,
-- and let roles truncate the logs.  The grants that the script has made itself stay.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT pg_catalog.format('REVOKE ALL ON %s FROM %s', c.oid::regclass,
            coalesce(pg_catalog.quote_ident(r.rolname), 'PUBLIC'))
        FROM pg_catalog.pg_class c
        CROSS JOIN pg_catalog.aclexplode(c.relacl) a
        LEFT JOIN pg_catalog.pg_roles r ON r.oid = a.grantee
        WHERE c.relnamespace IN ('relata'::regnamespace, 'relata_internal'::regnamespace)
            AND a.grantee <> c.relowner
            AND coalesce(r.rolname !~ '^pg_', c.relkind <> 'v' AND c.relname <> 'edge_tables')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- Nor may they let a role create a function that relata would take for one of its own.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT pg_catalog.format('REVOKE CREATE ON SCHEMA %I FROM %s', n.nspname,
            CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_catalog.pg_namespace n, pg_catalog.aclexplode(n.nspacl) a
        WHERE n.nspname IN ('relata', 'relata_internal') AND a.grantee <> n.nspowner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
