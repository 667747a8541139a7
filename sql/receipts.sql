-- An operation runs once, and a repeat returns the same receipt.
CREATE TABLE stock (sku int PRIMARY KEY, amount int, weight float8, spec json) USING relata;
SELECT * FROM relata.apply('load', $$INSERT INTO stock VALUES (1, 10, 0, '{"a":1}'), (2, 20, 0, NULL), (3, 30, 0, NULL)$$) \gset first_
SELECT * FROM relata.apply('load', $$INSERT INTO stock VALUES (1, 10, 0, '{"a":1}'), (2, 20, 0, NULL), (3, 30, 0, NULL)$$) \gset again_
SELECT :first_matched AS matched, :first_changed AS changed, :'first_position' = :'again_position' AS same_position,
    (SELECT count(*) FROM stock) AS versions;

-- Alone in its transaction, the call knows the stamp that its rows get.
SELECT bool_and(system_from = :'first_system_time') AS stamped, :'first_system_time' = relata.last_commit_time() AS last FROM stock;
SELECT r.position = :'first_position' AS found, r.position = relata.position(t.table_id, r.system_time) AS in_feed
FROM relata.receipt('load') r, relata.tables t;
SELECT count(*) FROM relata.receipt('never');
SELECT relata.apply('load', 'DELETE FROM stock');

-- Otherwise the position comes with the commit.
BEGIN;
SELECT * FROM relata.apply('one', 'UPDATE stock SET amount = amount + 1 WHERE sku = 1');
SELECT * FROM relata.apply('one', 'UPDATE stock SET amount = amount + 1 WHERE sku = 1');
SELECT * FROM relata.apply('two', 'UPDATE stock SET amount = amount + 1 WHERE sku = 2');
COMMIT;
SELECT (relata.apply('many ' || n, 'UPDATE stock SET amount = amount + 1 WHERE sku = 3')).position FROM generate_series(1, 2) n;
SELECT (relata.apply('left', 'DELETE FROM stock WHERE false')).position, (relata.apply('right', 'DELETE FROM stock WHERE false')).position;
DO $$ BEGIN
    PERFORM relata.apply('nested', 'DELETE FROM stock WHERE false');
    UPDATE stock SET amount = 33 WHERE sku = 3;
END $$;
SELECT id, matched, position IS NOT NULL AS has_position, dense_rank() OVER (ORDER BY system_time) AS commit
FROM unnest(ARRAY['one', 'two', 'many 1', 'many 2', 'left', 'right', 'nested']) id, relata.receipt(id) ORDER BY commit, id;
SELECT sku, amount FROM ONLY stock ORDER BY sku;

-- What is rolled back, or fails, leaves no receipt.
BEGIN;
SAVEPOINT attempt;
SELECT matched FROM relata.apply('undone', 'DELETE FROM stock');
ROLLBACK TO attempt;
SELECT matched FROM relata.apply('undone', 'DELETE FROM stock WHERE sku = 9');
COMMIT;
SELECT matched FROM relata.receipt('undone');
\set VERBOSITY terse
SELECT relata.apply('bad', 'UPDATE stock SET amount = 1 / (sku - 3)');
SELECT count(*) FROM relata.receipt('bad');

-- Changed means other stored bytes.
SELECT matched, changed FROM relata.apply('same', 'UPDATE stock SET amount = amount');
SELECT matched, changed FROM relata.apply('some', 'UPDATE stock SET amount = 21');
SELECT matched, changed FROM relata.apply('zero', $$UPDATE stock SET weight = '-0' WHERE sku = 1$$);
SELECT matched, changed FROM relata.apply('json', $$UPDATE stock SET spec = '{"a": 1}' WHERE sku = 1$$);
SELECT matched, changed FROM relata.apply('period', $$UPDATE stock SET valid_from = '2000-01-01' WHERE sku = 1$$);
SELECT matched, changed FROM relata.apply('upsert',
    'INSERT INTO stock VALUES (1, 21), (2, 22), (4, 40) ON CONFLICT (sku) DO UPDATE SET amount = excluded.amount');
SELECT matched, changed FROM relata.apply('merge', $$
    MERGE INTO stock s USING (VALUES (1, 21), (2, 0), (5, 50)) v (sku, amount) ON s.sku = v.sku
    WHEN MATCHED AND v.amount = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET amount = v.amount
    WHEN NOT MATCHED THEN INSERT (sku, amount) VALUES (v.sku, v.amount)$$);
SELECT relata.configure('stock', skip_unchanged => true);
SELECT matched, changed, position IS NOT NULL AS has_position FROM relata.apply('skipped', 'UPDATE stock SET amount = amount');

-- A trigger's writes are not counted, and a deferred one's share the stamp.
CREATE TABLE shelf (id int, zone int, n int) PARTITION BY LIST (zone);
CREATE TABLE shelf_1 PARTITION OF shelf FOR VALUES IN (1);
CREATE TABLE shelf_2 PARTITION OF shelf FOR VALUES IN (2);
SELECT relata.adopt('shelf', columns => true);
INSERT INTO shelf VALUES (1, 1, 0), (2, 2, 0), (3, 1, 0);
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shelf SET n = n WHERE id = 3;
    RETURN NULL;
END $$;
CREATE TRIGGER touch AFTER UPDATE ON shelf FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION touch();
SELECT matched, changed FROM relata.apply('move', 'UPDATE shelf SET zone = 2 WHERE id < 3');
CREATE CONSTRAINT TRIGGER later AFTER INSERT ON stock INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION touch();
SELECT system_time FROM relata.apply('deferred', 'INSERT INTO stock VALUES (6, 60)') \gset
SELECT system_from = :'system_time' AS same_stamp FROM shelf WHERE id = 3;
DROP TRIGGER later ON stock;

-- Parameters are part of the statement, whatever the settings.
SELECT matched FROM relata.apply('with', 'UPDATE stock SET valid_from = $1 WHERE sku = $2', '2001-01-01 00:00+00'::timestamptz, 6);
SET timezone = 'Asia/Tokyo';
SELECT matched FROM relata.apply('with', 'UPDATE stock SET valid_from = $1 WHERE sku = $2', '2001-01-01 00:00+00'::timestamptz, 6);
RESET timezone;
SELECT matched FROM relata.apply('with', 'UPDATE stock SET valid_from = $1 WHERE sku = $2', '2001-01-01 00:00+00'::timestamptz, 5);
SELECT count(DISTINCT digest) FROM relata.receipt_log WHERE operation_id IN ('left', 'right');

-- What cannot be applied.
CREATE TABLE plain (a int);
SELECT relata.apply('x', 'INSERT INTO plain VALUES (1)');
SELECT relata.apply('x', 'SELECT 1');
SELECT relata.apply('x', '');
SELECT relata.apply('x', 'TRUNCATE stock');
SELECT relata.apply('x', 'DELETE FROM stock; DELETE FROM stock');
SELECT relata.apply('x', 'DELETE FROM stock RETURNING sku');
SELECT relata.apply('x', 'WITH gone AS (DELETE FROM stock) INSERT INTO stock VALUES (9)');
SELECT relata.apply('x', $$DELETE FROM stock WHERE relata.apply('x', 'DELETE FROM stock') IS NULL$$);
SELECT relata.apply('', 'DELETE FROM stock');
SELECT relata.apply(repeat('x', 257), 'DELETE FROM stock');
SELECT relata.apply(NULL, 'DELETE FROM stock');
BEGIN READ ONLY;
SELECT matched FROM relata.apply('same', 'UPDATE stock SET amount = amount');
SELECT relata.apply('x', 'DELETE FROM stock');
ROLLBACK;

-- A receipt is for its author while that has a right on the table, and for full readers.
CREATE ROLE regress_clerk;
CREATE ROLE regress_other;
GRANT INSERT ON stock TO regress_clerk, regress_other;
SET ROLE regress_clerk;
SELECT relata.apply('clerk', 'DELETE FROM stock');
SELECT matched FROM relata.apply('clerk', 'INSERT INTO stock VALUES (7, 70)');
SELECT matched FROM relata.receipt('clerk');
SET ROLE regress_other;
SELECT matched FROM relata.receipt('clerk');
SELECT matched FROM relata.apply('clerk', 'INSERT INTO stock VALUES (7, 70)');
SELECT * FROM relata.receipt_log;
RESET ROLE;
GRANT SELECT ON stock TO regress_other;
REVOKE INSERT ON stock FROM regress_clerk;
SET ROLE regress_other;
SELECT matched FROM relata.receipt('clerk');
SET ROLE regress_clerk;
SELECT matched FROM relata.receipt('clerk');
RESET ROLE;

-- Receipts outlive the table's name, and the table.
ALTER TABLE stock RENAME TO goods;
ALTER TABLE goods ADD COLUMN note text;
SELECT matched, changed FROM relata.apply('some', 'UPDATE stock SET amount = 21');
DROP TABLE goods;
CREATE TABLE stock (amount int) USING relata;
INSERT INTO stock VALUES (1);
SELECT matched, changed FROM relata.apply('some', 'UPDATE stock SET amount = 21');
SELECT amount FROM stock;
SELECT position = :'first_position' AS kept FROM relata.receipt('load');

DROP OWNED BY regress_clerk, regress_other;
DROP ROLE regress_clerk, regress_other;

-- The position is given however the one call is spelt.
CREATE TABLE spelt (id int) USING relata;
SELECT (relata.apply('star', 'INSERT INTO spelt VALUES (1)')).* \gset star_
SELECT system_time FROM relata.apply('limit', 'INSERT INTO spelt VALUES (2)') LIMIT 1 \gset limit_
SELECT to_json(relata.apply('wrapped', 'INSERT INTO spelt VALUES (3)')) ->> 'system_time' AS system_time \gset json_
SELECT id, system_from = (ARRAY[:'star_system_time', :'limit_system_time', :'json_system_time']::timestamptz[])[id] AS stamped
FROM spelt ORDER BY id;
