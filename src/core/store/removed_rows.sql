-- The rows that each commit erased, for the change feed.  Ranges are inclusive.
CREATE TABLE relata.removed_rows (
    stamp timestamptz NOT NULL,
    table_id bigint NOT NULL,
    first_row_id bigint NOT NULL,
    last_row_id bigint NOT NULL,
    PRIMARY KEY (stamp, table_id, first_row_id)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.removed_rows', '');
GRANT SELECT ON relata.removed_rows TO pg_database_owner;

