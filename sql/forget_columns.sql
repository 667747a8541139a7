-- relata.forget_columns() erases values from the past, and leaves the rest as it was sealed.
\set SHOW_CONTEXT never
\pset null -
CREATE FUNCTION erase(regclass, text[], jsonb DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, '; ') FROM regexp_split_to_table(relata.forget_columns($1, $2, $3, 'asked'), '\n') line
    WHERE line ~ '^(rows|versions|column|exhibit|provenance_records [1-9]|earlier|other_history|materialized_view)' $$;
CREATE TABLE checkpoints (note text);
CREATE FUNCTION faults() RETURNS TABLE (table_name text, fault text, detail text) LANGUAGE sql AS $$
    INSERT INTO checkpoints VALUES (relata.checkpoint());
    SELECT DISTINCT table_name, fault, detail FROM checkpoints, relata.verify(note) $$;

-- Closed versions and deleted rows lose the value, in the heap and in segments.  Live rows keep it.
CREATE DOMAIN secret AS text NOT NULL CHECK (VALUE <> '');
CREATE TABLE login (id int PRIMARY KEY, name text, hash secret, pin int NOT NULL DEFAULT 0) USING relata;
CREATE INDEX ON login (hash);
INSERT INTO login (id, name, hash, pin, valid_from) SELECT n, 'user ' || n, 'first ' || n, n, '2020-01-01' FROM generate_series(1, 4) n;
SELECT system_from AS at_first FROM login WHERE id = 1 \gset
UPDATE login SET hash = 'second ' || id WHERE id < 4;
SELECT relata.compact('login');
UPDATE login SET hash = 'third ' || id WHERE id < 3;
DELETE FROM login WHERE id = 2;
SELECT * FROM faults();
CREATE TABLE secrets AS SELECT id, substr(_relata, 3, 16) AS secret FROM login;
SELECT relata.provenance() -> 0 ->> 'ref' AS live_ref FROM ONLY login WHERE id = 1 \gset
SELECT relata.prove(:'live_ref', note) AS proof FROM checkpoints \gset
SELECT erase('login', '{hash}', '{"hash": "first 1"}');
SELECT id, name, hash, pin FROM login ORDER BY id, system_from;
SELECT erase('login', '{hash, hash}');
SELECT id, name, hash, pin FROM login ORDER BY id, system_from;
SELECT count(*) AS erased, count(*) FILTER (WHERE hash = 'first 3') AS found FROM login WHERE hash IS NULL OR hash = 'first 3';
SELECT erase('login', '{hash}');

-- No version keeps the secret from which an old hash's salt follows, and an untouched one its seal.
SELECT id, count(*) AS with_old_secret FROM login JOIN secrets USING (id) WHERE substr(_relata, 3, 16) = secret GROUP BY id;
SELECT relata.prove(:'live_ref', note) = :'proof' AS same_proof FROM checkpoints;
SELECT * FROM faults();
SELECT count(relata.prove(ref)) AS proved FROM (SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM login) r;

-- A version can be redacted again, be compacted, and be closed or removed afterwards.
SELECT erase('login', '{pin}', '{"id": 1}');
SELECT relata.compact('login');
UPDATE login SET name = 'renamed' WHERE id = 3;
SELECT erase('login', '{hash}', '{"id": 3}');
SELECT * FROM faults();
SELECT relata.decompact('login');
SELECT * FROM faults();

-- A restore leaves an erased column alone.  A row that comes back has no value for it.
SELECT * FROM relata.restore('login', '{"id": 3}', :'at_first');
UPDATE login SET name = 'renamed', pin = 11 WHERE id = 1;
SELECT * FROM relata.restore('login', '{"id": 1}', :'at_first');
SELECT * FROM relata.restore('login', '{"id": 2}', :'at_first');
ALTER TABLE login ALTER hash SET DEFAULT 'locked';
SELECT * FROM relata.restore('login', NULL, :'at_first');
SELECT id, name, hash, pin FROM ONLY login ORDER BY id;
SELECT relata.forget('login', '{"id": 1}', 'asked') IS NOT NULL AS forgotten;
SELECT * FROM faults();
SELECT substring(detail FROM ': (.*)') AS detail FROM relata.audit_log WHERE action = 'forget_columns' ORDER BY at;

-- One transaction may write, erase, write and erase again, and take some of that back.
CREATE TABLE card (id int PRIMARY KEY, number text, note text) USING relata;
INSERT INTO card (id, number, note, valid_from) SELECT n, 'a' || n, 'a', '2020-01-01' FROM generate_series(1, 4) n;
UPDATE card SET number = 'b' || id;
BEGIN;
UPDATE card SET number = 'c' || id WHERE id = 1;
DELETE FROM card WHERE id = 2;
SAVEPOINT s;
SELECT erase('card', '{number, note}');
ROLLBACK TO s;
SELECT erase('card', '{number}');
UPDATE card SET number = 'd' || id WHERE id IN (1, 3);
SELECT erase('card', '{note}', '{"id": 3}');
SELECT relata.forget('card', '{"id": 4}', 'asked') IS NOT NULL AS forgotten;
COMMIT;
SELECT id, number, note, system_from < '9000-01-01' AND system_to <> '9999-01-01' AS stamped FROM card ORDER BY id, system_from;
SELECT * FROM faults();
SELECT count(relata.prove(ref)) AS proved FROM (SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM card) r;

-- Renamed, retyped and dropped columns lose every copy, and a later change of type makes up none.
CREATE TABLE patient (id int, ward text, score text, illness text, PRIMARY KEY (id, ward)) PARTITION BY LIST (ward);
CREATE TABLE patient_a PARTITION OF patient FOR VALUES IN ('a');
CREATE TABLE patient_b PARTITION OF patient FOR VALUES IN ('b');
SELECT relata.adopt('patient', columns => true) IS NOT NULL AS adopted;
INSERT INTO patient VALUES (1, 'a', '701', 'gout'), (2, 'b', '702', NULL);
UPDATE patient SET ward = 'b' WHERE id = 1;
ALTER TABLE patient RENAME score TO grade;
BEGIN;
ALTER TABLE patient ALTER grade TYPE int USING grade::int;
ALTER TABLE patient ALTER grade TYPE bigint;
COMMIT;
ALTER TABLE patient DROP illness;
ALTER TABLE patient ADD illness text;
UPDATE patient SET grade = 9, illness = 'cold';
UPDATE patient SET illness = NULL;
SELECT relata.compact('patient');
SELECT * FROM faults();
SELECT erase('patient', '{score}');
SELECT erase('patient', '{_relata_3}');
SELECT erase('patient_a', '{grade}');
SELECT erase('patient', '{grade, _relata_4}');
SELECT relata.decompact('patient');
SELECT DISTINCT jsonb_strip_nulls(to_jsonb(h)) - '{_relata, _relata_live, _row_id, valid_from, valid_to, system_from, system_to}'::text[] AS stored
FROM relata_history.patient_history h ORDER BY 1;
SELECT * FROM faults();
ALTER TABLE patient ALTER grade TYPE numeric USING coalesce(grade, 0);
SELECT grade, count(*) FROM patient p WHERE relata.all_versions(p) GROUP BY 1 ORDER BY 1;
SELECT * FROM faults();

-- A retired table has no live rows.
DROP TABLE patient;
SELECT erase(relata.find('patient'), '{id}');
SELECT erase(relata.find('patient'), '{illness, grade}');
SELECT count(*) AS versions, count(*) FILTER (WHERE v ->> 'illness' IS NOT NULL OR v ->> 'grade' IS NOT NULL) AS with_values FROM relata.versions(relata.find('patient')) v;
SELECT * FROM faults();

-- Versions that are older than a column lose its default, also where a segment only implies it.
CREATE TYPE pair AS (a int, b secret);
CREATE TABLE member (id int PRIMARY KEY, n int) USING relata;
INSERT INTO member VALUES (1, 0), (2, 0);
UPDATE member SET n = 1;
SELECT relata.compact('member');
ALTER TABLE member ADD level text NOT NULL DEFAULT 'basic', ADD couple pair DEFAULT '(1,x)';
SELECT erase('member', '{level}', '{"id": 1}');
SELECT id, n, level, couple FROM member ORDER BY id, n;
SELECT erase('member', '{couple}', '{"id": 2}');
SELECT id, n, level, couple FROM member ORDER BY id, n;
SELECT * FROM faults();

-- The past of a deleted row can still be corrected, though it lacks a value that a live row must have.
CREATE TABLE lease (flat int, rent int NOT NULL CHECK (rent > 0), code text NOT NULL, PRIMARY KEY (flat, valid_from)) USING relata;
INSERT INTO lease (flat, rent, code, valid_from) VALUES (1, 500, 'door', '2020-01-01');
DELETE FROM lease;
SELECT erase('lease', '{code}');
\set VERBOSITY sqlstate
UPDATE lease SET rent = 0 WHERE relata.portion('2021-01-01', '2022-01-01');
UPDATE lease SET rent = NULL WHERE relata.portion('2021-01-01', '2022-01-01');
\set VERBOSITY default
UPDATE lease SET rent = 550 WHERE relata.portion('2021-01-01', '2022-01-01');
SELECT rent, code FROM lease WHERE system_to = 'infinity' ORDER BY valid_from;
SELECT * FROM faults();

-- Imported versions keep their times.
CREATE TABLE quote (id int PRIMARY KEY, price int) USING relata;
CREATE TABLE old_quote (id, price, system_from, system_to) AS
VALUES (1, 10, timestamptz '2001-01-01', timestamptz '2002-01-01'), (1, 20, '2002-01-01', 'infinity');
SELECT relata.import('quote', 'old_quote') IS NOT NULL AS imported;
SELECT erase('quote', '{price}');
SELECT price, extract(year FROM system_from) AS since, relata.prove(relata.provenance() -> 0 ->> 'ref') IS NOT NULL AS proved FROM quote ORDER BY 2;
SELECT * FROM faults();

-- Copies go too: a record or a reason that mentions a value, and a link that read one.
CREATE TABLE contact (id int PRIMARY KEY, phone text) USING relata;
SET relata.source = 'called from 555-0100';
INSERT INTO contact VALUES (1, '555-0100');
SET relata.source = 'a form';
INSERT INTO contact VALUES (2, '555-0200');
RESET relata.source;
SELECT seq FROM relata.exhibit_add('phones', 'SELECT phone FROM contact ORDER BY id');
SELECT seq FROM relata.exhibit_add('phones', 'SELECT id FROM contact ORDER BY id');
UPDATE contact SET phone = 'none';
ANALYZE relata_history.contact_history;
SELECT substring(relata.forget_columns('contact', '{phone}', reason => 'about 555-0200') FROM 'reason ".*?"') AS reason;
SELECT id, phone, relata.provenance() -> 0 ->> 'source' AS source FROM contact ORDER BY id, system_from;
SELECT seq, status FROM relata.explain_replay('phones');
SELECT count(*) AS samples FROM pg_stats WHERE concat(most_common_vals, histogram_bounds) LIKE '%555-0%';
SELECT * FROM faults();

-- A row whose closed versions have expired gets a new secret too, for the sake of their traces.
CREATE TABLE token (id int PRIMARY KEY, value text) USING relata;
INSERT INTO token VALUES (1, 'a'), (2, 'a');
UPDATE token SET value = 'b' WHERE id = 1;
BEGIN; -- or the worker might be first
SELECT relata.configure('token', retention => '1 microsecond');
SELECT relata.expire('token');
COMMIT;
CREATE TABLE tags AS SELECT id, _relata AS tag FROM token;
SELECT erase('token', '{value}');
SELECT id, substr(_relata, 3, 16) <> substr(tag, 3, 16) AS new_secret FROM token JOIN tags USING (id) ORDER BY id;
SELECT vacuum LIKE '% public.token,%' AS vacuums_table FROM relata.erasures WHERE table_name = 'public.token';
SELECT * FROM faults();

-- Earlier histories lose the values too, under the names that the columns had.  A materialized view is named.
CREATE TABLE guest (id int PRIMARY KEY, code text, pin text, card text UNIQUE) USING relata;
INSERT INTO guest VALUES (1, 'a', 'kept', 'c1'), (2, 'b', 'kept', 'c2'), (3, 'c', 'kept', 'c3');
DELETE FROM guest WHERE id = 3;
SELECT relata.release('guest') \gset
ALTER TABLE guest RENAME card TO ticket;
ALTER TABLE guest DROP CONSTRAINT guest_card_key;
SELECT relata.adopt('guest') \gset
ALTER TABLE guest RENAME pin TO hint;
ALTER TABLE guest RENAME code TO pin;
CREATE MATERIALIZED VIEW pins AS SELECT pin FROM guest;
UPDATE guest SET pin = 'new';
SELECT erase('guest', '{pin}', '{"id": 1}');
SELECT id, code, pin FROM relata_history.guest_history ORDER BY id, system_from;
SELECT erase('guest', '{pin}');
SELECT count(code) AS erased, count(pin) AS kept FROM relata_history.guest_history;
-- Nothing recorded the rename of this one, so the history is named.
SELECT erase('guest', '{ticket}');

-- Rows with no key are not paired by what is left of their values.
CREATE TABLE ballot (secret text, district text, note text) USING relata;
INSERT INTO ballot VALUES ('one', 'north', 'x'), ('two', 'north', 'x');
SELECT relata.release('ballot') \gset
SELECT relata.adopt('ballot') \gset
UPDATE ballot SET note = 'y ' || secret;
SELECT erase('ballot', '{secret}');
SELECT line FROM regexp_split_to_table(relata.forget('ballot', '{"note": "y one"}', 'asked'), '\n') line
WHERE line ~ '^(rows|earlier|unsearched)';

-- A stored result can outlive the erasure.
SELECT seq FROM relata.exhibit_add('hints', 'SELECT count(hint) FROM guest WHERE relata.all_versions(guest)', keep_result => true) \gset
SELECT relata.forget_columns('guest', '{hint}', reason => 'asked', keep_exhibits => '{hints}') ~ 'exhibit_kept "hints" 1' AS listed;
SELECT status, r FROM relata.explain_replay('hints'), relata.exhibit_result('hints') r;
SELECT * FROM faults();

-- More values than fit in memory go in rounds.
CREATE TABLE bulk (id int PRIMARY KEY, hash text) USING relata;
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO bulk SELECT n, repeat(md5(n::text), 7) FROM generate_series(1, 4000) n;
UPDATE bulk SET hash = 'new' WHERE id % 2 = 0;
SELECT relata.compact('bulk');
UPDATE bulk SET hash = 'new' WHERE id % 4 = 1;
SET maintenance_work_mem = '1MB';
SELECT line FROM regexp_split_to_table(relata.forget_columns('bulk', '{hash}', reason => 'asked'), '\n') line WHERE line ~ '^(row|versions|provenance)';
RESET maintenance_work_mem;
SELECT system_to = 'infinity' AS live, count(*), count(hash) FROM bulk GROUP BY 1 ORDER BY 1;
SELECT * FROM faults();

-- A value that is put back is found.
BEGIN;
UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = 'relata_history.bulk_history'::regclass;
UPDATE relata_history.bulk_history SET hash = repeat(md5('1'), 7) WHERE id = 1;
UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'relata_history') WHERE oid = 'relata_history.bulk_history'::regclass;
SELECT table_name, fault FROM relata.verify();
ROLLBACK;
RESET debug_discard_caches;
