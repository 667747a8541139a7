-- Jobs, watches, receipts, dependencies and streams belong to a role, and not to its name.
\set VERBOSITY terse
CREATE ROLE regress_first;
CREATE ROLE regress_heir;
CREATE TABLE item (id int PRIMARY KEY) USING relata;
CREATE TABLE copy (id int PRIMARY KEY);
GRANT ALL ON item, copy TO PUBLIC;
SET ROLE regress_first;
SELECT relata.submit_job('SELECT 1') AS job \gset
SELECT relata.wait_job(:job), relata.watch('item'), relata.add_dependency('item', 'report');
SELECT matched FROM relata.apply('load', 'INSERT INTO item VALUES (1)');
SELECT applied FROM relata.materialize('copy', 'nightly', source => 'item');
RESET ROLE;
CREATE VIEW things AS
SELECT 'job' AS thing, role::text FROM relata.jobs
UNION ALL SELECT 'watch', role FROM relata.watches
UNION ALL SELECT 'dependency', role FROM relata.dependencies
UNION ALL SELECT 'stream', owner::text FROM relata.streams
UNION ALL SELECT 'receipt', role::text FROM relata.receipt_log WHERE operation_id = 'load';

-- They follow a rename, and a new role with the old name has none of them.
ALTER ROLE regress_first RENAME TO regress_renamed;
CREATE ROLE regress_first;
TABLE things;
SET ROLE regress_first;
SELECT (SELECT count(*) FROM relata.jobs) AS jobs, (SELECT count(*) FROM relata.watches) AS watches,
    (SELECT count(*) FROM relata_internal.stream_rows) AS stream_rows, relata.unwatch('item');
SELECT relata.drop_dependency('item', 'report');
SELECT applied FROM relata.materialize('copy', 'nightly', source => 'item');
SELECT matched FROM relata.apply('load', 'INSERT INTO item VALUES (1)');
SET ROLE regress_renamed;
SELECT matched FROM relata.apply('load', 'INSERT INTO item VALUES (1)');

-- DROP OWNED that is rolled back changes nothing.
BEGIN;
SAVEPOINT before;
DROP OWNED BY regress_renamed;
ROLLBACK TO before;
COMMIT;
RESET ROLE;

-- An heir gets all but the job, whose query would run with the heir's rights.
SET ROLE regress_heir;
SELECT relata.watch('item');
RESET ROLE;
REASSIGN OWNED BY regress_renamed TO regress_heir;
TABLE things;
DROP ROLE regress_renamed;
SET ROLE regress_heir;
SELECT matched FROM relata.apply('load', 'INSERT INTO item VALUES (1)');
SELECT applied FROM relata.materialize('copy', 'nightly', source => 'item');

-- What is dropped with its role goes, or stays as nobody's.  An operation still runs only once.
DROP OWNED BY regress_heir;
RESET ROLE;
TABLE things;
SELECT FROM relata.run_task('jobs') j, relata.run_task('watches') w;
SELECT (SELECT count(*) FROM relata.job_log) AS jobs, (SELECT count(*) FROM relata.watch_list) AS watches;
SET ROLE regress_first;
SELECT matched FROM relata.apply('load', 'INSERT INTO item VALUES (1)');
RESET ROLE;

-- A role cannot take an operation id from another, nor pass off its own receipt as the other's.
GRANT CREATE ON SCHEMA public TO regress_first;
SET ROLE regress_first;
CREATE TABLE decoy (n int) USING relata;
GRANT SELECT ON decoy TO PUBLIC;
SELECT matched FROM relata.apply('next', 'INSERT INTO decoy VALUES (1), (2)');
RESET ROLE;
SELECT matched FROM relata.receipt('next');
SET ROLE regress_heir;
SELECT matched FROM relata.receipt('next');
SELECT matched FROM relata.apply('next', 'INSERT INTO item VALUES (2)');
SELECT matched FROM relata.receipt('next');
RESET ROLE;
SELECT matched FROM relata.receipt('next');
SELECT matched FROM relata.receipt('next', role => 'regress_first');

-- Each role has its own share of the queue, of the space for results, and of channels.
SET relata.max_queued_jobs = 2;
BEGIN;
SET ROLE regress_first;
SELECT count(relata.submit_job('SELECT 1')) FROM generate_series(1, 2);
SET ROLE regress_heir;
SELECT count(relata.submit_job('SELECT 1')) FROM generate_series(1, 2);
SELECT relata.submit_job('SELECT 1');
ROLLBACK;
ALTER DATABASE :"DBNAME" SET relata.max_job_storage = '8kB';
SET ROLE regress_first;
SELECT relata.submit_job($$SELECT repeat('x', 5000)$$) AS job \gset
SELECT relata.wait_job(:job);
SELECT relata.submit_job($$SELECT repeat('x', 5000)$$) AS job \gset
SELECT relata.wait_job(:job);
SELECT error FROM relata.jobs WHERE id = :job;
SELECT count(relata.watch('item', 'channel ' || n)) FROM generate_series(1, 1001) n;
RESET ROLE;

SET client_min_messages = warning;
DROP OWNED BY regress_first, regress_heir;
DROP ROLE regress_first, regress_heir;
