-- Migrations do to an adopted table what they do to a plain twin, and leave its past true.
CREATE SCHEMA plain;
CREATE SCHEMA adopted;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

-- Each row has a "mark" that no migration changes.  Here are the marks and "n" after each step.
CREATE TABLE past (name text, stamp timestamptz, state text);
CREATE TABLE identity (name text, mark text, row_id bigint);
CREATE FUNCTION ask(query text) RETURNS text LANGUAGE plpgsql AS
$$ DECLARE answer text; BEGIN EXECUTE query INTO answer; RETURN answer; END $$;
CREATE FUNCTION relation(name text, suffix text) RETURNS regclass
RETURN ('relata_history.' || name || suffix)::regclass;
CREATE FUNCTION state(name text, condition text) RETURNS text RETURN ask(format(
    'SELECT string_agg(mark || n, '' '' ORDER BY mark, n) FROM adopted.%I t WHERE %s',
    name, condition));

-- Run statements on both twins in one transaction, and say what that cost the adopted one.
CREATE PROCEDURE migrate(name text, statements text, OUT pairing text, OUT refilled boolean,
    OUT new_versions bigint, OUT fault text) LANGUAGE plpgsql AS $$
DECLARE
    file oid := pg_relation_filenode(relation(name, '_live'));
    versions text := format('SELECT count(*) FROM relata.versions(%L)', 'adopted.' || name);
    content text := 'SELECT string_agg(t::text, '' '' ORDER BY t::text) FROM %s.%I t';
    before bigint := ask(versions);
BEGIN
    SET LOCAL search_path = plain, public;
    EXECUTE statements;
    SET LOCAL search_path = adopted, public;
    EXECUTE statements;
    COMMIT;
    SET LOCAL debug_discard_caches = 0; -- too slow for the checks after every step
    SELECT string_agg(attname, ' ' ORDER BY attnum) INTO pairing FROM pg_attribute
    WHERE attrelid = relation(name, '_live') AND attnum > 6 AND NOT attisdropped;
    pairing := CASE WHEN pairing ~ '_relata_hash' THEN 'whole rows' ELSE pairing END;
    refilled := pg_relation_filenode(relation(name, '_live')) <> file;
    new_versions := ask(versions)::bigint - before;
    INSERT INTO past VALUES (name, relata.last_commit_time(), state(name, 'true'));
    EXECUTE format('INSERT INTO identity SELECT %L, mark, relata.row_id(t) FROM adopted.%1$I t',
        name);
    PERFORM relata.checkpoint();
    COMMIT;
    SET LOCAL debug_discard_caches = 0;
    fault := concat_ws(', ',
        CASE WHEN ask(format(content, 'plain', name)) IS DISTINCT FROM
            ask(format(content, 'adopted', name)) THEN 'rows differ' END,
        (SELECT 'the past has changed' FROM past p WHERE p.name = migrate.name AND p.state IS
            DISTINCT FROM state(p.name, format('relata.as_of_system(t, %L)', p.stamp)) LIMIT 1),
        (SELECT 'rows have swapped ids' FROM identity GROUP BY row_id
            HAVING count(DISTINCT mark) > 1 LIMIT 1),
        (SELECT v::text FROM relata.verify() v LIMIT 1));
END $$;
\pset format unaligned
\pset tuples_only on

-- A table with a key.  Adding and renaming columns touches no row.
CREATE TABLE plain.item (id int PRIMARY KEY, mark text, n int, code varchar(5), note text, m mood);
CREATE TABLE adopted.item (LIKE plain.item INCLUDING ALL);
SELECT relata.adopt('adopted.item', columns => false);
CALL migrate('item', $$INSERT INTO item SELECT g, chr(96 + g), 0, 'c' || g,
    CASE g WHEN 1 THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i) END,
    'glad' FROM generate_series(1, 4) g$$, NULL, NULL, NULL, NULL);
\set results 'NULL, NULL, NULL, NULL'
CALL migrate('item', 'UPDATE item SET n = 1 WHERE id = 2', :results);
CALL migrate('item', 'ALTER TABLE item ADD a int, ADD b text NOT NULL DEFAULT ''x''', :results);
CALL migrate('item', 'ALTER TABLE item RENAME id TO k; ALTER TABLE item RENAME k TO id', :results);
CALL migrate('item', 'ALTER TABLE item ALTER code TYPE text, ALTER n SET NOT NULL', :results);
CALL migrate('item', 'ALTER TABLE item ADD p positive DEFAULT 1', :results);
CALL migrate('item', 'ALTER TABLE item DROP a CASCADE', :results);

-- Dropping a column makes no version, and each version keeps its value through what follows.
CALL migrate('item', 'ALTER TABLE item DROP note, DROP m', :results);
DROP TYPE mood;
CALL migrate('item', 'UPDATE item SET n = 2 WHERE id = 3; ALTER TABLE item DROP b;
    DELETE FROM item WHERE id = 4', :results);
SELECT relata.compact('adopted.item') > 0;
SELECT v ->> 'mark', v ->> 'n', length(v ->> 'note'), v ->> 'm', v ->> 'b'
FROM relata.versions('adopted.item') v ORDER BY 1, (v ->> 'system_from')::timestamptz;

-- Keys are dropped, added and retyped.  The key in use stays for as long as it will do.
CALL migrate('item', 'ALTER TABLE item ADD UNIQUE (code), ALTER code SET NOT NULL', :results);
CALL migrate('item', 'ALTER TABLE item DROP CONSTRAINT item_pkey', :results);
CALL migrate('item', 'ALTER TABLE item ADD PRIMARY KEY (id)', :results);
CALL migrate('item', 'ALTER TABLE item ALTER code TYPE varchar COLLATE "C"', :results);
CALL migrate('item', 'ALTER TABLE item ALTER code DROP NOT NULL', :results);
CALL migrate('item', 'ALTER TABLE item ALTER id TYPE bigint USING 10 - id', :results);
CALL migrate('item', 'ALTER TABLE item ALTER n TYPE numeric', :results);
CALL migrate('item', 'ALTER TABLE item DROP id, ADD id serial PRIMARY KEY', :results);
CALL migrate('item', 'ALTER TABLE item ADD g numeric GENERATED ALWAYS AS (p * 2) STORED', :results);
CALL migrate('item', 'ALTER TABLE item DROP p CASCADE', :results);

-- One transaction writes between its statements, and takes some of them back.
CALL migrate('item', $$
    INSERT INTO item (mark, n) VALUES ('e', 0);
    UPDATE item SET n = 3 WHERE mark = 'a';
    ALTER TABLE item DROP CONSTRAINT item_pkey;
    DELETE FROM item WHERE mark = 'b';
    DO 'BEGIN ALTER TABLE item DROP code, DROP id; UPDATE item SET n = 9; RAISE ''undo'';
        EXCEPTION WHEN raise_exception THEN END';
    ALTER TABLE item ADD PRIMARY KEY (mark, id);
    UPDATE item SET n = 4 WHERE mark = 'e'$$, :results);

-- A table with no key, with equal rows, in partitions whose columns are in different orders.
CREATE TABLE plain.visit (mark text, n int, page varchar(5), gone int) PARTITION BY LIST (mark);
CREATE TABLE plain.visit_a (gone int, page varchar(5), n int, mark text);
ALTER TABLE plain.visit ATTACH PARTITION plain.visit_a FOR VALUES IN ('a');
CREATE TABLE adopted.visit (LIKE plain.visit) PARTITION BY LIST (mark);
CREATE TABLE adopted.visit_a (LIKE plain.visit_a);
ALTER TABLE adopted.visit ATTACH PARTITION adopted.visit_a FOR VALUES IN ('a');
SELECT relata.adopt('adopted.visit', columns => false);
CALL migrate('visit', $$CREATE TABLE visit_rest PARTITION OF visit DEFAULT;
    INSERT INTO visit VALUES ('a', 0, '/', 1), ('a', 0, '/', 1), ('b', 0, '/', 2), ('c', 0, '', 3)
    $$, :results);
CALL migrate('visit', 'ALTER TABLE visit ADD a int, ADD b text DEFAULT ''x''', :results);
CALL migrate('visit', 'UPDATE visit SET n = 1, b = ''y'' WHERE mark = ''b''', :results);
CALL migrate('visit', 'ALTER TABLE visit ALTER page TYPE text, ALTER b SET DEFAULT ''z''', :results);
VACUUM FULL adopted.visit;
CALL migrate('visit', 'ALTER TABLE visit DROP gone', :results);
SELECT relata.configure('adopted.visit', skip_unchanged => true);
CALL migrate('visit', 'UPDATE visit SET n = n', :results);
CALL migrate('visit', 'ALTER TABLE visit DROP a', :results);
CALL migrate('visit', 'ALTER TABLE visit ADD day date DEFAULT current_date', :results);
CALL migrate('visit', 'ALTER TABLE visit ALTER n TYPE bigint, DROP day', :results);
CALL migrate('visit', 'ALTER TABLE visit ADD id serial, ADD PRIMARY KEY (mark, id)', :results);
CALL migrate('visit', 'UPDATE visit SET n = 2; ALTER TABLE visit DROP id', :results);
CALL migrate('visit', 'ALTER TABLE visit DETACH PARTITION visit_a', :results);
CALL migrate('visit', 'ALTER TABLE visit ATTACH PARTITION visit_a FOR VALUES IN (''a'')', :results);

-- Rows are paired by their order, so nothing may write to the table meanwhile.
CREATE FUNCTION meddle() RETURNS event_trigger LANGUAGE plpgsql AS
$$ BEGIN UPDATE adopted.item SET n = 7 WHERE mark = 'a'; END $$;
CREATE EVENT TRIGGER meddle ON ddl_command_start EXECUTE FUNCTION meddle();
\set VERBOSITY terse
ALTER TABLE adopted.item DROP code;
DROP EVENT TRIGGER meddle;

-- A preview refills nothing, and the companion is named after its table.
SELECT work FROM relata.preview('ALTER TABLE adopted.visit DROP b');
SELECT work FROM relata.preview('ALTER TABLE adopted.visit ADD c int DEFAULT 1');
ALTER TABLE adopted.visit RENAME TO call;
SELECT relname FROM pg_class WHERE relname LIKE '%\_live' ORDER BY 1;

-- Erasing a dropped column reaches the live versions that have kept it.
ALTER TABLE adopted.call DROP b;
SELECT count(v ->> 'b') FROM relata.versions('adopted.call') v;
SELECT relata.forget_columns('adopted.call', '{b}', reason => 'asked') IS NOT NULL;
SELECT count(v ->> 'b') FROM relata.versions('adopted.call') v;
UPDATE adopted.call SET n = 5 WHERE mark = 'b';
ALTER TABLE adopted.call DROP page;
DROP TABLE adopted.call;
SELECT relata.checkpoint() IS NOT NULL;
SELECT * FROM relata.verify();
