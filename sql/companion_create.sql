-- A new table can have a companion from the start, and has only the columns that it declares.
CREATE TABLE note (id int, body text) USING relata_adopted;
ALTER TABLE note ADD PRIMARY KEY (id);
CREATE TABLE draft USING relata_adopted AS SELECT 1 AS id;
SET default_table_access_method = relata_adopted;
CREATE TABLE copy (LIKE note INCLUDING ALL);
CREATE TABLE log (day int) PARTITION BY RANGE (day);
CREATE TABLE log_early PARTITION OF log FOR VALUES FROM (0) TO (10);
SELECT 2 AS id INTO selected;

-- A table that cannot keep history is a plain one, unless its statement asked for that.
CREATE TEMP TABLE scratch (id int);
CREATE UNLOGGED TABLE cache (id int);
CREATE TABLE coupon (id int, valid_to date);
CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM note;
RESET default_table_access_method;
CREATE TABLE voucher (id int, valid_to date) USING relata_adopted;

-- A table that was made to become a partition can be attached.
CREATE TABLE log_late (LIKE log) USING relata_adopted;
ALTER TABLE log ATTACH PARTITION log_late FOR VALUES FROM (10) TO (20);
INSERT INTO log VALUES (1), (11);
UPDATE log SET day = day + 1;
SELECT * FROM log l WHERE relata.all_versions(l) ORDER BY day;
UPDATE draft SET id = 3;
SELECT * FROM draft d WHERE relata.all_versions(d) ORDER BY id;

-- In an adopted schema, a migration may go on to use a new table in a way that history does not allow.
CREATE SCHEMA app;
SELECT relata.adopt_schema('app', columns => false);
CREATE TABLE app.old (id int);
BEGIN;
CREATE TABLE app.parent (id int);
INSERT INTO app.parent VALUES (1);
CREATE TABLE app.child () INHERITS (app.parent);
CREATE TABLE app.heir (id int);
ALTER TABLE app.heir INHERIT app.parent;
CREATE TABLE app.fast (id int);
ALTER TABLE app.fast SET UNLOGGED;
CREATE TABLE plain (id int) PARTITION BY LIST (id);
CREATE TABLE app.part (id int);
ALTER TABLE plain ATTACH PARTITION app.part DEFAULT;
COMMIT;
CREATE TABLE app.late () INHERITS (app.old);
SELECT table_name FROM relata.tables WHERE table_name::text LIKE 'app.%';
SELECT count(*) AS retired FROM relata.retired_tables;

SELECT relname, relnatts, amname, reads FROM pg_class c
LEFT JOIN pg_am a ON a.oid = relam LEFT JOIN relata.tables ON table_name = c.oid
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'm') ORDER BY 1;
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();
