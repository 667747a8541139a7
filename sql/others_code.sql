-- Code that one role wrote does not run as another who never asked for it.
CREATE ROLE regress_code_author;
CREATE ROLE regress_code_auditor;
CREATE SCHEMA author AUTHORIZATION regress_code_author;
GRANT USAGE ON SCHEMA author TO regress_code_auditor;
CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
INSERT INTO person SELECT id, 'n' || id FROM generate_series(1, 5) id;
GRANT SELECT ON person TO PUBLIC;
CREATE FUNCTION folded(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN lower(t); END';

SET ROLE regress_code_author;
SET search_path = author, public;
SET client_min_messages = warning;
CREATE FUNCTION who() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN IF current_user <> 'regress_code_author' THEN RAISE WARNING 'ran as another'; END IF; RETURN true; END $$;
CREATE DOMAIN checked AS int CHECK (author.who());
CREATE DOMAIN noisy AS int CHECK (pg_notify('channel', 'text') IS NOT NULL);
CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql STABLE AS 'SELECT to_json(author.who())';
CREATE CAST (mood AS json) WITH FUNCTION mood_json(mood);
CREATE FUNCTION literal() RETURNS int LANGUAGE sql STABLE AS $$ SELECT cardinality('{2}'::author.checked[]) $$;
CREATE FUNCTION lower(text) RETURNS text LANGUAGE sql STABLE RETURN author.who()::text;
CREATE FUNCTION halved(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 / 2;
CREATE TABLE indexed (id int) USING relata;
CREATE INDEX ON indexed (id) WHERE author.who();
CREATE TABLE guarded (id int) USING relata;
INSERT INTO guarded VALUES (1);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY everyone ON guarded USING (author.who());
GRANT SELECT ON indexed, guarded TO regress_code_auditor;

-- A replay reaches it by routes that the query's text does not show.
SET search_path = author, pg_catalog, public;
SELECT count(relata.exhibit_add('routes', query)) FROM unnest(ARRAY[
    $$SELECT name, x FROM person, jsonb_to_record('{"x": 1}') AS r (x checked)$$,
    $$SELECT x FROM jsonb_to_record('{"x": 1}') AS r (x noisy)$$,
    $$SELECT to_jsonb('calm'::mood)$$,
    $$SELECT literal()$$,
    $$SELECT id FROM indexed$$,
    $$SELECT folded('A')$$,
    $$SELECT id FROM guarded$$,
    $$SELECT halved(id) FROM person$$]) query;
SELECT DISTINCT status FROM relata.explain_replay('routes');
\connect
SET client_min_messages = warning;
SET ROLE regress_code_auditor;
SELECT seq, status, detail FROM relata.explain_replay('routes');
RESET ROLE;
SELECT seq, status FROM relata.explain_replay('routes');

-- An erasure replays too.
REVOKE SELECT ON person FROM PUBLIC;
SELECT relata.forget('person', '{"id": 1}', 'asked') ~ 'versions 1' AS erased;

-- It looks into the edges and referrers of others, who can neither run code by that nor stop it.
CREATE TABLE city (id int PRIMARY KEY) USING relata;
INSERT INTO city VALUES (1);
GRANT REFERENCES ON city TO regress_code_author;
SET ROLE regress_code_author;
CREATE TABLE author.knows (a int, b text) USING relata;
SELECT relata.register_edges('author.knows', 'a', 'b');
INSERT INTO author.knows VALUES (5, '2'), (5, '3'), (5, '4');
CREATE INDEX ON author.knows (a) WHERE author.who();
CREATE TABLE author.lives (city int REFERENCES city);
INSERT INTO author.lives VALUES (1);
CREATE INDEX ON author.lives (city) WHERE author.who();
REVOKE USAGE ON SCHEMA author FROM regress_code_author;
\connect
SET client_min_messages = warning;
SELECT relata.forget('person', '{"id": 2}', 'asked') ~ 'edges "author.knows"' AS listed;
SELECT relata.purge('city');
GRANT USAGE ON SCHEMA author TO regress_code_author;
REVOKE SELECT ON author.knows FROM regress_code_author;
SELECT relata.forget('person', '{"id": 3}', 'asked') ~ 'edges "author.knows"' AS listed;

DROP OWNED BY regress_code_author, regress_code_auditor CASCADE;
DROP ROLE regress_code_author, regress_code_auditor;
