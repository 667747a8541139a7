CREATE ROLE regress_analyst;
CREATE ROLE regress_stranger;
CREATE ROLE regress_keeper;
CREATE SCHEMA shop;
CREATE TABLE shop.sale (id int, branch text, cents int) USING relata;
INSERT INTO shop.sale VALUES (1, 'north', 100), (2, 'south', 200);
GRANT USAGE ON SCHEMA shop TO PUBLIC;
GRANT SELECT (id, branch) ON shop.sale TO regress_analyst;

CREATE FUNCTION as_analyst(job bigint) RETURNS text LANGUAGE plpgsql SET role = regress_analyst AS $$
DECLARE
    detail text;
BEGIN
    PERFORM relata.wait_job(job);
    RETURN (SELECT string_agg(r::text, ' ') FROM relata.job_result(job) r);
EXCEPTION WHEN insufficient_privilege THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN coalesce(nullif(detail, ''), SQLERRM);
END $$;

-- A job has its submitter's identity and rights, and no way to others.
SET ROLE regress_analyst;
\set VERBOSITY terse
SELECT relata.submit_job('SELECT cents FROM shop.sale');
SELECT relata.submit_job($$SELECT current_user, session_user, current_setting('is_superuser') AS super$$) AS who \gset
SELECT relata.submit_job($$SELECT set_config('role', 'none', false)$$) AS role \gset
SELECT relata.submit_job($$SELECT set_config('session_authorization', NULL, false)$$) AS login \gset
SELECT relata.submit_job('SELECT id FROM shop.sale ORDER BY id') AS direct \gset
SELECT relata.submit_job($$SELECT relata.query('SELECT max(branch) FROM shop.sale') AS inner$$) AS hidden \gset
SELECT as_analyst(id) FROM relata.jobs ORDER BY id;

-- Others see nothing of it.
SET ROLE regress_stranger;
SELECT count(*) FROM relata.jobs;
SELECT relata.job_result(:direct);
SELECT relata.cancel_job(:direct);
SELECT relata.drop_job(:direct);
SELECT * FROM relata.job_pages;
RESET ROLE;

-- Each right that it used is needed to read the result, also one used inside a function.
REVOKE SELECT (branch) ON shop.sale FROM regress_analyst;
SELECT as_analyst(:direct), as_analyst(:hidden);
GRANT SELECT ON shop.sale TO regress_analyst;
REVOKE USAGE ON SCHEMA shop FROM PUBLIC;
SELECT as_analyst(:direct);
GRANT USAGE ON SCHEMA shop TO PUBLIC;
SELECT as_analyst(:direct), as_analyst(:hidden);

CREATE VIEW totals AS SELECT sum(cents) FROM shop.sale;
CREATE FUNCTION highest() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT max(cents) FROM shop.sale';
ALTER VIEW totals OWNER TO regress_keeper;
GRANT SELECT ON shop.sale TO regress_keeper;
GRANT SELECT ON totals TO regress_analyst;
SET ROLE regress_analyst;
SELECT relata.submit_job('TABLE totals') AS viewed, relata.submit_job('SELECT highest()') AS called \gset
RESET ROLE;
SELECT as_analyst(:viewed), as_analyst(:called);
REVOKE SELECT ON shop.sale FROM regress_keeper;
REVOKE EXECUTE ON FUNCTION highest FROM PUBLIC;
SELECT as_analyst(:viewed), as_analyst(:called);
GRANT SELECT ON shop.sale TO regress_keeper;
DROP VIEW totals;
SELECT as_analyst(:viewed);

-- Row security must show the reader what it showed the job.
CREATE TABLE manager (role name, branch text);
INSERT INTO manager VALUES ('regress_analyst', 'north');
GRANT SELECT ON manager TO PUBLIC;
ALTER TABLE shop.sale ENABLE ROW LEVEL SECURITY;
CREATE POLICY managed ON shop.sale USING (
    branch IN (SELECT branch FROM manager WHERE role = current_user) OR branch = current_setting('app.branch', true));
SELECT as_analyst(:direct);
SET ROLE regress_analyst;
SELECT relata.submit_job('SELECT id FROM shop.sale') AS north \gset
SET app.branch = 'south';
SELECT relata.submit_job('SELECT id FROM shop.sale ORDER BY id') AS both \gset
SELECT as_analyst(:both);
RESET app.branch;
RESET ROLE;
UPDATE shop.sale SET cents = cents + 1;
INSERT INTO shop.sale VALUES (3, 'north', 300);
SELECT as_analyst(:north), as_analyst(:both);
DELETE FROM manager;
SELECT as_analyst(:north);

-- So must that of a plain table.
INSERT INTO manager VALUES ('regress_analyst', 'north'), ('regress_keeper', 'south');
ALTER TABLE manager ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON manager USING (role = current_user);
SET ROLE regress_analyst;
SELECT relata.submit_job('SELECT branch FROM manager') AS plain \gset
RESET ROLE;
SELECT as_analyst(:plain);
ALTER POLICY own ON manager USING (false);
SELECT as_analyst(:plain);

-- An error can quote a value, so it takes the same rights as a result.
CREATE TABLE vault (code text) USING relata;
INSERT INTO vault VALUES ('confidential');
GRANT SELECT ON vault TO regress_analyst;
ALTER TABLE vault ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON vault USING (true);
SET ROLE regress_analyst;
SELECT relata.submit_job('SELECT code::int FROM vault') AS quoting, relata.submit_job('TABLE vault') AS counting \gset
SELECT relata.wait_job(:quoting), relata.wait_job(:counting);
SELECT rows, sqlstate, error FROM relata.jobs WHERE id >= :quoting ORDER BY id;
SELECT relata.job_result(:quoting);
RESET ROLE;
ALTER POLICY open ON vault USING (false);
SELECT as_analyst(:quoting);
SET ROLE regress_analyst;
SELECT rows, pages, error FROM relata.jobs WHERE id >= :quoting ORDER BY id;
RESET ROLE;
ALTER TABLE vault DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON vault FROM regress_analyst;
SELECT as_analyst(:quoting);
SET ROLE regress_analyst;
SELECT rows, sqlstate, error FROM relata.jobs WHERE id >= :quoting ORDER BY id;
RESET ROLE;

-- A view that has been narrowed, and a function that the planner inlined.
CREATE VIEW shown AS SELECT code FROM vault;
CREATE FUNCTION formula(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 42;
GRANT SELECT ON shown TO regress_analyst;
SET ROLE regress_analyst;
SELECT relata.submit_job('TABLE shown') AS viewed, relata.submit_job('SELECT formula(n) FROM generate_series(1, 1) n') AS inlined \gset
RESET ROLE;
SELECT as_analyst(:viewed), as_analyst(:inlined);
CREATE OR REPLACE VIEW shown AS SELECT code FROM vault WHERE code <> 'confidential';
REVOKE EXECUTE ON FUNCTION formula FROM PUBLIC;
SELECT as_analyst(:viewed), as_analyst(:inlined);

-- A barrier view must show the reader what it showed the job, also from behind another view.
CREATE TABLE member (role name, sees_code boolean);
CREATE TABLE locker (id int, code text);
INSERT INTO member VALUES ('regress_analyst', true);
INSERT INTO locker VALUES (0, 'zero'), (1, 'one');
CREATE VIEW lockers WITH (security_barrier) AS
SELECT id, CASE WHEN sees_code THEN code END AS code, 1 / id AS risky FROM locker, member WHERE role = current_user;
CREATE VIEW front AS SELECT code FROM lockers WHERE id = 1;
GRANT SELECT ON lockers, front TO regress_analyst;
SET ROLE regress_analyst;
SELECT relata.submit_job('SELECT id FROM lockers ORDER BY id') AS ids, relata.submit_job('TABLE front') AS codes,
    relata.submit_job('SELECT risky FROM lockers WHERE id = 1') AS careful, relata.submit_job('TABLE lockers') AS careless \gset
SELECT as_analyst(:ids), as_analyst(:codes), as_analyst(:careful);
SELECT as_analyst(:careless);
SELECT rows FROM relata.jobs WHERE id >= :ids ORDER BY id;
RESET ROLE;
UPDATE member SET sees_code = false;
SELECT as_analyst(:ids), as_analyst(:codes);
DELETE FROM member;
SELECT as_analyst(:ids), as_analyst(:careless);
SET ROLE regress_analyst;
SELECT rows FROM relata.jobs WHERE id >= :ids ORDER BY id;

-- The list of jobs is such a view itself.
SELECT relata.submit_job('SELECT max(rows) FROM relata.jobs') AS listing \gset
SELECT relata.wait_job(:listing);
SELECT count(rows) <= count(*) AS ends FROM relata.jobs;
RESET ROLE;

DROP OWNED BY regress_analyst, regress_stranger, regress_keeper;
DROP ROLE regress_analyst, regress_stranger, regress_keeper;
