
-- ALTER DEFAULT PRIVILEGES is meant for users' tables.  On these it would make auditors unasked,
-- and let roles truncate the logs.  The grants that the script has made itself stay.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT pg_catalog.format('REVOKE ALL ON %s FROM %s', c.oid::regclass, coalesce(pg_catalog.quote_ident(r.rolname), 'PUBLIC'))
        FROM pg_catalog.pg_class c
        CROSS JOIN pg_catalog.aclexplode(c.relacl) a
        LEFT JOIN pg_catalog.pg_roles r ON r.oid = a.grantee
        WHERE c.relnamespace = 'relata'::regnamespace AND a.grantee <> c.relowner
            AND coalesce(r.rolname !~ '^pg_', c.relkind <> 'v' AND c.relname <> 'edge_tables')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
