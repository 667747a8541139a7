CREATE INDEX event_log_by_table ON relata.event_log (table_id, stamp);
