-- relata.forget() removes every version of the rows that ever matched, and their traces.
CREATE TABLE person (id int PRIMARY KEY, name text, email text, city text) USING relata;
-- Receipts, without what changes from run to run.
CREATE FUNCTION lines(receipt text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(line, ' [0-9a-f]{16}$', '') FROM string_to_table(receipt, E'\n') line
    WHERE line ~ '^(table|reason|rows|versions|provenance_records|exhibit|derived|edges)' $$;
SET relata.source = 'sign-up sheet';
INSERT INTO person VALUES (1, 'Rosa O''Hara', 'typo@club.test', 'Porto'), (2, 'Ivo Berg', 'ivo@club.test', 'Porto'), (3, 'Wen Li', 'wen@club.test', 'Oslo');
SET relata.source = 'a phone call from her sister';
UPDATE person SET email = 'rosa@club.test' WHERE id = 1;
SET relata.source = 'move, as told by Rosa@club.test';
UPDATE person SET city = 'Lagos' WHERE id < 3;
RESET relata.source;
DELETE FROM person WHERE id = 1;
CREATE TABLE mailing (email text) USING relata;
INSERT INTO mailing SELECT email FROM person p WHERE relata.as_of_system(p, '2999-01-01') ORDER BY id;
CREATE TABLE knows (who int, whom int) USING relata;
INSERT INTO knows VALUES (2, 3), (2, 1);
SELECT relata.register_edges('knows', 'who', 'whom');
SELECT count(*) FROM unnest(ARRAY[
    'SELECT count(*) FROM person',
    'SELECT name FROM person WHERE id = 2',
    'SELECT count(*) FROM person WHERE city = ''Oslo'' AND name <> ''Rosa O''''Hara''',
    'SELECT count(*) FROM person WHERE id = 3 AND city <> ''Lagos''',
    'SELECT relata.provenance() FROM person WHERE id = 3',
    'SELECT count(*) FROM knows']) q, relata.exhibit_add('members', q);
CREATE INDEX ON person (lower(email));
CREATE STATISTICS person_pairs (mcv) ON name, email FROM person;
SET debug_discard_caches = 0; -- too slow for every table in the database
ANALYZE;
RESET debug_discard_caches;
SELECT relata.checkpoint() AS checkpoint \gset

-- Only her first version had this address.
SELECT relata.forget('person', '{"email": "typo@club.test"}', 'request 41 from rosa@club.test') AS receipt \gset
SELECT lines(:'receipt');
SELECT id, email, city, relata.provenance() -> 0 ->> 'source' AS source FROM person ORDER BY id, system_from;
SELECT count(*) FROM relata.commit_log WHERE encode(provenance, 'escape') ~* 'rosa|sister';
SELECT count(*) FILTER (WHERE s::text ~* 'rosa|typo') AS traces, count(*) > 0 AS renewed FROM pg_stats s WHERE tablename LIKE 'person%';
SELECT seq, status, query FROM relata.explain_replay('members') JOIN relata.exhibits USING (seq) ORDER BY seq;
SELECT * FROM relata.exhibit_result('members', 3);
SELECT fault, detail FROM relata.verify(:'checkpoint');
SELECT table_name, reason, rows, versions, vacuum, system_time = (SELECT stamp FROM relata.removed_rows) AS stamped,
    :'receipt' LIKE '%committed pending%' AS was_pending, relata.erasure_receipt(id) LIKE '%committed 2%' AS now_committed
FROM relata.erasures;
SELECT kind, regexp_replace(detail, '[0-9a-f]{32}', 'ID') AS detail FROM relata.event_log WHERE kind = 'forget';

-- It is rolled back like any write.
BEGIN;
SELECT lines(relata.forget('person', '{"id": 2}', 'a mistake', list_derived => false));
ROLLBACK;
SELECT count(*) AS versions, (SELECT count(*) FROM relata.erasures) AS erasures FROM person WHERE id = 2;

-- The transaction's own writes go too, and the key can be used again.
BEGIN;
SET LOCAL relata.source = 'letter from Omar';
INSERT INTO person VALUES (4, 'Omar', NULL, NULL);
UPDATE person SET city = 'Bergen' WHERE id IN (3, 4);
SELECT count(*) FROM lines(relata.forget('person', row_ids => ARRAY(SELECT _row_id FROM person WHERE id > 2), reason => 'ask Ivo Berg'));
RESET relata.source;
INSERT INTO person VALUES (4, 'Ines', NULL, NULL);
COMMIT;
SELECT id, name FROM person ORDER BY id, system_from;
SELECT count(*) FROM relata.commit_log WHERE encode(provenance, 'escape') ~ 'Omar';

-- The dialect.  An earlier reason named this person.
SELECT count(*) FROM relata.query($$FORGET FROM person WHERE name LIKE 'Ivo%' REASON 'request 43'$$);
SELECT reason, rows, versions FROM relata.erasures ORDER BY system_time;
SELECT lines(relata.forget('person', '{"id": 99}', 'not a member'));

-- A foreign key must not be left dangling, even one that cascades.
CREATE TABLE visit (person int REFERENCES person ON DELETE CASCADE);
INSERT INTO visit VALUES (4);
SELECT relata.forget('person', '{"id": 4}', 'request 44');
DELETE FROM visit;
SELECT lines(relata.forget('person', '{"id": 4}', 'request 44'));

-- A row that moved between partitions, with a key of two columns.
CREATE TABLE stay (guest char(4), night date, room int) PARTITION BY LIST (room);
CREATE TABLE stay_1 PARTITION OF stay FOR VALUES IN (1);
CREATE TABLE stay_2 PARTITION OF stay FOR VALUES IN (2);
SELECT relata.adopt('stay', reads => 'all');
INSERT INTO stay VALUES ('ann', '2024-06-01', 1), ('ann', '2024-06-02', 1), ('bo', '2024-06-01', 2);
UPDATE stay SET room = 2 WHERE room = 1;
SELECT relata.forget('stay_1', '{"guest": "ann"}', 'request 45');
SELECT lines(relata.forget('stay', '{"guest": "ann", "night": "2024-06-01"}', 'request 45'));
SELECT guest, night, room FROM stay ORDER BY 1, 2, 3;

-- A dropped table is named by its history.
DROP TABLE stay;
SELECT lines(relata.forget('relata_history.stay_history', '{"guest": "ann"}', 'request 46'));
SELECT DISTINCT guest FROM relata_history.stay_history;
SELECT fault, detail FROM relata.verify(:'checkpoint');

SELECT relata.forget('person', '{}', 'r');
SELECT relata.forget('person', '[1]', 'r');
SELECT relata.forget('person', '{"nmae": "x"}', 'r');
SELECT relata.forget('person', '{"name": null}', 'r');
\set VERBOSITY sqlstate
SELECT relata.forget('person', '{"id": "one"}', 'r');
\set VERBOSITY default
SELECT relata.forget('person', '{"id": 1}');
SELECT relata.forget('person', reason => 'r');
SELECT relata.forget('person', '{"id": 1}', 'r', row_ids => '{1}');
SELECT relata.forget('visit', '{"person": 1}', 'r');
SELECT relata.forget(NULL, '{"id": 1}', 'r');
SET relata.system_time = '2020-01-01';
SELECT relata.forget('person', '{"id": 1}', 'r');
RESET relata.system_time;
SET relata.valid_time = '2020-01-01';
SELECT relata.forget('relata_history.stay_history', row_ids => '{}', reason => 'r');
RESET relata.valid_time;
BEGIN READ ONLY;
SELECT relata.forget('person', '{"id": 1}', 'r');
ROLLBACK;
