-- relata.log where it meets other features.  sql/log_model.sql checks ordinary writes.
SET timezone = 'UTC';
CREATE FUNCTION story(name regclass, wanted jsonb DEFAULT NULL)
RETURNS TABLE (op text, key jsonb, changes jsonb, actor text, method text, erased text[]) LANGUAGE sql
AS $$ SELECT op, key, changes - '{valid_from, valid_to}'::text[], actor, method, erased FROM relata.log(name, wanted) $$;

-- Rows begin with adoption.  A time before that is refused, and so is what makes no sense.
CREATE TABLE item (id int PRIMARY KEY, size text, note text, doc jsonb);
INSERT INTO item VALUES (1, '10', 'first');
SELECT relata.adopt('item');
SELECT relata.wait_stable() AS adopted \gset
SET relata.actor = 'ann';
SET relata.reason = 'asked';
SET relata.context = '{"request": 1}';
UPDATE item SET note = NULL, doc = 'null';
RESET relata.reason;
RESET relata.context;
SELECT op, key, changes, actor, role = current_user AS role, reason, context, method, live FROM relata.log('item');
\set VERBOSITY terse
SELECT * FROM relata.log('item', since => '2000-01-01');
SELECT * FROM relata.log('item', until => '2000-01-01');
SELECT * FROM relata.log('item', '{"nothing": 1}');
SELECT * FROM relata.log('item', '{"id": "x"}');
SELECT * FROM relata.log('item', '[1]');
SELECT * FROM relata.log('item', actor => '');
SELECT * FROM relata.log('pg_class');
SELECT * FROM relata.log(NULL);
SET relata.valid_time = '2020-01-01';
SELECT * FROM relata.log('item');
RESET relata.valid_time;

-- It ends at relata.system_time, and has nothing that is not committed.
SELECT relata.wait_stable() AS then \gset
UPDATE item SET note = 'later';
SET relata.system_time = :'then';
SELECT count(*) FROM relata.log('item');
SELECT (SELECT count(*) FROM relata.log('item', '{"note": "first"}')) AS by_then, (SELECT count(*) FROM relata.log('item', '{"note": "later"}')) AS later,
    (SELECT count(*) FROM relata.diff('item', :'adopted', :'then', key => '{"note": "first"}')) AS diff_by_then,
    (SELECT count(*) FROM relata.diff('item', :'adopted', :'then', key => '{"note": "later"}')) AS diff_later;
RESET relata.system_time;
BEGIN;
DELETE FROM item;
SELECT count(*) FROM relata.log('item');
ROLLBACK;

-- Columns have the names and types of their time.  A migration shows only where it changes a value.
CREATE TABLE migrated (id int, size text, note text) USING relata;
CREATE TABLE migrated_adopted (id int, size text, note text);
SELECT relata.adopt('migrated_adopted');
SELECT format(step, name) FROM unnest('{migrated, migrated_adopted}'::text[]) name, unnest(ARRAY[
    $$INSERT INTO %s VALUES (1, '10', 'first')$$,
    'ALTER TABLE %s ADD PRIMARY KEY (id)',
    'ALTER TABLE %s ALTER id TYPE bigint',
    'ALTER TABLE %s ALTER size TYPE int USING size::int',
    'ALTER TABLE %s RENAME size TO width',
    'ALTER TABLE %1$s ADD stock int DEFAULT 5; UPDATE %1$s SET stock = 6, width = 11',
    'ALTER TABLE %s DROP note',
    'ALTER TABLE %s ADD serial serial',
    'DELETE FROM %s']) WITH ORDINALITY s (step, n) ORDER BY name, n
\set ECHO none
\gexec
\set ECHO all
SELECT op, key, changes FROM story('migrated', '{"id": 1}');
SELECT array(SELECT (op, key, changes)::text FROM story('migrated')) = array(SELECT (op, key, changes)::text FROM story('migrated_adopted')) AS alike;

-- A key that the log gives can be given back to it.
CREATE TYPE spot AS (label text, path int[]);
CREATE TABLE odd_key (tags text[], grid int[], price money, at spot, PRIMARY KEY (tags, grid, price, at)) USING relata;
INSERT INTO odd_key VALUES (ARRAY['a "b" \', NULL, 'NULL', ''], '{{1, 2}, {3, 4}}', -1.5, ROW('(x, "y")', '{5}')), ('{}', '[2:2]={1}', 0, ROW(NULL, NULL));
SELECT (SELECT array_agg(again.key = l.key) FROM relata.log('odd_key', l.key) again) AS found FROM relata.log('odd_key') l;
SELECT * FROM relata.log('odd_key', '{"at": {"lable": "x"}}');

-- A portion changes a period, and adds pieces.  The past of a deleted row is not live.
CREATE TABLE rate (sku text, cents int, starts date, ends date, PRIMARY KEY (sku, starts));
SELECT relata.adopt('rate', period => '{starts, ends}');
INSERT INTO rate VALUES ('tea', 300, '2020-01-01', NULL), ('rum', 900, '2020-01-01', NULL);
SELECT relata.wait_stable() AS then \gset
UPDATE rate SET cents = 350 WHERE sku = 'tea' AND relata.portion('2021-01-01', NULL);
DELETE FROM rate WHERE sku = 'tea' AND cents = 300;
UPDATE rate SET cents = 310 WHERE sku = 'tea' AND relata.portion('2020-01-01', '2021-01-01');
SELECT op, live, key, changes FROM relata.log('rate', '{"sku": "tea"}');
SELECT key, change, changed_columns FROM relata.diff('rate', '2020-06-01', '2021-06-01', 'valid', key => '{"sku": "tea"}');
SELECT count(*) FROM relata.diff('rate', '2019-06-01', '2021-06-01', 'valid', key => '{"sku": "rum"}');
CREATE TABLE term (seat text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (seat, valid_from)) USING relata;
INSERT INTO term VALUES ('a', '2020-01-01', '2021-01-01'), ('a', '2021-01-01', NULL);
SELECT op, key, changes FROM relata.log('term', '{"seat": "a", "valid_from": "2021-01-01"}');

-- A delete that leaves no successor has its own actor, though an update closed the stored version.
CREATE TABLE planned (id int PRIMARY KEY, n int, starts date, ends date);
SELECT relata.adopt('planned', period => '{starts, ends}');
CREATE TABLE booked (id int PRIMARY KEY, n int, valid_from timestamptz) USING relata;
INSERT INTO planned SELECT id, 0, '2999-01-01' FROM generate_series(1, 4) id;
INSERT INTO booked SELECT id, 0, '2999-01-01' FROM generate_series(1, 4) id;
BEGIN;
SET LOCAL relata.actor = 'updater';
UPDATE planned SET n = 1 WHERE id = 1;
UPDATE booked SET n = 1 WHERE id = 1;
SELECT count(*) FROM planned p, booked b WHERE relata.all_versions(p) AND relata.all_versions(b);
UPDATE planned SET n = 1 WHERE id > 1;
UPDATE booked SET n = 1 WHERE id > 1;
SET LOCAL relata.actor = 'deleter';
DELETE FROM planned WHERE id < 3;
DELETE FROM booked WHERE id < 3;
SAVEPOINT s;
DELETE FROM booked;
ROLLBACK TO s;
COMMIT;
BEGIN;
UPDATE planned SET n = 2;
SET LOCAL relata.actor = 'dropper';
DROP TABLE planned;
COMMIT;
SELECT name, op, key, actor FROM unnest('{planned, booked}'::text[]) name, story(relata.find(name)) WHERE op <> 'insert';
SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();

-- Imported changes are at their own times, and are the importer's.
CREATE TABLE staff (id int PRIMARY KEY, salary int) USING relata;
CREATE TABLE old (id, salary, system_from, system_to) AS
VALUES (1, 10, timestamptz '2001-01-01', timestamptz '2002-01-01'), (1, 20, '2002-01-01', NULL), (2, 5, '2001-06-01', '2003-01-01');
SET relata.actor = 'importer';
SELECT relata.import('staff', 'old');
SET relata.actor = 'ann';
UPDATE staff SET salary = 30;
SELECT least(system_time, '2020-01-01')::date AS day, op, key, changes -> 'salary' AS salary, actor, method FROM relata.log('staff');
SELECT op, key FROM relata.log('staff', since => '2002-01-01', until => '2003-01-01');
SELECT actor, (SELECT count(*) FROM relata.log('staff', actor => actor)) FROM unnest('{importer, ann, nobody}'::text[]) actor;

-- An actor is found among more records than a row of the commit log holds.
CREATE TABLE busy (id int) USING relata;
SET debug_discard_caches = 0; -- too slow for this loop
DO $$BEGIN
    FOR i IN 1 .. 100 LOOP
        PERFORM set_config('relata.actor', i || repeat('.', 500), true);
        INSERT INTO busy VALUES (i);
    END LOOP;
END$$;
RESET debug_discard_caches;
SELECT changes -> 'id' AS id FROM unnest('{1, 50, 100}'::int[]) i, relata.log('busy', actor => i || repeat('.', 500));

-- An erased value is named, and an erased row is gone.
CREATE TABLE account (id int PRIMARY KEY, name text, hash text) USING relata;
INSERT INTO account VALUES (1, 'Ann', 'h1'), (2, 'Bo', 'h2');
UPDATE account SET hash = hash || '+';
UPDATE account SET name = upper(name);
SET relata.actor = 'eraser';
SELECT relata.forget_columns('account', '{hash}', reason => 'old') IS NOT NULL AS erased;
SELECT relata.forget('account', '{"id": 2}', 'asked') IS NOT NULL AS erased;
SELECT op, key, changes, erased FROM story('account');
SELECT count(*) FROM relata.log('account', '{"id": 2}');

-- A column that history leaves out is not in the log.
CREATE TABLE visitor (id int PRIMARY KEY, name text, visits int);
SELECT relata.adopt('visitor', exclude_columns => '{visits}');
INSERT INTO visitor VALUES (1, 'Ann', 1);
UPDATE visitor SET visits = 2;
UPDATE visitor SET visits = 3, name = 'Anna';
SELECT op, changes FROM story('visitor');
SELECT * FROM relata.log('visitor', '{"visits": 3}');

-- A revert is a change like any other, and a row that it brings back goes on with its story.
DELETE FROM visitor;
SELECT action FROM relata.revert(ARRAY[relata.last_commit_time()]);
SELECT op, method, live, row_id = min(row_id) OVER () AS same_row FROM relata.log('visitor', '{"id": 1}');

-- Before retention's horizon, an old value that has gone is left out.
CREATE TABLE brief (id int PRIMARY KEY, n int) USING relata;
INSERT INTO brief VALUES (1, 1), (2, 1);
SELECT relata.wait_stable() AS then \gset
UPDATE brief SET n = 2 WHERE id = 1;
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.configure('brief', retention => '1 microsecond');
SELECT relata.expire('brief') IS NOT NULL AS applied;
SELECT relata.configure('brief', retention => '1 year');
UPDATE brief SET n = 3 WHERE id = 1;
SELECT op, key, changes FROM story('brief');
SELECT * FROM relata.log('brief', since => :'then');

-- Each side of a change is judged by itself.
CREATE ROLE regress_log_tenant;
CREATE ROLE regress_log_clerk;
CREATE TABLE doc (id int PRIMARY KEY, tenant text, title text, secret text) USING relata;
ALTER TABLE doc ENABLE ROW LEVEL SECURITY;
CREATE POLICY ours ON doc USING (tenant = 'ours');
GRANT SELECT ON doc TO regress_log_tenant;
GRANT SELECT (id, title, valid_from, valid_to, system_from, system_to, _row_id) ON doc TO regress_log_clerk;
SET relata.actor = 'ann';
INSERT INTO doc VALUES (1, 'theirs', 'hidden', 's0');
UPDATE doc SET tenant = 'ours', title = 'shown';
SELECT relata.wait_stable() AS then \gset
UPDATE doc SET secret = 's1';
UPDATE doc SET title = 'renamed', secret = 's2';
SELECT relata.wait_stable() AS later \gset
SET relata.actor = 'stranger';
UPDATE doc SET tenant = 'theirs', title = 'hidden again';
SET ROLE regress_log_tenant;
SELECT op, key, changes, actor FROM story('doc');
SELECT (SELECT count(*) FROM relata.log('doc', '{"title": "hidden"}')) AS hidden, (SELECT count(*) FROM relata.log('doc', '{"title": "shown"}')) AS shown,
    (SELECT count(*) FROM relata.log('doc', actor => 'stranger')) AS stranger,
    (SELECT count(*) FROM relata.diff('doc', :'then', :'later', key => '{"title": "hidden"}')) AS hidden_diff;
SELECT * FROM relata.log('item');
SET ROLE regress_log_clerk;
SELECT op, key, changes, actor FROM story('doc');
SELECT changed_columns, after - '{valid_from, valid_to}'::text[] AS after FROM relata.diff('doc', :'then', :'later');
SELECT * FROM relata.log('doc', '{"secret": "s1"}');
SELECT * FROM relata.diff('doc', :'then', :'later', key => '{"secret": "s1"}');
SELECT * FROM relata.log('doc', actor => 'ann');
RESET ROLE;

-- It is a read like any other.
SELECT relata.configure('item', require_purpose => true);
SELECT count(*) FROM relata.log('item');
/* PURPOSE 'support' */ SELECT count(*) FROM relata.log('item', '{"id": 1}');
SELECT action, detail FROM relata.audit(object_type => 'item') WHERE purpose = 'support';

-- A dropped table's rows end with it.
SET relata.actor = 'dropper';
DROP TABLE staff;
SELECT op, key, changes -> 'salary' AS salary, actor FROM story(relata.find('staff'), '{"id": 1}');
SELECT op FROM relata.log(relata.find('staff'), actor => 'dropper');

DROP TABLE doc;
DROP OWNED BY regress_log_tenant, regress_log_clerk;
DROP ROLE regress_log_tenant, regress_log_clerk;
