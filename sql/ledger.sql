-- Whatever is done to a table through relata, earlier checkpoints still verify.
CREATE TABLE saved (number serial, checkpoint text);
CREATE FUNCTION faults() RETURNS TABLE (table_name text, fault text, detail text) LANGUAGE sql AS $$
    INSERT INTO saved (checkpoint) VALUES (relata.checkpoint());
    SELECT DISTINCT v.table_name, v.fault, v.detail FROM saved s, relata.verify(s.checkpoint) v;
$$;
CREATE FUNCTION ref_of("table" regclass, row_id bigint, system_from timestamptz) RETURNS text LANGUAGE sql AS $$
    SELECT encode(substr(relata_internal.derivation(table_id, row_id, system_from), 2), 'hex') FROM relata.tables WHERE table_name = "table";
$$;

-- An empty ledger has the root that RFC 9162 gives an empty tree.
SELECT (string_to_array(relata.checkpoint(), E'\n'))[1:4];
SELECT * FROM faults();

CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TYPE place AS (name text, height float8, visited timestamptz[]);
CREATE DOMAIN cents AS int CHECK (VALUE >= 0);
CREATE TABLE item (
    id int PRIMARY KEY, name varchar(20), price cents, weight float8, amount numeric, cash money, born date, seen timestamptz,
    span interval, raw bytea, doc jsonb, page xml, moods mood[], home place, during tstzrange, large text) USING relata;
INSERT INTO item
SELECT i, 'item ' || i, i, i / 7.0, i / 3.0, i, '2001-02-03', '2001-02-03 04:05:06+07', '1 year -2 days 03:00', '\x00ff', '{"a": [1.50]}',
    '<a/>', '{calm,NULL}', ROW('here', 0.1, '{2001-02-03}')::place, '[2001-02-03,)', (SELECT string_agg(md5(j::text), '') FROM generate_series(1, 3000) j)
FROM generate_series(1, 5) i;
UPDATE item SET price = 10 WHERE id <= 2;
DELETE FROM item WHERE id = 3;
SELECT * FROM faults();
SELECT sealed_commits, pending_commits, oldest_pending, lag FROM relata.ledger_status();

-- No setting changes the bytes that are hashed.
BEGIN;
SET LOCAL TimeZone = 'Asia/Kolkata';
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL extra_float_digits = -5;
SET LOCAL bytea_output = 'escape';
SET LOCAL relata.system_time = '2001-01-01';
SELECT * FROM relata.verify();
COMMIT;

-- Nor does a change of shape.
ALTER TABLE item ADD note text DEFAULT 'none', ADD key bytea DEFAULT '\x01', ADD empty int;
SELECT * FROM faults();
UPDATE item SET note = 'some' WHERE id = 1;
DELETE FROM item WHERE id = 4;
ALTER TABLE item RENAME name TO title;
ALTER TABLE item ALTER title TYPE text;
ALTER TABLE item RENAME TO article;
SELECT * FROM faults();

ALTER TABLE article ALTER price TYPE bigint USING price * 100, DROP moods, ALTER home TYPE text;
ALTER TABLE article ADD serial_number serial, DROP note;
DROP TYPE mood, place;
SELECT * FROM faults();

-- A transaction's own writes are not yet history, and a checkpoint can be rolled back.
BEGIN;
UPDATE article SET price = 11;
INSERT INTO article (id) VALUES (6);
SELECT * FROM faults();
SELECT relata.prove(ref_of('article', _row_id, system_from)) FROM ONLY article WHERE id = 6;
ROLLBACK;
UPDATE article SET price = 12;
BEGIN READ ONLY;
SELECT relata.checkpoint() AS in_memory \gset
COMMIT;
SELECT relata.checkpoint() = :'in_memory' AS same;

-- Imports, adoption and partitions.
CREATE TABLE rate (id int PRIMARY KEY, value int) USING relata;
CREATE TABLE old_rate (id int, value int, system_from timestamptz, system_to timestamptz);
INSERT INTO old_rate VALUES (1, 1, '2001-01-01', '2002-01-01'), (1, 2, '2002-01-01', NULL);
SELECT relata.import('rate', 'old_rate');
SELECT * FROM faults();
UPDATE old_rate SET id = 2;
SELECT relata.import('rate', 'old_rate');
UPDATE rate SET value = 3;
CREATE TABLE stock (id int, shop int) PARTITION BY LIST (shop);
CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1);
CREATE TABLE stock_2 PARTITION OF stock FOR VALUES IN (2);
INSERT INTO stock SELECT i, 1 + i % 2 FROM generate_series(1, 100) i;
SELECT relata.adopt('stock');
UPDATE stock SET shop = 1 WHERE id % 3 = 0;
SELECT * FROM faults();
ALTER TABLE stock DETACH PARTITION stock_2;
TRUNCATE stock;
DROP TABLE rate;
VACUUM FULL article;
SELECT * FROM faults();

-- Removals leave traces, also of what is not sealed yet, or was written in the same transaction.
CREATE TABLE fleeting (id int PRIMARY KEY, value int) USING relata;
SELECT relata.import('fleeting', 'old_rate');
INSERT INTO fleeting SELECT i, 0 FROM generate_series(10, 3000) i;
UPDATE fleeting SET value = 1;
SELECT relata.configure('fleeting', retention => '1 year');
SELECT relata.expire('fleeting') \gset
SELECT * FROM faults();
UPDATE fleeting SET value = 2 WHERE id < 20;
BEGIN;
UPDATE fleeting SET value = 3 WHERE id < 30;
INSERT INTO fleeting VALUES (1, 1);
SAVEPOINT undone;
SELECT relata.purge('fleeting');
ROLLBACK TO undone;
SELECT relata.purge('fleeting');
SELECT * FROM faults();
COMMIT;
SELECT relata.purge('rate');
SELECT * FROM faults();

-- A commit of many parts, which list some rows twice, and more commits than a block holds.
CREATE TABLE counter (id int, value int) USING relata;
INSERT INTO counter SELECT i, 0 FROM generate_series(1, 40000) i;
SET debug_discard_caches = 0; -- too slow for so many rows
UPDATE counter SET value = 1 WHERE id % 2 = 0;
RESET debug_discard_caches;
SELECT split_part(relata.checkpoint(), E'\n', 2)::int AS before \gset
SET debug_discard_caches = 0; -- too slow for this loop
DO $$ BEGIN FOR i IN 1..100 LOOP UPDATE article SET price = i WHERE id = 1; COMMIT; END LOOP; END $$;
RESET debug_discard_caches;
SELECT split_part(relata.checkpoint(), E'\n', 2)::int - :before AS commits;
SET work_mem = '64kB';
SELECT * FROM relata.verify(:'in_memory');
RESET work_mem;

-- What is refused.
\set VERBOSITY terse
SELECT * FROM relata.verify('a checkpoint');
SELECT * FROM relata.verify(regexp_replace(:'in_memory', E'\n[0-9]+\n', E'\n1\n'));
SELECT relata.prove('00');
SELECT relata.prove(repeat('01', 24));
SELECT relata.prove(ref_of('article', _row_id, system_from), :'in_memory') FROM ONLY article WHERE id = 1;
SELECT relata.prove_consistency(relata.checkpoint(), :'in_memory');

-- A proof takes the right to read the whole version.
CREATE ROLE regress_ledger_reader;
SELECT ref_of('article', _row_id, system_from) AS ref FROM ONLY article WHERE id = 1 \gset
SET ROLE regress_ledger_reader;
SELECT * FROM relata.verify();
SELECT relata.rotate_signing_key();
SELECT relata.prove(:'ref');
RESET ROLE;
GRANT SELECT (id) ON article TO regress_ledger_reader;
SET ROLE regress_ledger_reader;
SELECT relata.prove(:'ref');
RESET ROLE;
GRANT SELECT ON article TO regress_ledger_reader;
SET ROLE regress_ledger_reader;
SELECT split_part(relata.prove(:'ref'), E'\n', 1);
RESET ROLE;
ALTER TABLE article ENABLE ROW LEVEL SECURITY;
CREATE POLICY others ON article USING (id <> 1);
SET ROLE regress_ledger_reader;
\set VERBOSITY sqlstate
SELECT relata.prove(:'ref');
RESET ROLE;
DROP OWNED BY regress_ledger_reader;
DROP ROLE regress_ledger_reader;
