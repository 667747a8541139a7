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

SELECT relname, relnatts, amname, reads FROM pg_class c
LEFT JOIN pg_am a ON a.oid = relam LEFT JOIN relata.tables ON table_name = c.oid
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'm') ORDER BY 1;
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();
