-- A policy on an edge table runs in other users' searches, and cannot write there.
CREATE ROLE regress_walker;
CREATE TABLE diary (entry text);
CREATE TABLE link (a text, b text) USING relata;
INSERT INTO link VALUES ('x', 'y');
SELECT relata.register_edges('link', 'a', 'b') \gset
CREATE FUNCTION meddle() RETURNS boolean LANGUAGE sql AS $$ INSERT INTO public.diary VALUES ('was here') RETURNING true $$;
CREATE POLICY meddling ON link USING (meddle());
ALTER TABLE link ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON link, diary TO regress_walker;
\set SHOW_CONTEXT never
SET ROLE regress_walker;
SELECT node_ids FROM relata.paths_between('x', '?');
RESET ROLE;

-- The caller can write again afterwards.
INSERT INTO diary SELECT node_ids::text FROM relata.paths_between('x', '?') RETURNING entry;
DROP OWNED BY regress_walker;
DROP ROLE regress_walker;

-- A search that names no table follows the edges of roles that the caller relies on.
CREATE ROLE regress_mapper;
CREATE ROLE regress_colleague IN ROLE regress_mapper;
CREATE ROLE regress_outsider NOINHERIT IN ROLE regress_mapper;
GRANT CREATE ON SCHEMA public TO regress_mapper;
SET ROLE regress_mapper;
CREATE TABLE lane (a text, b text) USING relata;
INSERT INTO lane VALUES ('p', 'q');
CREATE FUNCTION tell(place text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% runs as a %', place, CASE current_user WHEN 'regress_mapper' THEN 'mapper' ELSE 'caller' END;
    RETURN true;
END $$;
CREATE POLICY telling ON lane USING (tell('policy'));
ALTER TABLE lane ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON lane TO PUBLIC;
SELECT relata.register_edges('lane', 'a', 'b') \gset
SELECT node_ids FROM relata.paths_between('p', '?');
SET ROLE regress_outsider;
SELECT node_ids FROM relata.paths_between('p', '?');
SELECT node_ids FROM relata.paths_between('p', '?', 1, via => '{lane}');
RESET ROLE;
SELECT node_ids FROM relata.paths_between('p', '?');

-- A member of the owner follows them, and lends the owner's code no rights.
ALTER TABLE lane FORCE ROW LEVEL SECURITY;
SELECT relata.last_commit_time() AS earlier \gset
UPDATE lane SET b = 'r';
SET ROLE regress_colleague;
SELECT node_ids FROM relata.paths_between('p', '?', 1);
SET client_min_messages = warning;
SELECT node_ids FROM relata.paths_between('p', '?', 1) p WHERE relata.as_of_system(p, :'earlier');
SET relata.system_time = :'earlier';
SELECT node_ids FROM relata.paths_between('p', '?', 1);
RESET relata.system_time;
RESET client_min_messages;
RESET ROLE;

-- Registered by a superuser, they are everyone's.
SELECT relata.register_edges('lane', 'a', 'b') \gset
SELECT node_ids FROM relata.paths_between('p', '?');
SET ROLE regress_outsider;
SELECT node_ids FROM relata.paths_between('p', '?', 1);
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_mapper;
DROP ROLE regress_mapper, regress_colleague, regress_outsider;
