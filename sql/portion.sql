-- UPDATE and DELETE of a portion of valid time.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE rate (sku int, cents int CHECK (cents > 0), valid_from timestamptz, valid_to timestamptz,
                   PRIMARY KEY (sku, valid_from)) USING relata;
CREATE VIEW believed AS
SELECT sku, cents, valid_from::date AS since, valid_to::date AS until, relata.is_live(r) AS live
FROM rate r WHERE system_to = 'infinity' ORDER BY 1, 3;
INSERT INTO rate VALUES (1, 10, '2020-01-01', '2021-01-01'), (2, 20, '2020-01-01', NULL);
SELECT _row_id AS first_id FROM rate WHERE sku = 1 \gset

-- The changed piece keeps the row id, and the old version is closed whole.
UPDATE rate SET cents = cents + 1 WHERE sku = 1 AND relata.portion('2020-03-01', '2020-06-01')
RETURNING cents, valid_from::date, valid_to::date;
SELECT cents, valid_from::date, valid_to::date, _row_id = :first_id AS same_row, system_to = 'infinity' AS believed
FROM rate WHERE sku = 1 ORDER BY system_from, valid_from;

-- A deleted portion leaves no successor.  NULL is an open end.
DELETE FROM rate WHERE sku = 1 AND relata.portion('2020-05-01', '2020-08-01') RETURNING cents;
DELETE FROM rate WHERE sku = 2 AND relata.portion(to_time => '2020-02-01', from_time => NULL);
PREPARE raise(int, timestamptz, timestamptz) AS UPDATE rate SET cents = cents * 2 WHERE sku = $1 AND relata.portion($2, $3);
SET plan_cache_mode = force_generic_plan;
EXECUTE raise(2, '2022-01-01', NULL);
EXECUTE raise(2, '2000-01-01', '2020-02-01');
EXECUTE raise(3, '2022-01-01', '2022-01-01');
RESET plan_cache_mode;
TABLE believed;

-- The dialect, and a portion write in WITH.
SELECT relata.query($$UPDATE rate FOR PORTION OF VALID_TIME FROM $1::date TO '2020-02-01' SET cents = 7 WHERE sku = 1 RETURNING cents$$, '2020-01-15'::date);
WITH gone AS (DELETE FROM rate WHERE sku = 1 AND relata.portion(NULL, '2020-04-01') RETURNING cents) SELECT sum(cents) FROM gone;

-- A join may give a row many portions, but an UPDATE's must not overlap.
CREATE TABLE change (sku int, cents int, since date, until date);
INSERT INTO change VALUES (2, 23, '2021-03-01', '2021-04-01'), (2, 21, '2021-01-01', '2021-02-01'), (2, 22, '2021-02-01', '2021-02-15');
UPDATE rate r SET cents = c.cents FROM change c WHERE c.sku = r.sku AND relata.portion(c.since, c.until) RETURNING r.cents, c.since;
UPDATE rate SET cents = n FROM generate_series(1, 2) n WHERE sku = 2 AND relata.portion(date '2023-01-01' + n, '2024-01-01');
DELETE FROM rate USING generate_series(1, 2) n WHERE sku = 2 AND relata.portion(date '2023-01-01' + n, date '2024-01-01' - n);
TABLE believed;

-- A volatile bound is computed once.
CREATE SEQUENCE day;
UPDATE rate SET cents = 50 WHERE sku = 2 AND relata.portion(date '2030-01-01' + nextval('day')::int, NULL) RETURNING valid_from::date;
SELECT currval('day');

-- A row that DELETE has ended can be corrected, and its pieces stay ended.
DELETE FROM rate WHERE relata.portion(NULL, NULL);
INSERT INTO rate VALUES (3, 30, '2020-01-01', '2021-01-01');
DELETE FROM rate;
SELECT relata.wait_stable() AS before \gset
UPDATE ONLY rate SET cents = 1 WHERE relata.portion(NULL, NULL) RETURNING cents;
UPDATE rate SET cents = 1 WHERE relata.is_live(rate) AND relata.portion(NULL, NULL) RETURNING cents;
UPDATE rate SET cents = 31 WHERE sku = 3 AND relata.portion('2020-03-01', '2020-06-01') RETURNING cents, relata.is_live(rate);
\set VERBOSITY terse
UPDATE rate SET cents = 0 WHERE relata.portion('2020-03-01', '2020-06-01');
\set VERBOSITY default
UPDATE rate SET sku = 4 WHERE relata.portion('2020-03-01', '2020-06-01');
DELETE FROM rate WHERE relata.portion('2020-10-01', NULL);
TABLE believed;
SELECT cents, valid_from::date, valid_to::date FROM rate r WHERE relata.as_of_system(r, :'before');

-- So can one that the same transaction ended.  States that no one saw leave no version.
INSERT INTO rate VALUES (4, 40, '2020-01-01', '2021-01-01');
BEGIN;
DELETE FROM rate WHERE sku = 4;
UPDATE rate SET cents = 41 WHERE sku = 4 AND relata.portion('2020-03-01', NULL);
SAVEPOINT s;
DELETE FROM rate WHERE sku = 4 AND relata.portion(NULL, NULL);
ROLLBACK TO s;
UPDATE rate r SET cents = c.cents FROM change c WHERE r.sku = 4 AND relata.portion(c.since - 200, c.until - 200);
COMMIT;
SELECT cents, valid_from::date, valid_to::date, system_to = 'infinity' AS believed, system_from = relata.last_commit_time() AS just_now
FROM rate WHERE sku = 4 ORDER BY system_from, valid_from;

-- A piece is a new row, but not a new fact: deleted at once, it is still believed for its time.
INSERT INTO rate VALUES (5, 50, '2020-01-01', '2021-01-01');
BEGIN;
INSERT INTO rate VALUES (6, 60, '2020-01-01', '2021-01-01');
UPDATE rate SET cents = cents + 1 WHERE sku >= 5 AND relata.portion('2020-03-01', '2020-06-01');
DELETE FROM rate WHERE sku >= 5;
COMMIT;
SELECT * FROM believed WHERE sku >= 5;

-- What is refused.
UPDATE rate SET cents = 1 WHERE relata.portion('2021-01-01', '2020-01-01');
UPDATE rate SET valid_to = '2030-01-01' WHERE relata.portion(NULL, NULL);
UPDATE rate SET cents = 1 WHERE relata.portion(NULL, NULL) AND relata.portion(NULL, NULL);
UPDATE change SET cents = 1 WHERE relata.portion(NULL, NULL);
UPDATE rate SET cents = 1 WHERE relata.portion(valid_from + random() * interval '1 day', NULL);
SELECT count(*) FROM rate WHERE relata.portion(NULL, NULL);
CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
INSERT INTO person (id, name, valid_from) VALUES (1, 'a', '2020-01-01');
UPDATE person SET name = 'b' WHERE relata.portion('2021-01-01', NULL);

-- Under a plain key, a join finds the ended row as well as the live one.
DELETE FROM person;
INSERT INTO person (id, name) VALUES (1, 'b');
WITH changed AS (UPDATE person p SET name = upper(name) FROM (VALUES (1), (2)) v (id) WHERE p.id = v.id AND relata.portion(NULL, NULL) RETURNING name)
SELECT name FROM changed ORDER BY 1;

-- The pieces keep an always-identity key and long values.  Generated columns follow the period.
CREATE TABLE lease (id int GENERATED ALWAYS AS IDENTITY, gone int, rent int, terms text, valid_from timestamptz, valid_to timestamptz,
                    yearly int GENERATED ALWAYS AS (rent * 12) STORED, span interval GENERATED ALWAYS AS (valid_to - valid_from) STORED,
                    PRIMARY KEY (id, valid_from)) USING relata;
ALTER TABLE lease DROP gone;
INSERT INTO lease (rent, terms, valid_from, valid_to) SELECT 100, string_agg(md5(n::text), ''), '2020-01-01', '2020-01-31' FROM generate_series(1, 1000) n;
UPDATE lease SET rent = 200 WHERE relata.portion('2020-01-11', '2020-01-16');
DELETE FROM lease WHERE valid_from = '2020-01-16';
UPDATE lease SET rent = 300 WHERE relata.portion('2020-01-21', NULL);
VACUUM lease;
SELECT id, rent, yearly, span, length(terms), system_to = 'infinity' AS believed FROM lease ORDER BY system_from, valid_from;

-- Pieces go to their own partitions, whose columns may be in another order.
CREATE TABLE tariff (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from))
PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE tariff_old PARTITION OF tariff FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
CREATE TABLE tariff_new (valid_to timestamptz, valid_from timestamptz NOT NULL, cents int, sku int NOT NULL);
ALTER TABLE tariff ATTACH PARTITION tariff_new FOR VALUES FROM ('2021-01-01') TO (MAXVALUE);
INSERT INTO tariff VALUES (1, 10, '2020-01-01', '2024-01-01'), (2, 20, '2020-01-01', '2024-01-01');
\set VERBOSITY terse
UPDATE tariff_old SET cents = 11 WHERE sku = 1 AND relata.portion('2020-06-01', '2022-01-01');
\set VERBOSITY default
DELETE FROM tariff WHERE sku = 2;
UPDATE tariff SET cents = cents + 1 WHERE relata.portion('2021-06-01', '2022-01-01') RETURNING sku, cents;
UPDATE tariff t SET cents = c.cents FROM change c WHERE relata.portion(c.since, c.until);
DELETE FROM tariff WHERE relata.portion('2022-06-01', '2023-01-01');
UPDATE tariff SET cents = 1 WHERE false AND relata.portion(NULL, NULL);
SELECT sku, cents, valid_from::date, valid_to::date FROM tariff WHERE system_to = 'infinity' ORDER BY 1, 3;
SELECT count(*) FROM ONLY tariff_new;

-- Compaction takes only closed versions, so an ended row stays in reach, and still holds its key.
DELETE FROM rate WHERE relata.portion(NULL, NULL);
INSERT INTO rate VALUES (7, 70, '2020-01-01', '2021-01-01');
DELETE FROM rate;
SELECT relata.wait_stable() \gset
SELECT relata.compact('rate') > 0 AS compacted, relata.compact('tariff') > 0 AS partitioned;
UPDATE rate SET cents = 72 WHERE sku = 7 AND relata.portion('2020-06-01', '2020-07-01');
TABLE believed;
SELECT relata.query($$DELETE FROM tariff FOR PORTION OF VALID_TIME FROM '2020-01-01' TO '2023-06-01' WHERE sku = 2$$);
SELECT cents, valid_from::date, valid_to::date FROM tariff WHERE sku = 2 AND system_to = 'infinity';

-- A constraint says nothing of the rows that ended before it was added.
CREATE TABLE fee (sku int, cents int) USING relata;
INSERT INTO fee VALUES (1, NULL), (2, -20);
DELETE FROM fee;
ALTER TABLE fee ALTER cents SET NOT NULL, ADD CHECK (cents > 0);
SET constraint_exclusion = on;
UPDATE fee SET cents = 20 WHERE cents < 0 AND relata.portion(NULL, NULL) RETURNING sku;
DELETE FROM fee WHERE cents IS NOT NULL AND relata.portion(NULL, NULL) RETURNING sku;
UPDATE fee SET cents = 10 WHERE cents IS NULL AND relata.portion(NULL, NULL) RETURNING sku;
