CREATE FUNCTION relata_internal.task_states()
RETURNS TABLE (task text, state text, pid integer, next_run timestamptz, runs bigint,
    last_success timestamptz,
               failures integer, last_failure timestamptz, last_error text)
AS 'MODULE_PATHNAME', 'relata_task_states' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION relata_internal.task_states IS 'internal: behind the view relata.tasks';

CREATE VIEW relata.tasks AS SELECT * FROM relata_internal.task_states();
COMMENT ON VIEW relata.tasks IS 'the background tasks of this database, since the server started';

-- An error can quote the data that it is about.
REVOKE ALL ON FUNCTION relata_internal.task_states FROM PUBLIC;
GRANT EXECUTE ON FUNCTION relata_internal.task_states TO pg_monitor;
GRANT SELECT ON relata.tasks TO pg_monitor;

CREATE FUNCTION relata.run_task(task text) RETURNS void
AS 'MODULE_PATHNAME', 'relata_run_task' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.run_task IS 'run a background task once, now, and wait for it';
REVOKE ALL ON FUNCTION relata.run_task FROM PUBLIC;
