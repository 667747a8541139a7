-- Jobs hold results that can be computed again, so a dump leaves them out, and
-- they may name roles and relations by OID.
CREATE TABLE relata.job_log (
    id bigint GENERATED ALWAYS AS IDENTITY (CYCLE) PRIMARY KEY,
    author relata.role_ref NOT NULL,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled', 'erased')),
    query text,
    settings text[],
    system_time timestamptz NOT NULL,
    page_rows integer NOT NULL,
    keep interval NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    submitted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    started_at timestamptz,
    ended_at timestamptz,
    stable_time timestamptz,
    format integer,
    rows bigint,
    pages integer,
    sqlstate text,
    error text,
    bytes bigint
) USING heap;
CREATE INDEX job_log_pending ON relata.job_log (author pg_catalog.oid_ops)
    WHERE state IN ('queued', 'running');

-- What cancel_job() and drop_job() ask of the task.  A change to the job's own row would be locked
-- for as long as the user's transaction stays open, and would hold up an erasure.
CREATE TABLE relata.job_stops (
    job bigint NOT NULL,
    stopped_at timestamptz NOT NULL,
    drops boolean NOT NULL
) USING heap;
CREATE INDEX job_stops_by_job ON relata.job_stops (job);
ALTER TABLE relata.job_stops REPLICA IDENTITY FULL;

-- The rights that a job used.  A role of 0 is the submitter.
CREATE TABLE relata.job_reads (
    job bigint NOT NULL,
    is_function boolean NOT NULL,
    object oid NOT NULL,
    role oid NOT NULL,
    columns smallint[] NOT NULL,
    table_id bigint,
    visible_rows bigint,
    in_usable_schema boolean NOT NULL,
    definition bigint,
    PRIMARY KEY (job, is_function, object, role)
) USING heap;

CREATE TABLE relata.job_pages (
    job bigint,
    page integer,
    rows integer NOT NULL,
    checksum bytea NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (job, page)
) USING heap;

-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.job_log
    ALTER query SET STATISTICS 0, ALTER settings SET STATISTICS 0, ALTER error SET STATISTICS 0;
ALTER TABLE relata.job_pages ALTER checksum SET STATISTICS 0, ALTER body SET STATISTICS 0;

-- It prepares the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.submit_job(
    query text, system_time timestamptz DEFAULT NULL, page_rows integer DEFAULT 1000,
    keep interval DEFAULT '7 days')
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_submit_job' LANGUAGE c;
COMMENT ON FUNCTION relata.submit_job
IS 'run a query in the background, as of a system time, and store its result';

CREATE FUNCTION relata.wait_job(job bigint) RETURNS text
AS 'MODULE_PATHNAME', 'relata_wait_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.wait_job IS 'wait until a job has ended, and return its state';

CREATE FUNCTION relata.cancel_job(job bigint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_cancel_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.cancel_job IS 'stop a job; false if it had already ended';

CREATE FUNCTION relata.drop_job(job bigint) RETURNS void
AS 'MODULE_PATHNAME', 'relata_drop_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.drop_job IS 'remove a job and its result';

CREATE FUNCTION relata.job_result(job bigint, page integer DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_job_result' LANGUAGE c;
COMMENT ON FUNCTION relata.job_result IS 'the rows of a job''s result, or of one page of it';

CREATE FUNCTION relata.job_page(job bigint, page integer DEFAULT NULL)
RETURNS TABLE (number integer, rows integer, checksum text, body text)
AS 'MODULE_PATHNAME', 'relata_job_page' LANGUAGE c;
COMMENT ON FUNCTION relata.job_page
IS 'one page of a job''s result, or all, as JSON lines with their SHA-256';

CREATE FUNCTION relata_internal.job_progress(job bigint, OUT pid integer, OUT rows bigint)
AS 'MODULE_PATHNAME', 'relata_job_progress' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.job_progress IS 'internal: behind the view relata.jobs';

CREATE FUNCTION relata_internal.job_error(job bigint) RETURNS text
AS 'MODULE_PATHNAME', 'relata_job_error' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.job_error IS 'internal: behind the view relata.jobs';

CREATE FUNCTION relata_internal.job_grants_hold(job bigint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_job_grants_hold' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.job_grants_hold IS 'internal: behind the view relata.jobs';

CREATE VIEW relata.jobs WITH (security_barrier) AS
SELECT j.id, j.author::oid::regrole AS role, o.state, j.query, j.system_time,
    CASE WHEN o.state IN ('running', 'done') AND relata_internal.job_grants_hold(j.id)
        THEN coalesce(j.rows, p.rows) END AS rows,
    CASE WHEN o.state = 'done' AND relata_internal.job_grants_hold(j.id) THEN j.pages END AS pages,
    p.pid, j.attempts, j.submitted_at, j.started_at, o.ended_at, o.ended_at + j.keep AS expires_at,
    CASE WHEN o.state = 'failed' THEN j.sqlstate END AS sqlstate,
    CASE WHEN o.state = 'failed' THEN relata_internal.job_error(j.id) END AS error
FROM relata.job_log j
LEFT JOIN (
    SELECT job, min(stopped_at) AS stopped_at, bool_or(drops) AS drops
    FROM relata.job_stops GROUP BY job
) s ON s.job = j.id
CROSS JOIN LATERAL (
    SELECT CASE WHEN s.job IS NULL OR j.state = 'erased' THEN j.state ELSE 'cancelled' END,
        coalesce(s.stopped_at, j.ended_at)
) o (state, ended_at)
LEFT JOIN LATERAL relata_internal.job_progress(CASE WHEN o.state = 'running' THEN j.id END) p
    ON true
WHERE pg_catalog.pg_has_role(j.author, 'USAGE') AND j.author::text <> '' AND s.drops IS NOT TRUE;
COMMENT ON VIEW relata.jobs IS 'your query jobs';
GRANT SELECT ON relata.jobs TO PUBLIC;
