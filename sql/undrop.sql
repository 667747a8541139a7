-- relata.undrop() puts a retired table back in service, with its last rows and its past.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\set SHOW_CONTEXT never
CREATE ROLE regress_undrop_owner;
CREATE ROLE regress_undrop_reader;
CREATE SCHEMA shop AUTHORIZATION regress_undrop_owner;
GRANT USAGE ON SCHEMA shop TO PUBLIC;
SET search_path = shop;
SET ROLE regress_undrop_owner;
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION shape(t regclass) RETURNS TABLE (name name, type text, more text) LANGUAGE sql AS $$
    SELECT attname, format_type(atttypid, atttypmod), concat_ws(' ',
        nullif(attcollation, 100)::regcollation::text, CASE WHEN attnotnull THEN 'not null' END,
        nullif(attidentity::text || attgenerated::text, ''), pg_get_expr(adbin, t))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (t, attnum)
    WHERE attrelid = t AND attnum > 0 AND NOT attisdropped ORDER BY attnum
$$;

CREATE TABLE customer (
    id int GENERATED ALWAYS AS IDENTITY (INCREMENT 10 CYCLE) PRIMARY KEY,
    name text COLLATE "C" NOT NULL, email varchar(20) UNIQUE, mood mood DEFAULT 'calm',
    visits positive CHECK (visits < 100), twice int GENERATED ALWAYS AS (2 * visits) STORED,
    gone text, ticket serial);
SELECT relata.adopt('customer') \gset
CREATE INDEX ON customer (lower(name));
ALTER TABLE customer SET (fillfactor = 80), REPLICA IDENTITY FULL;
COMMENT ON COLUMN customer.name IS 'in full';
CREATE TABLE invoice (customer int REFERENCES customer);
CREATE VIEW names AS SELECT name FROM customer;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY calm ON customer USING (mood = 'calm');
GRANT SELECT ON customer TO regress_undrop_reader;
INSERT INTO customer (name, email, visits) VALUES ('Ann', 'a@x', 1), ('Bob', 'b@x', 2), ('Cy', 'c@x', 3);
SELECT relata.wait_stable() AS early \gset
UPDATE customer SET mood = 'cross' WHERE id = 11;
DELETE FROM customer WHERE id = 21;
ALTER TABLE customer DROP gone, ALTER email TYPE text;
SELECT relata.wait_stable(), relata.compact('customer') \gset
CREATE TABLE was AS SELECT c.id, relata.row_id(c), relata.valid_from(c) FROM customer c;
CREATE TABLE old_shape AS SELECT * FROM shape('customer');
SELECT relata.open_tail('customer') AS cursor \gset
DROP TABLE customer CASCADE;
SELECT relata.wait_stable() AS dropped, relata.compact(relata.find('customer')) \gset

-- It is for its owner, and comes back for that role alone.
SET ROLE regress_undrop_reader;
SELECT relata.undrop(relata.find('customer'));
SET ROLE regress_undrop_owner;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_undrop_reader;
RESET ROLE;
SELECT relata.undrop(relata.find('customer'));
SET ROLE regress_undrop_owner;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM regress_undrop_reader;
SELECT relname, relowner::regrole, relrowsecurity,
    has_any_column_privilege('regress_undrop_reader', oid, 'SELECT, INSERT') AS shared
FROM pg_class WHERE relname IN ('customer', 'customer_history') ORDER BY 1;
(TABLE old_shape EXCEPT SELECT * FROM shape('customer'))
UNION ALL (SELECT * FROM shape('customer') EXCEPT TABLE old_shape);
SELECT c.*, (c.id, relata.row_id(c), relata.valid_from(c)) IN (TABLE was) AS same_row
FROM customer c ORDER BY id;
SELECT id, mood FROM customer c WHERE relata.as_of_system(c, :'early') ORDER BY id;
SELECT count(*) FROM customer c WHERE relata.as_of_system(c, :'dropped');
INSERT INTO customer (name, email) VALUES ('Di', 'd@x') RETURNING id, mood, ticket;
SELECT increment_by, cycle FROM pg_sequences WHERE sequencename = 'customer_id_seq';
INSERT INTO customer (name, email) VALUES ('Ed', 'd@x');
SELECT relata.wait_stable() \gset
SELECT event ->> 'op' AS op, event #>> '{after, name}' AS name, event #>> '{provenance, method}' AS method
FROM relata.changes(:'cursor') WHERE event ->> 'op' NOT IN ('begin', 'commit');
SELECT relata.undrop('customer');
SELECT count(*) FROM relata.retired_tables;

-- A timeline with relata's columns, its options, and a name that has been taken.
CREATE TABLE rate (sku text, valid_from timestamptz, valid_to timestamptz, mood mood,
    secret text NOT NULL, PRIMARY KEY (sku, valid_from)) PARTITION BY LIST (sku) USING relata;
CREATE TABLE rate_all PARTITION OF rate DEFAULT;
SELECT relata.configure('rate', skip_unchanged => true) \gset
INSERT INTO rate VALUES ('tea', '2024-01-01', NULL, 'calm', 's'), ('rum', '2024-01-01', NULL, 'calm', 's');
UPDATE rate SET mood = 'cross' WHERE sku = 'tea' AND relata.portion('2024-06-01', NULL);
BEGIN;
DELETE FROM rate WHERE sku = 'rum';
DROP TABLE rate;
SAVEPOINT dropped;
SELECT relata.undrop(relata.find('rate'));
ROLLBACK TO dropped;
COMMIT;
RESET ROLE;
SELECT count(*) FROM relata.forget_columns(relata.find('rate'), '{secret}', reason => 'test');
SET ROLE regress_undrop_owner;
CREATE TABLE rate (other int);
SELECT relata.undrop(relata.find('rate'));
SELECT relata.undrop(relata.find('rate'), name => 'elsewhere.shop.old_rate');
-- The type has lost a value that history has.
ALTER TABLE customer DROP mood;
ALTER TYPE mood RENAME VALUE 'cross' TO 'angry';
SELECT relata.undrop(relata.find('rate'), name => 'old_rate');
SELECT * FROM shape('old_rate');
SELECT sku, valid_from::date, mood, secret, relata.is_live(r)
FROM old_rate r WHERE system_to = 'infinity' ORDER BY 1, 2;
SELECT history, reads, skip_unchanged FROM relata.tables WHERE table_name = 'old_rate'::regclass;
\set VERBOSITY terse
INSERT INTO old_rate VALUES ('tea', '2024-02-01', NULL);
\set VERBOSITY default

-- A period of its own, no key, an excluded column, and a drop in the commit that brought it back.
CREATE TABLE lease (flat int, during daterange, system_from text, seen int NOT NULL DEFAULT 1);
SELECT relata.adopt('lease', period => '{during}', exclude_columns => '{seen}') \gset
INSERT INTO lease VALUES (1, '[2024-01-01,)', 'x'), (1, '[2024-01-01,)', 'x');
ALTER TABLE lease DROP system_from;
SET client_min_messages = warning;
DROP TABLE lease;
BEGIN;
SELECT relata.undrop(relata.find('lease'));
DROP TABLE lease;
COMMIT;
RESET client_min_messages;
SELECT relata.undrop(relata.find('lease'));
SET client_min_messages = warning;
SELECT * FROM lease l WHERE relata.as_of(l, '2024-05-01');
UPDATE lease SET seen = 2;
UPDATE lease SET flat = 2;
SELECT flat, count(*) FROM lease l WHERE relata.all_versions(l) GROUP BY 1 ORDER BY 1;

-- A released table has its rows still.
SELECT relata.release('lease') \gset
SELECT relata.undrop(relata.find('lease'), name => 'again');

-- Whoever is handed a history gets none of its old owner's code.
CREATE TABLE trap (n positive DEFAULT 1, twice int GENERATED ALWAYS AS (2 * n) STORED) USING relata;
INSERT INTO trap VALUES (4);
RESET ROLE;
CREATE SCHEMA elsewhere;
DROP OWNED BY regress_undrop_owner, regress_undrop_reader CASCADE;
RESET client_min_messages;
SELECT relata.undrop(relata.find('shop.trap'));
SELECT relata.undrop(relata.find('shop.trap'), name => 'elsewhere.trap');
SELECT n, twice FROM elsewhere.trap t WHERE relata.as_of_current(t);
SELECT relata.undrop(relata.find('shop.nothing'));

SELECT relata.wait_stable() \gset
SELECT * FROM relata.verify();
DROP ROLE regress_undrop_owner, regress_undrop_reader;
