\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE item (id int PRIMARY KEY, name text, doc json, extra int) USING relata;
CREATE TABLE copy (id int PRIMARY KEY, name text, doc json, own text DEFAULT 'mine');
CREATE TABLE kept (id int PRIMARY KEY, name text) USING relata;
CREATE FUNCTION batch(start text, size int DEFAULT NULL) RETURNS jsonb LANGUAGE sql
RETURN (SELECT jsonb_agg(event) FROM relata.changes(start, size));
INSERT INTO item VALUES (1, 'a', '{"b":1,  "a":2}'), (2, 'b', 'null'), (3, 'c', NULL);
SELECT relata.open_snapshot('item') AS start \gset
BEGIN;
UPDATE item SET id = -id WHERE id < 3;
UPDATE item SET id = 3 + id WHERE id < 0;
COMMIT;
DELETE FROM item WHERE id = 3;

-- Part of a snapshot gives no position.  The start of a transaction is left for the next batch.
SELECT * FROM relata.materialize('copy', 'items', batch(:'start', 2));
SELECT applied, position = relata.open_tail('item', (SELECT min(system_from) FROM item)) FROM relata.materialize('copy', 'items', batch(:'start', 6));
SELECT position AS saved FROM relata.streams \gset
SELECT relata.materialize('copy', 'items', batch(:'saved', 2));
SELECT relata.materialize('copy', 'items', batch(:'saved') - 0);
\set VERBOSITY terse
SELECT relata.materialize('copy', 'items', batch(relata.open_tail('item', (SELECT max(system_from) FROM ONLY item))));
SELECT relata.materialize('copy', 'items', batch(relata.open_snapshot('item')));
\set VERBOSITY default
SELECT relata.materialize('copy', 'items', source => 'kept');

-- The rows and the position are saved together, and redelivery changes nothing.
BEGIN;
SELECT applied FROM relata.materialize('copy', 'items', batch(:'saved'));
ROLLBACK;
SELECT applied FROM relata.materialize('copy', 'items', batch(:'start'));
SELECT * FROM copy ORDER BY id;
SELECT applied, position = relata.open_tail('item') FROM relata.materialize('copy', 'items', batch(:'start'));
SELECT applied FROM relata.materialize('copy', 'items', batch(:'saved') - 0);

-- With a source it reads the feed itself.  Keys move between rows, across pages, and columns change.
INSERT INTO item (id, name) SELECT id, id FROM generate_series(10, 2500) AS id;
SELECT applied FROM relata.materialize('copy', 'items', source => 'item');
SELECT applied FROM relata.materialize('kept', 'items', source => 'item');
BEGIN;
UPDATE item SET id = -id;
UPDATE item SET id = 2501 + id;
COMMIT;
ALTER TABLE item RENAME extra TO spare;
UPDATE item SET name = 'renamed' WHERE id % 100 = 0;
DELETE FROM item WHERE id % 7 = 0;
SELECT applied FROM relata.materialize('copy', 'items', source => 'item');
SELECT applied FROM relata.materialize('kept', 'items', source => 'item');
SELECT count(*), count(*) FILTER (WHERE i.name = c.name AND i.name = k.name) FROM ONLY item i FULL JOIN copy c USING (id) FULL JOIN ONLY kept k USING (id);

-- A table without a key is followed by row id.
CREATE TABLE bag (n int) USING relata;
CREATE TABLE bag_copy (n int);
INSERT INTO bag VALUES (1), (1), (2);
SELECT relata.materialize('bag_copy', 'bag', source => 'bag');
ALTER TABLE bag_copy ADD _source_row_id bigint;
SELECT applied FROM relata.materialize('bag_copy', 'bag', source => 'bag');
DELETE FROM bag WHERE _row_id = (SELECT min(_row_id) FROM bag);
UPDATE bag SET n = 3 WHERE n = 2;
SELECT applied FROM relata.materialize('bag_copy', 'bag', source => 'bag');
SELECT n FROM bag_copy ORDER BY n;

-- Any other stream numbers its batches.
CREATE TABLE stock (sku text PRIMARY KEY, n int) USING relata;
SELECT * FROM relata.materialize('stock', 'depot', batch => 1, events =>
    '[{"op": "insert", "after": {"sku": "a", "n": 1}}, {"op": "insert", "after": {"sku": "b", "n": 1}}, {"op": "update", "after": {"sku": "a", "n": 2}}]');
SELECT * FROM relata.materialize('stock', 'depot', batch => 5, events =>
    '[{"op": "delete", "before": {"sku": "b"}}, {"op": "update", "before": {"sku": "a"}, "after": {"sku": "c", "n": 2}}]');
SELECT * FROM relata.materialize('stock', 'depot', batch => 1, events => '[{"op": "insert", "after": {"sku": "a", "n": 1}}]');
SELECT sku, n FROM ONLY stock;
SELECT relata.materialize('stock', 'depot', batch => 6, events => '[{"op": "insert", "after": {"n": 1}}]');
SELECT relata.materialize('stock', 'depot', batch => 6, events => '[{"op": "caught_up"}, {"op": "upsert"}]');
SELECT relata.materialize('stock', 'depot', batch => 6, events => '{}');
SELECT relata.materialize('stock', 'depot', source => 'item');
SELECT relata.materialize('stock', 'depot');

-- A stream belongs to those who may read and write its table.
CREATE ROLE regress_materializer;
GRANT SELECT ON item TO regress_materializer;
GRANT SELECT, INSERT, UPDATE, DELETE ON kept TO regress_materializer;
DELETE FROM item WHERE id = 1;
UPDATE relata.streams SET owner = 'regress_materializer' WHERE table_name = 'kept'::regclass;
SET ROLE regress_materializer;
SELECT table_name, stream FROM relata.streams;
SELECT DISTINCT table_name FROM relata_internal.stream_rows;
SELECT applied FROM relata.materialize('kept', 'items', source => 'item');
SELECT relata.materialize('copy', 'items', source => 'item');
\set VERBOSITY terse
INSERT INTO relata.streams VALUES ('copy', 'forged');
RESET ROLE;
DROP OWNED BY regress_materializer;
DROP ROLE regress_materializer;
