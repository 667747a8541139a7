-- The rows under each legal hold.  A whole table is the range of all row ids.  A row with a key,
-- whose members are named by column ids, stands for all that have it; its "ids" are -1, -2, ...
CREATE TABLE relata.held_rows (
    table_id bigint NOT NULL,
    hold text COLLATE "C" NOT NULL,
    first_row_id bigint NOT NULL,
    last_row_id bigint NOT NULL,
    role text NOT NULL,
    placed_at timestamptz NOT NULL,
    key jsonb,
    owner relata.role_ref,
    PRIMARY KEY (table_id, hold, first_row_id, last_row_id)
) USING heap;
CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.held_rows
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.owner_from_role_name();
ALTER TABLE relata.held_rows ENABLE ALWAYS TRIGGER owner_from_role_name;
SELECT pg_catalog.pg_extension_config_dump('relata.held_rows', '');

-- The system times, inclusive, at which each link of an exhibit reads a table.
CREATE TABLE relata.pinned_times (
    table_id bigint NOT NULL,
    exhibit text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    from_time timestamptz NOT NULL,
    to_time timestamptz NOT NULL,
    PRIMARY KEY (table_id, exhibit, seq)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.pinned_times', '');

GRANT SELECT ON relata.held_rows, relata.pinned_times TO pg_database_owner;

