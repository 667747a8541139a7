-- A table can lose relata's columns to a companion, and get them back.  No version changes.
CREATE TABLE part (id int PRIMARY KEY, name text, gone int) PARTITION BY RANGE (id);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (3);
CREATE TABLE part_high PARTITION OF part DEFAULT;
INSERT INTO part SELECT g, 'part ' || g, g FROM generate_series(1, 4) g;
SELECT relata.adopt('part', columns => true);
CREATE TABLE tick (n int) USING relata;
INSERT INTO tick (n, valid_from) VALUES (1, '2020-01-01'), (1, '2021-01-01'), (2, '2022-01-01');
UPDATE part SET name = 'bolt' WHERE id = 1;
DELETE FROM part WHERE id = 4;
SELECT relata.compact('part') > 0 AS compacted;
CREATE VIEW versions AS
    SELECT * FROM relata.versions('part') v UNION ALL SELECT * FROM relata.versions('tick');
CREATE TABLE before AS TABLE versions;
CREATE VIEW changes AS SELECT
    (SELECT count(*) FROM (TABLE before EXCEPT TABLE versions) lost) AS changed,
    (SELECT count(*) FROM versions) - (SELECT count(*) FROM before) AS added,
    (SELECT count(*) FROM versions WHERE v ->> 'system_from' > '9') AS unstamped;

SELECT relata.configure('part', columns => false), relata.configure('tick', columns => false);
TABLE changes;
\d part_low
SELECT *, relata.valid_from(t)::date FROM tick t ORDER BY 2;
SELECT relata.configure('part', columns => true), relata.configure('tick', columns => true);
TABLE changes;
SELECT id, name, _row_id, system_to FROM part ORDER BY id;
SELECT relname FROM pg_class WHERE relname LIKE '%\_live';

-- What the same transaction writes is stamped wherever it ends up.
BEGIN;
UPDATE part SET name = 'nut' WHERE id = 2;
SELECT relata.configure('part', columns => false);
INSERT INTO part VALUES (5, 'washer');
COMMIT;
TABLE changes;
BEGIN;
UPDATE part SET name = 'pin' WHERE id = 5;
SELECT relata.configure('part', columns => true);
COMMIT;
TABLE changes;

-- Versions that have kept a dropped column are closed, so that history has its values.
SELECT relata.configure('part', columns => false);
ALTER TABLE part DROP gone;
SELECT relata.configure('part', columns => true);
SELECT v ->> 'name' AS name, v ->> 'gone' AS gone FROM versions WHERE v ->> 'id' = '3' ORDER BY 2;
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();

-- Columns that are in use stay.
CREATE VIEW ticks AS TABLE tick;
\set VERBOSITY terse
SELECT relata.configure('tick', columns => false);
\set VERBOSITY default
ALTER TABLE part ADD CHECK (valid_from > '2000-01-01');
SELECT relata.configure('part', columns => false);
CREATE TABLE lease (id int, valid_from timestamptz) USING relata;
SELECT relata.configure('lease', columns => false);

-- A table that has the columns refuses what would use them without naming them.
ALTER TABLE tick ADD seen timestamptz;
INSERT INTO tick VALUES (3, '2023-01-01');
WITH w AS (INSERT INTO tick VALUES (3, now()), (4, now())) SELECT;
MERGE INTO tick USING (SELECT 3) s ON false WHEN NOT MATCHED THEN INSERT VALUES (3, now());
INSERT INTO lease VALUES (1, '2023-01-01');
INSERT INTO tick (n, VALID_FROM) SELECT 3, '2023-01-01';
CREATE TABLE matches AS SELECT count(*) FROM part NATURAL JOIN lease;
SELECT count(*) FROM part NATURAL JOIN (VALUES (1)) v (id);
