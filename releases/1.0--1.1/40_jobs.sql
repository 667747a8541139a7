-- A job belongs to its author.  The view must let go of the column while it changes its type.
CREATE OR REPLACE VIEW relata.jobs WITH (security_barrier) AS
SELECT id, NULL::regrole AS role, state, query, system_time, rows, pages, NULL::integer AS pid,
    attempts, submitted_at, started_at, ended_at, ended_at AS expires_at, sqlstate, error
FROM relata.job_log;
-- From PostgreSQL 18 on, NOT NULL is a constraint that is named after its column.
ALTER TABLE relata.job_log ALTER role DROP NOT NULL;
ALTER TABLE relata.job_log RENAME role TO author;
ALTER TABLE relata.job_log ALTER author SET NOT NULL;
ALTER TABLE relata.job_log ALTER author TYPE relata.role_ref, ADD bytes bigint, ALTER id SET CYCLE;
CREATE INDEX job_log_pending ON relata.job_log (author pg_catalog.oid_ops)
    WHERE state IN ('queued', 'running');
ALTER TABLE relata.job_reads ADD definition bigint;

-- What cancel_job() and drop_job() ask of the task.  A change to the job's own row would be locked
-- for as long as the user's transaction stays open, and would hold up an erasure.
CREATE TABLE relata.job_stops (
    job bigint NOT NULL,
    stopped_at timestamptz NOT NULL,
    drops boolean NOT NULL
) USING heap;
CREATE INDEX job_stops_by_job ON relata.job_stops (job);
ALTER TABLE relata.job_stops REPLICA IDENTITY FULL;
