-- A replay has the caller's present rights, and runs no other user's code.
CREATE ROLE regress_exhibit_clerk;
CREATE ROLE regress_exhibit_auditor;
CREATE TABLE pay (who name, team text, cents int) USING relata;
INSERT INTO pay VALUES ('regress_exhibit_clerk', 'a', 100), ('regress_exhibit_auditor', 'a', 200);
CREATE VIEW team_pay AS SELECT team, sum(cents) FROM pay GROUP BY team;
GRANT SELECT ON pay, team_pay TO regress_exhibit_clerk;
GRANT CREATE ON SCHEMA public TO regress_exhibit_clerk;

SET ROLE regress_exhibit_auditor;
SELECT seq FROM relata.exhibit_add('pay', 'SELECT cents FROM pay');
SET ROLE regress_exhibit_clerk;
CREATE FUNCTION doubled(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''as %'', current_user; RETURN $1 * 2; END';
SELECT seq FROM unnest(ARRAY['SELECT cents FROM pay', 'TABLE team_pay', 'SELECT doubled(2)']) q, relata.exhibit_add('pay', q);
SELECT seq, role, query FROM relata.exhibits ORDER BY seq;

SET ROLE regress_exhibit_auditor;
SELECT seq, role, query FROM relata.exhibits ORDER BY seq;
SELECT count(*) FROM relata.exhibit_links;
SELECT seq, status, replayed_seal, detail FROM relata.explain_replay('pay');
SELECT * FROM relata.exhibit_result('pay', 1);
RESET ROLE;
SELECT seq, status FROM relata.explain_replay('pay');

-- Rights to a view or to a column are enough.
GRANT SELECT (cents) ON pay TO regress_exhibit_auditor;
GRANT SELECT ON team_pay TO regress_exhibit_auditor;
REVOKE SELECT ON pay FROM regress_exhibit_clerk;
SET ROLE regress_exhibit_auditor;
SELECT seq, status FROM relata.explain_replay('pay');
SET ROLE regress_exhibit_clerk;
SELECT seq, status FROM relata.explain_replay('pay');

-- Row security may use what a sealed query may not.
RESET ROLE;
GRANT SELECT ON pay TO regress_exhibit_clerk;
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON pay USING (who = current_user AND now() IS NOT NULL);
SET ROLE regress_exhibit_clerk;
SELECT status, seal = replayed_seal AS same_seal, detail FROM relata.explain_replay('pay', 1);
SELECT seq FROM relata.exhibit_add('pay', 'SELECT cents FROM pay');
SELECT * FROM relata.exhibit_result('pay');
SET ROLE regress_exhibit_auditor;
SELECT status FROM relata.explain_replay('pay', 4);
RESET ROLE;
SELECT status FROM relata.explain_replay('pay', 4);

-- The export has the policies as they were when the link was sealed.
ALTER POLICY own ON pay USING (who = current_user);
SET ROLE regress_exhibit_clerk;
SET client_min_messages = error;
SELECT m[1] AS policy FROM regexp_matches(relata.exhibit_export('pay'), '"(CREATE POLICY[^"]*)"', 'g') m;
RESET client_min_messages;
RESET ROLE;

-- A replay is a read like any other.
SELECT relata.configure('pay', require_purpose => true);
SET ROLE regress_exhibit_clerk;
SELECT status, detail FROM relata.explain_replay('pay', 4);
/* PURPOSE 'review' */ SELECT status FROM relata.explain_replay('pay', 4);
SELECT seq FROM relata.exhibit_add('pay', $$PURPOSE 'review' SELECT team FROM pay$$);
RESET ROLE;

DROP OWNED BY regress_exhibit_clerk, regress_exhibit_auditor;
DROP ROLE regress_exhibit_clerk, regress_exhibit_auditor;
