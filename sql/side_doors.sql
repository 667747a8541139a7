-- Routes by which a role might get what it has no right to, or has lost the right to.
CREATE ROLE regress_door_owner;
CREATE ROLE regress_door_guest;
CREATE SCHEMA closed AUTHORIZATION regress_door_owner;
GRANT CREATE ON SCHEMA public TO regress_door_guest;
SET client_min_messages = warning;

-- Whatever a policy calls reads the present: relata's own functions, and an operator in any form.
CREATE TABLE member (who text, team text) USING relata;
SELECT relata.register_edges('member', 'who', 'team');
INSERT INTO member VALUES ('regress_door_guest', 'red');
CREATE FUNCTION is_in(who text, team text) RETURNS boolean LANGUAGE plpgsql STABLE
AS 'BEGIN RETURN EXISTS (SELECT FROM public.member m WHERE m.who = $1 AND m.team = $2); END';
CREATE OPERATOR <@@ (FUNCTION = is_in, LEFTARG = text, RIGHTARG = text);
CREATE TABLE paper (route text, team text);
INSERT INTO paper VALUES ('path', 'red'), ('query', 'red'), ('any', 'red');
ALTER TABLE paper ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_path ON paper USING (route = 'path' AND EXISTS (SELECT FROM relata.paths_between(current_user::text, team)));
CREATE POLICY by_query ON paper
    USING (route = 'query' AND EXISTS (SELECT FROM relata.query('SELECT 1 FROM public.member WHERE who = current_user AND team = $1', team)));
CREATE POLICY by_any ON paper USING (route = 'any' AND current_user::text <@@ ANY (ARRAY[team]));
GRANT SELECT ON paper, member TO regress_door_guest;
SELECT relata.wait_stable() AS was \gset
SET ROLE regress_door_guest;
SELECT route FROM paper;
RESET ROLE;
DELETE FROM member;
SET ROLE regress_door_guest;
SELECT route FROM paper;
SET relata.system_time = :'was';
SELECT route FROM paper;
RESET relata.system_time;

-- A loaded version cannot claim the provenance of another table's commit.
SET ROLE regress_door_owner;
CREATE TABLE closed.pay (id int PRIMARY KEY) USING relata;
SET relata.reason = 'confidential';
INSERT INTO closed.pay VALUES (1);
SELECT relata.last_commit_time() AS stamp \gset
RESET relata.reason;
SET ROLE regress_door_guest;
CREATE TABLE mine (id int) USING relata;
INSERT INTO mine VALUES (1);
CREATE TABLE loaded (id int, valid_from timestamptz, valid_to timestamptz, system_from timestamptz, system_to timestamptz,
    _row_id bigint, _relata bytea) USING relata;
SELECT relata.adopt('loaded', use_columns => true);
INSERT INTO loaded SELECT id, valid_from, valid_to, :'stamp', system_to, _row_id, _relata FROM mine;
SELECT relata.provenance() -> 0 ->> 'role' AS role, relata.provenance() -> 0 ->> 'reason' AS reason FROM loaded;
RESET ROLE;
SELECT relata.forget('loaded', '{"id": 1}', 'asked') ~ 'provenance_records 0' AS left_alone;

-- Nor can anyone call what only plans may.  Servers differ in who refuses.
DO $$
BEGIN
    PERFORM relata_internal.trail_provenance(NULL, NULL);
    RAISE WARNING 'called';
EXCEPTION WHEN undefined_function OR feature_not_supported OR datatype_mismatch OR cannot_coerce THEN
END $$;

-- Grants on a table give nothing without USAGE on its schema.
SET ROLE regress_door_owner;
SELECT relata.provenance() -> 0 ->> 'reason' AS reason FROM closed.pay;
GRANT ALL ON closed.pay, relata_history.pay_history TO regress_door_guest;
SELECT 'closed.pay'::regclass::oid AS pay \gset
SET ROLE regress_door_guest;
SELECT count(*) FROM relata_history.pay_history;
SELECT relata_internal.may_materialize(:pay);

-- A retired table follows its schema's name, and not another schema that takes it.
RESET ROLE;
CREATE SCHEMA first;
CREATE TABLE first.note (id int) USING relata;
INSERT INTO first.note VALUES (1);
GRANT SELECT ON first.note TO PUBLIC;
DROP TABLE first.note;
ALTER SCHEMA first RENAME TO second;
CREATE SCHEMA first AUTHORIZATION regress_door_guest;
SET ROLE regress_door_guest;
SELECT id FROM relata_history.note_history;
RESET ROLE;
GRANT USAGE ON SCHEMA second TO regress_door_guest;
SET ROLE regress_door_guest;
SELECT id FROM relata_history.note_history;
RESET ROLE;
DROP SCHEMA second;
CREATE SCHEMA second AUTHORIZATION regress_door_guest;
SET ROLE regress_door_guest;
SELECT id FROM relata_history.note_history;

-- The settings of a restore do not let an owner drop values along with their type.
SET ROLE regress_door_owner;
CREATE TYPE closed.illness AS ENUM ('flu');
CREATE TABLE closed.visit (illness closed.illness) USING relata;
INSERT INTO closed.visit VALUES ('flu');
SET check_function_bodies = off;
SET row_security = off;
DROP TABLE closed.visit;
DROP TYPE closed.illness CASCADE;
RESET row_security;
SELECT illness FROM relata_history.visit_history;

RESET ROLE;
DROP OWNED BY regress_door_owner, regress_door_guest;
DROP ROLE regress_door_owner, regress_door_guest;

-- Under another name, the extension could neither work nor be dumped.
ALTER SCHEMA relata RENAME TO elsewhere;
ALTER SCHEMA relata_history RENAME TO elsewhere;
ALTER SCHEMA relata_internal RENAME TO elsewhere;

-- Nor could a table in one of those schemas.
CREATE TABLE stray (id int) USING relata;
ALTER TABLE stray SET SCHEMA relata_history;
ALTER TABLE stray SET SCHEMA relata_internal;

-- What a released table has since denied stays denied when that table is dropped.
CREATE ROLE regress_door_reader;
CREATE SCHEMA gone;
GRANT USAGE ON SCHEMA gone TO PUBLIC;
SET client_min_messages = warning;
SELECT format('CREATE TABLE gone.%I USING relata AS SELECT 1 AS a, 2 AS b', name),
    format('GRANT SELECT %s ON gone.%I TO %s', columns, name, reader), format('SELECT FROM relata.release(%L)', 'gone.' || name)
FROM (VALUES ('still_open', '', 'regress_door_reader'), ('revoked', '', 'PUBLIC'), ('narrowed', '(a, b)', 'regress_door_reader'),
    ('secured', '', 'regress_door_reader')) v (name, columns, reader) \gexec
REVOKE SELECT ON gone.revoked FROM PUBLIC;
REVOKE SELECT (b) ON gone.narrowed FROM regress_door_reader;
ALTER TABLE gone.secured ENABLE ROW LEVEL SECURITY;
DROP TABLE gone.still_open, gone.revoked, gone.narrowed, gone.secured;

-- A new table of the same name has no say.
CREATE TABLE gone.still_open ();
DROP TABLE gone.still_open;
SET ROLE regress_door_reader;
SELECT a, b FROM relata_history.still_open_history;
SELECT a FROM relata_history.revoked_history;
SELECT a FROM relata_history.narrowed_history;
SELECT b FROM relata_history.narrowed_history;
SELECT a FROM relata_history.secured_history;
SET ROLE pg_read_all_data;
SELECT a FROM relata_history.secured_history;
RESET ROLE;
DROP OWNED BY regress_door_reader;
DROP ROLE regress_door_reader;
