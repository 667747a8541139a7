-- Schema changes whose effect on history is indirect.
SET client_min_messages = warning;
\set VERBOSITY terse
CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql RETURN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, n) i);

-- However it is reached, a row type that a table stores keeps its attributes.
CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (n int, mood mood);
CREATE TYPE point3 AS (x int);
CREATE TABLE typed OF point3;
CREATE TABLE whole (n int) PARTITION BY LIST (n);
CREATE TABLE part PARTITION OF whole DEFAULT;
CREATE VIEW shown AS SELECT 1 AS n;
CREATE TABLE holder (a pair, b typed, c part, d shown) USING relata;
DROP TYPE mood CASCADE;
ALTER TYPE point3 ADD ATTRIBUTE y int CASCADE;
ALTER TABLE whole ADD m int;
CREATE OR REPLACE VIEW shown AS SELECT 1 AS n, 2 AS m;

-- A value that a partial index leaves out, or that has come to be toasted, can go to history.
CREATE TABLE note (id int PRIMARY KEY, body text);
ALTER TABLE note ALTER body SET STORAGE PLAIN;
SELECT relata.adopt('note');
ALTER TABLE note ALTER body SET STORAGE EXTENDED;
CREATE INDEX ON note (body) WHERE length(body) < 100;
INSERT INTO note VALUES (1, noise(1000));
UPDATE note SET body = 'short' RETURNING body;

-- USING may name other columns, but not the whole row.
CREATE TABLE mixed (a varchar(5), b int, c numeric, d text, e int) USING relata;
INSERT INTO mixed VALUES ('1', 2, 'NaN', 'nowhere', 5);
UPDATE mixed SET b = 3, c = 1, d = 'mixed';
CREATE FUNCTION doubled(mixed) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2 * $1.e; END';
ALTER TABLE mixed ALTER e TYPE int USING doubled(mixed);
ALTER TABLE mixed ALTER a TYPE text, ALTER b TYPE text USING a || b, ALTER c TYPE int USING nullif(c, 'NaN'), ALTER d TYPE regclass USING to_regclass(d);
SELECT a, b, c, d, e FROM mixed ORDER BY system_from;
ALTER TABLE mixed ADD _relata_live int;
ALTER TABLE mixed RENAME a TO _relata_live;

-- A table can be put right before its import.
CREATE TABLE target (id int PRIMARY KEY, a int, spare int) USING relata;
ALTER TABLE target DROP spare, ALTER a TYPE text;
CREATE VIEW source AS SELECT 1 AS id, 'q' AS a, timestamptz '2020-01-01' AS system_from, timestamptz '2021-01-01' AS system_to;
SELECT relata.import('target', 'source');

-- The checks that relata's own new versions cause are no obstacle.
CREATE TABLE child (id int REFERENCES note DEFERRABLE INITIALLY DEFERRED, a int, b int) USING relata;
INSERT INTO child VALUES (1, 1, 1);
BEGIN; ALTER TABLE child DROP a; UPDATE child SET b = 2; TRUNCATE child; ROLLBACK;
BEGIN; ALTER TABLE child DROP a; UPDATE child SET b = 2; DROP TABLE child; COMMIT;

SELECT relata.checkpoint() IS NOT NULL;
SELECT * FROM relata.verify();
