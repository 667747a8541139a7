-- relata.actor and relata.context say for whom a write or a read was made.
CREATE TABLE note (id int PRIMARY KEY, body text) USING relata;
CREATE TABLE adopted (id int PRIMARY KEY, body text);
SELECT relata.adopt('adopted');
CREATE VIEW who AS
SELECT id, p ->> 'actor' AS actor, p -> 'context' AS context
FROM (SELECT id, relata.provenance() -> 0 AS p FROM ONLY note) n ORDER BY id;
CREATE FUNCTION fresh() RETURNS TABLE (id int, actor text, context jsonb) LANGUAGE sql
AS 'WITH gone AS (DELETE FROM note) SELECT * FROM who';

-- A context is checked when it is set.
\set VERBOSITY terse
SET relata.context = '[1]';
SET relata.context = '{"a": }';
SET relata.context = '{"a": "\u0000"}';
SET relata.context = '{"a": 1e1000000}';
SELECT set_config('relata.actor', repeat('x', 2001), false);
\set VERBOSITY default
SET relata.context = '"text"';

-- Each write has the actor of its moment, whatever savepoints and functions do.
CREATE FUNCTION as_robot(id int) RETURNS void LANGUAGE sql SET relata.actor = 'robot'
AS 'INSERT INTO note VALUES (id)';
BEGIN;
SET LOCAL relata.actor = 'ann';
INSERT INTO note VALUES (1);
SAVEPOINT s;
SET LOCAL relata.actor = 'mallory';
INSERT INTO note VALUES (99);
ROLLBACK TO s;
INSERT INTO note VALUES (2);
SELECT set_config('relata.actor', 'bo', true), set_config('relata.context', '{"request": 7}', true);
INSERT INTO note VALUES (3);
INSERT INTO adopted VALUES (3);
SELECT as_robot(4);
INSERT INTO note VALUES (5);
COMMIT;
INSERT INTO note VALUES (6);
SELECT * FROM who;
SELECT relata.provenance() -> 0 ->> 'actor' AS actor FROM adopted;
SELECT actor, context FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM adopted));
SELECT actor, context FROM relata.audit(object_type => 'note') WHERE action = 'write';

-- With neither, an entry is as it always was, so the seals of exhibits stay good.
SELECT relata.provenance() -> 0 ?| '{actor, context}' AS has_keys FROM note WHERE id = 6;

-- Endings, changes to tables, reads and the feed have them too.
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.open_tail('note') AS cursor \gset
SET relata.actor = 'cy';
SET relata.context = '{"request": 8}';
DELETE FROM note WHERE id = 1;
COMMENT ON TABLE note IS 'notes';
SELECT relata.configure('note', reads => 'current');
/* PURPOSE 'support' */ SELECT count(*) FROM note;
RESET ALL;
SELECT relata.provenance() -> 0 -> 'ended' ->> 'actor' AS ended_by FROM note n
WHERE relata.all_versions(n) AND id = 1 AND system_to < 'infinity';
SELECT action, actor, context FROM relata.audit(object_type => 'note') WHERE actor = 'cy';
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT event ->> 'op' AS op, event #>> '{provenance,actor}' AS actor, event #> '{provenance,context}' AS context
FROM relata.changes(:'cursor') WHERE event ? 'row_id';

-- The longest of everything still fits the log of reads.
SELECT set_config('relata.actor', repeat('a', 2000), false) <> '' AND set_config('relata.purpose', repeat('p', 2000), false) <> ''
    AND set_config('relata.context', format('{"c": "%s"}', repeat('c', 1991)), false) <> '' AS set;
SELECT 'SELECT count(*) FROM note WHERE ' || repeat('id = id AND ', 400) || 'true' AS long \gset
:long;
RESET ALL;
DELETE FROM note;

-- Comments count only when asked for.
INSERT INTO note VALUES (10) /*actor='ann'*/;
SET relata.sqlcommenter = on;
INSERT INTO note VALUES (11) /*action='update',actor='ann%40example.com',route='%2Fnotes%2F%3Aid'*/;
/*actor='prepended'*/ INSERT INTO note VALUES (12);
INSERT INTO note VALUES (13) /* an annotation */ /*actor=42,db_driver='django.db%%3A4',libpq_version=150004*/;
INSERT INTO note VALUES (14) /*actor='o\'hara',a%20key='%22%5C%0A',bad='%FF%00',odd='100%'*/;
INSERT INTO note VALUES (15) /*application:Shop,actor:legacy*/;
INSERT INTO note VALUES (16, ' /*actor=''literal''*/');
INSERT INTO note VALUES (17, $$ /*actor='dollars'*/$$);
INSERT INTO note /*actor='inside'*/ VALUES (18) -- /*actor='line'*/
;
INSERT INTO note VALUES (19) /*actor='unfinished*/;
SELECT * FROM fresh();

-- A statement has its own comment, or else that of the whole message.
INSERT INTO note VALUES (20) /*actor='first'*/\; INSERT INTO note VALUES (21)\; /*actor='third'*/ INSERT INTO note VALUES (22);
INSERT INTO note VALUES (23)\; INSERT INTO note VALUES (24)\; /*actor='all'*/;

-- What was prepared or stored has the tags of the statement that runs it.
PREPARE add(int) AS INSERT INTO note VALUES ($1) /*actor='preparer'*/;
EXECUTE add(25);
EXECUTE add(26) /*actor='executor'*/;
DO $$BEGIN INSERT INTO note VALUES (27) /*actor='body'*/; END$$ /*actor='caller'*/;
COPY note (id) FROM stdin /*actor='copier'*/;
28
\.

-- Tags outrank the settings, key by key.
SET relata.actor = 'default';
SET relata.context = '{"host": "web1", "route": "none"}';
INSERT INTO note VALUES (29) /*route='%2F'*/;
SET relata.actor_tag = 'user_id';
INSERT INTO note VALUES (30) /*user_id='7'*/;
RESET relata.actor;
RESET relata.context;
RESET relata.actor_tag;

-- A deferred trigger writes for the last actor, and no later statement does.
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO note VALUES (NEW.id); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER echo AFTER INSERT ON adopted INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION echo();
BEGIN;
INSERT INTO adopted VALUES (31) /*actor='deferred'*/;
COMMIT;
INSERT INTO note VALUES (32);
SELECT * FROM fresh();
SELECT format('INSERT INTO note VALUES (33) /*route=''%s''*/', repeat('x', 2000)) AS long \gset
:long;
RESET relata.sqlcommenter;

-- Erasure takes the records and reads that name the person, in any table, however they are escaped.
CREATE TABLE person (id int PRIMARY KEY, name text, email text) USING relata;
INSERT INTO person VALUES (1, 'Quorra "Q" Vance', 'quorra@club.test'), (2, 'Other', 'other@club.test');
SET relata.actor = 'quorra@club.test';
INSERT INTO note VALUES (40);
/* PURPOSE 'own data' */ SELECT count(*) FROM note;
SET relata.actor = 'other@club.test';
INSERT INTO note VALUES (41);
SET relata.context = '{"for": "line\nQuorra \"Q\" V\u0061nce"}';
INSERT INTO note VALUES (42);
/* PURPOSE 'own data' */ SELECT count(*) FROM note;
RESET relata.context;
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SET relata.actor = 'quorra@club.test';
SELECT relata.forget('person', '{"id": 1}', 'asked') IS NOT NULL AS erased;
RESET relata.actor;
SELECT * FROM who;
SELECT actor, context FROM relata.audit_log WHERE purpose = 'own data' ORDER BY at;
SELECT count(*) FROM relata.audit_log a WHERE a::text ~* 'quorra';
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();

-- A short key counts in the records of the erased versions, though other rows share them.
CREATE TABLE member (id int PRIMARY KEY, plan text);
CREATE TABLE invoice (id int PRIMARY KEY);
SELECT relata.adopt('member'), relata.adopt('invoice');
CREATE VIEW trail AS
SELECT name, key, op, actor, context FROM unnest('{member, invoice}'::regclass[]) name, relata.log(name);
SET relata.actor = 'clerk';
INSERT INTO member VALUES (42), (43);
INSERT INTO invoice VALUES (42);
SET relata.actor = '42';
SET relata.context = '{"ip": "203.0.113.7"}';
WITH paid AS (INSERT INTO invoice VALUES (1)) UPDATE member SET plan = 'pro' WHERE id = 42;
INSERT INTO invoice VALUES (2);
/* PURPOSE 'statement' */ SELECT count(*) FROM invoice;
SET relata.actor = 'clerk';
SET relata.context = '{"route": "/members/42"}';
WITH paid AS (INSERT INTO invoice VALUES (3)) UPDATE member SET plan = 'max' WHERE id = 42;
RESET ALL;
CREATE FUNCTION findings(receipt text) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT line FROM string_to_table(receipt, E'\n') line WHERE line ~ '^(provenance_records|key_as_actor) ' $$;

-- Elsewhere it may be another table's key, so the receipt only counts such actors.
SELECT findings(relata.forget('invoice', '{"id": 42}', 'void'));
SELECT findings(relata.forget('member', '{"id": 42}', 'asked'));
SELECT * FROM trail;

-- Those that the caller names go, from the tables that it could erase from.
CREATE ROLE regress_actor_eraser;
GRANT SELECT, DELETE ON member TO regress_actor_eraser;
GRANT EXECUTE ON FUNCTION relata.forget TO regress_actor_eraser;
SET ROLE regress_actor_eraser;
SELECT findings(relata.forget('member', '{"id": 42}', 'asked', actors => '{42}'));
RESET ROLE;
SELECT count(*) FROM relata.audit_log WHERE actor = '42';
SET relata.actor = '42';
SELECT findings(relata.forget('member', '{"id": 42}', 'asked', actors => '{42}'));
RESET relata.actor;
SELECT * FROM trail;
SELECT actor, context FROM relata.audit_log WHERE purpose = 'statement';
SELECT count(*) FROM relata.audit_log a WHERE actor = '42' OR a::text ~ '203\.0\.113';
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();
DROP OWNED BY regress_actor_eraser;
DROP ROLE regress_actor_eraser;
