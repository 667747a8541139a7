-- A sealed query gives the same seal whatever is written later, and whatever the session's settings.
CREATE TABLE sale (id int PRIMARY KEY, region text, cents numeric, weight float8, sold timestamptz, note json) USING relata;
INSERT INTO sale VALUES (1, 'north', 10.50, 0.1, '2024-06-01 02:00+00', '{"a": 1}'), (2, 'north', 20, 0.2, '2024-06-01 12:00+00', NULL),
    (3, 'south', 10.5, 1e16, '2024-06-02 00:00+00', '[]'), (4, E'new\nline "é"', NULL, -1e16, NULL, NULL);
UPDATE sale SET cents = 21 WHERE id = 2;
CREATE VIEW northern AS SELECT * FROM sale WHERE region = 'north';
CREATE FUNCTION total() RETURNS numeric STABLE LANGUAGE sql AS 'SELECT sum(cents) FROM sale';
CREATE FUNCTION sales_in(text) RETURNS SETOF sale STABLE LANGUAGE sql AS 'SELECT * FROM sale WHERE region = $1';
CREATE TABLE cases (n serial, query text);
INSERT INTO cases (query) VALUES
    ('SELECT region, sum(cents) AS cents FROM sale GROUP BY region ORDER BY region'),
    ('SELECT id, sold::date AS day, sold::text FROM sale WHERE sold >= ''2024-06-01'' ORDER BY id'),
    ('SELECT * FROM sale'),
    ('TABLE northern'),
    ('SELECT total()'),
    ('SELECT * FROM sales_in(''north'')'),
    ('SELECT id FROM sale AS OF CURRENT'),
    ('SELECT id, cents, system_to = ''infinity'' AS believed FROM sale FOR SYSTEM_TIME ALL WHERE id < 3 ORDER BY 1, 2'),
    ('SELECT cents FROM sale AS OF SYSTEM TIME ''2999-01-01'''),
    ('SELECT s.id FROM sale s WHERE relata.as_of(s, system_time => ''infinity'', valid_time => ''2999-01-01'') AND relata.is_live(s)'),
    ('SELECT id, note FROM sale ORDER BY region = ''north'' DESC LIMIT 1'),
    ('SELECT DISTINCT ON (region) region, id FROM sale ORDER BY region, cents > 0'),
    ('SELECT sum(weight), string_agg(id::text, '','' ORDER BY region), array_agg(DISTINCT region) FROM sale'),
    ('SELECT id, row_number() OVER w, rank() OVER w, sum(weight) OVER () FROM sale WINDOW w AS (ORDER BY region) ORDER BY id'),
    ('SELECT cents, count(*), lag(cents) OVER (ORDER BY count(*)) FROM sale GROUP BY cents'),
    ('WITH t AS (SELECT id FROM sale) SELECT ARRAY(SELECT id FROM t ORDER BY id % 2) WHERE EXISTS (SELECT FROM t LIMIT 1)'),
    ('SELECT a.id, b.system_to FROM sale a LEFT JOIN sale b USING (cents, system_to) UNION ALL SELECT 0, NULL ORDER BY 1 LIMIT 3'),
    ('SELECT ''now''::timestamptz, to_jsonb(t) FROM (SELECT id, sold FROM sale) t'),
    ('SELECT FROM sale WHERE valid_to = 9223372036854775807'),
    ('SELECT j.* FROM (sale a JOIN sale b USING (id)) j, LATERAL (SELECT j.id) k');
SET TimeZone = 'America/New_York';
SET DateStyle = 'SQL, DMY';
SELECT count(*), min(seq), max(seq), count(DISTINCT seal) AS seals, min(length(seal)) AS digits
FROM (SELECT query FROM cases ORDER BY n) c, relata.exhibit_add('june', query);

-- The bare date meant midnight in New York.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SELECT * FROM relata.exhibit_result('june', 2);

-- Rows are moved about, changed and added.
UPDATE sale SET weight = weight WHERE id IN (1, 3);
UPDATE sale SET cents = 99 WHERE id = 2;
DELETE FROM sale WHERE id = 1;
INSERT INTO sale VALUES (0, 'north', 5, 1, '2024-06-03', NULL);
CREATE VIEW outcome AS SELECT status, seal = replayed_seal AS same_seal, detail, array_agg(seq ORDER BY seq) AS links
FROM relata.explain_replay('june') GROUP BY 1, 2, 3 ORDER BY 4;
SET search_path = '';
SET extra_float_digits = -10;
SET enable_seqscan = off;
SET enable_hashagg = off;
SET relata.system_time = '2000-01-01';
SET relata.valid_time = '2000-01-01';
TABLE public.outcome;
RESET ALL;
SELECT n, r FROM unnest(ARRAY[1, 8, 11, 12, 13, 14]) n, relata.exhibit_result('june', n) r;
BEGIN ISOLATION LEVEL REPEATABLE READ;
TRUNCATE sale;
TABLE outcome;
ROLLBACK;

-- Tables and columns are followed by identity, even when others take their names.
CREATE TABLE stock (item text, amount int, price int) USING relata;
INSERT INTO stock VALUES ('nut', 1, 100), ('bolt', 2, 200);
SELECT seq FROM unnest(ARRAY['SELECT * FROM stock', 'SELECT a FROM stock s (a) WHERE amount > 1', 'SELECT price FROM stock']) q,
    relata.exhibit_add('stock', q);
CREATE SCHEMA attic;
ALTER TABLE stock RENAME amount TO was;
ALTER TABLE stock RENAME price TO amount;
ALTER TABLE stock ADD COLUMN price int DEFAULT 7;
ALTER TABLE stock RENAME TO old_stock;
ALTER TABLE old_stock SET SCHEMA attic;
CREATE TABLE stock (item text, amount int, price int) USING relata;
SELECT seq, status, detail FROM relata.explain_replay('stock');
SELECT * FROM relata.exhibit_result('stock');
DROP TABLE attic.old_stock;
SELECT seq, status, detail FROM relata.explain_replay('stock', seq => 3);

-- A changed definition is not a changed past.
CREATE OR REPLACE VIEW northern AS SELECT * FROM sale WHERE region = 'south';
CREATE OR REPLACE FUNCTION total() RETURNS numeric STABLE LANGUAGE sql AS 'SELECT max(cents) FROM sale';
DROP FUNCTION sales_in;
TABLE outcome;
SELECT * FROM relata.exhibit_result('june', 4);

-- An earlier time, a valid time and a purpose.
CREATE TABLE rate (percent int, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO rate VALUES (5, '2020-01-01', '2022-01-01'), (7, '2022-01-01', NULL);
SELECT relata.last_commit_time() AS before \gset
UPDATE rate SET percent = percent + 10;
SELECT seq, system_time = :'before' AS earlier FROM relata.exhibit_add('rates', 'SELECT percent FROM rate ORDER BY 1', :'before');
SET relata.valid_time = '2021-01-01';
SELECT seq FROM relata.exhibit_add('rates', $$PURPOSE 'tax case' SELECT percent FROM rate$$);
RESET relata.valid_time;
SELECT n, r FROM generate_series(1, 2) n, relata.exhibit_result('rates', n) r;
SELECT seq, previous = lag(seal) OVER (ORDER BY seq) AS chained, role = current_user AS mine, query, purpose, erased
FROM relata.exhibits WHERE exhibit = 'rates' ORDER BY seq;
SELECT q ->> 'status' AS status FROM relata.query($$EXPLAIN_REPLAY('rates', SEQ => 2)$$) q;

-- A link is as much part of its transaction as any write, but sees none of that transaction's.
BEGIN;
UPDATE rate SET percent = 0;
SELECT seq FROM relata.exhibit_add('rates', 'SELECT sum(percent), max(system_to) FROM rate');
SAVEPOINT s;
SELECT seq FROM relata.exhibit_add('rates', 'SELECT 1');
ROLLBACK TO s;
COMMIT;
SELECT seq, status FROM relata.explain_replay('rates');
SELECT * FROM relata.exhibit_result('rates');

-- Partitions, and a result larger than work_mem.
CREATE TABLE reading (n int, pad text) PARTITION BY HASH (n);
CREATE TABLE reading_0 PARTITION OF reading FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE reading_1 PARTITION OF reading FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT relata.adopt('reading');
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO reading SELECT n, md5(n::text) FROM generate_series(1, 5000) n;
SELECT seq FROM relata.exhibit_add('large', 'SELECT * FROM reading');
DELETE FROM reading WHERE n % 3 = 0;
RESET debug_discard_caches;
SET work_mem = '64kB';
SELECT count(*) FROM relata.exhibit_result('large');
RESET work_mem;
SELECT relata.exhibit_add('large', 'SELECT n FROM reading_0');

-- Retention keeps what a link reads, and a purge erases the link.
CREATE TABLE price (cents int) USING relata;
INSERT INTO price VALUES (1);
UPDATE price SET cents = 2;
SELECT seq FROM relata.exhibit_add('prices', 'SELECT cents FROM price');
UPDATE price SET cents = 3;
UPDATE price SET cents = 4;
SELECT FROM relata.configure('price', retention => '1 microsecond');
SELECT FROM relata.expire('price');
SELECT cents FROM price ORDER BY cents;
SELECT * FROM relata.exhibit_result('prices');
SELECT FROM relata.purge('price');
SELECT status, query FROM relata.explain_replay('prices') JOIN relata.exhibits USING (seal);

-- A stored link that was changed.
UPDATE relata.exhibit_links SET terms = replace(terms, 'tax case', 'curiosity') WHERE exhibit = 'rates' AND seq = 2;
UPDATE relata.exhibit_links SET system_time = now() WHERE exhibit = 'rates' AND seq = 1;
SELECT seq, status, detail FROM relata.explain_replay('rates');

SELECT * FROM relata.explain_replay('nothing');
SELECT * FROM relata.explain_replay('rates', seq => 0);
SELECT * FROM relata.explain_replay(NULL);
