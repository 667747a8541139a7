-- Believed rows with one key may not overlap in valid time.
SET TimeZone = 'UTC';
CREATE TABLE rate (sku int, cents int, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate (sku, cents, valid_from, valid_to)
VALUES (1, 10, '2020-01-01', '2021-01-01'), (1, 11, '2021-01-01', '2022-01-01'), (2, 20, '2020-01-01', NULL);
INSERT INTO rate (sku, valid_from, valid_to) VALUES (1, '2020-06-01', '2020-07-01');
INSERT INTO rate (sku, valid_from, valid_to) VALUES (1, '2019-01-01', '2020-01-02');
INSERT INTO rate (sku, valid_from, valid_to) VALUES (3, '2019-01-01', '2021-01-01'), (3, '2020-01-01', '2022-01-01');
COPY rate (sku, valid_from) FROM stdin;
1	2021-12-31
\.
UPDATE rate SET valid_to = '2021-02-01' WHERE cents = 10;
UPDATE rate SET sku = 1, valid_from = '2021-06-01' WHERE sku = 2;

-- A statement may pass through an overlap.
UPDATE rate SET valid_from = valid_from + interval '1 month', valid_to = valid_to + interval '1 month' WHERE sku = 1;
SELECT sku, cents, valid_from, valid_to FROM ONLY rate ORDER BY 1, 3;

-- A deleted row gives up the time that a new one states, even in the deleting transaction.
BEGIN;
DELETE FROM rate WHERE cents = 10;
INSERT INTO rate (sku, valid_from, valid_to) VALUES (1, '2020-06-01', '2020-07-01');
ROLLBACK;
DELETE FROM rate WHERE sku = 2;
INSERT INTO rate (sku, cents) VALUES (2, 21);
SELECT cents FROM rate r WHERE relata.as_of(r, '2021-01-01') AND sku = 2;

-- A key that is added later is checked, and NULLs follow the constraint.
CREATE TABLE seat (name text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO seat VALUES ('a', '2020-01-01', '2022-01-01'), ('a', '2021-01-01', NULL), (NULL, '2020-01-01', NULL), (NULL, '2021-01-01', NULL);
ALTER TABLE seat ADD UNIQUE (valid_from, name);
UPDATE seat SET valid_to = '2021-01-01' WHERE valid_to = '2022-01-01';
ALTER TABLE seat ADD UNIQUE NULLS NOT DISTINCT (valid_from, name);
ALTER TABLE seat ADD UNIQUE (valid_from, name) INITIALLY DEFERRED;
SELECT timeline_keys FROM relata.tables WHERE table_name = 'seat'::regclass;
BEGIN;
INSERT INTO seat VALUES ('a', '2023-01-01', NULL);
UPDATE seat SET valid_to = '2023-01-01' WHERE name = 'a' AND valid_from = '2021-01-01';
COMMIT;
BEGIN;
INSERT INTO seat VALUES ('a', '2024-01-01', NULL);
COMMIT;

-- Across partitions by valid time.
CREATE TABLE tariff (sku int, PRIMARY KEY (sku, valid_from)) PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE tariff_old PARTITION OF tariff FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
CREATE TABLE tariff_new PARTITION OF tariff DEFAULT;
INSERT INTO tariff (sku, valid_from, valid_to) VALUES (1, '2020-01-01', '2022-01-01');
INSERT INTO tariff (sku, valid_from) VALUES (1, '2021-06-01');

-- The key's values are shown only to those who may read them.
CREATE ROLE regress_clerk;
GRANT INSERT ON rate TO regress_clerk;
SET ROLE regress_clerk;
INSERT INTO rate (sku, valid_from, valid_to) VALUES (1, '2020-06-01', '2020-07-01');
RESET ROLE;
DROP OWNED BY regress_clerk;
DROP ROLE regress_clerk;
