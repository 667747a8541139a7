-- A client that lost its connection sends the same operation again. It runs once.
CREATE TABLE till (cents int) USING relata;
SELECT matched, changed, system_time FROM relata.apply('sale-1', 'INSERT INTO till VALUES (450)');
SELECT matched, changed, system_time FROM relata.apply('sale-1', 'INSERT INTO till VALUES (450)');
-- A report runs in the background, pinned to the time of its submission.
SELECT relata.submit_job('SELECT count(*), sum(cents) FROM till') AS job \gset
INSERT INTO till VALUES (300);
SELECT relata.wait_job(:job);
SELECT * FROM relata.job_result(:job);
