-- Jobs hold results that can be computed again, so a dump leaves them out, and
-- they may name roles and relations by OID.
CREATE TABLE relata.job_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    role oid NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled', 'erased')),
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
    error text
) USING heap;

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
ALTER TABLE relata.job_log ALTER query SET STATISTICS 0, ALTER settings SET STATISTICS 0, ALTER error SET STATISTICS 0;
ALTER TABLE relata.job_pages ALTER checksum SET STATISTICS 0, ALTER body SET STATISTICS 0;

-- It prepares the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.submit_job(
    query text, system_time timestamptz DEFAULT NULL, page_rows integer DEFAULT 1000, keep interval DEFAULT '7 days')
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_submit_job' LANGUAGE c;
COMMENT ON FUNCTION relata.submit_job IS 'run a query in the background, as of a system time, and store its result';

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
COMMENT ON FUNCTION relata.job_page IS 'one page of a job''s result, or all, as JSON lines with their SHA-256';

CREATE FUNCTION relata.job_progress(job bigint, OUT pid integer, OUT rows bigint)
AS 'MODULE_PATHNAME', 'relata_job_progress' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.job_progress IS 'internal: behind the view relata.jobs';

CREATE VIEW relata.jobs WITH (security_barrier) AS
SELECT j.id, j.role::regrole AS role, j.state, j.query, j.system_time, coalesce(j.rows, p.rows) AS rows, j.pages, p.pid, j.attempts,
    j.submitted_at, j.started_at, j.ended_at, j.ended_at + j.keep AS expires_at, j.sqlstate, j.error
FROM relata.job_log j
LEFT JOIN LATERAL relata.job_progress(CASE WHEN j.state = 'running' THEN j.id END) p ON true
WHERE pg_catalog.pg_has_role(j.role, 'USAGE');
COMMENT ON VIEW relata.jobs IS 'your query jobs';
GRANT SELECT ON relata.jobs TO PUBLIC;
