-- relata.revert() undoes commits column by column, in both kinds of table.
SET TimeZone = 'UTC';
\set SHOW_CONTEXT never
\set mark 'SELECT relata.last_commit_time() AS'
CREATE FUNCTION try(VARIADIC commits timestamptz[])
RETURNS TABLE (table_name regclass, key jsonb, action text, columns text[], conflict text)
LANGUAGE sql AS $$
    SELECT table_name, key, action, columns, conflict
    FROM relata.revert(commits, on_conflict => 'skip')
    ORDER BY system_time DESC, table_name::text, key, action
$$;

CREATE TABLE customer (id int PRIMARY KEY, name text, email text UNIQUE, plan text);
SELECT relata.adopt('customer');
CREATE TABLE invoice (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer int REFERENCES customer ON DELETE CASCADE ON UPDATE CASCADE,
    cents int, doubled int GENERATED ALWAYS AS (2 * cents) STORED) USING relata;
SELECT relata.configure('invoice', reads => 'current');
INSERT INTO customer VALUES (1, 'Ann', 'a@x', 'free'), (2, 'Bob', 'b@x', 'pro');
INSERT INTO invoice (customer, cents) VALUES (1, 100), (2, 200), (2, 300);
CREATE VIEW state AS
    SELECT c.*, i.id AS invoice, i.cents, i.doubled
    FROM customer c LEFT JOIN invoice i ON i.customer = c.id ORDER BY c.id, i.id;

-- A later change to another column stays.  A dry run changes nothing.
UPDATE customer SET plan = 'none';
:mark bad \gset
UPDATE customer SET name = 'Anne' WHERE id = 1;
SELECT table_name, key, action, columns, conflict, reverted, system_time = :'bad' AS same
FROM relata.revert(ARRAY[:'bad']::timestamptz[], dry_run => true);
TABLE state;
SELECT count(*) FROM relata.revert(ARRAY[:'bad', :'bad']::timestamptz[]);
TABLE state;
SELECT relata.provenance() -> 0 ->> 'method' AS method FROM customer WHERE id = 1;
SELECT * FROM try(:'bad');

-- A later change to the same column is a conflict, even one that chose the same value again.
UPDATE customer SET plan = 'none';
:mark bad \gset
UPDATE customer SET plan = 'gold' WHERE id = 1;
:mark later \gset
UPDATE customer SET plan = 'none' WHERE id = 1;
:mark again \gset
SELECT * FROM try(:'bad');
SELECT count(*) FROM customer WHERE plan = 'none';
DO $$
DECLARE
    detail text;
BEGIN
    PERFORM relata.revert(ARRAY[(SELECT relata.system_from(c) FROM customer c WHERE id = 2)]);
EXCEPTION WHEN integrity_constraint_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE NOTICE '%', detail;
END
$$;
-- Once those are reverted, in the same call or not, it is none.
SELECT * FROM try(:'again');
SELECT * FROM try(:'bad', :'later');

-- A deleted row comes back under its own id, with its children.
CREATE TABLE ids AS
    SELECT relata.row_id(c) FROM customer c UNION ALL SELECT _row_id FROM invoice;
CREATE VIEW new_ids AS
    SELECT relata.row_id(c) FROM customer c UNION ALL SELECT _row_id FROM invoice EXCEPT TABLE ids;
DELETE FROM customer WHERE id = 2;
:mark bad \gset
SELECT * FROM try(:'bad');
:mark undone \gset
TABLE state;
TABLE new_ids;
SELECT table_name, inserted, updated, deleted FROM relata.audit_log WHERE at = :'undone' ORDER BY 1;
-- With the columns, it was valid all along.  Without, valid time says when it was there.
SELECT (SELECT count(*) FROM invoice i WHERE relata.as_of(i, :'bad')) AS invoices,
    (SELECT count(*) FROM customer c WHERE relata.as_of(c, :'bad')) AS customers,
    (SELECT count(*) FROM customer c WHERE relata.as_of(c, :'again')) AS earlier;
-- A revert can be reverted, and both at once change nothing.
SELECT * FROM try(:'undone', :'bad');
TABLE new_ids;
SELECT count(*) FROM state;

-- A key that has been taken since, and a parent that is gone.
DELETE FROM customer WHERE id = 2;
:mark bad \gset
INSERT INTO customer VALUES (3, 'Cy', 'b@x', 'free');
:mark later \gset
SELECT * FROM try(:'bad');
SELECT * FROM try(:'bad', :'later');

-- A key goes back with its children, but not with later ones.
UPDATE customer SET id = 20 WHERE id = 2;
:mark bad \gset
INSERT INTO invoice (customer, cents) VALUES (20, 400);
:mark later \gset
SELECT * FROM try(:'bad');
SELECT * FROM try(:'later', :'bad');
TABLE state;
-- What was inserted was never true.
SELECT count(*) FROM invoice i WHERE relata.as_of(i, :'later') AND cents = 400;
-- Nor if it has been deleted, by a commit that inserted others.
INSERT INTO invoice (customer, cents) VALUES (2, 500);
:mark bad \gset
WITH gone AS (DELETE FROM invoice WHERE cents = 500) INSERT INTO invoice (cents) VALUES (600);
:mark later \gset
SELECT * FROM try(:'bad');
SELECT count(*) FROM invoice i WHERE relata.valid_between(i, '-infinity', 'infinity') AND cents = 500;
DELETE FROM invoice WHERE cents = 600;

-- A cascade must not reach later rows, least of all those that have no history.
INSERT INTO customer VALUES (4, 'Di', 'd@x', 'free'), (5, 'Ed', 'e@x', 'free');
:mark bad \gset
CREATE TABLE note (customer int REFERENCES customer ON DELETE SET NULL);
INSERT INTO note VALUES (5);
INSERT INTO invoice (customer, cents) VALUES (4, 1);
SELECT * FROM try(:'bad');
TABLE note;
DROP TABLE note;
-- Rows that are gone already need nothing.
DELETE FROM customer WHERE id = 4;
SELECT * FROM try(:'bad');

-- A parent that was replaced by another with its key.
BEGIN;
DELETE FROM customer WHERE id = 2;
INSERT INTO customer VALUES (2, 'Impostor', 'b@x', 'free');
INSERT INTO invoice (customer, cents) VALUES (2, 0);
COMMIT;
:mark bad \gset
SELECT * FROM try(:'bad');
TABLE state;
TABLE new_ids;

-- A child does not come back to a stranger who has its parent's key.
DELETE FROM invoice WHERE id = 1;
:mark bad \gset
BEGIN;
UPDATE customer SET id = 100 WHERE id = 1;
INSERT INTO customer VALUES (1, 'Stranger');
COMMIT;
:mark later \gset
SELECT * FROM try(:'bad');
SELECT * FROM try(:'bad', :'later');

-- Unique values that have moved along, rows that refer to each other, and a deferred key.
CREATE TABLE seat (id int PRIMARY KEY, place int UNIQUE, rank int UNIQUE DEFERRABLE,
    next int REFERENCES seat, owner int REFERENCES customer DEFERRABLE INITIALLY DEFERRED);
SELECT relata.adopt('seat');
INSERT INTO customer VALUES (6);
INSERT INTO seat VALUES (1, 1, 1, 2, 6), (2, 2, 2, 3, 1), (3, 3, 3, 1, 1);
UPDATE seat SET place = place - 1, rank = 4 - rank;
:mark bad \gset
SELECT * FROM try(:'bad');
DELETE FROM seat;
:mark bad \gset
DELETE FROM customer WHERE id = 6;
:mark later \gset
SELECT * FROM try(:'bad');
BEGIN;
SELECT * FROM try(:'bad', :'later');
INSERT INTO seat VALUES (9, 9, 9, NULL, 99); -- it is still deferred
DELETE FROM seat WHERE id = 9;
COMMIT;
SELECT * FROM seat ORDER BY id;
DROP TABLE seat;

-- Triggers that apply again what is undone.
CREATE TABLE total (cents int);
INSERT INTO total VALUES (0);
CREATE TABLE payment (id int PRIMARY KEY, cents int, touches int DEFAULT 0);
SELECT relata.adopt('total'), relata.adopt('payment');
CREATE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE total SET cents = cents + coalesce(NEW.cents, 0) - coalesce(OLD.cents, 0);
    RETURN NULL;
END $$;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.touches := OLD.touches + 1;
    RETURN NEW;
END $$;
CREATE TRIGGER add_up AFTER INSERT OR UPDATE OR DELETE ON payment
    FOR EACH ROW EXECUTE FUNCTION add_up();
CREATE TRIGGER touch BEFORE UPDATE ON payment FOR EACH ROW EXECUTE FUNCTION touch();
INSERT INTO payment VALUES (1, 10);
UPDATE payment SET cents = 99;
:mark bad \gset
SELECT * FROM try(:'bad');
INSERT INTO payment VALUES (2, 5);
SELECT table_name, key, columns FROM relata.revert(ARRAY[:'bad']::timestamptz[],
    keep_columns => '{touches}', keep_tables => '{total}');
SELECT * FROM payment, total ORDER BY id;

-- A timeline's pieces go together.
CREATE TABLE rate (sku text, cents int, note text, valid_from timestamptz, valid_to timestamptz,
    PRIMARY KEY (sku, valid_from)) USING relata;
CREATE VIEW rates AS
    SELECT sku, cents, note, valid_from::date, least(valid_to, '2025-01-01')::date AS valid_to,
        relata.is_live(rate)
    FROM rate WHERE system_to = 'infinity' ORDER BY 1, 4;
INSERT INTO rate VALUES ('tea', 300, NULL, '2024-01-01', NULL);
UPDATE rate SET cents = 310;
:mark earlier \gset
UPDATE rate SET cents = 350 WHERE relata.portion('2024-03-01', '2024-06-01');
:mark bad \gset
SELECT * FROM try(:'earlier');
UPDATE rate SET note = 'spring' WHERE valid_from = '2024-03-01';
:mark later \gset
SELECT * FROM try(:'bad');
SELECT * FROM try(:'bad', :'later', :'earlier');
TABLE rates;
DELETE FROM rate WHERE relata.portion('2024-03-01', '2024-06-01');
:mark bad \gset
INSERT INTO rate VALUES ('tea', 1, NULL, '2024-04-01', '2024-05-01');
:mark later \gset
SELECT * FROM try(:'bad');
SELECT * FROM try(:'bad', :'later');
TABLE rates;
-- Corrections of a deleted row, and a reload that superseded it.
TRUNCATE rate;
:mark truncated \gset
UPDATE rate SET note = 'all' WHERE relata.portion(NULL, NULL);
:mark noted \gset
INSERT INTO rate VALUES ('tea', 2, NULL, '2024-02-01', NULL);
:mark reloaded \gset
TABLE rates;
SELECT * FROM try(:'truncated');
SELECT * FROM try(:'reloaded');
TABLE rates;
SELECT * FROM try(:'noted', :'truncated');
TABLE rates;

-- A temporal foreign key that cascades.
CREATE TABLE contract (sku text, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.add_foreign_key('contract', '{sku}', 'rate', on_delete => 'cascade');
INSERT INTO contract VALUES ('tea', '2024-02-01', '2024-12-01');
DELETE FROM rate WHERE relata.portion('2024-04-01', '2024-05-01');
:mark bad \gset
SELECT table_name, action, conflict FROM try(:'bad');
SELECT sku, valid_from::date, valid_to::date FROM contract WHERE system_to = 'infinity';

-- A period of the user's own.
CREATE TABLE lease (flat int, rent int, starts date, ends date, PRIMARY KEY (flat, starts));
SELECT relata.adopt('lease', period => '{starts, ends}');
INSERT INTO lease VALUES (1, 500, '2024-01-01', NULL);
UPDATE lease SET rent = 0 WHERE relata.portion('2024-03-01', '2024-06-01');
:mark bad \gset
SELECT * FROM try(:'bad');
UPDATE lease SET ends = '2024-09-01';
:mark bad \gset
UPDATE lease SET rent = 550;
DELETE FROM lease;
:mark later \gset
SELECT * FROM try(:'bad', :'later');
SELECT * FROM lease l WHERE relata.valid_between(l, '-infinity', 'infinity');

-- Partitions, no key, equal rows, and compacted history.
CREATE TABLE reading (region int, value json) PARTITION BY LIST (region);
CREATE TABLE reading_1 PARTITION OF reading FOR VALUES IN (1);
CREATE TABLE reading_2 (value json, region int);
ALTER TABLE reading ATTACH PARTITION reading_2 FOR VALUES IN (2);
SELECT relata.adopt('reading');
INSERT INTO reading VALUES (1, '[1]'), (1, '[1]'), (1, '[2]'), (2, '[3]');
CREATE TABLE readings AS SELECT relata.row_id(r), region, value::text FROM reading r;
BEGIN;
UPDATE reading SET region = 2 WHERE value::text = '[2]';
DELETE FROM reading WHERE region = 1;
INSERT INTO reading VALUES (2, '[3]');
COMMIT;
:mark bad \gset
SELECT count(*) >= 0 AS compacted FROM relata.wait_stable(), relata.compact('reading');
SELECT * FROM try(:'bad');
SELECT r.tableoid::regclass, r.*
FROM reading r JOIN readings o ON (o.row_id, o.value) = (relata.row_id(r), r.value::text)
ORDER BY o.row_id;
SELECT count(*) FROM reading;

-- Columns that were added, dropped, renamed, retyped or erased since.
CREATE TABLE item (id int PRIMARY KEY, old text, size text, secret text DEFAULT 'unset', n int)
    USING relata;
SELECT relata.configure('item', reads => 'current');
INSERT INTO item VALUES (1, 'a', '1', 's', 1), (2, 'b', '2', 's', 2), (3, 'c', 'huge', 's', 3),
    (4, 'd', '4', 's', 4);
BEGIN;
UPDATE item SET old = 'x', size = '10', secret = 't', n = 0 WHERE id = 1;
DELETE FROM item WHERE id IN (2, 4);
COMMIT;
:mark bad \gset
UPDATE item SET size = '3' WHERE id = 3;
:mark lossy \gset
ALTER TABLE item DROP old, ADD serial_number serial,
    ALTER size TYPE int USING nullif(size, 'huge')::int;
:mark altered \gset
ALTER TABLE item RENAME n TO number;
ALTER TABLE item ADD filled text NOT NULL DEFAULT 'all';
ALTER TABLE item ALTER filled DROP DEFAULT;
SELECT count(*) FROM relata.forget_columns('item', '{secret}', reason => 'test');
SELECT count(*) FROM relata.forget('item', '{"id": 4}', reason => 'test');
:mark erased \gset
SELECT * FROM try(:'bad', :'lossy');
SELECT id, size, secret, number, serial_number > 0 AS numbered, filled FROM item ORDER BY id;

-- What cannot be reverted.
\set VERBOSITY sqlstate
SELECT * FROM try(:'altered');
SELECT * FROM try(:'erased');
SELECT * FROM try('2001-01-01');
SELECT * FROM try(NULL);
SELECT * FROM relata.revert(NULL);
SELECT * FROM relata.revert('{}', on_conflict => 'force');
SELECT * FROM relata.revert('{}', keep_columns => '{misspelt}');
SELECT * FROM relata.revert(ARRAY[:'bad']::timestamptz[], keep_columns => '{valid_to}');
SET relata.system_time = :'bad';
SELECT * FROM try(:'bad');
RESET relata.system_time;
\set VERBOSITY default
DROP TABLE item;
SELECT * FROM try(:'bad');

-- The caller's rights and policies.
CREATE ROLE regress_revert_tenant;
CREATE TABLE doc (id int PRIMARY KEY, tenant text, body text, locked bool DEFAULT false);
SELECT relata.adopt('doc');
ALTER TABLE doc ENABLE ROW LEVEL SECURITY;
CREATE POLICY sees ON doc USING (tenant = 'mine');
CREATE POLICY edits ON doc AS RESTRICTIVE FOR UPDATE USING (NOT locked);
INSERT INTO doc VALUES (1, 'mine', 'a'), (2, 'theirs', 'a'), (3, 'theirs', 'a'), (4, 'mine', 'a');
UPDATE doc SET body = 'b' WHERE id IN (1, 2);
:mark mixed \gset
UPDATE doc SET tenant = 'mine' WHERE id = 3;
:mark moved \gset
UPDATE doc SET body = 'c', locked = true WHERE id = 4;
:mark locked \gset
UPDATE doc SET body = 'd' WHERE id = 1;
:mark own \gset
SET ROLE regress_revert_tenant;
\set VERBOSITY sqlstate
SELECT * FROM try(:'own');
SELECT * FROM try('2001-01-01');
RESET ROLE;
GRANT SELECT, UPDATE (locked) ON doc TO regress_revert_tenant;
SET ROLE regress_revert_tenant;
SELECT * FROM try(:'own');
\set VERBOSITY default
RESET ROLE;
GRANT UPDATE (body) ON doc TO regress_revert_tenant;
SET ROLE regress_revert_tenant;
SELECT * FROM try(:'own', :'locked', :'moved', :'mixed');
RESET ROLE;
SELECT * FROM doc ORDER BY id;
-- Privileges on the user's columns are enough in a table that has relata's.
GRANT SELECT, UPDATE (cents) ON invoice TO regress_revert_tenant;
UPDATE invoice SET cents = 0 WHERE id = 1;
SET ROLE regress_revert_tenant;
SELECT * FROM try(relata.last_commit_time());
RESET ROLE;
DROP OWNED BY regress_revert_tenant;
DROP ROLE regress_revert_tenant;

-- More rows than one query reads, and than fit in work_mem.
SET work_mem = '64kB';
CREATE TABLE many (id int PRIMARY KEY, body text) USING relata;
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO many SELECT i, repeat('x', 100) FROM generate_series(1, 2400) i;
BEGIN;
DELETE FROM many WHERE id % 4 = 0;
UPDATE many SET body = 'y' WHERE id % 4 = 1;
COMMIT;
SELECT action, count(*) FROM relata.revert(ARRAY[relata.last_commit_time()]) GROUP BY 1 ORDER BY 1;
SELECT count(*), count(DISTINCT body) FROM many WHERE system_to = 'infinity';
RESET work_mem;

-- Its cost follows the commit, and not the tables.
CREATE TABLE leaf (id int PRIMARY KEY, many int REFERENCES many);
INSERT INTO leaf SELECT i, i FROM generate_series(1, 2400) i;
SELECT relata.adopt('leaf');
ANALYZE leaf, many;
RESET debug_discard_caches;
DELETE FROM leaf WHERE id = 7;
CREATE VIEW reading_so_far AS
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS rows_read
    FROM pg_class WHERE relname ~ '^(leaf|many)';
BEGIN;
TABLE reading_so_far \gset
SELECT action FROM relata.revert(ARRAY[relata.last_commit_time()]);
SELECT rows_read - :rows_read < 2400 AS few FROM reading_so_far;
COMMIT;

SELECT count(*) FROM relata.wait_stable();
SELECT * FROM relata.verify();
