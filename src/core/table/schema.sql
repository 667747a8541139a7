CREATE TABLE relata.schema_log (
    table_id bigint NOT NULL,
    revision integer NOT NULL,
    stamp timestamptz NOT NULL,
    schema_name text NOT NULL,
    table_name text NOT NULL,
    definition text NOT NULL,
    PRIMARY KEY (table_id, revision)
) USING heap WITH (user_catalog_table = true);
CREATE INDEX schema_log_by_stamp ON relata.schema_log (stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.schema_log', '');
GRANT SELECT ON relata.schema_log TO pg_database_owner;

