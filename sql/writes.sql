-- Every route that writes keeps history.
CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
CREATE VIEW story AS
SELECT sku, cents, dense_rank() OVER (ORDER BY _row_id) AS row, dense_rank() OVER (ORDER BY system_from) AS stamp,
    relata.is_live(p) AS live, system_to = 'infinity' AS believed, valid_to = 'infinity' AS open
FROM price p ORDER BY _row_id, system_from;

INSERT INTO price VALUES (1, 100), (2, 200);
UPDATE price SET cents = 110 WHERE sku = 1;
DELETE FROM price WHERE sku = 2;
INSERT INTO price VALUES (1, 120), (3, 300) ON CONFLICT (sku) DO UPDATE SET cents = excluded.cents;
INSERT INTO price VALUES (1, 0) ON CONFLICT DO NOTHING;
MERGE INTO price USING (VALUES (1, NULL), (3, 310), (4, 400)) AS s (sku, cents) ON price.sku = s.sku
WHEN MATCHED AND s.cents IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET cents = s.cents
WHEN NOT MATCHED THEN INSERT (sku, cents) VALUES (s.sku, s.cents);
COPY price FROM stdin;
5	500
\.
WITH gone AS (DELETE FROM price WHERE sku = 5 RETURNING sku) INSERT INTO price SELECT sku + 1, 600 FROM gone;
TABLE story;

-- Each version ends where the next begins, and the last commit is the latest of them.
SELECT bool_and(system_to = next) AS adjoin, max(system_from) = relata.last_commit_time() AS latest
FROM (SELECT *, lead(system_from, 1, 'infinity') OVER (PARTITION BY _row_id ORDER BY system_from) AS next FROM price) v;

-- States that no one else could see leave no version, nor does a rollback.
BEGIN;
INSERT INTO price VALUES (7, 1), (8, 1);
UPDATE price SET cents = 2 WHERE sku IN (4, 7, 8);
SAVEPOINT s;
UPDATE price SET cents = 3 WHERE sku IN (3, 4, 7);
SELECT sku, cents, system_from = '9999-01-01 UTC' AS provisional FROM price WHERE sku IN (3, 4) ORDER BY sku, system_from;
ROLLBACK TO s;
UPDATE price SET cents = 4 WHERE sku IN (4, 7);
DELETE FROM price WHERE sku = 8;
COMMIT;
BEGIN;
DELETE FROM price;
ROLLBACK;
SELECT * FROM story WHERE sku IN (3, 4, 7, 8);

-- A prepared transaction is stamped as it prepares.
BEGIN;
UPDATE price SET cents = 5 WHERE sku = 7;
PREPARE TRANSACTION 'writes';
SELECT relata.stable_time() < relata.last_commit_time() AS held_back;
COMMIT PREPARED 'writes';
SELECT cents, system_from = relata.wait_stable() AS stamped FROM ONLY price WHERE sku = 7;

-- A cursor keeps its view of both live rows and history.
BEGIN;
UPDATE price SET cents = 6 WHERE sku = 7;
DECLARE c CURSOR FOR SELECT cents FROM price WHERE sku = 7 ORDER BY system_from;
DELETE FROM price WHERE sku = 7;
SELECT count(*) FROM price WHERE sku = 7;
FETCH ALL c;
COMMIT;

-- System columns cannot be set, but may be written back.
INSERT INTO price (sku, system_from) VALUES (9, '2020-01-01');
INSERT INTO price (sku, _row_id) VALUES (9, 1);
UPDATE price SET system_to = '2020-01-01';
UPDATE price SET _relata = '\x00';
UPDATE price SET (system_from, system_to, _row_id, _relata) = (system_from, system_to, _row_id, _relata) WHERE sku = 6;
SELECT * FROM story WHERE sku = 6;
DROP VIEW story;

-- The valid period: NULL is open, and DELETE ends only what has begun and not ended.
SET TimeZone = 'UTC';
CREATE TABLE lease (name text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO lease VALUES ('past', '2001-01-01', '2002-01-01'), ('running', '2001-01-01', NULL), ('future', '2999-01-01', NULL);
INSERT INTO lease VALUES ('empty', '2001-01-01', '2001-01-01');
UPDATE lease SET valid_to = '2000-01-01';
UPDATE lease SET name = name;
SELECT name, valid_from, valid_to FROM ONLY lease ORDER BY name;
DELETE FROM lease;
SELECT name, valid_from, valid_to BETWEEN now() - interval '1 hour' AND now() AS ended_now FROM lease WHERE system_to = 'infinity' ORDER BY name;

-- Rows that are equal keep apart without a key; types need no equality.
CREATE TABLE shape (doc json, outline polygon) USING relata;
CREATE TABLE quiet_shape (LIKE shape) USING relata;
SELECT relata.configure('quiet_shape', skip_unchanged => true);
INSERT INTO shape VALUES ('{"a": 1}', '((0,0),(1,1),(1,0))'), ('{"a": 1}', '((0,0),(1,1),(1,0))');
INSERT INTO quiet_shape SELECT doc, outline FROM shape;
UPDATE shape SET doc = doc; UPDATE quiet_shape SET doc = doc;
UPDATE shape SET doc = doc; UPDATE quiet_shape SET doc = doc;
UPDATE shape SET doc = doc; UPDATE quiet_shape SET doc = doc;
UPDATE shape SET doc = '{"a":  1}'; UPDATE quiet_shape SET doc = '{"a":  1}';
SELECT count(*) - 1 AS new_versions FROM shape GROUP BY _row_id;
SELECT count(*) - 1 AS new_versions FROM quiet_shape GROUP BY _row_id;

-- TOAST, generated and identity columns.  lastval() is the user's.
CREATE TABLE note (id int GENERATED ALWAYS AS IDENTITY, body text, size int GENERATED ALWAYS AS (length(body)) STORED) USING relata;
INSERT INTO note (body) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 5000) n;
SELECT lastval();
UPDATE note SET body = body || '!';
DELETE FROM note;
VACUUM note;
SELECT id, size, md5(left(body, 160000)) = (SELECT md5(string_agg(md5(n::text), '')) FROM generate_series(1, 5000) n) AS intact
FROM note ORDER BY system_from;

-- Cascades and triggers.
CREATE TABLE parent (id int PRIMARY KEY) USING relata;
CREATE TABLE child (id int REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE) USING relata;
CREATE TABLE trail (what text) USING relata;
CREATE FUNCTION leave_trail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO trail VALUES (TG_OP); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER late AFTER UPDATE OR DELETE ON child INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION leave_trail();
INSERT INTO parent VALUES (1);
INSERT INTO child VALUES (1);
UPDATE parent SET id = 2;
INSERT INTO child VALUES (1);
DELETE FROM parent;
SELECT c.id, relata.is_live(c) AS live, p.id AS parent, what
FROM child c JOIN parent p USING (system_from) LEFT JOIN trail USING (system_from) ORDER BY system_from;

-- CREATE TABLE AS, and a journal large enough to spill, cut back by a savepoint.
CREATE TABLE many USING relata AS SELECT n, 0 AS round FROM generate_series(1, 30000) n;
SET debug_discard_caches = 0; -- too slow for so many rows
BEGIN;
UPDATE many SET round = 1;
SAVEPOINT s;
UPDATE many SET round = 2;
ROLLBACK TO s;
UPDATE many SET round = 3 WHERE n % 2 = 0;
COMMIT;
RESET debug_discard_caches;
SELECT round, count(*), count(DISTINCT _row_id) AS rows, count(DISTINCT system_from) AS stamps, max(system_from) <= now() AS stamped
FROM many GROUP BY round ORDER BY round;
SELECT sum(inserted) AS inserted, sum(updated) AS updated, sum(closed) AS closed
FROM relata.commit_log, relata.commit_changes(changes) WHERE table_id = (SELECT table_id FROM relata.tables WHERE table_name = 'many'::regclass);

-- An index on the stamp must find it.
CREATE INDEX ON price (system_from);
UPDATE price SET cents = 7 WHERE sku = 6;
SET enable_seqscan = off;
SELECT sku FROM ONLY price WHERE system_from <= relata.last_commit_time() ORDER BY system_from DESC LIMIT 1;
