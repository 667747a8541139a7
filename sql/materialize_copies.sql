\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = ISO;

-- Columns are followed by identity, whichever side is renamed, and added defaults are filled in.
CREATE TABLE stock (sku int PRIMARY KEY, count int, note text, price numeric(5, 1)) USING relata;
CREATE TABLE shelf (sku int PRIMARY KEY, count int, price numeric(5, 1));
CREATE VIEW shelve AS SELECT applied FROM relata.materialize('shelf', 'stock', source => 'stock');
INSERT INTO stock VALUES (1, 10, 'first'), (2, 20, 'second');
TABLE shelve;
BEGIN;
ALTER TABLE stock RENAME count TO quantity;
ALTER TABLE stock RENAME sku TO id;
ALTER TABLE stock ADD count int DEFAULT 7, ADD unit text DEFAULT 'piece', ADD doc json DEFAULT '{"a":  1}';
UPDATE stock SET quantity = 9 WHERE id = 1;
COMMIT;
ALTER TABLE shelf ADD unit text, ADD doc json;
TABLE shelve;
TABLE shelf ORDER BY 1;
UPDATE stock SET quantity = 19 WHERE id = 2;
ALTER TABLE shelf RENAME count TO held;
ALTER TABLE stock RENAME TO store;
ALTER TABLE store RENAME TO stock;
TABLE shelve;

-- That left a place for one column, and here is another.  Both are filled from the source.
ALTER TABLE shelf ADD note text, ADD count int;
TABLE shelve;
SELECT sku, held, count, note FROM shelf ORDER BY 1;

-- Events alone cannot do that.
CREATE TABLE remote (id int PRIMARY KEY);
CREATE FUNCTION batch(start text) RETURNS jsonb LANGUAGE sql RETURN (SELECT jsonb_agg(event) FROM relata.changes(start));
SELECT position AS saved FROM relata.materialize('remote', 'stock', batch(relata.open_snapshot('stock'))) \gset
ALTER TABLE remote ADD note text;
SELECT relata.materialize('remote', 'stock', batch(:'saved'));

-- A type that would round stops the copy until it follows.
ALTER TABLE stock ALTER price TYPE numeric(6, 2);
UPDATE stock SET price = 1.25;
TABLE shelve;
ALTER TABLE shelf ALTER price TYPE numeric(6, 2);
SELECT applied > 0 FROM shelve;

-- A dropped column stays in the copy until it is erased.
ALTER TABLE stock DROP note;
SELECT FROM relata.forget_columns('stock', '{note}', reason => 'asked');
SELECT applied > 0 FROM shelve;
SELECT sku, price, note FROM shelf ORDER BY 1;

-- Values are read as the feed wrote them, whatever the session's settings.
CREATE TABLE odd (id int PRIMARY KEY, span interval, words text[]) USING relata;
CREATE TABLE odd_copy (id int PRIMARY KEY, span interval, words text[]);
INSERT INTO odd VALUES (1, '-1 day +2 hours', '[0:1]={NULL,a}');
SET array_nulls = off;
SET IntervalStyle = sql_standard;
SELECT applied FROM relata.materialize('odd_copy', 'odd', source => 'odd');
RESET array_nulls;
RESET IntervalStyle;
SELECT span, words, words[0] IS NULL FROM odd_copy;

-- A relata table gets all of valid time: from a snapshot, by one commit at a time, and by many.
CREATE TABLE rate (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE eager (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE lazy (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) PARTITION BY HASH (sku) USING relata;
CREATE TABLE lazy_0 PARTITION OF lazy FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE lazy_1 PARTITION OF lazy FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE late (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE FUNCTION believed(name regclass, OUT rows jsonb) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($query$
        SELECT jsonb_agg(to_jsonb(t) - '{system_from, system_to, _row_id, _relata}'::text[] || jsonb_build_object('live', relata.is_live(t)) ORDER BY sku, valid_from)
        FROM %s t WHERE relata.all_versions(t) AND system_to = 'infinity'$query$, name) INTO rows;
END $$;
CREATE PROCEDURE follow(name regclass) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.materialize(name, 'rates', source => 'rate');
    COMMIT;
    ASSERT believed(name) IS NOT DISTINCT FROM believed('rate'), format('%s has %s, not %s', name, believed(name), believed('rate'));
END $$;
CALL follow('lazy');
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
DECLARE
    one text;
    a timestamptz;
    b timestamptz;
BEGIN
    PERFORM setseed(0.5);
    FOR i IN 1..70 LOOP
        one := chr(97 + floor(random() * 3)::int);
        a := '2020-01-01'::timestamptz + floor(random() * 12) * interval '1 month';
        b := a + (1 + floor(random() * 5)) * interval '1 month';
        BEGIN
            CASE floor(random() * 6)
                WHEN 0, 1 THEN INSERT INTO rate VALUES (one, i, a, CASE WHEN random() < 0.7 THEN b END);
                WHEN 2, 3 THEN UPDATE rate SET cents = i WHERE sku = one AND relata.portion(a, b);
                WHEN 4 THEN DELETE FROM rate WHERE sku = one AND relata.portion(a, b);
                ELSE DELETE FROM rate WHERE sku = one AND valid_from >= a;
            END CASE;
        EXCEPTION WHEN integrity_constraint_violation THEN
        END;
        COMMIT;
        CALL follow('eager');
        IF i % 14 = 0 THEN
            CALL follow('lazy');
        END IF;
    END LOOP;
END $$;
RESET debug_discard_caches;
CALL follow('late');
SELECT believed('rate') @> '[{"live": true}, {"live": false}]';

-- Deleted rows get an added default too, and lose what is erased.
ALTER TABLE rate ADD unit text DEFAULT 'box';
ALTER TABLE late ADD unit text;
CALL follow('late');
UPDATE rate SET cents = cents + 100 WHERE sku = 'a';
SELECT FROM relata.forget_columns('rate', '{cents}', '{"sku": "a"}', 'asked');
CALL follow('late');
SELECT FROM relata.forget('rate', '{"sku": "b"}', 'asked');
CALL follow('late');
SELECT count(*) FROM late WHERE sku = 'b' OR (sku = 'a' AND system_to < 'infinity' AND cents IS NOT NULL);
SELECT count(*) FROM relata.verify();

-- A deleted row cannot be put over another, or by just anyone.
INSERT INTO eager VALUES ('z', 1, '2020-01-01');
SELECT relata_internal.insert_ended('eager', r) FROM (SELECT text 'z' AS sku, timestamptz '2021-01-01' AS valid_from, timestamptz '2022-01-01' AS valid_to) r;
CREATE ROLE regress_copier;
GRANT SELECT, INSERT ON eager TO regress_copier;
SET ROLE regress_copier;
SELECT relata_internal.insert_ended('eager', ROW(1));
RESET ROLE;

-- A row that takes the key of a deleted one leaves its past alone, in the copy as in the source.
CREATE TABLE seat (id int PRIMARY KEY, guest text) USING relata;
CREATE TABLE seat_eager (id int PRIMARY KEY, guest text) USING relata;
CREATE TABLE seat_late (id int PRIMARY KEY, guest text) USING relata;
CREATE FUNCTION copy_seats(copy regclass, OUT known text, OUT is_equal boolean) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.materialize(copy, 'seats', source => 'seat');
    EXECUTE format($query$
        SELECT string_agg(concat(id, guest), ' ' ORDER BY id, guest), array_agg((id, guest, valid_from, valid_to) ORDER BY id, guest)
            = ARRAY(SELECT (id, guest, valid_from, valid_to) FROM seat WHERE system_to = 'infinity' ORDER BY id, guest)
        FROM %s WHERE system_to = 'infinity'$query$, copy) INTO known, is_equal;
END $$;
INSERT INTO seat VALUES (1, 'a'), (2, 'b');
DELETE FROM seat WHERE id = 1;
SELECT copy_seats('seat_eager'), copy_seats('seat_late');
UPDATE seat SET id = 1 WHERE id = 2;
SELECT copy_seats('seat_eager');

-- What the source supersedes, so does the copy.  Other writes to a copy supersede as ever.
INSERT INTO seat (id, guest, valid_from) VALUES (3, 'c', '2020-01-01');
DELETE FROM seat WHERE id = 3;
SELECT copy_seats('seat_eager');
INSERT INTO seat (id, guest, valid_from) VALUES (3, 'd', '2021-01-01');
SELECT copy_seats('seat_eager'), copy_seats('seat_late');
DELETE FROM seat_late WHERE id = 3;
INSERT INTO seat_late (id, guest, valid_from) VALUES (3, 'e', '2019-01-01');
SELECT guest FROM seat_late WHERE id = 3 AND system_to = 'infinity';

-- Several tables, whose copies check their keys at once.
CREATE SCHEMA plain;
CREATE SCHEMA kept;
CREATE SCHEMA sent;
SELECT format($$
    CREATE TABLE %1$s.invoice (id int PRIMARY KEY, code text UNIQUE, next int REFERENCES %1$s.invoice) %2$s;
    CREATE TABLE %1$s.line (id int PRIMARY KEY, code text REFERENCES %1$s.invoice (code) %3$s) %2$s$$, name, method, action)
FROM (VALUES ('public', 'USING relata', ''), ('plain', '', 'ON DELETE CASCADE'), ('kept', 'USING relata', ''), ('sent', '', '')) AS s (name, method, action) \gexec
CREATE FUNCTION copy_all() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.materialize_tables('{plain.line, plain.invoice}', 'all', sources => '{line, invoice}');
    PERFORM relata.materialize_tables('{kept.invoice, kept.line}', 'all', sources => '{invoice, line}');
    PERFORM relata.materialize_tables('{sent.invoice, sent.line}', 'all', batch(coalesce(
        (SELECT position FROM relata.streams WHERE table_name = 'sent.line'::regclass), relata.open_snapshots('{line, invoice}'))));
    RETURN QUERY EXECUTE string_agg(format($query$
        SELECT concat((SELECT array_agg((id, code, next) ORDER BY id) FROM ONLY %1$s.invoice), (SELECT array_agg((id, code) ORDER BY id) FROM ONLY %1$s.line))
        $query$, name), 'UNION') FROM unnest('{public, plain, kept, sent}'::text[]) AS name;
END $$;
INSERT INTO invoice VALUES (1, 'a', 2), (2, 'b', NULL), (3, 'c', NULL), (4, 'd', NULL);
INSERT INTO line VALUES (10, 'a'), (20, 'b');
SELECT copy_all();
BEGIN;
DELETE FROM line WHERE id = 10;
DELETE FROM invoice WHERE id = 1;
INSERT INTO invoice VALUES (1, 'a');
INSERT INTO line VALUES (11, 'a');
COMMIT;
UPDATE invoice SET id = 5 WHERE id = 2;
SELECT copy_all();

-- Rows that trade a unique value cannot where a delete would cascade.
BEGIN;
UPDATE invoice SET code = upper(code) WHERE id IN (3, 4);
UPDATE invoice SET code = CASE id WHEN 3 THEN 'd' ELSE 'c' END WHERE id IN (3, 4);
COMMIT;
SELECT copy_all();
ALTER TABLE plain.line DROP CONSTRAINT line_code_fkey, ADD FOREIGN KEY (code) REFERENCES plain.invoice (code);
SELECT FROM relata.forget('invoice', '{"id": 5}', 'asked', cascade => true);
SELECT copy_all();
SELECT count(*) FROM kept.line WHERE id = 20;

-- The set is fixed, and each of its tables needs the privileges and the stream.
SELECT relata.materialize('plain.line', 'all', source => 'line');
SELECT relata.materialize_tables('{plain.line, shelf}', 'all', sources => '{line, invoice}');
SELECT relata.materialize_tables('{plain.line, plain.invoice}', 'all', sources => '{line}');
SELECT relata.materialize('remote', 'both', batch(relata.open_snapshots('{line, invoice}')));
GRANT USAGE ON SCHEMA plain TO regress_copier;
GRANT ALL ON plain.line, plain.invoice, line, invoice TO regress_copier;
UPDATE relata.streams SET owner = 'regress_copier' WHERE table_name = 'plain.invoice'::regclass;
SET ROLE regress_copier;
SELECT relata.materialize_tables('{plain.line, plain.invoice}', 'all', sources => '{line, invoice}');
RESET ROLE;
DROP OWNED BY regress_copier;
DROP ROLE regress_copier;
