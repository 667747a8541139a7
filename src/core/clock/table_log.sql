-- See table_log.c.  An entry may be repeated.
CREATE TABLE relata.table_log (
    table_id bigint NOT NULL,
    stamp timestamptz NOT NULL
) USING heap;
CREATE INDEX table_log_index ON relata.table_log (table_id, stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.table_log', '');
GRANT SELECT ON relata.table_log TO pg_database_owner;
