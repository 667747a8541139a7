\echo Use "ALTER EXTENSION relata UPDATE" to load this file. \quit

-- Refuses unless the library is preloaded.
LOAD 'MODULE_PATHNAME';

-- Default privileges are meant for users' objects.  On relata's they would make auditors and
-- erasers unasked.  So they are set aside until the end of this script.
UPDATE pg_catalog.pg_default_acl SET defaclrole = 0
WHERE defaclrole OPERATOR(pg_catalog.=)
    pg_catalog.quote_ident(CURRENT_USER)::pg_catalog.regrole::pg_catalog.oid;

-- Gives function "kept" the definition of "draft", and drops the draft.  This is how a function
-- gains arguments, which must come last and have defaults, or result columns, which must come last.
-- DROP FUNCTION would fail under a user's view and forget grants, and CREATE OR REPLACE cannot
-- change a signature.  Here the OID stays, and with it the views, the grants and the comment.
CREATE PROCEDURE relata.redefine_function(kept regproc, draft regproc) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pg_catalog.pg_proc k
    SET pronargs = d.pronargs, proargtypes = d.proargtypes, proallargtypes = d.proallargtypes,
        proargmodes = d.proargmodes, proargnames = d.proargnames,
        pronargdefaults = d.pronargdefaults, proargdefaults = d.proargdefaults,
        prosrc = d.prosrc, probin = d.probin, proconfig = d.proconfig, prosecdef = d.prosecdef,
        proisstrict = d.proisstrict, provolatile = d.provolatile, proparallel = d.proparallel,
        procost = d.procost, prorows = d.prorows
    FROM pg_catalog.pg_proc d
    WHERE k.oid = kept AND d.oid = draft
        AND (k.prolang, k.prokind, k.prorettype, k.proretset)
            = (d.prolang, d.prokind, d.prorettype, d.proretset)
        AND (d.proargtypes::oid[])[:k.pronargs - 1] = (k.proargtypes::oid[])[:]
        AND d.pronargs - d.pronargdefaults <= k.pronargs - k.pronargdefaults;
    IF NOT FOUND THEN
        RAISE 'function % does not take every call of %', draft, kept;
    END IF;
    EXECUTE pg_catalog.format('DROP ROUTINE %s', draft);
END
$$;
