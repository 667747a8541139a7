-- Queries in which a table's time could be lost, or reach too far.
SET client_min_messages = warning;
CREATE TABLE item (id int PRIMARY KEY, v int);
SELECT relata.adopt('item', columns => true);
INSERT INTO item VALUES (1, 1);
UPDATE item SET v = 2;
SELECT relata.wait_stable() AS was \gset
UPDATE item SET v = 3;
CREATE TABLE copy (id int, v int);

-- In ON, a predicate also holds for a side whose rows the join keeps.
SELECT a.v, b.v FROM item a FULL JOIN item b ON a.id = b.id AND relata.as_of_system(a, :'was') AND relata.as_of_system(b, now());
SELECT i.v, c.v FROM item i LEFT JOIN copy c ON c.id = i.id AND relata.as_of_system(i, :'was');
SELECT i.v, c.v FROM copy c RIGHT JOIN item i
    ON c.id = i.id AND relata.as_of_system(i, (SELECT min(system_from) FROM item x WHERE relata.system_between(x, '-infinity', 'infinity')));
SELECT i.v FROM item i LEFT JOIN item j ON relata.as_of(i, j.valid_from);
MERGE INTO copy USING item i ON copy.id = i.id AND relata.as_of_system(i, :'was') WHEN NOT MATCHED THEN INSERT VALUES (i.id, i.v);
TABLE copy;
MERGE INTO copy USING item i ON copy.id = i.id + 1 AND relata.as_of_current(i) WHEN NOT MATCHED THEN INSERT VALUES (i.id + 1, i.v);
TABLE copy;
TRUNCATE copy;
SET relata.system_time = :'was';
MERGE INTO copy USING item i ON copy.id = i.id WHEN NOT MATCHED THEN INSERT VALUES (i.id, i.v);
RESET relata.system_time;
TABLE copy;

-- A function reads the same, whether or not it is inlined.
CREATE FUNCTION inlined() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT v FROM item';
CREATE FUNCTION called(unused int DEFAULT 0) RETURNS SETOF int LANGUAGE sql STABLE STRICT AS 'SELECT v FROM item';
CREATE VIEW both_ways AS SELECT item.v, i, c FROM item, inlined() i, called() c;
SELECT * FROM both_ways b WHERE relata.as_of_system(b, :'was');
SELECT relata.configure('item', reads => 'all');
UPDATE copy SET id = (SELECT count(*) FROM inlined()), v = (SELECT count(*) FROM called()) RETURNING *;

-- A predicate on a subquery reaches a WITH query outside it.
WITH x AS (SELECT v FROM item) SELECT * FROM (SELECT * FROM x) s WHERE relata.as_of_system(s, :'was');
WITH x AS (SELECT 1 AS id) SELECT * FROM (SELECT v FROM x JOIN item USING (id)) s WHERE relata.as_of_system(s, :'was');
SELECT * FROM (WITH x AS (SELECT v FROM item) SELECT * FROM x) s WHERE relata.as_of_system(s, :'was');

-- Only a mention that relies on its key is grouped by version.
DELETE FROM item;
INSERT INTO item VALUES (1, 4);
SELECT a.v, count(*) FROM ONLY item a JOIN item b USING (id) WHERE relata.as_of_system(b, now()) GROUP BY a.id, b.id;
SELECT a.v, count(b.v) FROM ONLY item a JOIN item b USING (id) GROUP BY a.id, b.id;
SELECT a.v, (SELECT b.v) FROM ONLY item a JOIN item b USING (id) GROUP BY a.id, b.id;
SELECT DISTINCT count(*), relata.provenance() FROM item GROUP BY v;

-- A policy may name a system column.
CREATE ROLE regress_shapes_reader;
GRANT SELECT ON item TO regress_shapes_reader;
ALTER TABLE item ENABLE ROW LEVEL SECURITY;
CREATE POLICY anyone ON item USING (tableoid <> 0 AND EXISTS (SELECT WHERE ctid IS NOT NULL));
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.compact('item');
SET ROLE regress_shapes_reader;
SELECT array_agg(v ORDER BY v) FROM item;
RESET ROLE;
DROP OWNED BY regress_shapes_reader;
DROP ROLE regress_shapes_reader;

-- A subquery of a portion write knows an ended row.
CREATE TABLE rate (k numeric(5, 1), v int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (k, valid_from)) USING relata;
INSERT INTO rate VALUES (2, 0, '2020-01-01', NULL);
DELETE FROM rate;
UPDATE rate r SET v = 1 WHERE relata.portion('2021-01-01', '2022-01-01') AND EXISTS (SELECT WHERE relata.is_live(r)) RETURNING v;
UPDATE rate r SET v = 1 WHERE relata.portion('2021-01-01', '2022-01-01') RETURNING relata.is_live(r), (SELECT relata.is_live(r));

-- An upsert finds a key that the column has rounded.
CREATE VIEW fix AS SELECT 1.04 AS k, 7 AS v, date '2020-01-01' AS valid_from;
SELECT * FROM relata.upsert('rate', 'fix');
SELECT * FROM relata.upsert('rate', 'fix');

-- A restore leaves columns alone that came later, and refuses a time of which nothing is known.
CREATE TABLE stock (id int PRIMARY KEY, units int) USING relata;
INSERT INTO stock VALUES (1, 10), (2, 20);
SELECT relata.wait_stable() AS was \gset
UPDATE stock SET units = 0;
DELETE FROM stock WHERE id = 2;
ALTER TABLE stock ADD shelf int NOT NULL DEFAULT 5;
UPDATE stock SET shelf = 6;
SELECT * FROM relata.restore('stock', NULL, :'was');
SELECT id, units, shelf FROM ONLY stock ORDER BY id;
SELECT * FROM relata.restore('stock', NULL, '2000-01-01');
