-- Rows are added outside any transaction, so this table can have no index.
CREATE TABLE relata.read_log (
    read_at timestamptz NOT NULL,
    table_id bigint NOT NULL,
    table_name text NOT NULL,
    role text NOT NULL,
    login text,
    purpose text NOT NULL,
    statement text,
    actor text,
    context text
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.read_log', '');
GRANT SELECT ON relata.read_log TO pg_database_owner;

CREATE FUNCTION relata.purpose() RETURNS text
AS 'MODULE_PATHNAME', 'relata_current_purpose' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.purpose
IS 'the purpose of the running statement, from its comment or the setting';
