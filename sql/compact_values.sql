-- A segment gives back exactly what it was given, also where a type's own text does not read back.
\pset format unaligned
\pset tuples_only
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
CREATE TYPE mood AS ENUM ('calm', 'NULL');
CREATE TYPE shift AS (starts timetz, ring circle, note text, page xml);
CREATE TYPE hours AS RANGE (subtype = timetz, multirange_type_name = many_hours);
CREATE DOMAIN zoned AS timetz;
CREATE FUNCTION far(hours int) RETURNS timetz RETURN timetz '12:00:00.5+00' AT TIME ZONE make_interval(hours => hours, secs => 7);

CREATE TABLE sample (n int GENERATED ALWAYS AS IDENTITY, expression text);
INSERT INTO sample (expression) VALUES
    ('far(17)'), ('far(-300)'), ('far(17)::zoned'), ('ARRAY[[far(17), NULL], [far(1), far(-20)]]'),
    ($$ROW(far(40), circle(point(1, 2), -3), 'a "b", \c', NULL)::shift$$),
    ($$ARRAY[ROW(far(40), NULL, '', '<a/>')::shift]$$),
    ('hours(far(20), NULL)'), ('many_hours(hours(NULL, far(20)))'),
    ($$interval '-9223372036854775807 us' - interval '1 us'$$),
    ($$interval '-9223372036854775807 us' - interval '1 us' + interval '-3 years 2 days'$$),
    ($$circle(point(0, 'NaN'), '-Infinity')$$),
    ($$jsonpath '(exists($.a)).type()'$$), ($$jsonpath '$ ? (((!(@ == ")(")).size() > 1))'$$),
    ($$jsonpath '((($ == 1) is unknown).type() == "a")'$$),
    ($$jsonpath '$ ? ((@." 1." * 100).floor() == (@.b - -0.5).abs())'$$),
    ($$ARRAY[timestamp '294276-12-31 23:59:59.999999'::timestamp(0)]$$),
    ($$ARRAY[xmlelement(name a, chr(1))]$$), ($$ARRAY[E'\n\n<a/>'::xml]$$), ($$E'<?xml version="1.0"?>\n\n<a/>'::xml$$),
    ($$ARRAY['-92233720368547758.08'::money, '0.01']$$), ($$'{-0,NaN,5e-324}'::float8[]$$),
    ($$'[-1:0]={calm,"NULL"}'::mood[]$$), ($$'{"a": 1.50, "b": [1e-30]}'::jsonb$$),
    ('0.000000000000000010'), ('-99999999999999999.9'),
    -- These have no text that is theirs alone, and stay where they are.
    ($$jsonpath '$ ? ((@.a + @.b * 2).abs() == 2)'$$), ($$tsquery 'a & (b & c)'$$),
    ($$ARRAY['sample'::regclass]$$);

SET client_min_messages = warning;
SELECT format('CREATE TABLE plain%s AS SELECT %s AS v', n, expression),
       format('CREATE TABLE kept%s USING relata AS TABLE plain%1$s', n),
       format('UPDATE kept%s SET v = NULL', n)
FROM sample ORDER BY n \set ECHO none \gexec
\set ECHO all
SELECT relata.checkpoint() AS saved \gset

CREATE FUNCTION is_whole(n int) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    same bool;
BEGIN
    EXECUTE format('SELECT record_image_eq(ROW(k.v), ROW(p.v)) FROM kept%s k, plain%1$s p WHERE k.system_to < ''infinity''', n) INTO same;
    RETURN same;
END $$;

SELECT relata.compact(('kept' || n)::regclass), expression FROM sample ORDER BY n;
SELECT expression FROM sample WHERE is_whole(n) IS NOT TRUE;
SELECT * FROM relata.verify(:'saved');

-- The session's settings do not matter.
SET array_nulls = off;
SET xmloption = document;
SET IntervalStyle = sql_standard;
SET extra_float_digits = -5;
SELECT expression FROM sample WHERE is_whole(n) IS NOT TRUE;
SELECT sum(relata.decompact(('kept' || n)::regclass)) FROM sample;
SELECT expression FROM sample WHERE is_whole(n) IS NOT TRUE;
SELECT * FROM relata.verify(:'saved');

-- A default that a segment cannot hold shows in older segments, also once they are written again.
RESET IntervalStyle;
CREATE TABLE late (id int PRIMARY KEY, n int) USING relata;
INSERT INTO late VALUES (1, 0), (2, 0);
UPDATE late SET n = 1;
SELECT relata.wait_stable() AS stable \gset
SELECT relata.compact('late');
ALTER TABLE late ADD sought tsquery DEFAULT 'a & (b & c)', ADD zones zoned[] DEFAULT '{12:00+01}';
UPDATE late SET n = 2, sought = NULL, zones = NULL;
UPDATE late SET n = 3;
SELECT relata.wait_stable() AS stable \gset
SELECT relata.compact('late');
SELECT count(*) FROM relata.forget('late', '{"id": 2}', reason => 'asked');
SELECT n, sought = 'a & (b & c)', zones FROM late ORDER BY n;
SELECT * FROM relata.verify(:'saved');
