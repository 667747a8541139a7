-- A table that is adopted without relata's columns keeps the same versions as one that has them.
CREATE TABLE customer (id int PRIMARY KEY, gone int, name text);
ALTER TABLE customer DROP gone;
INSERT INTO customer VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy');
SELECT pg_relation_filenode('customer') AS file \gset
SELECT relata.adopt('customer', columns => false);
SELECT relata.last_commit_time() AS adopted \gset

-- It has no new column or index, and was not rewritten.
\d customer
SELECT pg_relation_filenode('customer') = :file AS same_file;
EXPLAIN (COSTS OFF) SELECT * FROM customer;

-- Rows and commits are numbered from 1.  Commit 0 is this transaction's.
CREATE FUNCTION commit_number(stamp timestamptz) RETURNS bigint LANGUAGE sql STABLE RETURN
    CASE WHEN stamp = 'infinity' THEN NULL WHEN stamp > '9000-01-01' THEN 0
    ELSE (SELECT count(*) FROM relata.commit_log l WHERE l.stamp <= commit_number.stamp) END;
CREATE VIEW versions AS
    SELECT relata.row_id(c) AS row, c.*, commit_number(relata.system_from(c)) AS opened,
        commit_number(relata.system_to(c)) AS closed, relata.valid_to(c) < 'infinity' AS ended
    FROM customer c WHERE relata.all_versions(c) ORDER BY 1, relata.system_from(c);

-- Keys can be swapped, and a savepoint takes back the versions with the rows.
BEGIN;
UPDATE customer SET id = 0 WHERE id = 1;
UPDATE customer SET id = 1 WHERE id = 2;
UPDATE customer c SET id = 2 WHERE id = 0
RETURNING relata.row_id(c), commit_number(relata.system_from(c));
SAVEPOINT s;
DELETE FROM customer c RETURNING relata.row_id(c), commit_number(relata.system_from(c));
INSERT INTO customer VALUES (3, 'never');
TABLE versions;
ROLLBACK TO s;
COMMIT;
TABLE versions;

-- ON CONFLICT, MERGE, COPY and TRUNCATE.
INSERT INTO customer AS c VALUES (3, 'Cyd'), (4, 'Di')
ON CONFLICT (id) DO UPDATE SET name = excluded.name WHERE relata.system_from(c) = :'adopted'
RETURNING *, relata.row_id(c);
INSERT INTO customer VALUES (4, 'twice');
MERGE INTO customer c USING (VALUES (1), (5)) s (id) ON c.id = s.id
WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'Ed');
COPY customer FROM STDIN;
6	Flo
7	Gus
\.
SELECT relata.last_commit_time() AS copied \gset
TRUNCATE customer;
INSERT INTO customer VALUES (2, 'Hal');
TABLE versions;

-- The past has the table's row type, in history and in segments alike.
SELECT c FROM customer c WHERE relata.as_of_system(c, :'adopted') ORDER BY id;
SELECT relata.compact('customer') > 0 AS compacted;
SELECT wanted, c, relata.row_id(c)
FROM unnest('{1, 2}'::int[]) wanted
LEFT JOIN customer c ON c.id = wanted AND relata.as_of(c, :'copied', :'copied') ORDER BY 1;
SELECT *, relata.row_id(c), relata.is_live(c) FROM customer c WHERE relata.as_of_current(c);

-- A cursor finds each row's version as it was when the cursor was opened.
BEGIN;
DECLARE early CURSOR FOR SELECT name, commit_number(relata.system_from(c)) FROM customer c;
UPDATE customer SET name = 'Ida';
FETCH ALL early;
COMMIT;

-- An update that changes nothing can leave the version alone.
SELECT relata.configure('customer', skip_unchanged => true);
SELECT relata.system_from(c) AS before FROM customer c \gset
UPDATE customer SET name = name;
SELECT relata.system_from(c) = :'before' AS same_version FROM customer c;

-- A row that moves between partitions stays the same row.  One that a trigger drops is deleted.
CREATE TABLE stock (shelf int, item text, PRIMARY KEY (shelf, item)) PARTITION BY LIST (shelf);
CREATE TABLE stock_1 (item text NOT NULL, shelf int NOT NULL);
ALTER TABLE stock ATTACH PARTITION stock_1 FOR VALUES IN (1);
INSERT INTO stock VALUES (1, 'tea'), (1, 'dust'), (1, 'rice');
SELECT relata.adopt('stock', columns => false);
CREATE TABLE stock_2 PARTITION OF stock FOR VALUES IN (2);
CREATE FUNCTION discard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER discard BEFORE INSERT ON stock_2 FOR EACH ROW WHEN (NEW.item = 'dust')
EXECUTE FUNCTION discard();
UPDATE stock s SET shelf = 2 RETURNING *, relata.row_id(s);
INSERT INTO stock VALUES (1, 'dust');
MERGE INTO stock s USING (VALUES ('dust'), ('oats')) v (item) ON s.item = v.item
WHEN MATCHED THEN UPDATE SET shelf = 2 WHEN NOT MATCHED THEN INSERT VALUES (1, v.item);
CREATE TABLE stock_3 (LIKE stock);
INSERT INTO stock_3 VALUES (3, 'salt');
ALTER TABLE stock ATTACH PARTITION stock_3 FOR VALUES IN (3);
ALTER TABLE stock DETACH PARTITION stock_2;
SELECT relata.row_id(s), s.*, relata.system_to(s) = 'infinity' AS believed, relata.is_live(s)
FROM stock s WHERE relata.all_versions(s) ORDER BY 1, relata.system_from(s);
SELECT s.* FROM stock_1 s WHERE relata.all_versions(s) ORDER BY item;

-- The ledger finds each row in its partition, however those are divided.
CREATE TABLE tree (a int, b text, c int, PRIMARY KEY (c, b, a)) PARTITION BY RANGE (a);
CREATE TABLE tree_low PARTITION OF tree FOR VALUES FROM (0) TO (10) PARTITION BY HASH (b, c);
CREATE TABLE tree_low_0 PARTITION OF tree_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE tree_low_1 PARTITION OF tree_low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE tree_rest PARTITION OF tree DEFAULT;
INSERT INTO tree SELECT i, i, i FROM generate_series(-1, 11) i;
SELECT relata.adopt('tree', columns => false);

-- A statement cannot adopt the table that it is writing.
CREATE TABLE busy AS SELECT 1 AS n;
UPDATE busy SET n = 2 WHERE relata.adopt('busy', columns => false) IS NOT NULL;

-- The ledger has sealed all of it.
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();

-- The same functions read a table that has the columns, and need the right to each.
CREATE TABLE fact (id int) USING relata;
INSERT INTO fact VALUES (1);
SELECT (relata.valid_from(f), relata.valid_to(f), relata.system_from(f), relata.system_to(f),
    relata.row_id(f)) = (valid_from, valid_to, system_from, system_to, _row_id) AS same FROM fact f;
CREATE ROLE regress_companion_reader;
GRANT SELECT (id, valid_to) ON fact TO regress_companion_reader;
GRANT SELECT (name) ON customer TO regress_companion_reader;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_rows ON customer USING (relata.row_id(customer) = 1);
SET ROLE regress_companion_reader;
SELECT relata.valid_to(f) FROM fact f;
SELECT relata.system_to(f) FROM fact f;
SELECT name, relata.row_id(c) FROM customer c WHERE relata.as_of_system(c, :'adopted');
SELECT relata.row_id(s) FROM stock s;
RESET ROLE;
GRANT SELECT ON relata_history.customer_live TO regress_companion_reader;
SET ROLE regress_companion_reader;
SELECT id FROM relata_history.customer_live;
RESET ROLE;
DROP OWNED BY regress_companion_reader;
DROP ROLE regress_companion_reader;

-- They take a table's alias, and nothing else.
SELECT relata.row_id(v) FROM (SELECT * FROM customer) v;
INSERT INTO customer VALUES (2, '') ON CONFLICT (id) DO UPDATE SET id = relata.row_id(excluded);
CREATE INDEX ON customer (relata.system_from(customer));
SELECT relata_internal.companion_value(tableoid, ctid, 0) IS NULL FROM customer;
DELETE FROM relata_history.customer_live;
ALTER TABLE customer ADD _relata_row_id int;

-- A table that is released is as it was, and its history has its last rows.
DROP VIEW versions;
DROP POLICY first_rows ON customer;
SELECT relata.release('customer');
SELECT pg_relation_filenode(c.oid) = :file AS same_file, amname
FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relname = 'customer';
SELECT name, system_to < 'infinity' AS closed FROM relata_history.customer_history WHERE name = 'Ida';

-- A row that history could not take is refused as it comes, and not when it is deleted.
SELECT format('CREATE TABLE wide (id bigint PRIMARY KEY, %s)',
              string_agg(format('c%s bigint DEFAULT 1', i), ', ')) AS wide
FROM generate_series(1, 1010) i \gset
:wide;
INSERT INTO wide (id) VALUES (1);
SET debug_discard_caches = 0; -- too slow for so many columns
SELECT relata.adopt('wide');
DELETE FROM wide;
SELECT relata.adopt('wide');
INSERT INTO wide (id) VALUES (1);
SELECT format('INSERT INTO wide VALUES (2%s)', repeat(', NULL', 30)) AS fits \gset
:fits;
DELETE FROM wide RETURNING id;
RESET debug_discard_caches;
DROP TABLE wide, stock, tree;
SELECT relname FROM pg_class WHERE relname LIKE '%\_live';
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();

-- A table that has lost its companion says so, and verify finds that its live versions are gone.
CREATE TABLE bereft AS SELECT 1 AS n;
SELECT relata.adopt('bereft');
SELECT relata.checkpoint() IS NOT NULL AS sealed;
DROP TABLE relata_history.bereft_live;
SELECT state FROM relata.tables WHERE table_name = 'bereft'::regclass;
SELECT DISTINCT table_name, fault FROM relata.verify();
