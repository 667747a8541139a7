-- A job belongs to its author.  The view must let go of the column while it changes its type.
CREATE OR REPLACE VIEW relata.jobs WITH (security_barrier) AS
SELECT id, NULL::regrole AS role, state, query, system_time, rows, pages, NULL::integer AS pid, attempts,
    submitted_at, started_at, ended_at, ended_at AS expires_at, sqlstate, error
FROM relata.job_log;
ALTER TABLE relata.job_log RENAME role TO author;
ALTER TABLE relata.job_log ALTER author TYPE relata.role_ref, ADD bytes bigint, ALTER id SET CYCLE;
CREATE INDEX job_log_pending ON relata.job_log (author pg_catalog.oid_ops) WHERE state IN ('queued', 'running');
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

CREATE FUNCTION relata.job_error(job bigint) RETURNS text
AS 'MODULE_PATHNAME', 'relata_job_error' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.job_error IS 'internal: behind the view relata.jobs';

CREATE FUNCTION relata.job_grants_hold(job bigint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_job_grants_hold' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.job_grants_hold IS 'internal: behind the view relata.jobs';

CREATE OR REPLACE VIEW relata.jobs WITH (security_barrier) AS
SELECT j.id, j.author::oid::regrole AS role, o.state, j.query, j.system_time,
    CASE WHEN o.state IN ('running', 'done') AND relata.job_grants_hold(j.id) THEN coalesce(j.rows, p.rows) END AS rows,
    CASE WHEN o.state = 'done' AND relata.job_grants_hold(j.id) THEN j.pages END AS pages,
    p.pid, j.attempts, j.submitted_at, j.started_at, o.ended_at, o.ended_at + j.keep AS expires_at,
    CASE WHEN o.state = 'failed' THEN j.sqlstate END AS sqlstate,
    CASE WHEN o.state = 'failed' THEN relata.job_error(j.id) END AS error
FROM relata.job_log j
LEFT JOIN (SELECT job, min(stopped_at) AS stopped_at, bool_or(drops) AS drops FROM relata.job_stops GROUP BY job) s ON s.job = j.id
CROSS JOIN LATERAL (
    SELECT CASE WHEN s.job IS NULL OR j.state = 'erased' THEN j.state ELSE 'cancelled' END, coalesce(s.stopped_at, j.ended_at)
) o (state, ended_at)
LEFT JOIN LATERAL relata.job_progress(CASE WHEN o.state = 'running' THEN j.id END) p ON true
WHERE pg_catalog.pg_has_role(j.author, 'USAGE') AND j.author::text <> '' AND s.drops IS NOT TRUE;
