-- A subscriber asks this of its publisher: see subscribed.c.  A name ends with the next revision,
-- or with its table.  A commit comes after its stamp, so the name counts for a minute longer.
CREATE FUNCTION relata_internal.was_relata_table(schema text, name text, since_epoch bigint)
RETURNS boolean LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    WITH named AS (
        SELECT s.table_id, s.revision FROM relata.schema_log s
        WHERE s.table_name = name AND (s.schema_name = schema OR EXISTS (
            SELECT FROM relata.event_log e
            WHERE e.table_id = s.table_id AND e.table_name = format('%I.%I', schema, name))))
    SELECT EXISTS (
        SELECT FROM named n
        WHERE NOT EXISTS (
            SELECT FROM relata.schema_log s
            WHERE (s.table_id, s.revision) = (n.table_id, n.revision + 1)
                AND s.stamp < to_timestamp(since_epoch - 60))
        AND NOT EXISTS (
            SELECT FROM relata.event_log e
            JOIN relata.schema_log s ON (s.table_id, s.revision) = (n.table_id, n.revision)
            WHERE e.table_id = n.table_id AND e.kind IN ('drop', 'release')
                AND e.stamp >= s.stamp AND e.stamp < to_timestamp(since_epoch - 60)))
    FROM pg_roles WHERE rolname = SESSION_USER AND (rolreplication OR rolsuper)
$$;
COMMENT ON FUNCTION relata_internal.was_relata_table
IS 'whether a relata table has had a name since a time; null for a role that may not replicate';
