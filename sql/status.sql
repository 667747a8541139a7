ALTER DATABASE :"DBNAME" SET relata.disabled_tasks = 'all';
CREATE ROLE regress_monitor IN ROLE pg_monitor;
CREATE ROLE regress_user;
SET ROLE regress_user;
TABLE relata.status;
TABLE relata.tasks;
SET ROLE regress_monitor;
SELECT ledger_pending, ledger_lag, stable_lag, compaction_backlog_bytes, jobs_queued, failing_tasks, task_errors FROM relata.status;
SELECT task FROM relata.tasks ORDER BY task;
SELECT relata.run_task('ledger');
RESET ROLE;

-- Each figure rises with its backlog, and falls when that is worked off.
CREATE TABLE item (a int) USING relata;
INSERT INTO item SELECT generate_series(1, 1000);
UPDATE item SET a = -a;
SELECT relata.submit_job('SELECT 1');
SELECT pg_stat_force_next_flush();
SET ROLE regress_monitor;
SELECT ledger_pending, ledger_lag > '0' AS ledger_lags, compaction_backlog_bytes > 0 AS backlog, jobs_queued FROM relata.status;
RESET ROLE;
SELECT FROM relata.run_task('ledger') l, relata.run_task('jobs') j, relata.wait_job(1) w, relata.compact('item') c;
SELECT pg_stat_force_next_flush();
SELECT ledger_pending, ledger_lag, compaction_backlog_bytes, jobs_queued FROM relata.status;

-- A prepared transaction holds the stable time back from the commits after it.
BEGIN;
INSERT INTO item VALUES (1);
PREPARE TRANSACTION 'regress_status';
INSERT INTO item VALUES (2);
SELECT stable_lag > '0' AS lags, stable_time < relata.last_commit_time() AS behind FROM relata.status;
COMMIT PREPARED 'regress_status';
SELECT stable_lag, stable_time = relata.last_commit_time() AS caught_up FROM relata.status;

ALTER TABLE relata.watch_list RENAME TO mislaid;
SELECT relata.run_task('watches');
SELECT failing_tasks, task_errors FROM relata.status;
ALTER TABLE relata.mislaid RENAME TO watch_list;
SELECT relata.run_task('watches');
SELECT failing_tasks, task_errors FROM relata.status;

DROP ROLE regress_monitor, regress_user;
