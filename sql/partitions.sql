-- A partitioned table has one history, and a row keeps its id as it moves.
CREATE TABLE parcel (id int, depot text, weight int, PRIMARY KEY (id, depot)) PARTITION BY LIST (depot) USING relata;
CREATE TABLE parcel_north PARTITION OF parcel FOR VALUES IN ('north');
CREATE TABLE parcel_rest PARTITION OF parcel DEFAULT PARTITION BY HASH (id);
CREATE TABLE parcel_rest_0 PARTITION OF parcel_rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE VIEW story AS
SELECT id, depot, weight, dense_rank() OVER (ORDER BY _row_id) AS row, relata.is_live(p) AS live, system_to = 'infinity' AS believed
FROM parcel p ORDER BY _row_id, system_from;
INSERT INTO parcel VALUES (1, 'north', 5), (2, 'south', 6);
COPY parcel_north FROM stdin;
3	north	7
\.
SELECT relata.last_commit_time() AS t1 \gset
UPDATE parcel SET depot = 'south' WHERE id = 1;
BEGIN;
UPDATE parcel SET depot = 'north' WHERE id = 2;
UPDATE parcel SET depot = 'west' WHERE id = 2;
COMMIT;
UPDATE parcel SET depot = 'east', _row_id = 99 WHERE id = 3;
TABLE story;
SELECT id FROM parcel_north p WHERE relata.as_of_system(p, :'t1') ORDER BY 1;

-- A move that a trigger cuts short is a delete.
CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER lose BEFORE INSERT ON parcel_north FOR EACH ROW EXECUTE FUNCTION lose();
UPDATE parcel SET depot = 'north' WHERE id = 2;
SELECT * FROM story WHERE id = 2;

-- Foreign keys see live rows only.
CREATE TABLE claim (id int, depot text);
INSERT INTO claim VALUES (1, 'north');
ALTER TABLE claim ADD FOREIGN KEY (id, depot) REFERENCES parcel;
DROP TABLE claim;

-- Attaching inserts, and detaching or dropping deletes; the past stays as it was.
CREATE TABLE parcel_east (weight int, gone int, depot text NOT NULL, id int NOT NULL);
ALTER TABLE parcel_east DROP gone;
INSERT INTO parcel_east VALUES (8, 'east', 4);
ALTER TABLE parcel ATTACH PARTITION parcel_east FOR VALUES IN ('east');
UPDATE parcel SET weight = 9 WHERE id = 4;
ALTER TABLE parcel DETACH PARTITION parcel_east;
TABLE parcel_east;
DROP TABLE parcel_north;
SELECT * FROM story WHERE id > 2;
SELECT id, depot FROM parcel p WHERE relata.as_of_system(p, :'t1') ORDER BY 1;
TRUNCATE parcel;
SELECT count(*) FROM parcel p WHERE relata.as_of_current(p);

-- A relata table that is attached gives up a history of its own, if it has any.
CREATE TABLE parcel_new (LIKE parcel INCLUDING ALL) USING relata;
CREATE TABLE parcel_used (LIKE parcel) USING relata;
INSERT INTO parcel_used VALUES (5, 'used', 1);
ALTER TABLE parcel ATTACH PARTITION parcel_new FOR VALUES IN ('new');
ALTER TABLE parcel ATTACH PARTITION parcel_used FOR VALUES IN ('used');
SELECT * FROM story WHERE id = 5;
SELECT table_name FROM relata.retired_tables;

TRUNCATE ONLY parcel;
CREATE TABLE parcel_heap PARTITION OF parcel FOR VALUES IN ('x') USING heap;
SELECT relata.configure('parcel_rest', reads => 'current');

-- Adoption and release.
CREATE TABLE log (day int) PARTITION BY RANGE (day);
CREATE TABLE log_1 PARTITION OF log DEFAULT;
INSERT INTO log VALUES (1);
SELECT relata.adopt('log_1');
SELECT relata.adopt('log', reads => 'all', columns => true);
UPDATE log SET day = 2;
SELECT day FROM log ORDER BY system_from;
SELECT relata.release('log');
TABLE log;
