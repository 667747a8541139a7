CREATE TABLE relata.registered_dependencies (
    table_id bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    dependent_table_id bigint,
    blocking boolean NOT NULL,
    role relata.role_ref NOT NULL,
    PRIMARY KEY (table_id, name)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.registered_dependencies', '');
GRANT SELECT ON relata.registered_dependencies TO pg_database_owner;

CREATE FUNCTION relata.add_dependency(
    "table" regclass, name text, dependent_table regclass DEFAULT NULL,
    blocking boolean DEFAULT true)
RETURNS void AS 'MODULE_PATHNAME', 'relata_add_dependency' LANGUAGE c;
COMMENT ON FUNCTION relata.add_dependency
IS 'record that something needs a table, and keep that from being dropped';

CREATE FUNCTION relata.drop_dependency("table" regclass, name text)
RETURNS void AS 'MODULE_PATHNAME', 'relata_drop_dependency' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.drop_dependency IS 'remove a registered dependency';

