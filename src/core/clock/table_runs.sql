-- An index of the commit log; see table_runs.c.  It is not dumped, as the sealer makes it again.
CREATE TABLE relata.table_runs (
    table_id bigint NOT NULL,
    last_stamp timestamptz NOT NULL,
    first_stamp timestamptz NOT NULL,
    PRIMARY KEY (table_id, last_stamp)
) USING heap;
GRANT SELECT ON relata.table_runs TO pg_database_owner;

-- Release 1.0 kept its index here, and its dumps and publications bring the rows.  None is read.
CREATE TABLE relata.table_log (
    table_id bigint NOT NULL,
    stamp timestamptz NOT NULL
) USING heap;
CREATE INDEX table_log_index ON relata.table_log (table_id, stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.table_log', '');
GRANT SELECT ON relata.table_log TO pg_database_owner;
