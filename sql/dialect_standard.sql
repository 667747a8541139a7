-- SQL:2011 as written: definitions, keys, portions and time clauses.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
SET TimeZone = 'UTC';

-- A table with system versioning is like an adopted one.
SELECT relata.query($$ CREATE TABLE item (id int PRIMARY KEY, cents int) WITH SYSTEM VERSIONING $$);
INSERT INTO item VALUES (1, 300), (2, 900);
SELECT relata.wait_stable() AS before \gset
UPDATE item SET cents = 350 WHERE id = 1;
DELETE FROM item WHERE id = 2;
TABLE item;
SELECT relata.query($$ SELECT * FROM item FOR SYSTEM_TIME ALL ORDER BY 1, 2 $$);

-- A clause on a WITH query moves that mention alone, and the WITH queries that it reads.
SELECT relata.query($$
	WITH a AS MATERIALIZED (TABLE item), b (k, c) AS (TABLE a)
	SELECT k, old.c, new.c FROM b FOR SYSTEM_TIME AS OF $1 old LEFT JOIN b new USING (k) ORDER BY k $$,
	:'before'::timestamptz);
SELECT relata.query($$
	WITH RECURSIVE r AS (SELECT * FROM item WHERE id = 1 UNION ALL SELECT i.* FROM r JOIN item i ON i.id = r.id + 1)
	SELECT (SELECT sum(cents) FROM r FOR SYSTEM_TIME AS OF $1) AS old, sum(cents) AS new FROM r $$,
	:'before'::timestamptz);
SELECT relata.query($$
	SELECT (WITH a AS (SELECT cents FROM item WHERE id = n)
		SELECT cents FROM (VALUES ($1)) v (at), a FOR SYSTEM_TIME AS OF v.at) FROM generate_series(1, 2) n $$,
	:'before'::timestamptz);
WITH d AS (DELETE FROM item RETURNING *) SELECT * FROM d WHERE relata.as_of_system(d, :'before');
WITH RECURSIVE r AS (TABLE item UNION SELECT * FROM r WHERE relata.as_of_system(r, :'before')) TABLE r;

-- It can be added and dropped, beside other actions.
CREATE TABLE plain (a int);
SELECT relata.query($$ ALTER TABLE plain DROP SYSTEM VERSIONING $$);
SELECT relata.query($$ ALTER TABLE plain ADD b int, ADD SYSTEM VERSIONING $$);
SELECT relata.query($$ ALTER TABLE plain ADD SYSTEM VERSIONING $$);
SELECT state FROM relata.tables WHERE table_name = 'plain'::regclass;
SELECT relata.query($$ ALTER TABLE plain DROP SYSTEM VERSIONING; ALTER TABLE IF EXISTS absent ADD SYSTEM VERSIONING $$);
SELECT count(*) FROM relata.tables WHERE table_name = 'plain'::regclass;

-- The columns of system time are accepted, and kept beside the table.
SELECT relata.query($$
	CREATE TABLE stamped (a int, s timestamp GENERATED ALWAYS AS ROW START, e timestamp GENERATED ALWAYS AS ROW END,
		PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
	INSERT INTO stamped VALUES (1) RETURNING * $$);
SELECT relata.query($$ CREATE TABLE bad (s timestamp, e timestamp, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING $$);

-- Periods and their keys.
SELECT relata.query($$
	CREATE TABLE dept (id int, name text, s date, e date, PERIOD FOR open (s, e), PRIMARY KEY (id, open WITHOUT OVERLAPS));
	CREATE TABLE emp (id int, dept int, "From" date, "To" date, PERIOD FOR "Job" ("From", "To"),
		CONSTRAINT works_in FOREIGN KEY (dept, PERIOD "Job") REFERENCES dept (id, PERIOD open)) WITH SYSTEM VERSIONING;
	CREATE TABLE IF NOT EXISTS emp (a date, b date, PERIOD FOR other (a, b));
	ALTER TABLE emp ADD CONSTRAINT one_job UNIQUE (id, "Job" WITHOUT OVERLAPS) $$);
SELECT table_name, period, timeline_keys FROM relata.tables WHERE period IS NOT NULL ORDER BY table_name::text;
SELECT name, columns, parent, parent_columns, on_delete FROM relata.foreign_keys;
INSERT INTO dept VALUES (1, 'tea', '2020-01-01', '2024-01-01');
INSERT INTO dept VALUES (1, 'rum', '2023-01-01', '2025-01-01');
INSERT INTO dept VALUES (2, 'rum', '2023-01-01', NULL);
INSERT INTO emp VALUES (7, 1, '2021-01-01', '2022-01-01');
INSERT INTO emp VALUES (7, 1, '2021-06-01', '2023-01-01');
INSERT INTO emp VALUES (8, 1, '2021-01-01', '2025-01-01');

-- Portions name the period.
SELECT relata.query($$ UPDATE dept FOR PORTION OF OPEN FROM date '2021-01-01' TO date '2022-01-01' SET name = 'chai' $$);
SELECT relata.query($$ DELETE FROM dept FOR PORTION OF open FROM '2021-03-01' TO '2021-04-01' $$);
SELECT relata.query($$ DELETE FROM dept FOR PORTION OF shut FROM '2023-01-01' TO '2024-01-01' $$);
SELECT relata.query($$ DELETE FROM dept FOR PORTION OF VALID_TIME FROM '2023-01-01' TO '2024-01-01' $$);
SELECT relata.query($$ SELECT * FROM dept FOR VALID_TIME ALL ORDER BY s $$);
SELECT relata.query($$ SELECT s FROM dept FOR VALID_TIME FROM '2021-01-01' TO '2022-01-01' $$);
SELECT relata.query($$ SELECT s FROM dept FOR VALID_TIME BETWEEN '2021-01-01' AND '2022-01-01' ORDER BY s $$);

-- A table with rows gets a period and its keys, or stays as it was.
CREATE TABLE lease (dept int, s date, e date);
INSERT INTO lease VALUES (1, '2020-01-01', '2021-01-01'), (1, '2020-06-01', '2022-01-01');
SELECT relata.query($$ ALTER TABLE lease ADD PERIOD FOR p (s, e), ADD PRIMARY KEY (dept, p WITHOUT OVERLAPS) $$);
UPDATE lease SET s = '2021-01-01' WHERE e = '2022-01-01';
SELECT relata.query($$
	ALTER TABLE lease ADD PERIOD FOR p (s, e), ADD PRIMARY KEY (dept, p WITHOUT OVERLAPS);
	ALTER TABLE lease ADD FOREIGN KEY (dept, PERIOD p) REFERENCES dept ON DELETE CASCADE;
	ALTER TABLE lease ADD SYSTEM VERSIONING;
	DELETE FROM dept FOR PORTION OF open FROM '2020-01-01' TO '2020-03-01' $$);
SELECT relata.query($$ SELECT * FROM lease ORDER BY s $$);

-- Partitions.
SELECT relata.query($$
	CREATE TABLE split (k int, s date, e date, PERIOD FOR p (s, e), PRIMARY KEY (k, p WITHOUT OVERLAPS))
		WITH SYSTEM VERSIONING PARTITION BY LIST (k);
	CREATE TABLE split_1 PARTITION OF split DEFAULT;
	INSERT INTO split VALUES (1, '2020-01-01', '2022-01-01');
	DELETE FROM split FOR PORTION OF p FROM '2021-01-01' TO '2023-01-01';
	TABLE split $$);

-- Refusals.
CREATE FUNCTION refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM relata.query(statement);
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT refusal(s) FROM unnest(ARRAY[
	$$CREATE TABLE bad (s date, e date, PERIOD FOR p (s, e), PERIOD FOR q (s, e))$$,
	$$CREATE TABLE bad (s date, e date, PERIOD FOR s (s, e))$$,
	$$CREATE TABLE bad (s date, e int, PERIOD FOR p (s, e))$$,
	$$CREATE TABLE bad (s date, e date, PERIOD FOR p (s, e)) USING heap$$,
	$$CREATE TABLE bad (s date, e date, PERIOD FOR p (s, e), UNIQUE (e, p WITHOUT OVERLAPS))$$,
	$$CREATE TEMP TABLE bad (s date, e date, PERIOD FOR p (s, e))$$,
	$$CREATE TABLE bad (s timestamp(2), e timestamp, PERIOD FOR p (s, e))$$,
	$$CREATE TABLE bad (s bigint GENERATED ALWAYS AS ROW START)$$,
	$$CREATE TABLE bad (s timestamp GENERATED ALWAYS AS ROW START UNIQUE)$$,
	$$ALTER TABLE item ADD SYSTEM VERSIONING, DROP SYSTEM VERSIONING$$,
	$$ALTER TABLE lease ADD PERIOD FOR q (s, e)$$,
	$$ALTER TABLE lease DROP SYSTEM VERSIONING$$,
	$$ALTER TABLE lease ADD FOREIGN KEY (dept, PERIOD p) REFERENCES dept (id, PERIOD shut)$$,
	$$ALTER TABLE lease ADD FOREIGN KEY (dept, PERIOD p) REFERENCES dept (id)$$,
	$$ALTER TABLE lease ADD FOREIGN KEY (dept, PERIOD p) REFERENCES dept ON DELETE SET NULL$$,
	$$ALTER TABLE lease ADD FOREIGN KEY (dept, PERIOD p) REFERENCES dept NOT VALID$$,
	$$DELETE FROM item FOR PORTION OF p FROM '2020-01-01' TO '2021-01-01'$$]) AS s;

-- A period goes together with the versioning, and after its keys.
SELECT refusal('CREATE TABLE brief (k int, s date, e date, PERIOD FOR p (s, e), PRIMARY KEY (k, p WITHOUT OVERLAPS))');
SELECT refusal('ALTER TABLE brief ' || s) FROM unnest(ARRAY[
	'DROP PERIOD FOR p',
	'DROP PERIOD FOR q, DROP SYSTEM VERSIONING',
	'DROP PERIOD FOR p, DROP SYSTEM VERSIONING',
	'DROP CONSTRAINT brief_pkey, DROP PERIOD FOR SYSTEM_TIME, DROP SYSTEM VERSIONING',
	'DROP CONSTRAINT brief_pkey, DROP PERIOD FOR p RESTRICT, DROP SYSTEM VERSIONING']) AS s;
SELECT table_name FROM relata.retired_tables WHERE table_name ~ 'brief';

-- Whatever names a column of system time fails.
SELECT refusal(s) FROM unnest(ARRAY[
	'SELECT s FROM stamped', 'INSERT INTO stamped VALUES (2, DEFAULT, DEFAULT)', 'CREATE INDEX ON stamped (e)',
	$$CREATE TABLE bad (a int, s timestamp GENERATED ALWAYS AS ROW START, e timestamp GENERATED ALWAYS AS ROW END,
		PERIOD FOR SYSTEM_TIME (s, e), PRIMARY KEY (a, e)) WITH SYSTEM VERSIONING$$]) AS s;
SELECT refusal('ALTER TABLE stamped DROP SYSTEM VERSIONING, DROP PERIOD FOR SYSTEM_TIME');

-- Only the owner can do any of it.
CREATE ROLE regress_standard_guest;
SET ROLE regress_standard_guest;
SELECT refusal('ALTER TABLE plain ADD SYSTEM VERSIONING'), refusal('ALTER TABLE item DROP SYSTEM VERSIONING');
RESET ROLE;
DROP ROLE regress_standard_guest;

-- A released table forgets its period's name.
SELECT relata.release('split');
SELECT relata.query($$ ALTER TABLE split ADD PERIOD FOR q (s, e) $$);
