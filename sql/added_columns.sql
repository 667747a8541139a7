-- A constant default shows in every earlier version, wherever that is stored.  Anything else shows NULL there.
SET client_min_messages = warning;
CREATE DOMAIN grade AS text DEFAULT 'plain' CHECK (VALUE <> '');
CREATE TYPE tier AS ENUM ('low', 'high');
CREATE TABLE member (id int PRIMARY KEY, visits int) USING relata;
INSERT INTO member SELECT i, 0 FROM generate_series(1, 4) i;
SELECT relata.wait_stable() AS earlier \gset
-- Row 1 is in a segment, 2 in history, 3 is deleted, and 4 is as it was.
UPDATE member SET visits = 1 WHERE id = 1;
SELECT relata.wait_stable() \gset
SELECT relata.compact('member') \gset
UPDATE member SET visits = 1 WHERE id = 2;
DELETE FROM member WHERE id = 3;
SELECT relata.checkpoint() AS sealed \gset
CREATE VIEW files AS SELECT array_agg(relfilenode ORDER BY oid) AS nodes FROM pg_class WHERE relname IN ('member', 'member_history');
SELECT nodes FROM files \gset
ALTER TABLE member ADD agreed boolean NOT NULL DEFAULT true, ADD level int DEFAULT 3, ALTER level SET DEFAULT 4, ADD tier tier DEFAULT 'low';
SELECT nodes = :'nodes' AS no_rewrite, (SELECT count(*) FROM relata.versions('member')) AS versions FROM files;
-- The server rewrites the table for this constant.
ALTER TABLE member ADD grade grade;
ALTER TABLE member ADD joined timestamptz DEFAULT now();
ALTER TABLE member ADD ticket serial, ADD fee numeric DEFAULT 1 + 0.5, ADD twice int GENERATED ALWAYS AS (id * 2) STORED;
ALTER TABLE member ALTER agreed SET DEFAULT false, ADD IF NOT EXISTS level int DEFAULT 9;
-- Later versions keep their own NULL, also where a whole segment has nothing else.
UPDATE member SET level = NULL;
UPDATE member SET visits = 2;
PREPARE past AS SELECT id, agreed, level, tier, grade, joined, ticket, fee, twice FROM member t WHERE relata.as_of_system(t, :'earlier') ORDER BY id;
PREPARE levels AS SELECT (SELECT count(*) FROM member t WHERE relata.all_versions(t) AND level = 3) AS three,
    (SELECT count(*) FROM member t WHERE relata.all_versions(t) AND level IS NULL) AS none,
    (SELECT count(*) FROM relata.verify(:'sealed')) + (SELECT count(*) FROM relata.verify(relata.checkpoint())) AS faults;
EXECUTE past;
EXECUTE levels;
SELECT count(*) FROM member t WHERE relata.all_versions(t) AND level IN (2, 3) AND agreed AND fee = 1.5 AND grade = 'plain';
SELECT count(*) FROM member t WHERE relata.all_versions(t) AND level > 3;
SELECT count(joined), count(ticket) FROM ONLY member;
VACUUM FULL relata_history.member_history;
EXECUTE levels;
SELECT relata.wait_stable() \gset
SELECT relata.compact('member') \gset
EXECUTE past;
EXECUTE levels;
SELECT relata.decompact('member') \gset
EXECUTE levels;
-- A version is still shown as it was written.
SELECT count(*) FROM relata.versions('member') v WHERE NOT v ? 'agreed';

-- The default is converted with the column, and one that is dropped and added again is a new one.
SELECT relata.compact('member') \gset
ALTER TABLE member ALTER level TYPE text USING 'L' || level, DROP agreed, ADD agreed text DEFAULT 'no';
SELECT DISTINCT level, agreed FROM member t WHERE relata.as_of_system(t, :'earlier');
SELECT relata.fill_defaults('member');
DROP TABLE member;
SELECT DISTINCT tier, grade FROM relata_history.member_history;
SELECT * FROM relata.verify(relata.checkpoint());

-- So too when it is partitioned, and in the transaction that wrote the versions.
CREATE TABLE stock (id int, depot int) PARTITION BY LIST (depot) USING relata;
CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1);
INSERT INTO stock VALUES (1, 1), (2, 1);
BEGIN;
DELETE FROM stock WHERE id = 1;
DROP TABLE stock_1;
ALTER TABLE stock ADD unit text DEFAULT 'kg';
COMMIT;
SELECT unit, count(*) FROM stock t WHERE relata.all_versions(t) GROUP BY 1;
SELECT * FROM relata.verify(relata.checkpoint());

-- Nor does a new expression for a generated column reach into the past.  PostgreSQL 17 added that.
CREATE TABLE box (side int, area int GENERATED ALWAYS AS (side * side) STORED) USING relata;
INSERT INTO box VALUES (2), (3);
SELECT relata.wait_stable() AS earlier \gset
UPDATE box SET side = 4 WHERE side = 2;
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 170000 THEN
        EXECUTE 'ALTER TABLE box ALTER area SET EXPRESSION AS (6 * side * side)';
        ASSERT (SELECT sum(area) FROM ONLY box) = 150;
    END IF;
END
$$;
SELECT side, area FROM box t WHERE relata.as_of_system(t, :'earlier') ORDER BY side;
SELECT * FROM relata.verify(relata.checkpoint());

-- Over segments, one statement adds a constant that names an object after one that does not.
CREATE TABLE feed (id int) USING relata;
INSERT INTO feed VALUES (1), (2);
SELECT relata.wait_stable() AS earlier \gset
DELETE FROM feed WHERE id = 2;
SELECT relata.compact('feed') > 0 AS compacted;
ALTER TABLE feed ADD tries int DEFAULT 3, ADD target regclass DEFAULT 'box';
SELECT id, tries, target FROM feed t WHERE relata.as_of_system(t, :'earlier') ORDER BY id;

-- A row that comes back gets the default, which here is cast to the column's new type.
ALTER TABLE feed ALTER tries TYPE text;
SELECT * FROM relata.restore('feed', NULL, :'earlier');
SELECT id, tries FROM ONLY feed ORDER BY id;

-- So it does whenever it has not been live with the column, whatever versions it has had since.
CREATE TABLE pass (id int, zone text, valid_from timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO pass SELECT g, '0' || g, '2020-01-01' FROM generate_series(1, 4) g;
SELECT relata.wait_stable() AS earlier \gset
DELETE FROM pass WHERE id <= 2;
BEGIN;
DELETE FROM pass WHERE id = 3;
ALTER TABLE pass ADD token uuid DEFAULT gen_random_uuid();
COMMIT;
UPDATE pass SET zone = '9' WHERE id = 2 AND relata.portion('2020-02-01', '2020-03-01');
UPDATE pass SET token = NULL WHERE id = 4;
DELETE FROM pass WHERE id = 4;
ALTER TABLE pass ALTER zone TYPE int USING zone::int;
SELECT FROM relata.restore('pass', NULL, :'earlier');
SELECT id, token IS NOT NULL AS has_token FROM ONLY pass ORDER BY id;
BEGIN;
DELETE FROM pass WHERE id = 1;
ALTER TABLE pass ADD number serial;
SELECT FROM relata.restore('pass', NULL, :'earlier');
SELECT count(number) FROM ONLY pass;
COMMIT;
SELECT * FROM relata.verify(relata.checkpoint());
