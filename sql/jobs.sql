\set VERBOSITY terse
CREATE TABLE sale (id int PRIMARY KEY, shop text, cents int) USING relata;
INSERT INTO sale SELECT n, CASE WHEN n % 2 = 0 THEN 'north' ELSE 'south' END, n * 100 FROM generate_series(1, 5) n;
SELECT relata.last_commit_time() AS loaded \gset

-- A job reads the time of its submission, whatever is written before it starts.
BEGIN;
SELECT relata.submit_job('SELECT id, cents FROM sale ORDER BY id', page_rows => 2) AS job \gset
UPDATE sale SET cents = 0 WHERE id = 1;
SELECT state FROM relata.jobs;
SAVEPOINT early;
SELECT relata.wait_job(:job);
ROLLBACK TO early;
SELECT relata.job_result(:job);
ROLLBACK TO early;
COMMIT;
SELECT relata.wait_job(:job);
SELECT state, rows, pages, attempts, system_time = :'loaded' AS pinned, expires_at - ended_at AS kept FROM relata.jobs;
SELECT * FROM relata.job_result(:job);
SELECT * FROM relata.job_result(:job, page => 3);
SELECT * FROM relata.job_result(:job, page => 4);
SELECT * FROM relata.job_result(:job, page => 0);
SELECT number, rows, checksum = encode(sha256(convert_to(body, 'UTF8')), 'hex') AS intact FROM relata.job_page(:job);
SELECT relata.cancel_job(:job);

-- Damage is an error.
UPDATE relata.job_pages SET body = replace(body, '300', '301') WHERE page = 2;
DELETE FROM relata.job_pages WHERE page = 3;
SELECT count(*) FROM relata.job_result(:job, 1);
SELECT * FROM relata.job_result(:job, 2);
SELECT * FROM relata.job_page(:job, 3);
SELECT relata.drop_job(:job);
SELECT FROM relata.run_task('jobs');
SELECT (SELECT count(*) FROM relata.job_pages) AS pages, (SELECT count(*) FROM relata.job_reads) AS reads;
SELECT relata.job_result(:job);

-- A time that is given, the session's time, the dialect, and the session's settings.
SELECT relata.submit_job('SELECT sum(cents) FROM sale') AS now \gset
SELECT relata.submit_job('SELECT sum(cents) FROM sale', :'loaded') AS given \gset
SET relata.system_time = :'loaded';
SELECT relata.submit_job('SELECT sum(cents) FROM sale') AS session \gset
RESET relata.system_time;
SELECT relata.submit_job('SELECT count(*) FROM sale FOR SYSTEM_TIME ALL') AS dialect \gset
SET timezone = 'Asia/Tokyo';
SELECT relata.submit_job($$SELECT '2020-01-01 00:00+00'::timestamptz AS at$$) AS zone \gset
RESET timezone;
SELECT relata.submit_job('SELECT * FROM sale WHERE false') AS empty \gset
SELECT relata.wait_job(id), ARRAY(SELECT relata.job_result(id)) AS result FROM relata.jobs ORDER BY id;

-- Failures are kept, with their SQLSTATE.
CREATE TABLE plain (a int);
CREATE FUNCTION writes() RETURNS int LANGUAGE sql AS 'INSERT INTO plain VALUES (1) RETURNING a';
SELECT relata.submit_job('SELECT 1 / cents FROM sale') AS divides \gset
SELECT relata.submit_job('SELECT writes()') AS writes \gset
ALTER DATABASE :"DBNAME" SET relata.max_job_result = '8kB';
SELECT relata.submit_job('SELECT generate_series(1, 10000)') AS large \gset
SELECT relata.wait_job(id) FROM unnest(ARRAY[:divides, :writes, :large]) id;
ALTER DATABASE :"DBNAME" RESET relata.max_job_result;
SELECT sqlstate, error FROM relata.jobs WHERE state = 'failed' ORDER BY id;
SELECT relata.job_result(:divides);
\echo :SQLSTATE

-- What is refused at once.
CREATE TEMP TABLE scratch (a int);
SELECT relata.submit_job('DELETE FROM sale');
SELECT relata.submit_job('SELECT 1; SELECT 2');
SELECT relata.submit_job('SELECT 1 INTO other');
SELECT relata.submit_job('SELECT * FROM sale FOR UPDATE');
SELECT relata.submit_job('WITH gone AS (DELETE FROM sale RETURNING id) TABLE gone');
SELECT relata.submit_job('TABLE scratch');
SELECT relata.submit_job('TABLE missing');
SELECT relata.submit_job(NULL);
SELECT relata.submit_job('SELECT 1', now() + '1 day');
SELECT relata.submit_job('SELECT 1', page_rows => 0);
SELECT relata.submit_job('SELECT 1', keep => '-1 day');

-- A running job shows its progress, and cancelling it ends its process.
CREATE PROCEDURE await(condition text) LANGUAGE plpgsql AS $$
DECLARE
    met boolean;
BEGIN
    FOR attempt IN 1..6000 LOOP
        EXECUTE 'SELECT ' || condition INTO met;
        IF met THEN
            RETURN;
        END IF;
        PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
    END LOOP;
    RAISE 'timed out';
END $$;
SELECT relata.submit_job('SELECT n, pg_sleep(CASE WHEN n > 3 THEN 600 END) FROM generate_series(1, 5) n') AS slow \gset
CALL await($$EXISTS (SELECT FROM relata.jobs WHERE state = 'running' AND rows = 3)$$);
SELECT pid FROM relata.jobs WHERE id = :slow \gset
SELECT relata.cancel_job(:slow);
CALL await('NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = ' || :pid || ')');
SELECT relata.wait_job(:slow);

-- A job expires.
SELECT relata.submit_job('SELECT 1', keep => '10 ms') AS brief \gset
CALL await('NOT EXISTS (SELECT FROM relata.jobs WHERE id = ' || :brief || ')');
SELECT count(*) FROM relata.job_pages WHERE job = :brief;
