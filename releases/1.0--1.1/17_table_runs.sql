-- An index of the commit log; see table_runs.c.  It is not dumped, as the sealer makes it again.
CREATE TABLE relata.table_runs (
    table_id bigint NOT NULL,
    last_stamp timestamptz NOT NULL,
    first_stamp timestamptz NOT NULL,
    PRIMARY KEY (table_id, last_stamp)
) USING heap;
GRANT SELECT ON relata.table_runs TO pg_database_owner;

-- That takes the place of this.
TRUNCATE relata.table_log;
