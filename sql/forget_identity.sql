-- Erasure and holds follow a row through every id that it gets, and take no other row.
SET client_min_messages = warning;
CREATE FUNCTION lines(receipt text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(line, ' row_ids .*|(?<=") [0-9,-]+$', '') FROM string_to_table(receipt, E'\n') line
    WHERE line ~ '^(rows|earlier|same_rows|plain_table|derived|sources|unsearched)' $$;
CREATE FUNCTION erase(name regclass, key jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, ', ') FROM lines(relata.forget(name, key, 'asked')) line $$;
CREATE FUNCTION traces(pattern text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*)
    FROM (SELECT table_name FROM relata.tables UNION ALL SELECT history FROM relata.retired_tables) t, relata.versions(t.table_name) v
    WHERE v::text ~ pattern $$;

-- Pieces of pieces, of live and of deleted rows, some of them compacted.
CREATE TABLE stay (room int, guest text, note text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (room, valid_from)) USING relata;
INSERT INTO stay VALUES (1, 'first name', 'mark', '2020-01-01', '2030-01-01'), (1, 'next guest', 'other', '2030-01-01', '2031-01-01');
UPDATE stay SET guest = 'second name' WHERE relata.portion('2021-01-01', '2030-01-01');
UPDATE stay SET note = 'mark 2' WHERE relata.portion('2022-01-01', '2023-01-01');
SELECT relata.wait_stable(), relata.compact('stay') \gset
SELECT relata.provenance() -> 0 ->> 'ref' AS other FROM ONLY stay WHERE guest = 'next guest' \gset
SET relata.derived_from = :'other';
DELETE FROM stay WHERE relata.portion('2024-01-01', '2025-01-01');
RESET relata.derived_from;
DELETE FROM stay WHERE valid_from = '2023-01-01';
UPDATE stay SET note = 'mark 3' WHERE relata.portion('2023-03-01', '2023-04-01');
-- Another guest's period of the same key is not a piece, even if it was copied from one.
INSERT INTO stay SELECT room, 'later guest', 'other', '2040-01-01', '2041-01-01' FROM ONLY stay WHERE valid_from = '2020-01-01';
SELECT erase('stay', '{"guest": "first name"}');
SELECT guest FROM stay ORDER BY valid_from;

-- Cut in the transaction that made it.
BEGIN;
INSERT INTO stay VALUES (2, 'first name', 'mark', '2020-01-01', NULL);
UPDATE stay SET guest = 'second name' WHERE room = 2 AND relata.portion('2021-01-01', NULL);
DELETE FROM stay WHERE room = 2 AND relata.portion('2022-01-01', '2023-01-01');
COMMIT;
SELECT erase('stay', '{"guest": "first name"}'), traces('mark');

-- Also if it was derived from another table, so that its pieces name that as their origin.
CREATE TABLE booking (room int) USING relata;
INSERT INTO booking VALUES (3);
BEGIN;
INSERT INTO stay SELECT room, 'first name', 'mark', '2020-01-01', NULL FROM ONLY booking;
UPDATE stay SET guest = 'second name' WHERE room = 3 AND relata.portion('2021-01-01', '2022-01-01');
DELETE FROM stay WHERE room = 3 AND relata.portion('2023-01-01', '2024-01-01');
COMMIT;
SELECT erase('stay', '{"guest": "second name"}'), traces('mark');

-- Retention takes the versions that named the origins.
CREATE TABLE lodging (room int, guest text, note text) USING relata;
INSERT INTO lodging (room, guest, note, valid_from)
VALUES (1, 'first name', 'mark', '2020-01-01'), (2, 'another', 'other', '2020-01-01');
UPDATE lodging SET guest = 'second name' WHERE room = 1 AND relata.portion('2021-01-01', '2022-01-01');
INSERT INTO lodging SELECT 3, 'modelled', 'other' FROM ONLY lodging WHERE guest = 'second name';
UPDATE lodging SET note = note || ' 2';
SELECT relata.configure('lodging', retention => '1 microsecond'), relata.wait_stable() \gset
SELECT relata.expire('lodging') AS expired \gset
SELECT erase('lodging', '{"guest": "second name"}'), traces('mark'), traces('modelled');

-- A piece that was given another key and other values as it was cut is only named, from either end.
INSERT INTO stay VALUES (4, 'first name', 'cut', '2020-01-01', NULL);
BEGIN;
UPDATE stay SET guest = 'second name' WHERE room = 4 AND relata.portion('2021-01-01', NULL);
UPDATE stay SET room = 5, guest = 'third name' WHERE room = 4 AND guest = 'first name';
COMMIT;
SELECT lines(relata.forget('stay', '{"room": 4}', dry_run => true));
SELECT erase('stay', '{"room": 5}');

-- A restore, with a key and without.  A row that was only modelled on another stays.
CREATE TABLE member (id int PRIMARY KEY, email text, note text) USING relata;
CREATE TABLE heap (email text, note text) USING relata;
INSERT INTO member VALUES (1, 'old@a.test', 'mark');
INSERT INTO heap VALUES ('old@a.test', 'mark');
UPDATE member SET email = 'new@a.test';
UPDATE heap SET email = 'new@a.test';
INSERT INTO member SELECT 2, 'kin@a.test', 'other' FROM ONLY member;
SELECT clock_timestamp() AS before \gset
DELETE FROM member WHERE id = 1;
DELETE FROM heap;
SELECT relata.restore('member', system_time => :'before');
-- Release 1.0 restored a row as a copy, under a new id.
INSERT INTO heap (email, note, valid_from, _relata)
SELECT email, note, valid_from, relata_internal.derivation(table_id, _row_id, system_from)
FROM heap, relata.tables WHERE table_name = 'heap'::regclass AND relata.as_of_system(heap, :'before') AND relata.is_live(heap);
UPDATE member SET id = 10 WHERE id = 1;
SELECT erase('member', '{"email": "old@a.test"}');
SELECT erase('heap', '{"email": "old@a.test"}'), traces('mark'), traces('kin@');

-- Release and adoption, twice and with a rename between.  Either life's values find the row.
INSERT INTO member VALUES (3, 'one@b.test', 'mark'), (4, 'one@c.test', 'mark'), (5, 'gone@d.test', 'mark');
DELETE FROM member WHERE id = 5;
SELECT relata.release('member') \gset
UPDATE member SET email = replace(email, 'one@', 'two@');
SELECT relata.adopt('member') \gset
SELECT relata.release('member') \gset
ALTER TABLE member RENAME TO party;
SELECT relata.adopt('party') \gset
UPDATE party SET id = id * 10, email = replace(email, 'two@', 'three@') WHERE id > 2;
SELECT erase('party', '{"email": "three@b.test"}');
SELECT erase('party', '{"email": "one@c.test"}');
SELECT erase('party', '{"id": 5}'), traces('mark'), traces('kin@');

-- ATTACH in the same transaction, row movement, and DETACH and ATTACH again.
CREATE TABLE zone (id int, area int, note text) PARTITION BY LIST (area) USING relata;
CREATE TABLE zone_2 PARTITION OF zone FOR VALUES IN (2);
CREATE TABLE zone_1 (id int, area int, note text) USING relata;
INSERT INTO zone_1 VALUES (1, 1, 'mark'), (2, 1, 'was two'), (3, 1, 'was three'), (4, 1, 'was four');
BEGIN;
ALTER TABLE zone ATTACH PARTITION zone_1 FOR VALUES IN (1);
SELECT erase('zone', '{"id": 1}');
COMMIT;
UPDATE zone SET area = 2, note = 'mark' WHERE id > 1;
ALTER TABLE zone DETACH PARTITION zone_2;
ALTER TABLE zone ATTACH PARTITION zone_2 FOR VALUES IN (2);
SELECT erase('zone', '{"note": "was two"}');
-- What has left for another table is named.
ALTER TABLE zone DETACH PARTITION zone_2;
SELECT erase('zone', '{"id": 3}');
SELECT relata.adopt('zone_2') \gset
SELECT erase('zone', '{"id": 4}');
SELECT erase('zone_2', '{"note": "mark"}'), traces('mark|was ');

-- A hold covers pieces, against erasure and retention.
\set VERBOSITY terse
INSERT INTO stay VALUES (7, 'held', 'a', '2020-01-01', NULL), (8, 'free', 'a', '2020-01-01', NULL);
SELECT relata.hold('by id', 'stay', row_ids => ARRAY(SELECT _row_id FROM stay WHERE room = 7));
UPDATE stay SET note = 'b' WHERE room > 6 AND relata.portion('2021-01-01', '2022-01-01');
UPDATE stay SET note = 'c' WHERE room > 6 AND relata.portion('2023-01-01', NULL);
SELECT erase('stay', '{"room": 7, "note": "c"}');
-- One by key covers later rows, whatever the column is called by then and the session's zone.
CREATE TABLE call (at timestamptz, note text) USING relata;
SET TimeZone = 'Asia/Tokyo';
INSERT INTO call VALUES ('2024-01-01 09:00', 'first');
SELECT relata.hold('by key', 'call', '{"at": "2024-01-01 09:00"}');
SET TimeZone = 'UTC';
ALTER TABLE call RENAME at TO made_at;
INSERT INTO call VALUES ('2024-01-01 00:00', 'second'), ('2024-01-01 09:00', 'free');
UPDATE call SET made_at = NULL;
SELECT erase('call', '{"note": "second"}');
SELECT relata.forget_columns('call', '{note}', '{"note": "second"}', 'asked');
SELECT relata.configure('stay', retention => '1 microsecond'), relata.configure('call', retention => '1 microsecond'),
    relata.wait_stable() \gset
SELECT relata.expire('stay') + relata.expire('call') AS expired \gset
SELECT room, count(*) FROM stay WHERE room > 6 AND system_to < 'infinity' GROUP BY 1;
SELECT note FROM call WHERE system_to < 'infinity' ORDER BY 1;

-- It survives release and adoption, and reaches back from a later life.
SELECT relata.release('call') \gset
SELECT relata.adopt('call') \gset
INSERT INTO call VALUES ('2024-01-01 00:00', 'third');
\set VERBOSITY default
SELECT relata.purge('call');
\set VERBOSITY terse
SELECT erase('call', '{"note": "third"}');
SELECT erase('call', '{"note": "free"}');
SELECT relata.release_hold(hold, table_name) FROM relata.holds WHERE hold = 'by key' \gset
SELECT relata.hold('later', 'call', '{"note": "first"}');
SELECT relata.purge('relata_history.call_history');
SELECT fault, detail FROM relata.verify();
