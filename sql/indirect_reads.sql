-- A table means the same however a function comes to be run.  The sum was 11, and is 100.
-- Over every version it is 121.
\set SHOW_CONTEXT never
CREATE TABLE item (id int PRIMARY KEY, cents int) USING relata;
INSERT INTO item VALUES (1, 1), (2, 10);
SELECT relata.wait_stable() AS earlier \gset
UPDATE item SET cents = 100 WHERE id = 1;
DELETE FROM item WHERE id = 2;
CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
AS 'BEGIN RETURN (SELECT sum(cents) FROM public.item); END';
CREATE TABLE one AS SELECT 1 AS n;

-- Operators with ANY, a domain's check, the server's own readers, and a false IMMUTABLE.
CREATE FUNCTION is_total(int, int) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN $1 * $2 = public.total(); END';
CREATE OPERATOR =# (FUNCTION = is_total, LEFTARG = int, RIGHTARG = int);
CREATE DOMAIN whole AS int CHECK (VALUE = total());
CREATE FUNCTION looked_up(int, bigint DEFAULT total()) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN public.total() || ' ' || $2; END $$;
CREATE FUNCTION compiled(tsquery, text) RETURNS tsquery LANGUAGE internal STRICT AS 'tsquery_rewrite_query';
\set rewrite '''a'', ''SELECT ''''a''''::tsquery, sum(cents)::text::tsquery FROM item'''
CREATE VIEW routes AS
SELECT n =# ANY ('{11}') AS any_11, n =# ALL ('{100}') AS all_100, looked_up(n), ts_rewrite(:rewrite), compiled(:rewrite) FROM one;
CREATE VIEW barred WITH (security_barrier) AS TABLE routes;
SELECT * FROM routes r WHERE relata.as_of_system(r, :'earlier');
TABLE barred;
TABLE routes;
SET relata.system_time = :'earlier';
TABLE routes;
RESET relata.system_time;
SELECT * FROM (SELECT (11 * n)::whole FROM one) s WHERE relata.as_of_system(s, :'earlier');
SELECT * FROM (SELECT (ARRAY[121 * n])::whole[] FROM one) s WHERE relata.as_of_system(s, :'earlier');
CREATE VIEW checked WITH (security_barrier) AS SELECT (100 * n)::whole FROM one;
TABLE checked;
SELECT * FROM (SELECT looked_up(1, 1)) s WHERE relata.as_of_system(s, :'earlier');
CREATE VIEW words WITH (security_barrier) AS SELECT word FROM ts_stat('SELECT cents::text::tsvector FROM item');
TABLE words;
SELECT relata_internal.evaluate('text');
SELECT * FROM (SELECT relata_internal.evaluate('text') IS NULL) s WHERE relata.as_of_system(s, :'earlier');

-- A function that an index uses still finds it.
CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2 * $1; END';
CREATE INDEX ON one (twice(n));
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM (SELECT n FROM one WHERE twice(n) = 2) s WHERE relata.as_of_system(s, :'earlier');
RESET enable_seqscan;

-- Aggregates.  A predicate cannot reach them, which matters only if they read a relata table.
CREATE FUNCTION step(text, int) RETURNS text LANGUAGE sql STABLE AS 'SELECT public.total()::text';
CREATE FUNCTION finish(text) RETURNS text LANGUAGE sql STABLE AS $$ SELECT $1 || ' ' || public.total() $$;
CREATE AGGREGATE totals(int) (SFUNC = step, STYPE = text, FINALFUNC = finish);
CREATE FUNCTION keep(int, int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $2; END';
CREATE AGGREGATE latest(int) (SFUNC = keep, STYPE = int);
CREATE VIEW summed WITH (security_barrier) AS SELECT totals(n), (SELECT totals(n) OVER () FROM one) AS windowed FROM one;
SELECT *, finish('outside') FROM summed;
SELECT totals(n) FROM one;
SELECT *, (SELECT totals(n) FROM one) FROM summed;
SELECT * FROM (SELECT totals(n) FROM one) s WHERE relata.as_of_system(s, :'earlier');
SELECT * FROM (SELECT latest(cents) FROM item WHERE id = 1) s WHERE relata.as_of_system(s, :'earlier');

-- A policy reads the present by all these routes.
CREATE ROLE regress_indirect;
CREATE TABLE paper AS SELECT 1 AS n, unnest('{aggregate,any,built in,compiled,domain}'::text[]) AS route;
GRANT SELECT ON item, one, paper TO regress_indirect;
ALTER TABLE paper ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON paper USING (CASE route
    WHEN 'aggregate' THEN (SELECT totals(n) FROM one) = '100 100'
    WHEN 'any' THEN n =# ANY ('{100}')
    WHEN 'built in' THEN ts_rewrite(:rewrite) = '100'
    WHEN 'compiled' THEN compiled(:rewrite) = '100'
    WHEN 'domain' THEN (100 * n)::whole > 0 END);
SET ROLE regress_indirect;
SELECT string_agg(route, ', ' ORDER BY route) FROM paper;
SET relata.system_time = :'earlier';
SELECT string_agg(route, ', ' ORDER BY route) FROM paper;
RESET relata.system_time;
RESET ROLE;

-- The arguments of a write, and a rule's SELECT, see live rows.
CREATE TABLE bill (cents bigint);
PREPARE charge(bigint) AS INSERT INTO bill VALUES ($1) RETURNING cents;
PREPARE look(bigint) AS SELECT $1;
EXECUTE charge(total());
EXECUTE look(total());
EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) EXECUTE charge(total()) \g /dev/null
TABLE bill;
CREATE RULE report AS ON DELETE TO bill DO INSTEAD SELECT sum(cents), total() FROM item;
DELETE FROM bill;

-- ALTER TABLE sees live rows, and does not pass over a time.
CREATE FUNCTION total_then() RETURNS bigint LANGUAGE sql SET relata.system_time = :'earlier' AS 'SELECT public.total()';
ALTER TABLE one ADD live bigint DEFAULT total(), ADD past bigint DEFAULT total_then();
SET relata.system_time = :'earlier';
ALTER TABLE one ADD refused bigint DEFAULT total();
ALTER TABLE one ALTER live TYPE numeric USING total();
ALTER TABLE one ADD CHECK (past = total());
ALTER TABLE one ADD plain int DEFAULT 7, ADD FOREIGN KEY (n) REFERENCES item;
ALTER TABLE item ADD note text DEFAULT 'none', ADD CHECK (cents > 0);
RESET relata.system_time;
TABLE one;

-- A job takes the times that are in force where it is submitted, and gives none to a definer.
CREATE FUNCTION as_definer() RETURNS bigint LANGUAGE sql STABLE SECURITY DEFINER AS 'SELECT public.total()';
CREATE FUNCTION submit_as_definer() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$ SELECT relata.submit_job('SELECT total()') $$;
CREATE VIEW submitted AS SELECT relata.submit_job('SELECT total(), as_definer()') AS id;
CREATE TABLE job AS SELECT 'system time' AS under, id FROM submitted s WHERE relata.as_of_system(s, :'earlier');
INSERT INTO job SELECT 'valid time', id FROM submitted s WHERE relata.as_of(s, '2001-01-01');
SET relata.valid_time = '2001-01-01';
INSERT INTO job SELECT 'definer', submit_as_definer();
RESET relata.valid_time;
SELECT count(relata.wait_job(id)) FROM job;
SELECT under, relata.job_result(id) FROM job ORDER BY id;

-- The first time of a session reaches a SQL function that the statement has already run.
SELECT relata.configure('item', reads => 'current') IS NOT NULL AS configured;
CREATE FUNCTION planned_once() RETURNS bigint LANGUAGE sql AS 'SELECT sum(cents) FROM item';
\c
SELECT set_config('relata.system_time', at, true) <> '' AS in_the_past, planned_once() FROM unnest(ARRAY['', :'earlier']) at;

DROP OWNED BY regress_indirect;
DROP ROLE regress_indirect;
