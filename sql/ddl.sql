-- Everyday DDL keeps history in step, and what would end it is refused.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TABLE person (id int PRIMARY KEY, name varchar(10), age positive, feels mood) USING relata;
INSERT INTO person VALUES (1, 'Ann', 30, 'glad'), (2, 'Bob', 40, 'sad');

-- Writes on both sides of a new column, and of a rewrite, in one transaction.
BEGIN;
UPDATE person SET age = 31 WHERE id = 1;
ALTER TABLE person ADD city text NOT NULL DEFAULT 'Oslo';
UPDATE person SET age = 41 WHERE id = 2;
ALTER TABLE person ADD badge serial;
CLUSTER person USING person_pkey;
INSERT INTO person (id, name) VALUES (3, 'Cy');
COMMIT;
SELECT id, age, city, badge IS NOT NULL AS has_badge, system_from = relata.last_commit_time() AS new FROM person ORDER BY id, system_from;

-- COPY takes the declared columns, wherever they now are.
COPY person FROM stdin;
4	Di	20	glad	Rome	9
\.

ALTER TABLE person RENAME age TO years;
ALTER TABLE person ALTER name TYPE text;
ALTER TABLE person RENAME TO human;
CREATE SCHEMA staff;
ALTER TABLE human SET SCHEMA staff;
SET search_path = staff, public;
CREATE ROLE regress_keeper;
ALTER TABLE human OWNER TO regress_keeper;
VACUUM FULL human, relata_history.human_history;
ALTER DOMAIN positive ADD CHECK (VALUE <> 30);
UPDATE human SET name = 'Ann with a long name' WHERE id = 1;
DELETE FROM human WHERE id = 1;
SELECT name, years FROM human WHERE id = 1 ORDER BY system_from;
SELECT table_name, history, (SELECT relowner::regrole FROM pg_class WHERE oid = history) FROM relata.tables;

-- History gets the table's indexes.
CREATE VIEW history_indexes AS
SELECT regexp_replace(indexdef, '.* USING |::timestamp with time zone| WITH \(.*', '', 'g') AS index FROM pg_indexes WHERE tablename = 'human_history' ORDER BY 1;
CREATE INDEX by_city ON human (city);
CREATE UNIQUE INDEX CONCURRENTLY by_badge ON human (badge);
CREATE INDEX ON human (lower(name));
TABLE history_indexes;
DROP INDEX by_city;
DROP INDEX CONCURRENTLY by_badge;
REINDEX TABLE CONCURRENTLY human;
SELECT count(*) FROM history_indexes;

-- Refused.
DROP TYPE mood CASCADE;
ALTER TABLE human DROP valid_to;
ALTER TABLE human RENAME system_from TO born;
ALTER TABLE human ALTER _row_id SET NOT NULL;
ALTER TABLE human ADD twice bigint GENERATED ALWAYS AS (_row_id * 2) STORED;
ALTER TABLE human SET UNLOGGED;
CREATE TABLE heir () INHERITS (human);
CREATE TEMP TABLE fleeting (a int) USING relata;
CREATE TABLE odd (valid_from date) USING relata;
CREATE TABLE odd (system_from timestamptz) USING relata;
CREATE MATERIALIZED VIEW odd USING relata AS SELECT 1;

-- A column that never had a value can go.
ALTER TABLE human ADD unused int;
ALTER TABLE human DROP unused, ADD later text;
UPDATE human SET later = 'x' WHERE id = 2;
SELECT later FROM human WHERE id = 2 ORDER BY system_from;

-- A dropped table leaves its history, which holds on to none of its types.
DROP VIEW history_indexes;
DROP TABLE human;
DROP TYPE mood;
SELECT table_name, history FROM relata.retired_tables;
SELECT id, feels, system_to = 'infinity' AS believed FROM relata_history.human_history WHERE id < 3 ORDER BY id, system_from;
CREATE TABLE human (id int) USING relata;
SELECT count(*) FROM human;
INSERT INTO human VALUES (1);
DROP SCHEMA staff CASCADE;
DROP TABLE relata_history.human_history;
DROP ROLE regress_keeper;
SELECT kind, table_name, detail FROM relata.event_log WHERE kind <> 'alter' ORDER BY stamp, seq;
