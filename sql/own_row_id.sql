-- An adopted table may have a column _row_id of its own.  relata's is then _relata_row_id.
\pset format unaligned
\pset tuples_only
SET client_min_messages = error;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention, compaction';
CREATE TABLE item (_row_id text PRIMARY KEY, name text);
INSERT INTO item VALUES ('a', 'ann'), ('b', 'bob'), ('c', 'cy');
SELECT FROM relata.adopt('item');
SELECT relata.wait_stable() AS first \gset
UPDATE item SET name = 'anne' WHERE _row_id = 'a';
UPDATE item SET _row_id = 'd' WHERE _row_id = 'b';
DELETE FROM item WHERE _row_id = 'c';
SELECT relata.wait_stable() AS second \gset
SELECT FROM relata.compact('item');
SELECT * FROM item i WHERE relata.as_of_system(i, :'first') ORDER BY 1;
SELECT change, key, changed_columns, before ->> '_row_id', after ->> '_row_id'
FROM relata.diff('item', :'first', :'second') ORDER BY 4;
SELECT v ->> '_row_id', jsonb_typeof(v -> '_relata_row_id') FROM relata.versions('item') v
WHERE v ->> 'name' = 'anne';
SELECT line::jsonb #>> '{after, _row_id}', jsonb_typeof(line::jsonb #> '{after, _relata_row_id}')
FROM relata.slot_snapshot('item', 'format', 'debezium') line WHERE line ~ 'anne';

-- A key can name either.
SELECT relata.row_id(i) AS id FROM item i WHERE _row_id = 'd' \gset
SELECT op, changes FROM relata.log('item', '{"_row_id": "a"}') WHERE op = 'update';
SELECT op, changes FROM relata.log('item', jsonb_build_object('_relata_row_id', :id))
WHERE op = 'update';
SELECT * FROM relata.restore('item', '{"_row_id": "a"}', :'first');
SELECT * FROM relata.restore('item', jsonb_build_object('_relata_row_id', :id), :'first');
SELECT * FROM relata.restore('item', NULL, :'first');
TABLE item ORDER BY 1;

-- It is imported like any other column.  One table's row ids are no values for another.
CREATE TABLE past (_row_id text, name text, system_from timestamptz, system_to timestamptz);
INSERT INTO past VALUES ('x', 'one', '1990-01-01', '1995-01-01'), ('x', 'two', '1995-01-01', NULL);
CREATE TABLE old (_row_id text PRIMARY KEY, name text) USING relata_adopted;
CREATE TABLE older (LIKE old) USING relata_adopted;
SELECT relata.import('old', 'past');
CREATE TABLE news (_row_id, name) AS VALUES ('x', 'three');
SELECT relata.import('old', 'news', system_time => '2000-01-01');
SELECT relata.import('older', 'old', '{_row_id}');
SELECT o.*, relata.system_from(o), count(*) OVER (PARTITION BY relata.row_id(o))
FROM older o WHERE relata.all_versions(o) ORDER BY 3;
CREATE TABLE bare (name text PRIMARY KEY) USING relata_adopted;
\set VERBOSITY terse
SELECT relata.import('bare', 'old');
\set VERBOSITY default
INSERT INTO bare VALUES ('four');
CREATE TABLE wider (_row_id text, name text) USING relata_adopted;
SELECT relata.import('wider', 'bare', '{name}');
TABLE wider;

-- The column can come later, and be indexed.  Once it has gone, its name still chooses by it.
ALTER TABLE bare ADD _row_id bigint;
CREATE INDEX ON bare (_row_id);
INSERT INTO bare SELECT 'five', relata.row_id(b) FROM bare b RETURNING _row_id AS id \gset
SELECT count(*) FROM pg_indexes WHERE schemaname = 'relata_history' AND tablename ~ '^bare'
    AND indexdef ~ '\(_row_id';
ALTER TABLE bare RENAME _row_id TO lineage;
SELECT relata.forget('bare', jsonb_build_object('_row_id', :id), 'asked');
ALTER TABLE bare RENAME lineage TO _row_id;
ALTER TABLE bare DROP _row_id;
SELECT FROM relata.forget('bare', jsonb_build_object('_row_id', :id), 'asked');
TABLE bare;

-- Portions, upsert and temporal foreign keys.
CREATE TABLE rate (_row_id int, cents int, starts date, ends date, PRIMARY KEY (_row_id, starts));
CREATE TABLE charge (_row_id int, starts date, ends date);
SELECT FROM relata.adopt('rate', period => '{starts, ends}');
SELECT FROM relata.adopt('charge', period => '{starts, ends}');
SELECT FROM relata.add_foreign_key('charge', '{_row_id}', 'rate', on_delete => 'cascade');
INSERT INTO rate VALUES (7, 100, '2020-01-01', NULL);
INSERT INTO charge VALUES (7, '2020-01-01', '2023-01-01');
DELETE FROM rate WHERE relata.portion('2021-01-01', '2022-01-01');
CREATE TABLE extract (_row_id, cents) AS VALUES (7, 120);
SELECT * FROM relata.upsert('rate', 'extract', valid_from => '2024-01-01');
TABLE rate ORDER BY starts;
TABLE charge ORDER BY starts;

-- A copy follows it, erasure included.
CREATE TABLE copy (LIKE item INCLUDING ALL) USING relata_adopted;
SELECT FROM relata.wait_stable();
SELECT FROM relata.materialize('copy', 'items', source => 'item');
UPDATE item SET name = name || '2';
SELECT FROM relata.wait_stable();
SELECT FROM relata.materialize('copy', 'items', source => 'item');
SELECT FROM relata.forget_columns('item', '{name}', '{"_row_id": "a"}', 'asked');
SELECT FROM relata.forget('item', '{"_row_id": "c"}', 'asked');
SELECT FROM relata.wait_stable();
SELECT FROM relata.materialize('copy', 'items', source => 'item');
SELECT DISTINCT c.* FROM copy c WHERE relata.all_versions(c) ORDER BY 1, 2;

-- A mistake is undone, and a dropped table comes back.
UPDATE old SET _row_id = 'y';
SELECT action, columns FROM relata.revert(ARRAY(SELECT relata.system_from(o) FROM old o));
SELECT history FROM relata.tables WHERE table_name = 'old'::regclass \gset
DROP TABLE old;
SELECT relata.undrop(:'history');
SELECT o.* FROM old o WHERE relata.all_versions(o) ORDER BY relata.system_from(o);

-- Mirrors go by relata's.
SELECT FROM relata.publish('items', '{item}');
SELECT regexp_replace(pg_get_indexdef(indexrelid), '.* ON ', '') COLLATE "C"
FROM pg_index WHERE indisreplident AND pg_get_indexdef(indexrelid) ~ 'row_id' ORDER BY 1;
DROP PUBLICATION items;
SELECT FROM relata.checkpoint();
SELECT * FROM relata.verify();

-- It cannot stand beside relata's own columns, and the spare name is not free.
SELECT relata.configure('item', columns => true);
CREATE TABLE taken (_relata_row_id int);
SELECT relata.adopt('taken');
CREATE TABLE refused (_relata_row_id int) USING relata_adopted;
