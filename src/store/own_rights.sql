CREATE FUNCTION relata.may_read(relation regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_may_read' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION relata.may_read IS 'may the current user read every row and column of a relation?';

CREATE FUNCTION relata.may_read_statistics(relation oid, "column" smallint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_may_read_statistics' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION relata.may_read_statistics IS 'internal: called by plans';

-- A grant on this table makes an auditor, which ALTER DEFAULT PRIVILEGES must not do unasked.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
        WHERE c.oid = 'relata.event_log'::regclass AND a.grantee NOT IN (c.relowner, 'pg_database_owner'::regrole)
    LOOP
        EXECUTE 'REVOKE ALL ON relata.event_log FROM ' || grantee;
    END LOOP;
END
$$;
