CREATE FUNCTION relata_internal.erase_local_copies(table_id bigint, kind text DEFAULT '')
RETURNS void
AS 'MODULE_PATHNAME', 'relata_erase_local_copies' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.erase_local_copies IS 'internal: called by a subscription';

CREATE FUNCTION relata_internal.follow_erasure() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM relata_internal.erase_local_copies(NEW.table_id, NEW.kind);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata_internal.follow_erasure IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata_internal.erase_local_copies, relata_internal.follow_erasure
    FROM PUBLIC;

CREATE TRIGGER follow_erasure AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('forget', 'forget_columns', 'purge', 'retention'))
EXECUTE FUNCTION relata_internal.follow_erasure();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_erasure;
