-- Copies whose keys are in the way: they are equal to their sources, or they stop.
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = ISO;
CREATE FUNCTION believed(name regclass, OUT rows text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($query$
        SELECT string_agg(concat(id, sku, ' ', valid_from::date, ' ', valid_to::date), ', ' ORDER BY id, valid_from)
        FROM %s t WHERE relata.all_versions(t) AND system_to = 'infinity'$query$, name) INTO rows;
END $$;
CREATE FUNCTION follow(copy regclass, source regclass) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.materialize(copy, 'main', source => source);
    RETURN believed(copy) = believed(source);
END $$;

-- A timeline key that the source lacks takes nothing from a deleted row, or from a live one.
CREATE TABLE offer (id int PRIMARY KEY, sku text) USING relata;
CREATE TABLE by_sku (id int, sku text, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE by_id (id int PRIMARY KEY, sku text, CONSTRAINT one_offer UNIQUE (sku, valid_from)) USING relata;
INSERT INTO offer (id, sku, valid_from, valid_to) VALUES (1, 'a', '2020-01-01', '2023-01-01'), (2, 'b', '2020-01-01', NULL);
DELETE FROM offer WHERE id = 1;
SELECT follow('by_sku', 'offer'), follow('by_id', 'offer');
INSERT INTO offer (id, sku, valid_from) VALUES (3, 'a', '2021-01-01');
SELECT follow('by_sku', 'offer');
SELECT follow('by_id', 'offer');
ALTER TABLE by_id DROP CONSTRAINT one_offer;
SELECT follow('by_id', 'offer');
SELECT FROM relata.forget('offer', '{"id": 1}', 'asked');
SELECT follow('by_sku', 'offer');
INSERT INTO offer (id, sku, valid_from) VALUES (4, 'b', '2020-01-01');
SELECT follow('by_sku', 'offer');
CREATE TABLE afresh (id int, sku text, PRIMARY KEY (sku, valid_from)) USING relata;
SELECT follow('afresh', 'offer');
DELETE FROM offer WHERE id = 4 AND relata.portion(NULL, NULL);
SELECT follow('by_sku', 'offer'), follow('afresh', 'offer');

-- Nor does a plain copy lose a row to another with its key.
CREATE TABLE member (id int PRIMARY KEY, email text) USING relata;
CREATE TABLE by_email (id int, email text PRIMARY KEY);
INSERT INTO member VALUES (1, 'a');
SELECT applied FROM relata.materialize('by_email', 'main', source => 'member');
INSERT INTO member VALUES (2, 'a');
SELECT applied FROM relata.materialize('by_email', 'main', source => 'member');
UPDATE member SET email = 'b' WHERE id = 1;
SELECT applied FROM relata.materialize('by_email', 'main', source => 'member');
SELECT * FROM by_email ORDER BY id;

-- A row takes over a deleted row's time one page before that is corrected.
CREATE TABLE rate (id int, sku text, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE rate_copy (id int, sku text, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate (id, sku, valid_from) VALUES (1, 'a', '2024-01-01');
INSERT INTO rate (id, sku, valid_from) SELECT i, i, '2024-01-01' FROM generate_series(2, 1000) AS i;
INSERT INTO rate (id, sku, valid_from, valid_to) VALUES (0, 'a', '2020-01-01', '2023-01-01');
DELETE FROM rate WHERE id = 0;
SELECT follow('rate_copy', 'rate');
UPDATE rate SET valid_from = '2021-01-01', valid_to = '2022-01-01' WHERE id > 0;
SELECT follow('rate_copy', 'rate');

-- A copy that is behind an erasure lacks a parent, or holds one in the way that still has a child.
CREATE SCHEMA plain;
CREATE SCHEMA kept;
CREATE SCHEMA sent;
SELECT format($$
    CREATE TABLE %1$s.person (id int PRIMARY KEY, email text UNIQUE) %2$s;
    CREATE TABLE %1$s.task (id int PRIMARY KEY, person int REFERENCES %1$s.person, after int REFERENCES %1$s.task) %2$s$$, name, method)
FROM (VALUES ('public', 'USING relata'), ('plain', ''), ('kept', 'USING relata'), ('sent', '')) AS s (name, method) \gexec
CREATE FUNCTION copy_all() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.materialize_tables('{plain.task, plain.person}', 'all', sources => '{task, person}');
    PERFORM relata.materialize_tables('{kept.task, kept.person}', 'all', sources => '{task, person}');
    PERFORM relata.materialize_tables('{sent.task, sent.person}', 'all', jsonb_agg(event)) FROM relata.changes(coalesce(
        (SELECT position FROM relata.streams WHERE table_name = 'sent.task'::regclass), relata.open_snapshots('{task, person}')));
    RETURN QUERY EXECUTE string_agg(format($query$
        SELECT concat((SELECT array_agg((id, email) ORDER BY id) FROM ONLY %1$s.person),
            (SELECT array_agg((id, person, after) ORDER BY id) FROM ONLY %1$s.task AS t (id, person, after)))
        $query$, name), 'UNION') FROM unnest('{public, plain, kept, sent}'::text[]) AS name;
END $$;
INSERT INTO person VALUES (1, 'ann'), (2, 'bob');
INSERT INTO task VALUES (10, 2);
SELECT copy_all();
INSERT INTO person VALUES (3, 'cy');
INSERT INTO task VALUES (11, 3, NULL), (12, 3, NULL), (13, 1, 11);
UPDATE person SET email = 'robert' WHERE id = 2;
INSERT INTO person VALUES (4, 'bob');
INSERT INTO task VALUES (14, 4);
ALTER TABLE task ADD note text DEFAULT 'none';
ALTER TABLE task RENAME after TO follows;
ALTER TABLE kept.task ADD note text;
UPDATE task SET person = 1 WHERE id IN (10, 11);
DELETE FROM task WHERE id = 12;
SELECT FROM relata.forget('person', '{"id": 2}', 'asked');
SELECT FROM relata.forget('person', '{"id": 3}', 'asked');
SELECT copy_all();
SELECT id, person, note, relata.is_live(t) FROM kept.task t WHERE system_to = 'infinity' ORDER BY id;

-- An erasure does not excuse a row that the copy can never take.
ALTER TABLE plain.task ADD CHECK (id < 20);
INSERT INTO task VALUES (20, 1);
SELECT FROM relata.forget('task', '{"id": 14}', 'asked');
\set VERBOSITY terse
SELECT copy_all();
\set VERBOSITY default

-- Keys that only one partition has.  In the others, the same values mean nothing.
CREATE SCHEMA parts;
SELECT format($$
    CREATE TABLE %1$s.seat (id int, zone text, label text, code int, PRIMARY KEY (id, zone), UNIQUE (zone, code)) PARTITION BY LIST (zone) %2$s;
    CREATE TABLE %1$s.front PARTITION OF %1$s.seat FOR VALUES IN ('a', 'b"');
    CREATE TABLE %1$s.rest PARTITION OF %1$s.seat DEFAULT;
    CREATE TABLE %1$s.ticket (id int PRIMARY KEY, label text) %2$s$$, name, method)
FROM (VALUES ('public', 'USING relata'), ('parts', '')) AS s (name, method) \gexec
CREATE FUNCTION last_rows() RETURNS text LANGUAGE sql RETURN (
    SELECT string_agg(concat(event ->> 'op', ' ', coalesce(event #>> '{after, id}', event #>> '{before, id}')), ', ')
    FROM relata.changes(relata.open_tails('{ticket, seat}', relata.last_commit_time() - interval '1 us')) WHERE event ? 'row_id');
CREATE VIEW copy_seats AS SELECT applied FROM relata.materialize_tables('{parts.ticket, parts.seat}', 'all', sources => '{ticket, seat}');
INSERT INTO seat VALUES (1, 'a', 'x', 1), (2, 'b"', 'y', 2), (3, 'c', 'p', 3), (4, 'c', 'q', 4);
TABLE copy_seats;
ALTER TABLE front ADD UNIQUE (label);
ALTER TABLE parts.front ADD UNIQUE (label);
BEGIN;
UPDATE seat SET label = 'z' WHERE id = 2;
UPDATE seat SET label = 'y' WHERE id = 1;
UPDATE seat SET label = 'p', code = 5 WHERE id = 3;
UPDATE seat SET label = 'p' WHERE id = 4;
COMMIT;
SELECT last_rows();
TABLE copy_seats;
ALTER TABLE ticket ADD FOREIGN KEY (label) REFERENCES front (label);
ALTER TABLE parts.ticket ADD FOREIGN KEY (label) REFERENCES parts.front (label);
INSERT INTO ticket VALUES (10, 'y');
BEGIN;
UPDATE seat SET zone = 'a' WHERE id = 4;
UPDATE ticket SET label = 'p';
UPDATE seat SET zone = 'c' WHERE id = 1;
COMMIT;
SELECT last_rows();
TABLE copy_seats;
SELECT id, zone, label FROM parts.seat ORDER BY 1;
