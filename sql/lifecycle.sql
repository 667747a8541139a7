-- A table's life: dependencies, previews, retirement and purge.
CREATE ROLE regress_life_owner;
CREATE ROLE regress_life_reader;
CREATE SCHEMA shop AUTHORIZATION regress_life_owner;
SET ROLE regress_life_owner;
SET search_path = shop;
BEGIN;
CREATE TABLE item (id int PRIMARY KEY, name text, cost int) USING relata;
SELECT relata.lifecycle('item');
COMMIT;
SELECT relata.lifecycle('item');
BEGIN;
ALTER TABLE item ADD colour text;
SELECT relata.lifecycle('item');
COMMIT;
INSERT INTO item VALUES (1, 'nail', 2), (2, NULL, 3);
UPDATE item SET cost = 4 WHERE id = 1;
CREATE TABLE sale (item int REFERENCES item) USING relata;
CREATE TABLE report (total int) USING relata;
CREATE POLICY known ON sale USING (item IN (SELECT id FROM item));
CREATE POLICY cheap ON item USING (cost < 5);
SELECT * FROM relata.policy_references ORDER BY policy, table_name::text;

-- Previews change nothing.
CREATE VIEW names AS SELECT name FROM item;
SELECT relata.add_dependency('item', 'nightly export');
SELECT s, p.* FROM unnest(ARRAY[
    'ALTER TABLE item ADD weight int DEFAULT 1', 'ALTER TABLE item ALTER cost SET STATISTICS 5', 'ALTER TABLE item RENAME cost TO price',
    'ALTER TABLE item ADD n serial', 'ALTER TABLE item ALTER colour TYPE int USING 1', 'ALTER TABLE item DROP colour',
    'ALTER TABLE item DROP cost CASCADE', 'ALTER TABLE report ADD n serial', 'CREATE TABLE fresh (a int) USING relata',
    'UPDATE item SET cost = 1 / 0 * cost', 'DELETE FROM item', 'DROP TABLE report']) s, relata.preview(s) p;
SELECT s, p.allowed, p.sqlstate, p.blocked_by FROM unnest(ARRAY[
    'ALTER TABLE item DROP name', 'ALTER TABLE item ALTER name SET NOT NULL', 'DROP TABLE item CASCADE', 'DROP TABLE nothing']) s, relata.preview(s) p;
SELECT relata.preview('COMMIT');
SELECT relata.preview('DELETE FROM item; DELETE FROM item');
SELECT (SELECT count(*) FROM item) AS versions, max(revision) AS revision, to_regclass('fresh') FROM relata.schema_revisions;

-- Dependencies block a drop, with CASCADE too, and are listed both ways.
SELECT relata.add_dependency('item', 'dashboard', blocking => false), relata.add_dependency('item', 'totals', dependent_table => 'report');
SELECT * FROM relata.dependencies WHERE table_name = 'item'::regclass ORDER BY name;
SELECT table_name FROM relata.dependencies WHERE dependent_table = 'report'::regclass;
DROP TABLE item CASCADE;
SELECT relata.release('item');
GRANT USAGE ON SCHEMA shop TO regress_life_reader;
GRANT SELECT (id, name) ON item TO regress_life_reader;
SET ROLE regress_life_reader;
SELECT relata.add_dependency('item', 'mine');
SELECT relata.drop_dependency('item', 'totals');
SELECT allowed, blocked_by FROM relata.preview('DELETE FROM item');
SELECT relata.purge('item');
SET ROLE regress_life_owner;
SELECT relata.drop_dependency('item', 'nightly export');
SELECT relata.drop_dependency('item', 'nightly export');

-- A purge that fails midway leaves everything, and versioning goes on after one that does not.
INSERT INTO sale VALUES (1);
SELECT relata.purge('item');
BEGIN;
SELECT relata.purge(ARRAY['item', 'sale']::regclass[]);
SELECT count(*) FROM item;
SELECT 1 / 0;
COMMIT;
SELECT count(*) FROM item;
SELECT relata.purge('sale');
INSERT INTO sale VALUES (1);
UPDATE sale SET item = 2;
SELECT item FROM sale ORDER BY system_from;

-- A retired table is read under its last grants.
SELECT table_id AS item_id FROM relata.tables WHERE table_name = 'item'::regclass \gset
SET client_min_messages = warning;
DROP TABLE item, report CASCADE;
RESET client_min_messages;
SELECT relata.lifecycle('item'), relata.lifecycle(table_id => :item_id);
SET ROLE regress_life_reader;
SELECT * FROM relata.versions('item') ORDER BY 1;
SELECT name FROM relata_history.item_history ORDER BY 1;
SELECT cost FROM relata_history.item_history;
SELECT relata.purge('item');
SET ROLE regress_life_owner;
REVOKE USAGE ON SCHEMA shop FROM regress_life_reader;
SET ROLE regress_life_reader;
SELECT relata.versions('shop.item');
SELECT name FROM relata_history.item_history;
SET ROLE regress_life_owner;

-- Its name, used again, is a new table.
CREATE TABLE item (id int) USING relata;
INSERT INTO item VALUES (9);
SELECT count(*) FROM relata.versions('item');
DROP TABLE item;
SELECT relata.purge('item');
SELECT relata.purge('relata_history.item_history');
SELECT relata.purge('item');
SELECT relata.lifecycle('item'), relata.lifecycle(table_id => :item_id), (SELECT count(*) FROM relata.retired_tables);
RESET ROLE;
SELECT table_name, detail FROM relata.event_log WHERE kind = 'purge' ORDER BY stamp;
SET client_min_messages = warning;
DROP OWNED BY regress_life_owner, regress_life_reader;
DROP ROLE regress_life_owner, regress_life_reader;
SELECT * FROM relata.verify(relata.checkpoint());
