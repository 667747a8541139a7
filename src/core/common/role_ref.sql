-- A role, by identity.  It is stored as an OID and dumped as a name; see role_ref.c.
CREATE TYPE relata.role_ref;

CREATE FUNCTION relata_internal.role_ref_in(cstring) RETURNS relata.role_ref
AS 'MODULE_PATHNAME', 'relata_role_ref_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.role_ref_in IS 'internal: input of a type';

CREATE FUNCTION relata_internal.role_ref_out(relata.role_ref) RETURNS cstring
AS 'MODULE_PATHNAME', 'relata_role_ref_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.role_ref_out IS 'internal: output of a type';

CREATE FUNCTION relata_internal.role_ref_recv(internal) RETURNS relata.role_ref
AS 'MODULE_PATHNAME', 'relata_role_ref_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.role_ref_recv IS 'internal: binary input of a type';

CREATE FUNCTION relata_internal.role_ref_send(relata.role_ref) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_role_ref_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.role_ref_send IS 'internal: binary output of a type';

CREATE TYPE relata.role_ref (
    INPUT = relata_internal.role_ref_in, OUTPUT = relata_internal.role_ref_out,
    RECEIVE = relata_internal.role_ref_recv, SEND = relata_internal.role_ref_send, LIKE = oid);
CREATE CAST (relata.role_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS relata.role_ref) WITHOUT FUNCTION AS ASSIGNMENT;

-- Release 1.0 dumped only a role's name, in the column "role".
CREATE FUNCTION relata_internal.owner_from_role_name() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.owner := NEW.role::relata.role_ref;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION relata_internal.owner_from_role_name
IS 'internal: gives an owner to a row that release 1.0 dumped';
REVOKE ALL ON FUNCTION relata_internal.owner_from_role_name FROM PUBLIC;
