-- Later publications, and older history, leave what was sealed and streamed as it was.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\set SHOW_CONTEXT never
CREATE TABLE wide (id int PRIMARY KEY, pay int) USING relata;
CREATE TABLE slim (id int PRIMARY KEY, pay int) PARTITION BY HASH (id);
CREATE TABLE slim_0 PARTITION OF slim FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE slim_1 PARTITION OF slim FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT relata.adopt('slim');
CREATE TABLE child (id int REFERENCES wide ON DELETE CASCADE);
CREATE TABLE issue (id int, pay int);
CREATE FUNCTION events(cursor text) RETURNS TABLE (op text, id text, before text, after text) LANGUAGE sql AS $$
    SELECT e ->> 'op', coalesce(e #>> '{after, id}', e #>> '{before, id}'), e #>> '{before, pay}', e #>> '{after, pay}'
    FROM relata.changes(cursor) c (next, e) WHERE e ? 'row_id'
$$;
SELECT relata.open_tail('wide') AS wide_tail, relata.open_tail('slim') AS slim_tail \gset
INSERT INTO issue VALUES (1, 10), (2, 20), (3, 30);
SELECT relata.import(t, 'issue', system_time => '2020-01-01') FROM unnest('{wide, slim}'::regclass[]) t;
INSERT INTO child VALUES (1);
SELECT relata.checkpoint() AS first \gset
SELECT relata.open_snapshot('wide') AS snapshot \gset
SELECT seq FROM relata.exhibit_add('payroll', 'SELECT sum(pay) FROM wide');

-- One row changes, one stays, one goes and one comes.
UPDATE issue SET pay = 11 WHERE id = 1;
UPDATE issue SET id = 4 WHERE id = 3;
SELECT relata.import(t, 'issue', system_time => '2021-01-01', delete_missing => true) FROM unnest('{wide, slim}'::regclass[]) t;
CREATE VIEW versions AS
SELECT id, pay, system_from::date, system_to::date FROM wide ORDER BY 1, 3;
TABLE versions;
(TABLE versions) EXCEPT SELECT id, pay, relata.system_from(s)::date, relata.system_to(s)::date FROM slim s WHERE relata.all_versions(s);
SELECT count(DISTINCT _row_id) AS rows, (SELECT count(*) FROM child) AS children FROM wide;
SELECT * FROM events(:'wide_tail');
SELECT * FROM events(:'slim_tail') EXCEPT SELECT * FROM events(:'wide_tail');
SELECT * FROM events(:'snapshot');
SELECT status, detail FROM relata.explain_replay('payroll');

-- A source may close a version itself, repeat what is known, and bring several revisions.
CREATE TABLE log (id int, pay int, system_from date, system_to date);
INSERT INTO log VALUES (1, 11, '2021-01-01', NULL), (2, 20, '2020-01-01', '2022-01-01'),
                       (4, 41, '2022-01-01', '2023-01-01'), (4, 0, '2023-01-01', '2023-01-01'), (4, 42, '2023-01-01', '9999-12-31');
SELECT relata.import('wide', 'log');
TABLE versions;
SELECT relata.import('wide', 'log');
SELECT relata.import('wide', 'issue', system_time => '2019-01-01');
SELECT relata.import('wide', 'log', system_time => '2024-01-01');
SELECT relata.checkpoint() AS second \gset
SELECT relata.compact('wide') > 0 AS compacted;
SELECT * FROM relata.verify(:'first') UNION ALL SELECT * FROM relata.verify(:'second');
SELECT count(*) FROM events(:'wide_tail');
SELECT relata.forget('wide', '{"id": 3}', reason => 'asked') IS NOT NULL AS forgotten;
SELECT * FROM relata.verify(:'second');

-- A publication replaces the periods that it covers, and no others.
CREATE TABLE rate (sku text, cents int, starts date, ends date, PRIMARY KEY (sku, starts));
SELECT relata.adopt('rate', period => '{starts, ends}');
CREATE TABLE rates AS TABLE rate;
INSERT INTO rates VALUES ('tea', 1, '2020-01-01', '2020-03-01'), ('tea', 2, '2020-03-01', NULL);
SELECT relata.import('rate', 'rates', system_time => '2020-01-01');
TRUNCATE rates;
INSERT INTO rates VALUES ('tea', 3, '2020-02-01', NULL);
SELECT relata.import('rate', 'rates', system_time => '2021-01-01');
INSERT INTO rates VALUES ('tea', 1, '2020-01-01', '2020-02-01');
SELECT relata.import('rate', 'rates', system_time => '2021-01-01');
SELECT r.*, relata.system_from(r)::date, relata.system_to(r)::date FROM rate r WHERE relata.all_versions(r) ORDER BY 5, 3;

-- Older history goes under a table in service.  What was current there lasts until the adoption.
CREATE TABLE staff (id int PRIMARY KEY, pay int);
INSERT INTO staff VALUES (1, 12);
SELECT relata.adopt('staff');
SELECT relata.open_tail('staff') AS staff_tail \gset
UPDATE staff SET pay = 13;
SELECT relata.compact('staff') > 0 AS compacted;
SELECT relata.checkpoint() AS third \gset
TRUNCATE log;
INSERT INTO log VALUES (1, 11, '2020-01-01', '2021-01-01'), (1, 12, '2021-01-01', NULL), (2, 20, '2020-01-01', NULL);
\set VERBOSITY terse
SELECT relata.import('staff', 'log');
\set VERBOSITY default
SELECT relata.import('staff', 'log', delete_missing => true);
UPDATE log SET system_to = '2021-01-01' WHERE id = 2;
SELECT relata.import('staff', 'log');
SELECT id, pay, dense_rank() OVER (ORDER BY relata.row_id(s)) AS row,
       relata.system_to(s) = lead(relata.system_from(s)) OVER (PARTITION BY id ORDER BY relata.system_from(s)) AS meets
FROM staff s WHERE relata.all_versions(s) ORDER BY id, relata.system_from(s);
SELECT * FROM staff s WHERE relata.as_of_system(s, '2020-06-01') ORDER BY 1;
SELECT * FROM staff s WHERE relata.as_of(s, '2021-06-01', '2021-06-01');
\set VERBOSITY terse
SELECT * FROM staff s WHERE relata.as_of(s, '2021-06-01');
\set VERBOSITY default
SELECT * FROM events(:'staff_tail');
SELECT * FROM relata.verify(:'third');

-- A value that does not fit is named.
CREATE TABLE counts (place varchar(5) PRIMARY KEY, beds numeric(3)) USING relata;
CREATE TABLE cells (place text, beds text, row_start text DEFAULT '2020-01-01', row_end text DEFAULT '2038-01-19 03:14:07.999999');
INSERT INTO cells VALUES ('north', '5'), ('south', 'n/a');
SELECT relata.import('counts', 'cells');
UPDATE cells SET beds = '1000' WHERE place = 'south';
SELECT relata.import('counts', 'cells');
UPDATE cells SET beds = '6', place = 'southern' WHERE place = 'south';
SELECT relata.import('counts', 'cells');
DELETE FROM cells WHERE beds = '6';
ALTER TABLE cells ADD valid_until date;
SELECT relata.import('counts', 'cells');
ALTER TABLE cells RENAME valid_until TO valid_to;
UPDATE cells SET valid_to = '9999-12-31';
SELECT relata.import('counts', 'cells');
SELECT place, valid_to, system_to FROM counts;

-- A table may have its own system_from and system_to, even in its key.  The source's are then those.
CREATE TABLE route (id int, system_from text, system_to text, PRIMARY KEY (id, system_from));
SELECT relata.adopt('route');
CREATE TABLE routes (id, system_from, system_to) AS VALUES (1, 'till', 'ledger'), (1, 'web', 'till');
SELECT relata.import('route', 'routes');
SELECT relata.import('route', 'routes', system_time => '2020-01-01');
ALTER TABLE routes ADD row_start date DEFAULT '2021-01-01';
UPDATE routes SET system_to = 'stock' WHERE system_from = 'till';
SELECT relata.import('route', 'routes');
SELECT relata.import('route', 'routes');
CREATE TABLE route_copy (LIKE route INCLUDING ALL);
SELECT relata.adopt('route_copy');
SELECT relata.import('route_copy', 'route');
SELECT r.*, relata.system_from(r)::date AS known, relata.system_to(r)::date AS until
FROM route_copy r WHERE relata.all_versions(r) ORDER BY 2, 4;

-- An import that closes a row is named as its ender.
SELECT relata.open_tail('route') AS route_tail \gset
DELETE FROM routes WHERE system_from = 'web';
UPDATE routes SET row_start = '2022-01-01';
SET relata.reason = 'third edition';
SELECT relata.import('route', 'routes', delete_missing => true);
RESET relata.reason;
SELECT relata.compact('route') IS NOT NULL AS compacted;
SELECT relata.provenance() #>> '{0, ended, reason}' AS ended
FROM route r WHERE relata.all_versions(r) AND system_from = 'web';
SELECT e ->> 'op' AS op, e #>> '{provenance, reason}' AS reason
FROM relata.changes(:'route_tail') c (next, e) WHERE e ? 'row_id';
SELECT FROM relata.checkpoint();
SELECT * FROM relata.verify();

-- A publication leaves history's indexes alone.  A row that comes back has its old id and start.
CREATE TABLE branch (id int PRIMARY KEY, staff int) USING relata;
CREATE TABLE roll (id, staff, system_from, system_to) AS
SELECT id, n, make_date(2010 + n, 1, 1), make_date(2011 + n, 1, 1) FROM generate_series(1, 2) id, generate_series(1, 3) n;
SELECT relata.import('branch', 'roll');
CREATE VIEW history_indexes AS
SELECT sum(indexrelid::int8) FROM pg_index WHERE indrelid = 'relata_history.branch_history'::regclass;
SELECT sum AS indexes FROM history_indexes \gset
CREATE TABLE reopened (id, staff) AS VALUES (2, 9);
SELECT relata.import('branch', 'reopened', system_time => '2013-06-01');
SELECT relata.import('branch', 'reopened', system_time => '2020-01-01');
SELECT sum = :indexes AS kept FROM history_indexes;
SELECT id, count(*), count(DISTINCT _row_id) AS rows, max(valid_from)::date FROM branch GROUP BY 1 ORDER BY 1;
