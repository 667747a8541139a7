
ALTER TABLE relata.stream_row_log DROP CONSTRAINT stream_row_log_table_name_stream_fkey;
CREATE FUNCTION relata.stream_rows_remove() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM relata.stream_row_log WHERE table_name = OLD.table_name AND stream = OLD.stream;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata.stream_rows_remove IS 'internal: removes the rows of a stream that is deleted';
REVOKE ALL ON FUNCTION relata.stream_rows_remove FROM PUBLIC;
CREATE TRIGGER remove_rows AFTER DELETE ON relata.stream_log
FOR EACH ROW EXECUTE FUNCTION relata.stream_rows_remove();

REVOKE UPDATE ON relata.streams FROM PUBLIC;
GRANT UPDATE ("position") ON relata.streams TO PUBLIC;
