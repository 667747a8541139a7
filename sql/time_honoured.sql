-- A time is honoured or refused, wherever a table is read.  The price was 1, and is 2.
CREATE TABLE price (id int PRIMARY KEY, gone int, cents int, doubled int GENERATED ALWAYS AS (2 * cents) STORED,
    valid_from timestamptz, valid_to timestamptz) USING relata;
ALTER TABLE price DROP COLUMN gone;
SELECT relata.configure('price', reads => 'current') IS NOT NULL AS configured;
INSERT INTO price (id, cents, valid_from) VALUES (1, 1, '2020-01-01');
SELECT relata.wait_stable() AS earlier \gset
UPDATE price SET cents = 2;
SELECT relata.wait_stable() AS later \gset
CREATE FUNCTION cents_of(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$ BEGIN RETURN (SELECT cents FROM public.price WHERE id = $1); END $$;
CREATE FUNCTION top_cents() RETURNS int LANGUAGE sql STABLE AS 'SELECT max(cents) FROM public.price';
CREATE FUNCTION as_definer() RETURNS int LANGUAGE sql STABLE SECURITY DEFINER AS 'SELECT public.top_cents()';

-- COPY of a table.  One that is for a dump is refused.
SET relata.system_time = :'earlier';
COPY price (id, cents) TO STDOUT WITH (FORMAT csv, HEADER, FORCE_QUOTE (cents));
COPY price (doubled) TO STDOUT;
\o /dev/null
COPY price TO STDOUT;
\o
COPY relata_history.price_history TO STDOUT;
COPY price (id, _relata) TO STDOUT;

-- A stream's snapshot is of the present.
SELECT relata.open_snapshot('price');

-- Materialized views.
CREATE MATERIALIZED VIEW listed AS SELECT id, cents, cents_of(1), as_definer() FROM price;
CREATE UNIQUE INDEX ON listed (id);
TABLE listed;
RESET relata.system_time;
REFRESH MATERIALIZED VIEW listed;
TABLE listed;
CREATE ROLE regress_lister;
GRANT SELECT ON price TO regress_lister;
ALTER MATERIALIZED VIEW listed OWNER TO regress_lister;
SET relata.system_time = :'earlier';
REFRESH MATERIALIZED VIEW CONCURRENTLY listed;
TABLE listed;
RESET relata.system_time;
CREATE FUNCTION old_cents() RETURNS int LANGUAGE sql SET relata.system_time = :'earlier' AS 'SELECT public.top_cents()';
CREATE MATERIALIZED VIEW by_clause AS SELECT old_cents();
TABLE by_clause;
DROP OWNED BY regress_lister;
DROP ROLE regress_lister;

-- The functions of a cursor keep its time.
BEGIN;
DECLARE present CURSOR FOR SELECT cents, cents_of(id) FROM price;
SET relata.system_time = :'earlier';
DECLARE past CURSOR FOR SELECT cents, cents_of(id) FROM price;
DECLARE held CURSOR WITH HOLD FOR SELECT cents, cents_of(id) FROM price;
FETCH present;
RESET relata.system_time;
FETCH past;
COMMIT;
FETCH held;

-- A predicate on a view reaches the functions that it calls, but not definer functions.
CREATE FUNCTION inlined() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT cents FROM price';
CREATE FUNCTION looped(n int DEFAULT 1) RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT cents FROM price; END';
CREATE FUNCTION now_cents() RETURNS int LANGUAGE sql STABLE SET relata.system_time = '' AS 'SELECT top_cents()';
CREATE OPERATOR @# (FUNCTION = cents_of, RIGHTARG = int);
CREATE VIEW called AS
SELECT cents_of(1), top_cents(), @# 1 AS operator, cents_of(cents_of(1)) AS nested, inlined, looped, as_definer(), now_cents(),
    (SELECT (r ->> 'cents')::int FROM relata.query('SELECT cents, $1 FROM price', 'literal') r) AS query
FROM inlined(), looped();
SELECT *, top_cents() AS outside FROM called WHERE relata.as_of_system(called, :'earlier');
SELECT * FROM called WHERE relata.as_of_current(called);
CREATE TABLE moment (name, at) AS VALUES ('earlier', :'earlier'::timestamptz), ('later', :'later');
SELECT name, c.* FROM moment JOIN called c ON relata.as_of(c, '2021-01-01', at) ORDER BY name;
SELECT cents_of FROM called WHERE relata.as_of_system(called, (SELECT min(at) FROM moment));
SELECT * FROM (WITH inner_query AS MATERIALIZED (SELECT top_cents()) TABLE inner_query) s WHERE relata.as_of_system(s, :'earlier');
SELECT * FROM (SELECT top_cents()) s WHERE relata.as_of(s, '2019-01-01');
SELECT * FROM (SELECT cents_of(1) + 1 AS n, count(*) FROM moment GROUP BY cents_of(1)) s WHERE relata.as_of_system(s, :'earlier');
CREATE FUNCTION on_day(day date) RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT cents FROM price p WHERE relata.as_of(p, day)';
SELECT * FROM (SELECT * FROM on_day('2021-01-01')) s WHERE relata.as_of_system(s, :'earlier');
SET parallel_setup_cost = 0;
SET parallel_leader_participation = off;
ALTER TABLE moment SET (parallel_workers = 1);
SELECT * FROM (SELECT max(cents_of(1 + 0 * length(name))) FROM moment) s WHERE relata.as_of_system(s, :'earlier');
RESET ALL;

-- Where it cannot, it is refused, but only if the function does read a relata table.
\set SHOW_CONTEXT never
CREATE FUNCTION no_arguments() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN NEXT top_cents(); END';
CREATE FUNCTION harmless() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN NEXT 7; END';
SELECT * FROM (SELECT top_cents()) s WHERE relata.all_versions(s);
SELECT * FROM (SELECT * FROM no_arguments()) s WHERE relata.as_of_system(s, :'earlier');
SELECT * FROM (SELECT * FROM harmless()) s WHERE relata.all_versions(s);
SELECT * FROM json_each('{}') f WHERE relata.as_of_system(f, :'earlier');
SELECT * FROM (SELECT count(*) FROM relata.versions('price')) s WHERE relata.as_of_system(s, :'earlier');
SELECT * FROM (SELECT * FROM ts_stat('SELECT cents::text::tsvector FROM price')) s WHERE relata.as_of_system(s, :'earlier');
WITH outer_query AS (SELECT top_cents()) SELECT * FROM (TABLE outer_query) s WHERE relata.as_of_system(s, :'earlier');

-- The graph.
CREATE TABLE road (a int, b int, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.register_edges('road', 'a', 'b');
INSERT INTO road VALUES (1, 2, '2010-01-01', '2022-01-01'), (1, 3, '2022-01-01', NULL);
SELECT relata.wait_stable() AS two_roads \gset
INSERT INTO road VALUES (1, 4, '2010-01-01', NULL);
CREATE VIEW reached AS SELECT node_ids[2] AS node FROM relata.paths_between(1, '?');
SELECT extract(year FROM day) AS year, array_agg(node ORDER BY node)
FROM unnest('{2000-06-01,2020-06-01,2024-06-01}'::date[]) day LEFT JOIN reached r ON relata.as_of(r, day) GROUP BY day ORDER BY day;
SELECT node FROM reached r WHERE relata.as_of_system(r, :'two_roads');
SELECT node FROM reached r WHERE relata.as_of(r, '2020-06-01', :'two_roads');
SELECT day, node_ids FROM (VALUES ('2020-06-01')) d (day), relata.paths_between('1', '?') p WHERE relata.as_of(p, day::date) ORDER BY 2;
SELECT node FROM reached r WHERE relata.all_versions(r);
