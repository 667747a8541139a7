-- Stamps increase even if the system clock is behind the last one.
CREATE TABLE tick (n int) USING relata;
SELECT relata.stable_time() = relata.last_commit_time() AS stable_after_create;
INSERT INTO relata.commit_log (stamp, watermark, predecessor, next_row_id, part, changes)
SELECT '2500-01-01 UTC', '2500-01-01 UTC', '-infinity', 1000, part, changes FROM relata.commit_log ORDER BY stamp DESC LIMIT 1;

-- A new session reads the end of the log, as after a restart.
\connect
SET TimeZone = 'UTC';
SELECT relata.last_commit_time();
INSERT INTO tick VALUES (1);
UPDATE tick SET n = 2;
SELECT n, _row_id, system_from, system_to FROM tick ORDER BY system_from;
SELECT relata.stable_time();

-- A transaction that only reads, or rolls back, takes no stamp.
BEGIN;
DELETE FROM tick;
ROLLBACK;
SELECT relata.last_commit_time(), relata.wait_stable();
