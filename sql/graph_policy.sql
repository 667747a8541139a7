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
