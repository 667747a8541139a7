CREATE VIEW relata.status AS
SELECT l.pending_commits AS ledger_pending, coalesce(l.lag, '0') AS ledger_lag,
    s.stable_time,
    coalesce(pg_catalog.clock_timestamp()
        - (SELECT min(c.stamp) FROM relata.commit_log c WHERE c.stamp > s.stable_time),
        '0') AS stable_lag,
    (SELECT coalesce(sum(backlog_bytes), 0)::bigint FROM relata.storage)
        AS compaction_backlog_bytes,
    j.jobs_queued, j.jobs_running, t.failing_tasks, t.disabled_tasks, t.task_errors,
    v.vacuum_owed, v.vacuum_owed_since
FROM relata.ledger_status() l,
    relata.stable_time() s (stable_time),
    (SELECT count(*) FILTER (WHERE state = 'queued') AS jobs_queued,
         count(*) FILTER (WHERE state = 'running') AS jobs_running
     FROM relata.job_log) j,
    (SELECT count(*) FILTER (WHERE failures > 0) AS failing_tasks,
         count(*) FILTER (WHERE state = 'disabled') AS disabled_tasks,
         string_agg(task || ': ' || last_error, E'\n' ORDER BY task)
             FILTER (WHERE failures > 0) AS task_errors
     FROM relata.tasks) t,
    (SELECT 'VACUUM FULL ' || string_agg(format('%I.%I', n.nspname, c.relname), ', '
             ORDER BY n.nspname = 'pg_catalog', n.nspname, c.relname) AS vacuum_owed,
         min(r.since) AS vacuum_owed_since
     FROM (SELECT relation, min(erased_at) AS since FROM relata.erased_relations
           WHERE owed GROUP BY relation) r
     JOIN pg_catalog.pg_class c ON c.oid = r.relation
     JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace) v;
COMMENT ON VIEW relata.status IS 'one row of figures to monitor';
GRANT SELECT ON relata.status TO pg_monitor;
