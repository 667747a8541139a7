-- Where one row stands for several equal ones, a replay picks the same, whatever the rows' order and the plan.
CREATE TABLE stay (id int PRIMARY KEY, room int, length interval, price numeric, heat float8, code bpchar,
    extras jsonb, span numrange, due text) USING relata;
SELECT FROM relata.configure('stay', reads => 'current');
INSERT INTO stay SELECT n, n % 2, (ARRAY['1 day', '24 hours', '1 mon', '30 days', NULL])[n % 5 + 1]::interval,
    price, (ARRAY['0', '-0', '0.1', '1e16', '-1e16', '-0', '0'])[n % 7 + 1]::float8, 'a' || repeat(' ', n % 3),
    jsonb_build_object('p', price), numrange(0, price), '2024-05-01'
FROM generate_series(1, 60) n, round(1.5 + n % 4 / 2, 1 + n % 3) price;
CREATE VIEW lengths AS SELECT length FROM stay WHERE id < 30 UNION SELECT length FROM stay WHERE id > 20;
CREATE FUNCTION longest() RETURNS interval STABLE LANGUAGE sql AS 'SELECT max(length) FROM stay';
CREATE FUNCTION cheapest() RETURNS int STABLE LANGUAGE sql AS 'SELECT id FROM stay ORDER BY price LIMIT 1';
CREATE FUNCTION by_room() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM stay ORDER BY room';
CREATE FUNCTION any_order() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM stay';
CREATE FUNCTION day_of(text) RETURNS date STABLE LANGUAGE sql AS 'SELECT $1::date';
CREATE TABLE report (seq serial, query text, rows bigint);
INSERT INTO report (query) VALUES
    ('SELECT length, count(*) FROM stay GROUP BY 1'),
    ('SELECT price::text, code, heat::text, extras, count(*) FROM stay GROUP BY price, code, heat, extras ORDER BY code DESC'),
    ('SELECT room, (SELECT s.length::text), string_agg(id::text, '','' ORDER BY room) FROM stay s GROUP BY length, room'),
    ('SELECT length, count(*) FROM stay WHERE length = ''1 day'' GROUP BY 1'),
    ('SELECT length, code, room, grouping(length, code), count(*) FROM stay GROUP BY CUBE (length, code), ROLLUP (room)'),
    ('SELECT length, room, count(*) FROM stay GROUP BY ROLLUP (length, room) ORDER BY 3 DESC LIMIT 5'),
    ('SELECT a.id, a.room, b.length FROM stay a JOIN stay b USING (price) GROUP BY a.id, b.length'),
    ('SELECT DISTINCT length, ARRAY[price] FROM stay ORDER BY 1 DESC'),
    ('SELECT DISTINCT ON (room) room, length FROM stay ORDER BY room, length'),
    ('SELECT length FROM stay ORDER BY length LIMIT 3'),
    ('SELECT ARRAY(SELECT price FROM stay ORDER BY 1), array_agg(length ORDER BY length) FROM stay'),
    ('SELECT max(length), min(length), max(price)::text, min(code), range_agg(span), sum(heat) FROM stay'),
    ('SELECT array_agg(DISTINCT length), sum(DISTINCT price)::text, count(DISTINCT code) FROM stay'),
    ('SELECT id, max(length) OVER (ORDER BY room), min(price::numeric) OVER ()::text, sum(heat) OVER (ORDER BY room) FROM stay'),
    ('SELECT length, system_to, row_number() OVER (ORDER BY room), last_value(length) OVER (ORDER BY room) FROM stay'),
    ('SELECT id, max(price) OVER (ORDER BY id RANGE 5 PRECEDING)::text FROM stay'),
    ('SELECT length, max(max(price)) OVER ()::text FROM stay GROUP BY 1'),
    ('SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY heat)::text, mode() WITHIN GROUP (ORDER BY justify_interval(length)) FROM stay'),
    ('TABLE lengths'),
    ('SELECT length, code FROM stay INTERSECT SELECT length, code FROM stay WHERE room = 0'),
    ('SELECT length FROM stay INTERSECT ALL SELECT length FROM stay WHERE room = 0'),
    ('SELECT length FROM stay EXCEPT SELECT interval ''1 day'''),
    ('SELECT ARRAY[price] FROM stay EXCEPT ALL SELECT ARRAY[price] FROM stay WHERE id < 9'),
    ('SELECT length FROM stay UNION ALL SELECT interval ''2 days'' ORDER BY 1 LIMIT 5'),
    ('WITH s AS (TABLE stay) SELECT o.id, u.* FROM s o, LATERAL (WITH z AS (SELECT 0 AS id) SELECT length FROM s WHERE room = o.room
        UNION (SELECT o.length EXCEPT SELECT length FROM s JOIN z USING (id)) UNION ALL SELECT NULL) u'),
    ('WITH RECURSIVE r (n, l) AS (SELECT 0, length FROM stay UNION SELECT n + 1, length FROM r, stay WHERE n < 2) TABLE r'),
    ('SELECT a.length, b.length FROM stay a JOIN stay b USING (length) WHERE a.price IN (SELECT price FROM stay)'),
    ('SELECT longest(), cheapest()'),
    ('SELECT * FROM by_room() WITH ORDINALITY'),
    ('SELECT due::timestamptz, day_of(due) FROM stay'),
    ('SELECT row_number() OVER (ORDER BY room), row_number() OVER (ORDER BY g % 3 DESC) FROM stay, generate_series(1, 3) g, generate_series(1, 15) h'),
    ('SELECT DISTINCT room::text::xid FROM stay');
CREATE FUNCTION rows_of(query text, OUT rows bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) q', query) INTO rows;
END $$;
UPDATE report SET rows = rows_of(query);
SELECT count(*) FROM (SELECT query FROM report ORDER BY seq) r, relata.exhibit_add('stays', query);
CREATE VIEW outcome AS
SELECT status, detail, CASE WHEN status <> 'verified' THEN array_agg(seq) END AS links FROM relata.explain_replay('stays') GROUP BY 1, 2;

-- Breaking ties splits no group, and loses no row.
SELECT query FROM report WHERE rows <> (SELECT count(*) FROM relata.exhibit_result('stays', seq));
SELECT n, r FROM unnest(ARRAY[1, 13, 22]) n, relata.exhibit_result('stays', n) r;
SELECT count(DISTINCT r -> 'sum') AS one_for_each_room FROM relata.exhibit_result('stays', 14) r;

UPDATE stay SET due = 'now' WHERE id % 7 < 3;
TABLE outcome;
DELETE FROM stay WHERE id % 11 < 4;
CREATE INDEX ON stay (length DESC, price);
SET jit = off;
SET enable_seqscan = off;
SET enable_hashagg = off;
SET enable_hashjoin = off;
TABLE outcome;
RESET ALL;
UPDATE stay SET room = 7 WHERE id > 25;
SELECT FROM relata.compact('stay');
ANALYZE stay;
SET jit = off;
SET enable_sort = off;
SET work_mem = '64kB';
TABLE outcome;
RESET ALL;

-- Another role's replay is watched, and may use the same keys.
CREATE ROLE regress_ties_clerk;
GRANT SELECT ON stay TO regress_ties_clerk;
SET ROLE regress_ties_clerk;
SELECT seq FROM relata.exhibit_add('clerk', 'SELECT max(length), lag(room) OVER (ORDER BY room), lead(room) OVER (ORDER BY room DESC) FROM stay GROUP BY room');
RESET ROLE;
SELECT status FROM relata.explain_replay('clerk');
DROP OWNED BY regress_ties_clerk;
DROP ROLE regress_ties_clerk;

-- What cannot be given an order is refused if the rows have such values.
CREATE FUNCTION refusal(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.exhibit_add('refused', query);
    RETURN 'accepted';
EXCEPTION WHEN feature_not_supported THEN
    RETURN SQLERRM;
END $$;
\pset format unaligned
SELECT refusal(query) FROM unnest(ARRAY[
    'SELECT due::timestamptz FROM stay', 'SELECT due::date FROM stay WHERE due <> ''now''', 'SELECT day_of(due) FROM stay',
    'SELECT ARRAY[upper(due)]::date[] FROM stay', 'SELECT (''['' || due || '',)'')::tstzrange FROM stay',
    'SELECT d FROM stay, jsonb_to_record(jsonb_build_object(''d'', due)) AS (d date)',
    'SELECT d FROM stay, jsonb_to_record(jsonb_build_object(''d'', due)) AS (d text)',
    'SELECT (room || '':00'')::timetz FROM stay',
    'SELECT mode() WITHIN GROUP (ORDER BY length) FROM stay',
    'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY length) FILTER (WHERE id % 5 IN (0, 4)) FROM stay',
    'SELECT max(length) OVER (ORDER BY id RANGE 5 PRECEDING) FROM stay',
    'SELECT DISTINCT room, length FROM stay ORDER BY room FETCH FIRST 1 ROW WITH TIES',
    'SELECT * FROM any_order() WITH ORDINALITY']) query;
