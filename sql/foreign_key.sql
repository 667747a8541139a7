-- A live child's period must be covered by live parents.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE contract (id int, terms text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE charge (what text, contract bigint, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE VIEW charges AS
SELECT what, contract, valid_from::date AS since, valid_to::date AS until, relata.is_live(c) AS live
FROM charge c WHERE system_to = 'infinity' ORDER BY 1, 3;
INSERT INTO contract VALUES (1, 'a', '2020-01-01', '2021-01-01'), (1, 'b', '2021-01-01', '2022-01-01');
INSERT INTO charge VALUES ('inside', 1, '2020-03-01', '2020-04-01'), ('across', 1, '2020-12-01', '2022-02-01');

-- Rows that are there are checked.
SELECT relata.add_foreign_key('charge', '{contract}', 'contract');
UPDATE charge SET valid_to = '2021-02-01' WHERE what = 'across';
SELECT relata.add_foreign_key('charge', '{contract}', 'contract');
TABLE relata.foreign_keys;

-- The child's side.
INSERT INTO charge VALUES ('early', 1, '2019-12-01', '2020-02-01');
UPDATE charge SET contract = 2 WHERE relata.portion('2021-01-15', NULL);
INSERT INTO charge VALUES ('none', NULL, '2000-01-01', '2001-01-01');

-- The parent's side: deleting or shortening the first period is refused, unless each charge stays covered.
DELETE FROM contract WHERE terms = 'a';
UPDATE contract SET valid_to = '2020-12-15' WHERE terms = 'a';
DELETE FROM contract WHERE relata.portion('2020-03-15', '2020-06-01');
UPDATE contract SET id = 2 WHERE terms = 'b';
TRUNCATE contract;
DROP TABLE contract;
UPDATE contract SET valid_from = '2020-02-01' WHERE terms = 'a';
UPDATE contract SET valid_to = CASE terms WHEN 'a' THEN '2020-12-15' ELSE valid_to END, valid_from = CASE terms WHEN 'b' THEN '2020-12-15' ELSE valid_from END;
UPDATE contract SET terms = 'c' WHERE relata.portion('2020-03-15', '2021-01-15');
DELETE FROM contract WHERE relata.portion('2020-06-01', '2020-07-01');

-- It follows renames.
ALTER TABLE charge RENAME contract TO contract_id;
ALTER TABLE contract RENAME id TO number;
INSERT INTO charge VALUES ('gap', 1, '2020-05-01', '2020-08-01');
SELECT relata.drop_foreign_key('charge', 'charge_contract_fkey');
SELECT count(*) AS triggers FROM pg_trigger WHERE tgrelid IN ('charge'::regclass, 'contract'::regclass);

-- Deferred, it is checked at commit.
SELECT relata.add_foreign_key('charge', '{contract_id}', 'contract', '{number}', name => 'later', deferred => true);
BEGIN;
INSERT INTO charge VALUES ('first', 3, '2020-01-01', '2021-01-01');
INSERT INTO contract VALUES (3, 'x', '2020-01-01', '2021-01-01');
COMMIT;
BEGIN;
INSERT INTO charge VALUES ('orphan', 4, '2020-01-01', '2021-01-01');
UPDATE charge SET what = 'still an orphan' WHERE contract_id = 4;
COMMIT;
SELECT relata.drop_foreign_key('charge', 'later');

-- A cascade takes from children just what the parent lost, and in the same way.
SELECT relata.add_foreign_key('charge', '{contract_id}', 'contract', on_delete => 'CASCADE', on_update => 'cascade');
DELETE FROM contract WHERE number = 3 AND relata.portion('2020-03-01', '2020-04-01');
UPDATE contract SET valid_to = '2020-12-01' WHERE number = 3 AND valid_to = '2021-01-01';
UPDATE contract SET number = 4 WHERE number = 3 AND relata.portion('2020-06-01', '2020-07-01');
DELETE FROM contract WHERE number = 1 AND terms = 'c';
TABLE charges;
UPDATE contract SET number = number + 10;
SELECT what, contract_id, valid_from::date, valid_to::date FROM ONLY charge ORDER BY 1, 3;

-- Checks and cascades pass rights and policies, but errors show no more than the user may read.
CREATE ROLE regress_biller;
GRANT INSERT ON charge TO regress_biller;
GRANT SELECT, DELETE ON contract TO regress_biller;
ALTER TABLE charge ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON charge FOR INSERT WITH CHECK (true);
CREATE TABLE own (id int) USING relata;
ALTER TABLE own OWNER TO regress_biller;
SET ROLE regress_biller;
INSERT INTO charge VALUES ('blind', 14, '2020-06-01', '2020-08-01');
DELETE FROM contract WHERE number = 14;
SELECT relata.add_foreign_key('own', '{id}', 'contract');
SELECT relata.drop_foreign_key('charge', 'charge_contract_id_fkey');
RESET ROLE;
SELECT count(*) FROM ONLY charge WHERE contract_id = 14;
GRANT REFERENCES ON contract TO regress_biller;
SET ROLE regress_biller;
SELECT relata.add_foreign_key('own', '{id}', 'contract');
RESET ROLE;
DROP OWNED BY regress_biller;
DROP ROLE regress_biller;
TRUNCATE charge, contract;
DROP TABLE contract CASCADE;
INSERT INTO charge VALUES ('free', 99, '2020-01-01', NULL);

-- A table may refer to itself.
CREATE TABLE unit (id int, boss int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
SELECT relata.add_foreign_key('unit', '{boss}', 'unit', on_delete => 'cascade');
INSERT INTO unit VALUES (3, 2, '2020-01-01', NULL), (2, 1, '2020-01-01', NULL), (1, NULL, '2020-01-01', NULL);
DELETE FROM unit WHERE id = 1 AND relata.portion('2021-01-01', '2022-01-01');
SELECT id, valid_from::date, valid_to::date FROM ONLY unit ORDER BY 1, 2;

-- Partitions, and a key of two columns in another order.
CREATE TABLE site (land text, code int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (land, code, valid_from))
PARTITION BY LIST (land) USING relata;
CREATE TABLE visit (code int, land varchar(2), valid_from timestamptz, valid_to timestamptz) PARTITION BY LIST (land) USING relata;
SELECT relata.add_foreign_key('visit', '{code,land}', 'site', '{code,land}', on_update => 'cascade');
CREATE TABLE site_fr PARTITION OF site FOR VALUES IN ('fr');
CREATE TABLE site_de PARTITION OF site FOR VALUES IN ('de');
CREATE TABLE visit_eu PARTITION OF visit FOR VALUES IN ('fr', 'de');
INSERT INTO site VALUES ('fr', 1, '2020-01-01', NULL);
INSERT INTO visit VALUES (1, 'fr', '2020-01-01', '2022-01-01');
UPDATE site SET land = 'de' WHERE relata.portion('2021-01-01', NULL);
SELECT code, land, valid_from::date, valid_to::date FROM ONLY visit_eu ORDER BY 3;
\set VERBOSITY terse
DELETE FROM site_de;
TRUNCATE site_de;
DROP TABLE site_de;
ALTER TABLE site DETACH PARTITION site_de;
CREATE TABLE visit_us AS SELECT 1 AS code, 'us'::varchar(2) AS land;
ALTER TABLE visit ATTACH PARTITION visit_us FOR VALUES IN ('us');
\set VERBOSITY default

-- What cannot be a key.
SELECT relata.add_foreign_key('charge', '{what}', 'unit');
SELECT relata.add_foreign_key('unit', '{boss}', 'charge');
SELECT relata.add_foreign_key('unit', '{boss}', 'site');
SELECT relata.add_foreign_key('unit', '{boss,valid_from}', 'unit');
SELECT relata.add_foreign_key('unit', '{boss}', 'unit', on_delete => 'set null');
SELECT relata.drop_foreign_key('unit', 'other');
