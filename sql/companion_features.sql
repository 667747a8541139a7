-- Every feature answers for a table with a companion as it does for one with relata's columns.
\pset format unaligned
\pset tuples_only
SET client_min_messages = warning;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention, compaction';
CREATE TABLE kind (name text, key text, partitioned boolean);
INSERT INTO kind VALUES ('columns', 'PRIMARY KEY', false), ('keyed', 'PRIMARY KEY', false), ('keyless', '', false),
    ('keyed_parts', 'PRIMARY KEY', true), ('keyless_parts', '', true);
CREATE TABLE moment (name text, at timestamptz);
CREATE FUNCTION at(text) RETURNS timestamptz LANGUAGE sql STABLE RETURN (SELECT at FROM moment WHERE name = $1);
CREATE PROCEDURE name_moment(text) LANGUAGE sql AS 'INSERT INTO moment VALUES ($1, relata.wait_stable())';
CREATE FUNCTION make(kind text, name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    k kind := (SELECT k FROM kind k WHERE k.name = make.kind);
BEGIN
    EXECUTE format('CREATE TABLE %s (id int %s, name text, n int) %s', name, k.key, CASE WHEN k.partitioned THEN 'PARTITION BY RANGE (id)' END);
    IF k.partitioned THEN
        EXECUTE format('CREATE TABLE %1$s_low PARTITION OF %1$s FOR VALUES FROM (0) TO (3); CREATE TABLE %1$s_high PARTITION OF %1$s DEFAULT', name);
    END IF;
    PERFORM relata.adopt(name::regclass, columns => kind = 'columns');
END $$;

-- Run a statement in the schema of each kind, which KIND stands for.  Gives the answers, and whose they are if they differ.
CREATE FUNCTION each(statement text) RETURNS SETOF text LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    kinds text[] := ARRAY(SELECT name FROM kind);
    answers text[];
    answer text;
    kind text;
    flushes text := current_setting('debug_discard_caches');
BEGIN
    FOREACH kind IN ARRAY kinds LOOP
        -- Flushing caches is too slow for more than one kind.
        PERFORM set_config('debug_discard_caches', CASE kind WHEN 'keyed' THEN flushes ELSE '0' END, true) WHERE current_user = session_user;
        PERFORM set_config('search_path', kind || ', public', true);
        BEGIN
            IF statement ~ '^SELECT' THEN
                EXECUTE format('SELECT string_agg(q::text, '' '' ORDER BY q::text COLLATE "C") FROM (%s) q', replace(statement, 'KIND', kind)) INTO answer;
            ELSE
                EXECUTE replace(statement, 'KIND', kind);
                answer := 'done';
            END IF;
        EXCEPTION WHEN OTHERS THEN
            answer := 'ERROR: ' || regexp_replace(SQLERRM, 'fkey\w*', 'fkey');
        END;
        answers := answers || replace(coalesce(answer, 'nothing'), kind || '.', '');
    END LOOP;
    PERFORM set_config('debug_discard_caches', flushes, true) WHERE current_user = session_user;
    RETURN QUERY SELECT CASE WHEN count(*) < cardinality(kinds) THEN string_agg(k, ', ') || ': ' ELSE '' END || a
        FROM unnest(kinds, answers) WITH ORDINALITY u (k, a, n) GROUP BY a ORDER BY min(n);
END $$;
SELECT each('CREATE SCHEMA KIND');
SELECT each($$SELECT count(make('KIND', name)) FROM unnest('{item, copy, old, older}'::text[]) name$$);
SET relata.source = 'survey';
SELECT each($$INSERT INTO item VALUES (1, 'ann', 2), (2, 'bob', 3), (3, 'cy', 4), (4, 'di', 1), (5, 'ed', 1)$$);
RESET relata.source;
CALL name_moment('first');
SELECT each($$UPDATE item SET name = 'anne' WHERE id = 1; UPDATE item SET id = 6 WHERE id = 2; DELETE FROM item WHERE id = 4$$);
CALL name_moment('second');
SELECT each($$SELECT relata.compact('item')$$);
SELECT each($$UPDATE item SET name = 'anna' WHERE id = 1; INSERT INTO item VALUES (7, 'flo', 1)$$);
CALL name_moment('third');

-- The dialect, diff and plot.
SELECT each($$SELECT * FROM relata.query('SELECT id, name FROM item FOR SYSTEM_TIME AS OF at(''first'')')$$);
SELECT each($$SELECT change, changed_columns, before ->> 'name', after ->> 'name', after ? 'valid_to' FROM relata.diff('item', at('first'), at('third'))$$);
SELECT each($$SELECT change, changed_columns, before ->> 'name', after ->> 'name' FROM relata.diff('item', at('first'), at('third'), 'system', true)$$);
SELECT each($$SELECT change, before ->> 'name', after ->> 'name' FROM relata.diff('item', at('first'), at('third'), 'valid')$$);
SELECT each($$SELECT relata.plot('item', '{"id": 4}') = relata.plot('columns.item', '{"id": 4}')$$);
SELECT each($$SELECT relata.plot('item', jsonb_build_object('_row_id', relata.row_id(i))) ~ 'ann".*anne".*anna"' FROM item i WHERE id = 1$$);

-- Provenance and lineage.
SELECT each($$SELECT id, relata.provenance() -> 0 ->> 'source' FROM item$$);
SELECT each($$SELECT name, relata.provenance() -> 0 ->> 'source' FROM item i WHERE relata.as_of_system(i, at('first'))$$);
SELECT each($$SELECT count(*), jsonb_array_length(relata.provenance()) FROM item a LEFT JOIN item b ON b.id = a.n$$);
SELECT each($$SELECT depth, source FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM item WHERE id = 1))$$);
SELECT each($$CREATE VIEW known AS
    SELECT 'item ' || name AS name, relata.provenance() -> 0 AS p FROM item i WHERE relata.all_versions(i) AND relata.is_live(i)
    UNION ALL SELECT name, relata.provenance() -> 0 FROM copy c WHERE relata.all_versions(c) AND relata.is_live(c);
    CREATE VIEW origins AS SELECT k.name, o.name AS origin FROM known k LEFT JOIN known o ON o.p ->> 'ref' = k.p ->> 'derived_from'$$);

-- A copy names its origin, though triggers skip rows and write others.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.id = 3 THEN
        INSERT INTO copy VALUES (30, 'copy by trigger');
    END IF;
    RETURN CASE WHEN NEW.id <> 7 THEN NEW END;
END $$;
SELECT each('CREATE TRIGGER meddle BEFORE INSERT ON copy FOR EACH ROW EXECUTE FUNCTION meddle()');
SELECT each($$INSERT INTO copy SELECT id, 'copy of ' || name FROM item ORDER BY id; INSERT INTO copy VALUES (40, 'copy by hand')$$);
SELECT each($$INSERT INTO copy SELECT 50, 'copy of the past' FROM item i WHERE relata.as_of_system(i, at('first')) AND id = 4$$);
SELECT each($$WITH gone AS (DELETE FROM copy WHERE id = 40 RETURNING *) INSERT INTO copy SELECT 41, 'copy moved' FROM gone$$);
INSERT INTO keyed.copy SELECT 1, 'copy in conflict' FROM keyed.item WHERE id = 3 ON CONFLICT (id) DO UPDATE SET name = excluded.name;
INSERT INTO columns.copy SELECT 1, 'copy in conflict' FROM columns.item WHERE id = 3 ON CONFLICT (id) DO UPDATE SET name = excluded.name;
SELECT each($$UPDATE copy SET name = 'copy in conflict' WHERE id = 1 AND name <> 'copy in conflict'$$);
SELECT each($$SELECT * FROM origins WHERE name ~ '^copy'$$);

-- Exhibits, proofs, jobs, receipts and the graph.
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND',
    'SELECT name, relata.system_to(i) = ''infinity'' AS believed FROM item i FOR SYSTEM_TIME ALL WHERE id = 1 ORDER BY relata.system_from(i)')$$);
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND', 'SELECT id, name FROM item', keep_result => true)$$);
SELECT each($$SELECT r.matched, r.changed FROM unnest('{KIND, KIND}'::text[]) id, relata.apply(id, 'UPDATE item SET name = ''annie'' WHERE id = 1') r$$);
SELECT each($$SELECT * FROM relata.exhibit_result('KIND', 1)$$);
SELECT each($$SELECT status FROM relata.explain_replay('KIND')$$);
CREATE TABLE saved AS SELECT relata.checkpoint();
SELECT each($$SELECT relata.prove(p ->> 'ref') IS NOT NULL, name FROM known WHERE name ~ '^item ann'$$);
CREATE TABLE job AS SELECT name AS kind, relata.submit_job(format('SELECT name FROM %s.item WHERE id < 4', name)) FROM kind;
SELECT DISTINCT relata.wait_job(submit_job) FROM job;
SELECT each($$SELECT r FROM job, relata.job_result(submit_job) r WHERE kind = 'KIND'$$);
SELECT each($$SELECT relata.register_edges('item', 'id', 'n')$$);
SELECT each($$SELECT node_ids, edge_row_ids[1] = (SELECT relata.row_id(i) FROM item i WHERE id = 7)
    FROM relata.paths_between('7', '2', via => '{item}')$$);

-- Restore writes new versions, which name the old.
SELECT each($$SELECT * FROM relata.restore('item', '{"id": 1}', at('second'))$$);
SELECT each($$SELECT * FROM origins WHERE name = 'item anne'$$);
SELECT each($$SELECT inserted, updated FROM relata.restore('item', NULL, at('first'))$$);
SELECT each($$SELECT id, name, n FROM item$$);
SELECT each($$SELECT * FROM origins WHERE name IN ('item bob', 'item di')$$);
SELECT each($$ALTER TABLE item ADD added int DEFAULT 1; UPDATE item SET added = id$$);
SELECT each($$DELETE FROM item WHERE id = 3; UPDATE item SET name = 'edna' WHERE id = 5$$);
SELECT each($$SELECT count(*) FROM relata.restore('item', NULL, at('first'))$$);
SELECT each($$SELECT id, name, added FROM item WHERE id <> 4$$);

-- Import, from a plain table and from a relata table.
CREATE TABLE past (id int, name text, valid_to timestamptz, system_from timestamptz, system_to timestamptz);
INSERT INTO past VALUES (1, 'a', NULL, '1990-01-01', '1995-01-01'), (1, 'b', NULL, '1995-01-01', NULL),
    (4, 'c', NULL, '1991-01-01', '1992-01-01'), (5, 'd', '1999-01-01', '1993-01-01', NULL);
SELECT each($$SELECT relata.import('old', 'past', '{id}')$$);
SELECT each($$SELECT relata.import('old', 'past', '{id}')$$);
SELECT each($$SELECT relata.import('older', 'old', '{id}')$$);
SELECT each($$SELECT name, relata.valid_from(o)::date, relata.valid_to(o)::date, relata.system_from(o)::date, relata.system_to(o)::date,
    count(*) OVER (PARTITION BY relata.row_id(o)) FROM older o WHERE relata.all_versions(o)$$);
SELECT each($$SELECT name FROM old o WHERE relata.as_of_current(o)$$);
SELECT each($$UPDATE old SET name = 'e' WHERE id = 1$$);
SELECT each($$SELECT relata.import('old', 'past', '{id}')$$);

-- Holds, retention, erasure, purge and release.
SELECT each($$SELECT relata.hold('case', 'old', '{"id": 4}')$$);
SELECT each($$SELECT relata.configure('old', retention => '1 year')$$);
SELECT each($$SELECT relata.expire('old')$$);
SELECT each($$SELECT name FROM old o WHERE relata.all_versions(o)$$);
SELECT each($$SELECT relata.forget('old', '{"id": 4}', 'asked')$$);
SELECT each($$SELECT relata.forget('item', '{"name": "anne"}', 'asked') IS NOT NULL$$);
SELECT each($$SELECT relata.forget('item', jsonb_build_object('_row_id', (SELECT relata.row_id(i) FROM item i WHERE id = 2)), 'asked') IS NOT NULL$$);
SELECT each($$SELECT relata.forget_columns('item', '{name}', '{"id": 5}', 'asked') IS NOT NULL$$);
SELECT each($$SELECT DISTINCT id, name FROM item i WHERE relata.all_versions(i)$$);
SELECT each($$SELECT count(*) FROM relata.restore('item', '{"id": 5}', at('first'))$$);
SELECT each($$SELECT id, name FROM item$$);
SELECT each($$SELECT count(*) FROM relata.query('FORGET FROM item WHERE name = ''flo'' REASON ''asked''')$$);
SELECT each($$SELECT relata.forget('item', row_ids => ARRAY(SELECT relata.row_id(i) FROM item i WHERE id = 3), reason => 'asked') IS NOT NULL$$);
SELECT each($$SELECT count(*) AS before_its_restore FROM item i WHERE relata.all_versions(i) AND id = 3$$);
SELECT each($$SELECT * FROM relata.repair('item')$$);
SELECT each($$SELECT relata.purge('older')$$);
SELECT each($$SELECT FROM older o WHERE relata.all_versions(o)$$);
SELECT each($$ALTER TABLE older ADD UNIQUE (id); CREATE TABLE child (parent int REFERENCES older (id)) USING relata_adopted;
    INSERT INTO older VALUES (1), (4); INSERT INTO child VALUES (4), (4)$$);
SELECT each($$SELECT relata.forget('older', '{"id": 4}', 'asked')$$);
SELECT each($$SELECT relata.forget('older', '{"id": 4}', 'asked', cascade => true) ~ 'child" rows 2 versions 2'$$);
SELECT each($$SELECT id, (SELECT count(*) FROM child) FROM older$$);

-- Equal rows that have lost their places are erased together.
SELECT each($$INSERT INTO copy SELECT i, 'bulk' FROM generate_series(100, 102) i, generate_series(1, CASE WHEN 'KIND' ~ 'keyless' THEN 50 ELSE 1 END)$$);
VACUUM FULL keyless.copy, keyless_parts.copy;
SELECT each($$SELECT relata.forget('copy', '{"id": 101}', 'asked') IS NOT NULL$$);
SELECT each($$SELECT DISTINCT id FROM copy WHERE id >= 100$$);
SELECT each($$DROP VIEW origins, known; SELECT relata.release('copy')$$);
SELECT * FROM relata.verify((TABLE saved));

-- Whatever writes valid time needs the columns.
DELETE FROM keyed.item WHERE relata.portion('2000-01-01', '2001-01-01');
SELECT relata.upsert('keyed.item', 'past');
SELECT relata.add_foreign_key('keyed.item', '{n}', 'columns.item');

-- Times and row ids go with any column.  Provenance goes with the table.
CREATE ROLE regress_companion_reader;
GRANT USAGE ON SCHEMA keyed TO regress_companion_reader;
GRANT SELECT (id) ON keyed.item TO regress_companion_reader;
GRANT INSERT ON keyed.old TO regress_companion_reader;
SET ROLE regress_companion_reader;
SELECT count(relata.row_id(i)) FROM keyed.item i;
INSERT INTO keyed.old SELECT id + 10 FROM keyed.item;
SELECT relata_internal.tag(i) FROM keyed.item i;
SELECT relata.provenance() FROM keyed.item;
SELECT DISTINCT jsonb_object_keys(v) FROM relata.versions('keyed.item') v ORDER BY 1;
RESET ROLE;
DROP OWNED BY regress_companion_reader;
DROP ROLE regress_companion_reader;

-- A superuser writes to the table as a plain heap, verifies, and undoes it all.
CREATE FUNCTION tamper(statements text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    leaves oid[] := ARRAY(SELECT oid FROM pg_class WHERE relname ~ '^item' AND relkind = 'r' AND pg_table_is_visible(oid));
    method oid := (SELECT relam FROM pg_class WHERE oid = leaves[1]);
BEGIN
    UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = ANY (leaves);
    EXECUTE statements;
    UPDATE pg_class SET relam = method WHERE oid = ANY (leaves);
    RETURN QUERY SELECT DISTINCT CASE WHEN detail ~ '^Live rows' THEN detail ELSE fault END FROM relata.verify((TABLE saved));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
DELETE FROM kind WHERE name = 'columns';
UPDATE saved SET checkpoint = relata.checkpoint(); -- a change to an unsealed version would not show
SELECT each($$SELECT tamper('UPDATE item SET name = ''x'' WHERE id = 4')$$);
SELECT each($$SELECT tamper('INSERT INTO item VALUES (9)')$$);
SELECT each($$SELECT tamper('DELETE FROM item WHERE id = 4')$$);
SELECT each($$SELECT tamper('UPDATE item SET (id, name, n, added) = (SELECT * FROM item WHERE id = 5) WHERE id = 4') WHERE 'KIND' ~ 'keyless'$$);
SELECT each($$SELECT tamper('UPDATE item SET name = name')$$);
