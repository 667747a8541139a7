-- exclude_columns keeps columns out of history, on every kind of table.  test/t/exclude_columns.pl has a model.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only
SET client_min_messages = warning;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention, compaction';
CREATE TABLE moment (name text, at timestamptz);
CREATE FUNCTION at(text) RETURNS timestamptz LANGUAGE sql STABLE RETURN (SELECT at FROM moment WHERE name = $1);
CREATE PROCEDURE name_moment(text) LANGUAGE sql AS 'INSERT INTO moment VALUES ($1, relata.wait_stable())';
CREATE TABLE checkpoints (note text);
CREATE FUNCTION faults() RETURNS SETOF text LANGUAGE sql AS $$
    INSERT INTO checkpoints VALUES (relata.checkpoint());
    SELECT DISTINCT concat_ws(': ', table_name, fault, detail) FROM checkpoints, relata.verify(note) $$;

-- Run a statement in the schema of each kind.  Gives the answers, and whose they are if they differ.
CREATE FUNCTION each(statement text) RETURNS SETOF text LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    kinds text[] := '{columns, keyed, keyless}';
    answers text[];
    answer text;
    kind text;
    flushes text := current_setting('debug_discard_caches');
BEGIN
    FOREACH kind IN ARRAY kinds LOOP
        -- Flushing caches is too slow for more than one kind.
        PERFORM set_config('debug_discard_caches', CASE kind WHEN 'columns' THEN flushes ELSE '0' END, true) WHERE current_user = session_user;
        PERFORM set_config('search_path', kind || ', public', true);
        answer := 'done';
        IF statement ~ '^SELECT' THEN
            EXECUTE format('SELECT string_agg(q::text, '' '' ORDER BY q::text COLLATE "C") FROM (%s) q', replace(statement, 'KIND', kind)) INTO answer;
        ELSE
            EXECUTE replace(statement, 'KIND', kind);
        END IF;
        answers := answers || coalesce(answer, 'nothing');
    END LOOP;
    PERFORM set_config('debug_discard_caches', flushes, true) WHERE current_user = session_user;
    RETURN QUERY SELECT CASE WHEN count(*) < cardinality(kinds) THEN string_agg(k, ', ') || ': ' ELSE '' END || a
        FROM unnest(kinds, answers) WITH ORDINALITY u (k, a, n) GROUP BY a ORDER BY min(n);
END $$;
SELECT each($$CREATE SCHEMA KIND; CREATE TABLE login (id int, name text, seen int, hash text NOT NULL DEFAULT 'unset')$$);
ALTER TABLE columns.login ADD PRIMARY KEY (id);
ALTER TABLE keyed.login ADD PRIMARY KEY (id);
SELECT each($$INSERT INTO login VALUES (1, 'ann', 1, 'a1'), (2, 'bob', 1, 'b1'), (3, 'cy', 1, 'c1')$$);
SELECT each($$SELECT relata.adopt('login', columns => 'KIND' = 'columns', exclude_columns => '{seen}')$$);
CALL name_moment('adopted');
SELECT each($$UPDATE login SET hash = 'a2' WHERE id = 1; DELETE FROM login WHERE id = 3$$);
CALL name_moment('before');
SELECT each($$SELECT relata.compact('login')$$);
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND', 'SELECT id, hash FROM login', keep_result => true)$$);
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND', 'SELECT id, name FROM login')$$);
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND', 'SELECT hash FROM login')$$);
SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM keyed.login WHERE id = 2 \gset
SELECT faults();
SELECT relata.prove(:'ref', note) AS proof FROM checkpoints \gset

-- Excluding a column is a revision and a recorded choice.  What was sealed before still holds.
SELECT each($$SELECT relata.configure('login', exclude_columns => '{hash, seen, hash}')$$);
SELECT each($$SELECT exclude_columns FROM relata.tables WHERE table_name = 'login'::regclass$$);
SELECT DISTINCT detail::jsonb -> 'exclude_columns' FROM relata.event_log WHERE kind = 'configure';
SELECT DISTINCT revision, jsonb_path_query_array(definition::jsonb, '$[*] ? (@.excluded == true).name') FROM relata.schema_log ORDER BY 1;
SELECT relata.prove(:'ref', note) = :'proof' FROM checkpoints;
SELECT faults();
SELECT each($$SELECT seq, status, detail FROM relata.explain_replay('KIND')$$);

-- An update of excluded columns alone is no commit, whether or not it changes them.  It can be HOT.
SELECT count(*) AS commits FROM relata.commit_log \gset
BEGIN;
SELECT each($$UPDATE login SET seen = 2, hash = hash || '!'$$);
SELECT each($$UPDATE login SET seen = 2$$);
SELECT each($$UPDATE login SET name = name, seen = 3$$);
SELECT each($$MERGE INTO login USING (VALUES (1)) v (id) ON v.id = login.id WHEN MATCHED THEN UPDATE SET seen = 4$$);
INSERT INTO columns.login VALUES (2) ON CONFLICT (id) DO UPDATE SET seen = 3;
INSERT INTO keyed.login VALUES (2) ON CONFLICT (id) DO UPDATE SET seen = 3;
COMMIT;
SELECT count(*) - :commits FROM relata.commit_log;
BEGIN;
SELECT string_agg(each, ' ') AS earlier FROM each($$SELECT pg_stat_get_xact_tuples_updated('login'::regclass) - pg_stat_get_xact_tuples_hot_updated('login'::regclass)$$) \gset
SELECT each($$UPDATE login SET seen = seen + 1$$);
SELECT string_agg(each, ' ') = :'earlier' FROM each($$SELECT pg_stat_get_xact_tuples_updated('login'::regclass) - pg_stat_get_xact_tuples_hot_updated('login'::regclass)$$);
ROLLBACK;

-- An update that sets another column makes its version as before.
SELECT each($$UPDATE login SET name = name WHERE id = 2$$);
SELECT each($$UPDATE login SET name = 'anne', hash = 'a3' WHERE id = 1$$);
CALL name_moment('after');

-- The present has the values.  No system time has, in whatever way it is asked for.
SELECT each($$SELECT id, seen, hash FROM login$$);
SELECT each($$SELECT id, seen, hash FROM login t WHERE relata.as_of(t, now())$$);
SELECT each($$SELECT id, name, seen, hash FROM login t WHERE relata.as_of_system(t, at('before'))$$);
SELECT each($$SELECT id, to_jsonb(t) -> 'hash' FROM login t WHERE relata.as_of_system(t, at('after'))$$);
SELECT each($$SELECT count(*), count(hash), count(seen) FROM login t WHERE relata.all_versions(t)$$);
SELECT each($$SELECT id FROM login t WHERE relata.all_versions(t) AND hash IN ('a1', 'a3', 'c1')$$);
SELECT each($$SELECT n.id FROM login n JOIN login t USING (hash) WHERE relata.as_of(t, now(), at('after'))$$);
SELECT each($$SELECT v FROM relata.versions('login') v WHERE v ?| '{seen, hash}'$$);
SELECT each($$SELECT change, changed_columns, before ->> 'hash', after ->> 'hash' FROM relata.diff('login', at('before'), at('after'))$$);
SELECT each($$SELECT event FROM relata.changes(relata.open_snapshot('login'), NULL) WHERE event::text ~ 'seen|hash'$$);
SELECT each($$SELECT count(*), count(*) FILTER (WHERE event::text ~ '"(seen|hash)":') FROM relata.changes(relata.open_tail('login', '-infinity'), NULL) WHERE event ? 'row_id'$$);
SELECT set_config('relata.system_time', at('after')::text, false) IS NULL;
SELECT each($$SELECT id, seen, hash FROM login$$);
RESET relata.system_time;
SELECT relata.configure('columns.login', reads => 'all');
SELECT id, hash FROM columns.login WHERE hash IS NOT NULL ORDER BY id;
SELECT relata.configure('columns.login', reads => 'current');
SELECT each($$SELECT seq FROM relata.exhibit_add('KIND', 'SELECT id, hash FROM login t WHERE relata.as_of_current(t)')$$);
SELECT each($$SELECT relata.exhibit_result('KIND') ->> 'hash'$$);

-- restore leaves them alone, and a row that comes back gets their defaults.
SELECT each($$SELECT * FROM relata.restore('login', NULL, at('adopted'))$$);
SELECT each($$SELECT id, name, seen, hash FROM login$$);

-- So does revert, which takes no later change of theirs for a conflict.
BEGIN;
SELECT each($$UPDATE login SET name = 'bad', hash = hash || '?' WHERE id = 1; DELETE FROM login WHERE id = 3; INSERT INTO login VALUES (4)$$);
COMMIT;
SELECT relata.last_commit_time() AS bad \gset
SELECT each($$UPDATE login SET hash = replace(hash, '?', ''), seen = 4 WHERE id <> 2$$);
SELECT DISTINCT action, columns, conflict FROM relata.revert(ARRAY[:'bad']::timestamptz[]) ORDER BY 1;
SELECT each($$SELECT id, name, seen, hash FROM login$$);

-- History has the values from before the exclusion, and none since.  Erasure finds both those and the live ones.
SELECT each($$DELETE FROM login WHERE id = 2$$);
SELECT string_agg(format('SELECT string_agg(hash, '' '' ORDER BY hash), count(seen) FROM %s', history), '; ' ORDER BY history::text COLLATE "C") FROM relata.tables \gexec
BEGIN;
SELECT each($$SELECT substring(relata.forget('login', '{"hash": "a3"}', 'asked') FROM '\nrows \d+')  ~ 'rows 1$'$$);
SELECT each($$SELECT substring(relata.forget('login', '{"hash": "b1"}', 'asked') FROM '\nrows \d+')  ~ 'rows 1$'$$);
ROLLBACK;
BEGIN;
SELECT each($$SELECT count(*) FROM relata.query('FORGET FROM login WHERE hash IN (''a3'', ''b1'') REASON ''asked''')$$);
SELECT each($$SELECT DISTINCT id FROM login t WHERE relata.all_versions(t)$$);
ROLLBACK;

-- Including a column again shows what history had before, and makes a version with the present value.
BEGIN;
SELECT each($$SELECT relata.configure('login', exclude_columns => '{seen}')$$);
SELECT each($$SELECT name, hash FROM login t WHERE relata.all_versions(t) AND id = 1$$);
SELECT each($$SELECT seq, status, detail FROM relata.explain_replay('KIND')$$);
SELECT each($$SELECT * FROM relata.restore('login', '{"id": 1}', at('after'))$$);
SELECT each($$SELECT name, hash FROM login WHERE id = 1$$);
ROLLBACK;

-- forget_columns removes the older values, under the column's present name, and the results that were kept with them.
SELECT each($$ALTER TABLE login RENAME hash TO digest$$);
SELECT each($$SELECT relata.forget_columns('login', '{digest}', reason => 'old credentials') IS NOT NULL$$);
SELECT string_agg(format('SELECT count(digest) FROM %s', history), '; ' ORDER BY history::text COLLATE "C") FROM relata.tables \gexec
SELECT each($$SELECT seq, status FROM relata.explain_replay('KIND')$$);
SELECT each($$SELECT id, digest FROM login$$);
SELECT faults();

-- A change of type makes no values up, and a drop keeps none.  A new column of that name is not excluded.
SELECT each($$ALTER TABLE login ALTER seen TYPE text USING coalesce(seen, 0)$$);
SELECT each($$ALTER TABLE login DROP digest, ADD digest text$$);
SELECT each($$SELECT exclude_columns FROM relata.tables WHERE table_name = 'login'::regclass$$);
SELECT each($$SELECT relata.configure('login', exclude_columns => '{}')$$);
SELECT each($$SELECT id, seen FROM login t WHERE relata.all_versions(t) AND seen IS NOT NULL$$);
SELECT each($$SELECT v FROM relata.versions('login') v WHERE v::text ~ 'a3|unset'$$);
SELECT faults();

-- A column with no values is excluded without new versions.  A retired table's history has no last values.
SELECT each($$ALTER TABLE login ADD token text$$);
SELECT count(*) AS versions FROM relata.versions('keyed.login') \gset
SELECT each($$SELECT relata.configure('login', exclude_columns => '{token}')$$);
SELECT count(*) - :versions FROM relata.versions('keyed.login');
SELECT each($$UPDATE login SET token = 'secret'$$);
SELECT relata.configure('columns.login', columns => false), relata.configure('keyed.login', columns => true);
SELECT faults();
SELECT each($$DROP TABLE login$$);
SELECT string_agg(format('SELECT count(token) FROM %s', history), '; ' ORDER BY history::text COLLATE "C") FROM relata.retired_tables \gexec
SELECT faults();

-- What needs a column's past cannot have an excluded one, whichever comes first.
CREATE TABLE team (id int, valid_from timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE city (id int PRIMARY KEY);
CREATE TABLE member (id int, region int, email text, city int REFERENCES city, tenant text, born int, age int GENERATED ALWAYS AS (2030 - born) STORED,
    starts date, ends date, spare int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE member_1 PARTITION OF member FOR VALUES IN (1);
CREATE UNIQUE INDEX ON member_1 (lower(email));
CREATE POLICY own ON member USING (tenant = current_user);
SELECT relata.adopt('member', exclude_columns => '{id}');
SELECT relata.adopt('member', period => '{starts, ends}', exclude_columns => '{ends}');
SELECT relata.adopt('member', columns => true, exclude_columns => '{spare}');

SELECT format('SELECT relata.configure(''member'', exclude_columns => ''{%s}'')', name)
FROM unnest('{nothing, ctid, valid_to, _row_id, email, city, tenant, born}'::text[]) name \gexec
SELECT relata.configure('member', exclude_columns => '{born, age, starts, spare}');
SELECT relata.configure('member', period => '{starts, ends}');
ALTER TABLE member ADD UNIQUE (spare, region);
ALTER TABLE member ADD FOREIGN KEY (spare) REFERENCES city;
ALTER TABLE member ADD twice int GENERATED ALWAYS AS (2 * spare) STORED;
CREATE UNIQUE INDEX ON member_1 (id) WHERE spare > 0;
CREATE UNIQUE INDEX CONCURRENTLY ON member_1 ((spare + 1));
CREATE POLICY other ON member_1 USING (spare > 0);
ALTER POLICY own ON member USING (to_jsonb(member) ? 'tenant');
CREATE POLICY other ON city USING (id IN (SELECT spare FROM member));
SELECT relata.add_foreign_key('member', '{spare}', 'team');
CREATE TABLE visit (region int, spare int) PARTITION BY LIST (region);
SELECT relata.adopt('visit', exclude_columns => '{region}');
SELECT relata.adopt('visit', exclude_columns => '{spare}');
CREATE TABLE visit_1 PARTITION OF visit FOR VALUES IN (1) PARTITION BY LIST (spare);
CREATE INDEX ON member (spare);
SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'spare' AND schemaname = 'relata_history';
SELECT count(*) FROM pg_index WHERE NOT indisvalid;

-- Pieces keep the live values, and deleted ones get none.  An upsert of excluded values alone splits no row.
CREATE TABLE rate (id int, cents int, note text NOT NULL, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO rate VALUES (1, 10, 'old', '2020-01-01'), (2, 20, 'old', '2020-01-01');
DELETE FROM rate WHERE id = 2;
SELECT relata.configure('rate', exclude_columns => '{note}');
UPDATE rate SET cents = cents + 1 WHERE relata.portion('2021-01-01', '2022-01-01') RETURNING id, cents, note;
SELECT id, cents, note, valid_from FROM rate t WHERE relata.valid_between(t, '-infinity', 'infinity') ORDER BY id, valid_from;
CREATE TABLE source AS SELECT id, 1 + 10 * id AS cents, 'new' AS note, timestamptz '2021-01-01' AS valid_from, timestamptz '2022-01-01' AS valid_to FROM generate_series(1, 2) id;
CREATE TABLE price (id int PRIMARY KEY, cents int, note text) USING relata;
SELECT relata.configure('price', exclude_columns => '{note}');
INSERT INTO price (id, cents, valid_from) VALUES (1, 11, '2020-01-01'), (2, 21, '2020-01-01');
SELECT count(*) AS commits FROM relata.commit_log \gset
SELECT * FROM relata.upsert('rate', 'source');
ALTER TABLE source DROP valid_to;
SELECT * FROM relata.upsert('price', 'source');
SELECT count(*) - :commits FROM relata.commit_log;
SELECT id, note FROM rate WHERE note = 'new' UNION ALL SELECT id, note FROM price ORDER BY 1;

-- An import gives them to live rows only, and does not take them for news.
CREATE TABLE loaded (id int PRIMARY KEY, name text, hash text);
CALL relata.adopt_concurrently('loaded', exclude_columns => '{hash}');
CREATE TABLE archive AS SELECT 1 AS id, 'ann' AS name, 'h' || n AS hash, make_date(2019 + n, 1, 1)::timestamptz AS system_from,
    CASE WHEN n = 1 THEN timestamptz '2021-01-01' END AS system_to FROM generate_series(1, 2) n;
SELECT relata.import('loaded', 'archive', key => '{hash}');
SELECT relata.import('loaded', 'archive');
SELECT relata.import('loaded', 'archive');
SELECT (SELECT hash FROM loaded), count(*), count(hash) FROM relata_history.loaded_history;
SELECT faults();

-- Only the owner chooses, and a grant on the column opens none of its past.
CREATE ROLE regress_excluded;
GRANT SELECT (id, note), UPDATE ON rate TO regress_excluded;
SET ROLE regress_excluded;
SELECT relata.configure('rate', exclude_columns => '{}');
SELECT DISTINCT note FROM rate t WHERE relata.all_versions(t);
SELECT DISTINCT v - 'id' - '_relata' FROM relata.versions('rate') v;
RESET ROLE;
DROP OWNED BY regress_excluded;
DROP ROLE regress_excluded;
