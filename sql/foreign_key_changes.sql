-- Temporal foreign keys through DDL, import, erasure and purge.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE contract (id int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from))
PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE contract_all PARTITION OF contract DEFAULT;
CREATE TABLE charge (what text, contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE VIEW triggers AS
SELECT tgrelid::regclass, tgname, tgenabled, tginitdeferred FROM pg_trigger WHERE tgconstrrelid <> 0 AND tgnargs > 0 ORDER BY tgrelid::regclass::text, 2;
INSERT INTO contract SELECT id, '2020-01-01', '2021-01-01' FROM generate_series(1, 3) id;
INSERT INTO charge VALUES ('fee', 1, '2020-03-01', '2020-04-01');
SELECT relata.add_foreign_key('charge', '{contract}', 'contract', on_delete => 'cascade', name => 'covered', deferred => true);
ALTER TABLE charge ENABLE ALWAYS TRIGGER covered;

-- Either side can be retyped, if the columns still compare and the rows still agree.
ALTER TABLE contract ALTER id TYPE bigint;
ALTER TABLE charge ALTER contract TYPE smallint, ALTER what TYPE varchar;
ALTER TABLE charge ALTER contract TYPE text;
ALTER TABLE charge ALTER contract TYPE int USING contract + 10;
ALTER TABLE contract ALTER id TYPE int USING id + 10;
TABLE relata.foreign_keys;
TABLE triggers;
INSERT INTO charge VALUES ('orphan', 9, '2020-03-01', '2020-04-01');

-- It follows a table to another name and schema.
CREATE SCHEMA old;
ALTER TABLE contract SET SCHEMA old;
ALTER TABLE old.contract RENAME TO deal;
INSERT INTO charge VALUES ('orphan', 9, '2020-03-01', '2020-04-01');
ALTER TABLE old.deal RENAME TO contract;
ALTER TABLE old.contract SET SCHEMA public;

-- Both tables must stay relata tables.
SELECT relata.release('charge');
SELECT relata.release('contract');

-- A dropped column or table takes the whole key.
SET client_min_messages = warning;
BEGIN;
ALTER TABLE charge DROP contract CASCADE;
SELECT count(*) FROM triggers;
ROLLBACK;
BEGIN;
ALTER TABLE contract DROP id CASCADE;
SELECT count(*) FROM triggers;
ROLLBACK;
BEGIN;
DROP TABLE charge;
SELECT count(*) FROM triggers;
ROLLBACK;
RESET client_min_messages;

-- What DROP TRIGGER leaves can be dropped.
BEGIN;
DROP TRIGGER covered ON charge;
SELECT relata.drop_foreign_key('charge', 'covered');
SELECT count(*) FROM triggers;
ROLLBACK;

-- TRUNCATE cascades when told to.
BEGIN;
TRUNCATE contract CASCADE;
SELECT count(*) FROM ONLY charge;
ROLLBACK;

-- Imported rows that are live are checked.
CREATE TABLE note (id int PRIMARY KEY, contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.add_foreign_key('note', '{contract}', 'contract');
CREATE TABLE old.note AS
SELECT 1 AS id, 9 AS contract, date '2020-03-01' AS valid_from, date '2020-04-01' AS valid_to, date '2020-03-01' AS system_from, NULL::date AS system_to;
\set VERBOSITY terse
SELECT relata.import('note', source => 'old.note');
\set VERBOSITY default

-- Erasure and purge do not cascade, and leave no live child uncovered.
SELECT relata.forget('contract', '{"id": 1}', 'asked') IS NOT NULL AS erased;
SELECT relata.forget('contract', '{"id": 2}', 'asked') IS NOT NULL AS erased;
SELECT relata.purge('contract');
BEGIN;
SELECT relata.purge('{contract, charge}'::regclass[]) > 0 AS purged;
ROLLBACK;
DELETE FROM charge;
SELECT relata.forget('contract', '{"id": 1}', 'asked') IS NOT NULL AS erased;
SELECT relata.purge('contract') > 0 AS purged;

-- A table that refers to itself has both sides retyped at once, and purges freely.
CREATE TABLE unit (id int, boss int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
SELECT relata.add_foreign_key('unit', '{boss}', 'unit');
INSERT INTO unit VALUES (1, NULL, '2020-01-01', NULL), (2, 1, '2020-01-01', NULL);
ALTER TABLE unit ALTER id TYPE text, ALTER boss TYPE text;
DELETE FROM unit WHERE id = '1' AND relata.portion('2021-01-01', NULL);
SELECT relata.purge('unit') > 0 AS purged;
