-- What the dialect becomes, as text.  None of the tables need exist.
\pset format unaligned
\pset tuples_only on

-- The forms of the time clause.
SELECT relata.translate('SELECT * FROM ' || item) FROM (VALUES
	($$t AS OF '2020-01-01'$$),
	($$t as of system time $1$$),
	($$t AS OF CURRENT$$),
	($$t FOR SYSTEM_TIME AS OF s$$),
	($$t FOR VALID_TIME AS OF v$$),
	($$t FOR VALID_TIME AS OF v FOR SYSTEM_TIME AS OF s$$),
	($$t FOR SYSTEM_TIME AS OF s FOR VALID_TIME AS OF v$$),
	($$t FOR SYSTEM_TIME FROM a TO b$$),
	($$t FOR SYSTEM_TIME BETWEEN a AND b$$),
	($$t FOR SYSTEM_TIME ALL$$),
	($$t FOR VALID_TIME FROM a TO b$$),
	($$t FOR VALID_TIME BETWEEN a AND b$$),
	($$t FOR VALID_TIME ALL$$)) AS cases (item);

-- What it can stand on, and where the alias goes.
SELECT relata.translate('SELECT * FROM ' || item) FROM (VALUES
	($$t x AS OF v$$),
	($$t AS x (a, b) AS OF v$$),
	($$t AS OF v x$$),
	($$t AS OF CURRENT AS x (a, b) WHERE a$$),
	($$t AS of AS OF v$$),
	($$t x AS OF (v)$$),
	($$ONLY s."T" AS OF v$$),
	($$t AS OF v x TABLESAMPLE system (5) REPEATABLE (1)$$),
	($$(SELECT 1) AS OF v x$$),
	($$(SELECT 1) AS OF v$$),
	($$a, b AS OF a.at LEFT JOIN (c AS OF $1 JOIN d AS OF $2 USING (k)) ON true$$),
	($$t AS OF (SELECT max(at) FROM u AS OF CURRENT) x$$),
	($$_as_of_7, t AS OF v$$),
	($$"t"AS/* c */OF'x'WHERE a$$)) AS cases (item);

-- A time is any expression.  Each of these must end just before its alias.
SELECT count(*) AS tried, array_agg(e) FILTER (WHERE relata.translate('SELECT FROM t AS OF ' || e || ' x')
	<> 'SELECT FROM (t x JOIN LATERAL (SELECT WHERE relata.as_of(x.*, ' || e || ')) _as_of_1 ON true)') AS wrong
FROM unnest(ARRAY[
	$$now() - interval '1 day'$$, $$now() - interval '1:30' hour to minute$$, $$s.at + 2 * '1'::interval day$$,
	$$timestamp(3) with time zone '2020-01-01'$$, $e$$1::timestamp without time zone AT TIME ZONE 'UTC'$e$,
	$$date '2020-01-01' + -1.5e+2::double precision::int$$, $$CURRENT_TIMESTAMP(0)$$, $$current_date - 1$$,
	$$CASE WHEN a THEN CASE b WHEN 1 THEN c END ELSE d END$$, $$CAST(a AS date)$$, $$(ARRAY[a, b])[1]$$, $$a[1].b$$,
	$$(a)::date$$, $$(a).b$$, $$left(a, 10)::date$$, $$pg_catalog.now() OPERATOR(pg_catalog.-) i$$, $$NULL$$,
	$$(a ->> 'at' COLLATE "C")::date$$, $$U&'2020' UESCAPE '!'$$, $e$E'\'' || $q$ ' $q$$e$, E'''2020''\n''-01-01''',
	$$current.at$$, $$s.from$$]) AS e;

-- Wherever a table can be read.
SELECT relata.translate(statement) FROM (VALUES
	($$TABLE t AS OF v$$),
	($$WITH w AS (SELECT delete FROM t AS OF v) SELECT 1 AS from, (SELECT a FROM u AS OF v) FROM w$$),
	($$UPDATE t SET a = 1, b = 2 FROM u AS OF v$$),
	($$DELETE FROM t USING u AS OF v, w AS OF v$$),
	($$MERGE INTO t USING u AS OF v ON true WHEN MATCHED THEN DELETE$$),
	($$COPY (SELECT * FROM t AS OF v) TO STDOUT; CREATE VIEW w AS SELECT * FROM t AS OF CURRENT WITH CHECK OPTION;$$))
	AS cases (statement);

-- The other constructs.
SELECT relata.translate(statement) FROM (VALUES
	($$SELECT a FROM t WHERE b WITH PROVENANCE$$),
	($$SELECT a FROM t AS OF v WITH PROVENANCE LIMIT 1$$),
	($$SELECT a IS DISTINCT FROM b FROM t LIMIT 1 WITH PROVENANCE;$$),
	($$WITH w AS (SELECT a FROM t) SELECT FROM w WITH PROVENANCE$$),
	($$(SELECT a FROM t) UNION ALL SELECT a FROM u ORDER BY 1 WITH PROVENANCE$$),
	($$INSERT INTO u SELECT * FROM (SELECT a FROM t WITH PROVENANCE) x$$),
	($$PURPOSE 'the auditor''s' SELECT 1; /* note */ purpose 'b' TABLE t$$),
	($$EXPLAIN_REPLAY('e', SEQ => 2)$$),
	($$PURPOSE 'p' SELECT * FROM t, PATHS_BETWEEN(t.id, '?', MAX_HOPS => 2) p$$),
	($$UPDATE t FOR PORTION OF VALID_TIME FROM a TO b SET c = 1$$),
	($$UPDATE t x FOR PORTION OF VALID_TIME FROM now() - interval '1' day TO $1 SET c = 1 WHERE d OR e RETURNING *$$),
	($$UPDATE t FOR PORTION OF VALID_TIME FROM a TO b AS x SET c = u.c FROM u AS OF v -- why$$),
	($$WITH d AS (DELETE FROM t FOR PORTION OF VALID_TIME FROM a TO b WHERE(c)) SELECT 1$$),
	($$FORGET FROM t WHERE a OR reason = 'x' REASON 'asked'$$),
	($$FORGET FROM s."it's \ odd" x WHERE a IN (SELECT a FROM u AS OF CURRENT) REASON $1;$$)) AS cases (statement);

-- SQL:2011's definitions.
SELECT relata.translate(statement) FROM (VALUES
	($$CREATE TABLE t (a int) WITH SYSTEM VERSIONING$$),
	($$create table if not exists s.t(a int)with system versioning partition by list (a);$$),
	($$CREATE TABLE t (a int) PARTITION BY LIST (a) WITH SYSTEM VERSIONING TABLESPACE x$$),
	($$CREATE TABLE t (a int) WITH (fillfactor = 50) WITH SYSTEM VERSIONING$$),
	($$CREATE TABLE t WITH SYSTEM VERSIONING AS SELECT * FROM u AS OF v$$),
	($$CREATE TABLE t (UNIQUE (k, P WITHOUT OVERLAPS), PERIOD FOR"p"(a, b), UNIQUE (k, r WITHOUT OVERLAPS))$$),
	($$CREATE TABLE t (PERIOD FOR p (a, b), FOREIGN KEY (k, PERIOD p) REFERENCES s.u (k, PERIOD q) ON DELETE CASCADE)$$),
	($$ALTER TABLE t ADD a date GENERATED ALWAYS AS ROW START, ADD PERIOD FOR SYSTEM_TIME (a, b), ADD SYSTEM VERSIONING$$),
	($$ALTER TABLE IF EXISTS ONLY t DROP SYSTEM VERSIONING RESTRICT$$),
	($$DELETE FROM s.t x FOR PORTION OF "it's" FROM a TO b$$)) AS cases (statement);

-- Ordinary SQL is untouched, however much it looks like the dialect.
SELECT count(*) AS tried, array_agg(s) FILTER (WHERE relata.translate(s) <> s) AS changed
FROM unnest(ARRAY[
	'', $$SELECT 1 AS of$$, $$SELECT a AS of, b AS of FROM t AS of$$, $$SELECT * FROM t AS of (a, b) WHERE a$$,
	$$SELECT * FROM t AS of (a) LEFT JOIN u ON true$$, $$SELECT * FROM t AS of LEFT JOIN u ON true$$,
	$$SELECT * FROM t AS of TABLESAMPLE system (1)$$, $$SELECT * FROM f() AS of (a int)$$,
	$$SELECT * FROM ROWS FROM (f()) WITH ORDINALITY AS of (a, n)$$, $$SELECT * FROM t AS of FOR UPDATE OF of$$,
	$$SELECT * FROM (a JOIN b USING (k) AS of) AS of, c$$, $$UPDATE t AS of SET a = 1$$,
	$$DELETE FROM t AS of USING u AS of RETURNING a AS of$$, $$INSERT INTO t AS of VALUES (1)$$,
	$$MERGE INTO t AS of USING u AS of ON true WHEN MATCHED THEN UPDATE SET a = 1$$,
	$$SELECT CAST(a AS of ARRAY)$$, $$CREATE DOMAIN d AS of DEFAULT 'x'$$,
	$$SELECT 'FROM t AS OF v', E'\' FROM t AS OF v', $x$ $y$ FROM t AS OF v $x$, 1 AS " FROM t AS OF v"$$,
	E'SELECT E''a''\n''\\'' FROM t AS OF v''', $$SELECT 1 /* /* */ FROM t AS OF v */ -- FROM t AS OF v$$,
	$$WITH provenance AS (SELECT 1) SELECT * FROM provenance$$, $$INSERT INTO t WITH provenance (a) AS (SELECT 1) TABLE provenance$$,
	$$SELECT t.with provenance FROM t$$, $$SELECT purpose 'x', forget FROM t$$, $$SELECT explain_replay(1), paths_between(1, 2)$$,
	$$SELECT 1 AS from, paths_between(1) IS DISTINCT FROM paths_between(2)$$, $$SELECT * FROM mine.paths_between(1), "paths_between"(1)$$,
	$$CREATE TABLE paths_between (a int)$$, $$INSERT INTO paths_between (a) VALUES (1)$$,
	$$CREATE PUBLICATION p FOR TABLE paths_between (a)$$, $$SELECT substring(a FROM b FOR system_time) FROM t$$,
	$$CREATE TABLE t (period tsrange, system versioning, PRIMARY KEY (k, period WITHOUT OVERLAPS))$$,
	$$CREATE TABLE t (r daterange, FOREIGN KEY (k, PERIOD r) REFERENCES u (k, PERIOD r))$$,
	$$ALTER TABLE t ADD COLUMN system versioning, ADD period date, ADD FOREIGN KEY (period) REFERENCES u$$,
	$$SELECT system versioning, 1 AS row FROM period FOR UPDATE$$,
	$$SELECT 1 AS of FROM ('unclosed$$]) AS s;

-- standard_conforming_strings decides where a string ends.
SELECT $$SELECT '\' FROM t AS OF v --'$$ AS statement \gset
SELECT relata.translate(:'statement');
SET standard_conforming_strings = off;
SELECT relata.translate(:'statement');
RESET standard_conforming_strings;

-- Refusals give a SQLSTATE and point at the fault.
SELECT relata.translate($$SELECT * FROM t AS OF v AS OF SYSTEM TIME s$$);
CREATE FUNCTION refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN 'accepted: ' || relata.translate(statement);
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT refusal(s) FROM unnest(ARRAY[
	$$SELECT * FROM t AS OF v x FOR SYSTEM_TIME ALL$$, $$SELECT * FROM t x AS OF WHERE a$$,
	$$SELECT * FROM t AS OF SYSTEM TIME$$, $$SELECT * FROM t FOR SYSTEM_TIME FROM a$$, $$SELECT * FROM t FOR SYSTEM_TIME a$$,
	$$SELECT * FROM t FOR SYSTEM_TIME BETWEEN SYMMETRIC a AND b$$, $$SELECT * FROM t FOR VALID_TIME a$$,
	$$SELECT * FROM (a JOIN b ON true) AS OF v$$, $$SELECT * FROM paths_between('a', 'b') AS OF v$$,
	$$SELECT * FROM t AS OF CASE WHEN a THEN b$$, $$SELECT * FROM t AS OF '2020$$, $$SELECT * FROM t AS OF now($$,
	$$UPDATE t AS OF v SET a = 1$$, $$DELETE FROM t FOR SYSTEM_TIME ALL$$,
	$$DELETE FROM t FOR PORTION OF SYSTEM_TIME FROM a TO b$$, $$DELETE FROM t FOR PORTION OF VALID_TIME FROM a$$,
	$$DELETE FROM t FOR PORTION OF VALID_TIME FROM a TO b FOR PORTION OF VALID_TIME FROM c TO d$$,
	$$DELETE FROM t FOR PORTION OF VALID_TIME FROM a TO b WHERE CURRENT OF c$$,
	$$DELETE FROM t FOR PORTION OF VALID_TIME FROM a TO b WHERE a) OR (true$$,
	$$SELECT a FROM t UNION SELECT a FROM u WITH PROVENANCE$$, $$SELECT a FROM t WITH PROVENANCE LIMIT 1 WITH PROVENANCE$$,
	$$DELETE FROM t WITH PROVENANCE$$,
	$$CREATE TABLE t (PERIOD FOR p (a))$$, $$CREATE TABLE t (a int WITHOUT SYSTEM VERSIONING)$$,
	$$CREATE TABLE t (a int) USING heap WITH SYSTEM VERSIONING$$, $$ALTER TABLE t DROP PERIOD FOR p CASCADE$$,
	$$PURPOSE 'a */ DROP TABLE t; --' SELECT 1$$, $$PURPOSE 'a /* b' SELECT 1$$, $$PURPOSE E'a\n' SELECT 1$$,
	$$PURPOSE $1 SELECT 1$$, $$PURPOSE 'a';$$,
	$$FORGET FROM t REASON 'r'$$, $$FORGET FROM t WHERE REASON 'r'$$, $$FORGET FROM t WHERE a$$, $$FORGET FROM t WHERE a REASON 'r' LIMIT 1$$,
	'SELECT * FROM t AS OF ' || repeat('(', 501) || '$1' || repeat(')', 501),
	'SELECT * FROM t AS OF v' || repeat(' ', 16 * 1024 * 1024)]) AS s;

-- Ordinary SQL has no such limits.
SELECT relata.translate(s) = s FROM (SELECT 'SELECT ' || repeat('(', 17 * 1024 * 1024)) AS long (s);
