-- A query that might not replay is refused when it is added.
CREATE TABLE t (id int PRIMARY KEY, name text, weight float8) USING relata;
CREATE TABLE plain (id int);
CREATE VIEW hides_plain AS SELECT t.id FROM t JOIN plain USING (id);
CREATE VIEW hides_clock AS SELECT id FROM t WHERE valid_from < now();
CREATE MATERIALIZED VIEW snapshot AS SELECT id FROM t;
CREATE FUNCTION lies() RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT count(*) FROM plain';
CREATE FUNCTION opaque() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE FUNCTION any_name() RETURNS text STABLE LANGUAGE sql AS 'SELECT name FROM t';
CREATE FUNCTION last_end() RETURNS timestamptz STABLE BEGIN ATOMIC SELECT max(system_to) FROM t; END;
CREATE FUNCTION since(t timestamptz DEFAULT now()) RETURNS timestamptz IMMUTABLE RETURN t;
CREATE FUNCTION refusal(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.exhibit_add('e', query);
    RETURN 'ACCEPTED: ' || query;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
\pset format unaligned
SELECT refusal(query) FROM unnest(ARRAY[
    'SELECT random()', 'SELECT now()', 'SELECT current_date', 'SELECT current_user', 'SELECT age(valid_from) FROM t',
    'SELECT current_setting(''work_mem'')', 'SELECT ''now''::text::timestamptz', 'SELECT relata.stable_time()',
    'SELECT id FROM t AS OF now()', 'SELECT ''t''::regclass', 'SELECT since()',
    'TABLE plain', 'TABLE hides_plain', 'TABLE hides_clock', 'TABLE snapshot', 'SELECT count(*) FROM pg_class',
    'SELECT id FROM t WHERE id IN (TABLE plain)', 'WITH p AS (TABLE plain) TABLE p', 'SELECT id FROM relata_history.t_history',
    'SELECT lies()', 'SELECT opaque()', 'SELECT any_name()', 'SELECT last_end()',
    'SELECT id FROM ONLY t', 'SELECT id FROM t TABLESAMPLE SYSTEM (50)', 'SELECT ctid FROM t', 'SELECT to_jsonb(t) FROM t',
    'SELECT id FROM t LIMIT 1', 'SELECT id FROM t OFFSET 1', 'SELECT (SELECT id FROM t LIMIT 1)', 'SELECT ARRAY(SELECT id FROM t)',
    'SELECT id FROM t ORDER BY name OFFSET 1 FETCH FIRST 1 ROW WITH TIES', 'SELECT DISTINCT ON (name) id FROM t ORDER BY name',
    'SELECT array_agg(id) FROM t', 'SELECT jsonb_agg(id) FROM t', 'SELECT row_number() OVER () FROM t',
    'SELECT sum(id) OVER (ROWS 1 PRECEDING) FROM t', 'SELECT last_value(id) OVER (ORDER BY id RANGE 1 PRECEDING) FROM t',
    'SELECT sum(weight) OVER (ORDER BY id RANGE 1 PRECEDING) FROM t',
    'SELECT id FROM t FOR UPDATE', 'DELETE FROM t', 'WITH d AS (DELETE FROM t RETURNING id) TABLE d', 'SELECT 1 INTO u',
    'SELECT 1; SELECT 2', '', NULL, 'SELECT $1']) query;
\pset format aligned
SELECT relata.exhibit_add('e', 'SELECT nmae FROM t');
SELECT relata.exhibit_add('', 'SELECT 1');
SELECT relata.exhibit_add(E'a\nb', 'SELECT 1');
SELECT relata.exhibit_add('e', 'SELECT 1', '2999-01-01');
BEGIN READ ONLY;
SELECT relata.exhibit_add('e', 'SELECT 1');
ROLLBACK;
SELECT count(*) FROM relata.exhibits;
