DROP PROCEDURE relata.redefine_function;

-- Put back the default privileges that the start of this script set aside.
UPDATE pg_catalog.pg_default_acl
SET defaclrole = pg_catalog.quote_ident(CURRENT_USER)::regrole WHERE defaclrole = 0;
