-- An object that a regclass or the like points to.  It is dumped by name, and always restores.
CREATE TYPE relata.named_object;

CREATE FUNCTION relata_internal.named_object_in(cstring) RETURNS relata.named_object
AS 'MODULE_PATHNAME', 'relata_named_object_in' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.named_object_in IS 'internal: input of a type';

CREATE FUNCTION relata_internal.named_object_out(relata.named_object) RETURNS cstring
AS 'MODULE_PATHNAME', 'relata_named_object_out' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.named_object_out IS 'internal: output of a type';

CREATE FUNCTION relata_internal.named_object_recv(internal) RETURNS relata.named_object
AS 'MODULE_PATHNAME', 'relata_named_object_recv' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.named_object_recv IS 'internal: binary input of a type';

CREATE FUNCTION relata_internal.named_object_send(relata.named_object) RETURNS bytea
AS 'int8send' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION relata_internal.named_object_send IS 'internal: binary output of a type';

CREATE TYPE relata.named_object (
    INPUT = relata_internal.named_object_in, OUTPUT = relata_internal.named_object_out,
    RECEIVE = relata_internal.named_object_recv, SEND = relata_internal.named_object_send,
    LIKE = bigint);
CREATE CAST (relata.named_object AS bigint) WITHOUT FUNCTION AS IMPLICIT;

-- What each such object was called, for the seals; see object_names.c.  Rows are only added.
CREATE TABLE relata.object_names (
    object relata.named_object NOT NULL,
    since timestamptz NOT NULL,
    name text NOT NULL
) USING heap;
CREATE INDEX object_names_by_object ON relata.object_names (object pg_catalog.int8_ops, since);
SELECT pg_catalog.pg_extension_config_dump('relata.object_names', '');
GRANT SELECT ON relata.object_names TO pg_database_owner;
