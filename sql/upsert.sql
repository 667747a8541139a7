-- relata.upsert() writes a table of corrections, and only where something differs.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE rate (sku varchar(5), price numeric(6, 2), note json DEFAULT '"new"', valid_from timestamptz, valid_to timestamptz,
                   PRIMARY KEY (sku, valid_from)) USING relata;
CREATE VIEW believed AS
SELECT sku, price, note, valid_from::date AS since, valid_to::date AS until, relata.is_live(r) AS live
FROM rate r WHERE system_to = 'infinity' ORDER BY 1, 4;
INSERT INTO rate VALUES ('tea', 1, '"a"', '2020-01-01', '2021-01-01'), ('tea', 2, '"b"', '2022-01-01', NULL),
                        ('rum', 3, '"c"', '2020-01-01', '2021-01-01'), ('gin', 4, '"d"', '2020-01-01', '2021-01-01');
DELETE FROM rate WHERE sku = 'rum';

-- Columns that the source lacks keep their values, or take their defaults in a gap.
CREATE TABLE fix (sku text, price text, valid_from date, valid_to date);
INSERT INTO fix VALUES ('tea', '5', '2020-02-01', '2020-03-01'), ('tea', '1', '2020-03-01', '2020-04-01'),
                       ('tea', NULL, '2020-05-01', '2020-06-01'), ('tea', '2.0', '2020-12-01', '2023-01-01'),
                       ('rum', '6', '2020-07-01', '2021-07-01'), ('ale', '7', '2020-01-01', NULL);
SELECT * FROM relata.upsert('rate', 'fix');
TABLE believed;
SELECT count(*) AS versions FROM rate \gset
SELECT * FROM relata.upsert('rate', 'fix');
SELECT count(*) - :versions AS new_versions FROM rate;

-- The source may be the whole truth.
SELECT * FROM relata.upsert('rate', 'fix', delete_missing => true);
TABLE believed;

-- With no period, from now on.  With no values, only gaps are filled.
CREATE VIEW today AS SELECT 'ale' AS sku, '{}'::json AS note;
SELECT * FROM relata.upsert('rate', 'today');
SELECT price, note, valid_to = 'infinity' AS open FROM ONLY rate WHERE sku = 'ale' ORDER BY valid_from;
CREATE VIEW ever AS SELECT 'rum' AS sku, '-infinity' AS valid_from;
SELECT * FROM relata.upsert('rate', 'ever');

-- A relata table as the source means its live rows.  A key may be valid_from alone.
CREATE TABLE copy (sku text, price numeric, note json, PRIMARY KEY (sku, valid_from)) PARTITION BY LIST (sku) USING relata;
CREATE TABLE copy_all PARTITION OF copy DEFAULT;
SELECT inserted = (SELECT count(*) FROM ONLY rate) AS copied FROM relata.upsert('copy', 'rate');
CREATE TABLE vat (percent int, PRIMARY KEY (valid_from)) USING relata;
CREATE TABLE new_vat AS SELECT 20 AS percent, date '2020-01-01' AS valid_from;
SELECT * FROM relata.upsert('vat', 'new_vat');
UPDATE new_vat SET percent = 21, valid_from = '2021-01-01';
SELECT * FROM relata.upsert('vat', 'new_vat');

-- What is refused.
TRUNCATE fix;
INSERT INTO fix VALUES ('tea', '5', '2020-02-01', '2020-04-01'), ('tea', '1', '2020-03-01', '2020-05-01');
SELECT relata.upsert('rate', 'fix');
UPDATE fix SET valid_to = '2020-03-01';
SELECT relata.upsert('rate', 'fix');
UPDATE fix SET sku = NULL;
SELECT relata.upsert('rate', 'fix');
DELETE FROM fix WHERE price = '1';
UPDATE fix SET sku = 'too long';
SELECT relata.upsert('rate', 'fix');
SELECT relata.upsert('rate', 'new_vat');
SELECT relata.upsert('vat', 'fix');
SELECT relata.upsert('fix', 'rate');
SELECT relata.upsert('rate', 'fix', key => 'other');
CREATE ROLE regress_upserter;
GRANT SELECT ON fix, rate TO regress_upserter;
SET ROLE regress_upserter;
SELECT relata.upsert('rate', 'fix');
RESET ROLE;
DROP OWNED BY regress_upserter;
DROP ROLE regress_upserter;
