
-- The database's owner may restore a dump: see core/catalog/loading.c.
INSERT INTO relata.loading VALUES ('relata.commit_log'::pg_catalog.regclass);

-- Put back the default privileges that the start of this script set aside.
UPDATE pg_catalog.pg_default_acl
SET defaclrole = pg_catalog.quote_ident(CURRENT_USER)::regrole WHERE defaclrole = 0;

-- The schema is older than this script.  No role may put a function there for relata to call.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT pg_catalog.format('REVOKE CREATE ON SCHEMA %I FROM %s', n.nspname,
            CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_catalog.pg_namespace n, pg_catalog.aclexplode(n.nspacl) a
        WHERE n.nspname = 'relata' AND a.grantee <> n.nspowner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
