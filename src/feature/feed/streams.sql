-- How far relata.materialize() has brought each table.
CREATE TABLE relata.stream_log (
    table_name regclass NOT NULL,
    stream text NOT NULL,
    "position" text,
    owner relata.role_ref,  -- NULL from release 1.0, until the stream is next used
    source text,            -- the name of the table that it copies, as of the position
    columns jsonb,          -- where each of that table's columns goes; see streams_columns.sql
    PRIMARY KEY (table_name, stream)
) USING heap;

-- Where each row of a stream went, since a forget event has only its row id.
CREATE TABLE relata.stream_row_log (
    table_name regclass NOT NULL,
    stream text NOT NULL,
    row_id bigint NOT NULL,
    key text COLLATE "C",                   -- a JSON array; NULL while the table lacks the row
    copies bigint[] NOT NULL DEFAULT '{}',  -- its row ids, if the table is a relata table
    PRIMARY KEY (row_id, table_name, stream)
) USING heap;
-- Text, because only a leakproof comparison reaches an index through the view.
CREATE INDEX ON relata.stream_row_log USING hash (key);
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.stream_row_log ALTER key SET STATISTICS 0;

-- Not a foreign key, which would stop a parallel restore that loads the rows before their stream.
CREATE FUNCTION relata_internal.stream_rows_remove()
RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM relata.stream_row_log WHERE table_name = OLD.table_name AND stream = OLD.stream;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata_internal.stream_rows_remove
IS 'internal: removes the rows of a stream that is deleted';
REVOKE ALL ON FUNCTION relata_internal.stream_rows_remove FROM PUBLIC;
CREATE TRIGGER remove_rows AFTER DELETE ON relata.stream_log
FOR EACH ROW EXECUTE FUNCTION relata_internal.stream_rows_remove();

SELECT pg_catalog.pg_extension_config_dump('relata.stream_log',
    $$WHERE table_name::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);
SELECT pg_catalog.pg_extension_config_dump('relata.stream_row_log',
    $$WHERE table_name::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);
GRANT SELECT ON relata.stream_log, relata.stream_row_log TO pg_database_owner;

CREATE FUNCTION relata_internal.may_materialize(target regclass) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(has_table_privilege(target, 'SELECT') AND has_table_privilege(target, 'INSERT')
    AND has_table_privilege(target, 'UPDATE') AND has_table_privilege(target, 'DELETE')
    AND NOT row_security_active(target)
    AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = target),
        false);
COMMENT ON FUNCTION relata_internal.may_materialize
IS 'internal: may the current user read and write all of a table?';

-- A stream is for its owner and the table's.  Whoever can write its rows decides what a forget
-- event erases.
CREATE VIEW relata.streams WITH (security_barrier) AS
SELECT * FROM relata.stream_log
WHERE relata_internal.may_materialize(table_name)
    AND (owner IS NULL OR pg_catalog.pg_has_role(owner, 'USAGE')
         OR pg_catalog.pg_has_role(
            (SELECT relowner FROM pg_catalog.pg_class WHERE oid = table_name), 'USAGE'))
WITH CHECK OPTION;
COMMENT ON VIEW relata.streams
IS 'the position of each stream that is materialized; delete a row to start it again';

-- IS TRUE makes the list of streams a hash table, and keeps it from becoming a join.
CREATE VIEW relata_internal.stream_rows WITH (security_barrier) AS
SELECT * FROM relata.stream_row_log
WHERE (table_name, stream) IN (SELECT table_name, stream FROM relata.streams) IS TRUE
WITH CHECK OPTION;
COMMENT ON VIEW relata_internal.stream_rows IS 'internal: used by relata.materialize()';

GRANT SELECT, INSERT, UPDATE ("position", owner, source, columns), DELETE
ON relata.streams TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON relata_internal.stream_rows TO PUBLIC;

-- Anyone may call it in a long transaction, so it waits for no other call.
CREATE FUNCTION relata_internal.streams_tidy()
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    DELETE FROM relata.stream_log WHERE (table_name, stream) IN (
        SELECT table_name, stream FROM relata.stream_log
        WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name)
        FOR UPDATE SKIP LOCKED);
END;
COMMENT ON FUNCTION relata_internal.streams_tidy
IS 'internal: removes the streams of dropped tables';
