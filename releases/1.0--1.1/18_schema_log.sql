CREATE INDEX schema_log_by_stamp ON relata.schema_log (stamp);
