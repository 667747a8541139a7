ALTER TABLE relata.stream_row_log DROP CONSTRAINT stream_row_log_table_name_stream_fkey;

REVOKE UPDATE ON relata.streams FROM PUBLIC;
GRANT UPDATE ("position") ON relata.streams TO PUBLIC;
