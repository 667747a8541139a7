-- Existing tables start to keep history, and stop again.
SET TimeZone = 'UTC';
CREATE TABLE customer (id serial PRIMARY KEY, name text);
CREATE VIEW names AS SELECT name FROM customer;
INSERT INTO customer (name) VALUES ('Ann'), ('Bob');
SELECT relata.adopt('customer', columns => true);
SELECT id, valid_from <= system_from AS valid_from_adoption, system_from = relata.last_commit_time() AS stamped FROM customer ORDER BY id;
UPDATE customer SET name = 'Anne' WHERE id = 1;
TABLE names ORDER BY 1;
SELECT name FROM customer c WHERE relata.system_between(c, '-infinity', 'infinity') ORDER BY 1;
SELECT relata.adopt('customer');
SELECT relata.adopt('names');

-- Columns of the same name are used only if asked.
CREATE TABLE contract (id int, valid_from timestamptz NOT NULL, valid_to timestamptz, system_from timestamptz NOT NULL DEFAULT now());
INSERT INTO contract VALUES (1, '2020-01-01', NULL, '2020-02-02'), (2, '2021-01-01', '2020-01-01', '2020-02-02');
SELECT relata.adopt('contract', columns => true);
SELECT relata.adopt('contract', use_columns => true);
DELETE FROM contract WHERE id = 2;
CREATE UNIQUE INDEX one_open ON contract (id) WHERE valid_to IS NULL;
SELECT relata.adopt('contract', use_columns => true);
DROP INDEX one_open;
SELECT relata.adopt('contract', use_columns => true);
SELECT id, valid_from, valid_to, system_from FROM contract;

-- Release, by either spelling.
SELECT relata.release('customer');
TABLE customer ORDER BY id;
SELECT name, system_to <= now() AS closed FROM relata_history.customer_history ORDER BY name;
ALTER TABLE contract SET ACCESS METHOD heap;
TABLE contract;
ALTER TABLE customer SET ACCESS METHOD relata;
SELECT kind, table_name FROM relata.event_log ORDER BY stamp, seq;

-- A schema, with the tables created there later.
CREATE SCHEMA app;
CREATE TABLE app.old (id int);
CREATE UNLOGGED TABLE app.cache (id int);
SELECT relata.adopt_schema('app');
CREATE TABLE app.new (id int PRIMARY KEY);
CREATE TABLE app.made AS SELECT 1 AS id;
CREATE MATERIALIZED VIEW app.summary AS SELECT 1;
SELECT relata.adopt_schema('app', new_tables => false);
CREATE TABLE app.latest (id int);

-- The default access method, which gives way where it must.
SET default_table_access_method = relata;
CREATE TABLE by_default (id int);
CREATE TABLE plain (id int) USING heap;
CREATE TEMP TABLE scratch (id int);
INSERT INTO scratch VALUES (1) RETURNING *;
SELECT table_name, reads FROM relata.tables ORDER BY table_name::text;
