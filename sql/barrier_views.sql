-- A barrier view moves into the past only for a role that may read its tables directly.
CREATE ROLE regress_barrier_guest;
CREATE TABLE member (who name, team int, note text) USING relata;
CREATE TABLE paper (team int, body text);
INSERT INTO member VALUES ('regress_barrier_guest', 1);
INSERT INTO paper VALUES (1, 'new');
SELECT relata.wait_stable() AS was \gset
DELETE FROM member;
CREATE VIEW mine WITH (security_barrier) AS
SELECT body FROM paper JOIN member USING (team) WHERE who = current_user;
CREATE VIEW around AS TABLE mine;
CREATE VIEW teams AS SELECT team FROM member WHERE who = current_user;
CREATE FUNCTION is_in(int) RETURNS boolean STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN $1 IN (TABLE teams); END';
CREATE VIEW by_function WITH (security_barrier) AS SELECT body FROM paper WHERE is_in(team);
CREATE FUNCTION inlined() RETURNS SETOF text STABLE LANGUAGE sql AS 'TABLE mine';
CREATE FUNCTION counted(int) RETURNS bigint STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM mine); END';
CREATE VIEW owners_choice AS SELECT body FROM mine m WHERE relata.as_of_system(m, :'was');
CREATE VIEW fixed WITH (security_barrier) AS
SELECT team FROM member m WHERE relata.as_of_system(m, :'was');
CREATE VIEW roster WITH (security_barrier) AS SELECT team FROM member;
GRANT SELECT ON roster, mine, around, teams, by_function, owners_choice, fixed TO regress_barrier_guest;

SET ROLE regress_barrier_guest;
TABLE mine;
SELECT * FROM mine m WHERE relata.as_of_current(m);
TABLE owners_choice;
TABLE fixed;
SELECT * FROM mine m WHERE relata.as_of_system(m, :'was');
\set VERBOSITY sqlstate
SELECT * FROM mine m WHERE relata.as_of(m, :'was');
SELECT * FROM around a WHERE relata.all_versions(a);
SELECT * FROM (SELECT (TABLE mine)) s WHERE relata.as_of_system(s, :'was');
SELECT * FROM (TABLE by_function) s WHERE relata.as_of_system(s, :'was');
SELECT * FROM (SELECT counted(1)) s WHERE relata.as_of_system(s, :'was');
EXPLAIN SELECT * FROM mine m WHERE relata.as_of_system(m, :'was');
SET relata.valid_time = :'was';
TABLE mine;
TABLE fixed;
RESET relata.valid_time;
SET relata.system_time = :'was';
TABLE around;
SELECT * FROM inlined();
SELECT is_in(1) AS with_no_barrier;
TABLE by_function;
SELECT relata.exhibit_add('barred', 'TABLE roster');
RESET relata.system_time;

-- A cached plan is judged by the rights that hold as it runs.
RESET ROLE;
GRANT SELECT (who, team) ON member TO regress_barrier_guest;
-- The members' table is not enough: the plain table would show today's rows.
SET ROLE regress_barrier_guest;
SELECT * FROM mine m WHERE relata.as_of_system(m, :'was');
SELECT * FROM (TABLE by_function) s WHERE relata.as_of_system(s, :'was');
SET relata.system_time = :'was';
TABLE mine;
TABLE by_function;
RESET relata.system_time;
RESET ROLE;
GRANT SELECT ON paper TO regress_barrier_guest;
CREATE ROLE regress_barrier_readers;
SET ROLE regress_barrier_guest;
PREPARE past AS SELECT * FROM mine m WHERE relata.as_of_system(m, :'was');
EXECUTE past;
SELECT relata.submit_job('TABLE mine', system_time => :'was') AS job \gset
SELECT relata.wait_job(:job);
RESET ROLE;
REVOKE ALL ON member FROM regress_barrier_guest;
GRANT SELECT ON member TO regress_barrier_readers;
GRANT regress_barrier_readers TO regress_barrier_guest;
SET ROLE regress_barrier_guest;
EXECUTE past;
RESET ROLE;
REVOKE regress_barrier_readers FROM regress_barrier_guest;
SET ROLE regress_barrier_guest;
EXECUTE past;
SELECT * FROM relata.job_result(:job);
SELECT relata.submit_job('TABLE mine', system_time => :'was') AS job \gset
SELECT relata.wait_job(:job);

-- Its other relata tables count too, though they stay in the present.
RESET ROLE;
CREATE TABLE memo USING relata AS SELECT 1 AS team, 'newer' AS body;
CREATE VIEW memos WITH (security_barrier) AS
SELECT body FROM ONLY memo WHERE team IN (SELECT team FROM member WHERE who = current_user);
GRANT SELECT ON member, memos TO regress_barrier_guest;
SET ROLE regress_barrier_guest;
TABLE memos;
SELECT * FROM memos m WHERE relata.as_of_system(m, :'was');
SET relata.system_time = :'was';
TABLE memos;
RESET ROLE;
GRANT SELECT ON memo TO regress_barrier_guest;
SET ROLE regress_barrier_guest;
TABLE memos;
RESET relata.system_time;

-- Some rows are not enough.
RESET ROLE;
GRANT SELECT ON member TO regress_barrier_guest;
ALTER TABLE member ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON member USING (who = current_user);
CREATE VIEW invoked WITH (security_barrier, security_invoker) AS SELECT team FROM member;
GRANT SELECT ON invoked TO regress_barrier_guest;
SET ROLE regress_barrier_guest;
EXECUTE past;
SELECT * FROM invoked i WHERE relata.as_of_system(i, :'was');
RESET ROLE;
DROP OWNED BY regress_barrier_guest, regress_barrier_readers;
DROP ROLE regress_barrier_guest, regress_barrier_readers;
