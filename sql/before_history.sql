-- A table that was adopted with rows was not empty before, so earlier times are refused.
\set VERBOSITY terse
CREATE TABLE account (id int PRIMARY KEY, cents int);
INSERT INTO account VALUES (1, 100);
SELECT clock_timestamp() AS earlier \gset
SELECT relata.adopt('account');
SELECT relata.last_commit_time() AS adopted \gset
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted');
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted'::timestamptz - interval '1 microsecond');
SELECT cents FROM account a WHERE relata.system_between(a, :'earlier', 'infinity');
SELECT cents FROM account a WHERE relata.system_between(a, '-infinity', 'infinity');
SELECT cents FROM account a WHERE relata.as_of(a, :'earlier');
SELECT cents FROM account a WHERE relata.as_of(a, :'adopted');
SELECT cents FROM (VALUES (now()), (:'earlier')) v (at) JOIN account a ON relata.as_of_system(a, at);
WITH asked (at) AS (SELECT :'earlier'::timestamptz)
SELECT cents FROM account a WHERE id = 2 AND relata.as_of(a, (SELECT at FROM asked));
SELECT * FROM relata.diff('account', :'earlier', now());
SET relata.system_time = :'earlier';
SELECT cents FROM account;
RESET relata.system_time;
SET relata.valid_time = :'earlier';
SELECT cents FROM account;
RESET relata.valid_time;

-- A second adoption begins a new history, also within its own transaction.
SELECT relata.release('account');
BEGIN;
ALTER TABLE account SET ACCESS METHOD relata;
SAVEPOINT before;
SELECT cents FROM account a WHERE relata.as_of_system(a, now());
ROLLBACK TO before;
COMMIT;
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted');
SELECT cents FROM account a WHERE relata.as_of_system(a, relata.last_commit_time());

-- Valid time is open to the past if the user said when the rows start.
CREATE TABLE given AS SELECT 1 AS id;
CREATE TABLE own AS SELECT 1 AS id, timestamptz '2020-01-01' AS valid_from;
SELECT relata.adopt('given', valid_from => now()), relata.adopt('own', use_columns => true);
SELECT count(*) FROM given g WHERE relata.as_of(g, '2019-01-01');
SELECT count(*) FROM own o WHERE relata.as_of(o, '2019-01-01');
SELECT count(*) FROM given g WHERE relata.as_of_system(g, :'earlier');

-- A table that was empty has nothing to hide.  Partitions go by their root.
CREATE SCHEMA app;
CREATE TABLE app.empty (id int);
CREATE TABLE app.whole (id int) PARTITION BY LIST (id);
CREATE TABLE app.one PARTITION OF app.whole FOR VALUES IN (1);
CREATE TABLE app.two PARTITION OF app.whole FOR VALUES IN (2);
INSERT INTO app.whole VALUES (2);
BEGIN;
SELECT relata.adopt_schema('app');
INSERT INTO app.empty VALUES (1);
COMMIT;
SELECT count(*) FROM app.empty e WHERE relata.as_of(e, :'earlier', :'earlier');
SELECT count(*) FROM app.whole w WHERE relata.as_of_system(w, :'earlier');
SELECT count(*) FROM app.two t WHERE relata.as_of(t, :'earlier');

-- Rows that bring their system times tell only part of the past, until the rest is imported.
CREATE TABLE price (sku int PRIMARY KEY, cents int, system_from timestamptz);
INSERT INTO price VALUES (1, 200, '2021-01-01');
CREATE TABLE old_price (sku int, cents int, system_from timestamptz, system_to timestamptz);
INSERT INTO old_price VALUES (2, 100, '2020-01-01', '2021-01-01');
SELECT relata.adopt('price', use_columns => true);
SELECT cents FROM price p WHERE relata.as_of_system(p, '2020-06-01');
SELECT relata.import('price', 'old_price');
SELECT cents FROM price p WHERE relata.as_of_system(p, '2020-06-01');

-- The table may be gone again by the commit.
BEGIN;
CREATE TABLE brief AS SELECT 1 AS id;
SELECT relata.adopt('brief');
DROP TABLE brief;
COMMIT;
SELECT count(*) FROM relata.verify();
