-- History is no back door.
CREATE ROLE regress_owner;
CREATE ROLE regress_ann;
CREATE ROLE regress_bob;
GRANT CREATE ON SCHEMA public TO regress_owner;
SET ROLE regress_owner;
CREATE TABLE account (tenant name, balance int, secret text) USING relata;
INSERT INTO account VALUES ('regress_ann', 1, 'a'), ('regress_bob', 10, 'b');
SELECT relata.last_commit_time() AS t1 \gset
UPDATE account SET balance = balance * 2;
GRANT SELECT (tenant, balance) ON account TO regress_ann;
CREATE VIEW balances AS SELECT balance, secret FROM account;
GRANT SELECT (balance) ON balances TO regress_bob;

-- A predicate needs no column beyond those that the query names.
SET ROLE regress_ann;
SELECT balance FROM account a WHERE relata.as_of_system(a, :'t1') AND relata.is_live(a) ORDER BY 1;
SELECT secret FROM account a WHERE relata.as_of_system(a, :'t1');
SELECT a FROM account a WHERE relata.as_of_system(a, :'t1');
SELECT (SELECT a::text) FROM account a WHERE relata.as_of_current(a);
SELECT j FROM (account a JOIN (SELECT) o ON relata.as_of_current(a)) j;
SELECT balance FROM account a WHERE relata.as_of_system(a, a.system_from);
SET ROLE regress_bob;
SELECT count(*) FROM account a WHERE relata.as_of_system(a, :'t1');
SELECT balance FROM balances b WHERE relata.as_of_system(b, :'t1') ORDER BY 1;
SELECT b FROM balances b WHERE relata.as_of_system(b, :'t1');

-- Tenants see only their own versions, whatever is granted on history.
SET ROLE regress_owner;
GRANT ALL ON account, relata_history.account_history TO regress_ann;
ALTER TABLE account ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON account USING (tenant = current_user);
ANALYZE account, relata_history.account_history;
SET ROLE regress_ann;
CREATE FUNCTION pg_temp.peek(text) RETURNS boolean COST 0.0001 LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$;
UPDATE account SET balance = 3;
SELECT balance FROM account WHERE pg_temp.peek(secret) ORDER BY 1;
SELECT balance FROM relata_history.account_history;
COPY relata_history.account_history TO stdout;
SELECT count(*) FROM pg_stats WHERE tablename LIKE 'account%';
INSERT INTO relata_history.account_history (tenant) VALUES ('regress_ann');
SELECT relata.configure('account', reads => 'current');
SELECT relata.release('account');
SELECT relata.import('account', 'account');

-- Not even the owner, or a superuser, writes to it.
SET ROLE regress_owner;
SELECT count(*) FROM relata_history.account_history;
DELETE FROM relata_history.account_history;
ALTER TABLE relata_history.account_history SET ACCESS METHOD heap;
ALTER TABLE relata_history.account_history RENAME TO hidden;
DROP TABLE relata_history.account_history;
SECURITY LABEL FOR relata ON TABLE account IS NULL;
CREATE TABLE sink (LIKE relata_history.account_history) PARTITION BY LIST (balance);
ALTER TABLE sink ATTACH PARTITION relata_history.account_history DEFAULT;
RESET ROLE;
UPDATE relata_history.account_history SET balance = 0;
INSERT INTO relata_history.account_history TABLE relata_history.account_history;

-- The owner's index expressions never run as someone who indexes the table.
CREATE FUNCTION only_as_owner(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
    $$ BEGIN ASSERT current_user = 'regress_owner'; RETURN $1; END $$;
CREATE INDEX ON account ((balance + only_as_owner(1)));
CREATE INDEX ON account (balance) WHERE balance > only_as_owner(1);
DROP FUNCTION only_as_owner CASCADE;

-- A member who was removed sees nothing, by any route into the past.
SET ROLE regress_owner;
CREATE TABLE member (who name) USING relata;
CREATE TABLE by_subquery (x int) USING relata;
CREATE TABLE by_function (x int);
CREATE TABLE by_set (x int);
CREATE FUNCTION is_member() RETURNS boolean STABLE PARALLEL SAFE LANGUAGE plpgsql AS
    'BEGIN RETURN EXISTS (SELECT FROM member WHERE who = current_user); END';
CREATE FUNCTION members() RETURNS SETOF name STABLE LANGUAGE sql AS 'SELECT who FROM member';
CREATE POLICY team ON by_subquery USING (current_user IN (SELECT who FROM member));
CREATE POLICY team ON by_function USING (is_member());
CREATE POLICY team ON by_set USING (current_user IN (SELECT * FROM members()));
ALTER TABLE by_subquery ENABLE ROW LEVEL SECURITY;
ALTER TABLE by_function ENABLE ROW LEVEL SECURITY;
ALTER TABLE by_set ENABLE ROW LEVEL SECURITY;
CREATE VIEW seen WITH (security_invoker) AS
SELECT (SELECT count(*) FROM by_subquery) AS subquery, (SELECT count(*) FROM by_function) AS function, (SELECT count(*) FROM by_set) AS set;
GRANT SELECT, INSERT ON member, by_subquery, by_function, by_set, seen TO regress_bob;
INSERT INTO member VALUES ('regress_bob');
INSERT INTO by_subquery VALUES (1);
INSERT INTO by_function VALUES (1);
INSERT INTO by_set VALUES (1);
SELECT relata.last_commit_time() AS t2 \gset
SET ROLE regress_bob;
TABLE seen;
SET ROLE regress_owner;
DELETE FROM member;
SET ROLE regress_bob;
SELECT is_member() AS in_any_version, * FROM seen;
SELECT * FROM seen s WHERE relata.as_of_system(s, :'t2');
INSERT INTO by_function VALUES (2);
SET relata.system_time = :'t2';
SELECT is_member() AS back_then, * FROM seen;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT count(*) FROM by_function;
RESET ALL;
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_owner, regress_ann, regress_bob CASCADE;
DROP ROLE regress_owner, regress_ann, regress_bob;
SELECT history FROM relata.retired_tables ORDER BY history::text;
