-- Two ids of one row, where no stored version says so; see kin.c.
CREATE TABLE relata.kin_log (
    table_id bigint NOT NULL,
    row_id bigint NOT NULL,
    system_from timestamptz NOT NULL,
    origin_row_id bigint NOT NULL,
    PRIMARY KEY (table_id, row_id, system_from)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.kin_log', '');
GRANT SELECT ON relata.kin_log TO pg_database_owner;
