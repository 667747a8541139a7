-- An extract with no dates holds from a day on, and says nothing of the time before.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE timeline (id int, segment text, PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE ordinary (id int PRIMARY KEY, segment text) USING relata;
CREATE TABLE dated (id int, segment text, starts date, ends date, PRIMARY KEY (id, starts));
CREATE TABLE ranged (id int PRIMARY KEY, segment text, during daterange);
SELECT relata.adopt('dated', period => '{starts, ends}'), relata.adopt('ranged', period => '{during}');
CREATE TABLE extract (id int, segment text);
CREATE FUNCTION load(day timestamptz) RETURNS TABLE (name text, inserted bigint, updated bigint, deleted bigint) LANGUAGE sql AS $$
    SELECT name, u.* FROM unnest('{timeline, ordinary, dated, ranged}'::text[]) name,
        relata.upsert(name::regclass, 'extract', delete_missing => true, valid_from => day) u
$$;
INSERT INTO extract VALUES (1, 'retail'), (2, 'trade'), (3, 'export');
SELECT * FROM load('2020-01-01');
UPDATE extract SET segment = 'web' WHERE id = 1;
UPDATE extract SET id = 4 WHERE id = 3;
SELECT * FROM load('2021-01-01');
SELECT * FROM load('2022-01-01');
UPDATE extract SET segment = 'shop' WHERE id = 2;
DELETE FROM extract WHERE id = 1;
SELECT * FROM load(NULL);
SELECT * FROM load(NULL);
SELECT ARRAY(SELECT id || segment FROM timeline t WHERE relata.as_of(t, day) ORDER BY 1) AS timeline,
       ARRAY(SELECT id || segment FROM ordinary t WHERE relata.as_of(t, day) ORDER BY 1) AS ordinary,
       ARRAY(SELECT id || segment FROM dated t WHERE relata.as_of(t, day) ORDER BY 1) AS dated,
       ARRAY(SELECT id || segment FROM ranged t WHERE relata.as_of(t, day) ORDER BY 1) AS ranged
FROM unnest(ARRAY['2020-06-01', '2021-06-01', '2022-06-01', now()]) day;
SELECT * FROM dated WHERE id > 2 ORDER BY 1;
SELECT * FROM ranged WHERE id > 2 ORDER BY 1;

-- An empty extract ends everything now, and a row with no start leaves its key's past alone.
CREATE VIEW nothing AS SELECT * FROM extract WHERE false;
SELECT * FROM relata.upsert('timeline', 'nothing', delete_missing => true);
CREATE TABLE mixed AS VALUES (2, 'shop', NULL), (5, 'new', date '2021-01-01');
CREATE VIEW named (id, segment, valid_from) AS TABLE mixed;
SELECT * FROM relata.upsert('timeline', 'named', delete_missing => true);
SELECT id, segment FROM timeline t WHERE relata.as_of(t, '2021-06-01') ORDER BY 1;

-- What one row for a key cannot say.
SELECT relata.upsert('ordinary', 'extract', delete_missing => true, valid_from => '2999-01-01');
UPDATE extract SET segment = 'later';
SELECT relata.upsert('ordinary', 'extract', valid_from => '2999-01-01');
UPDATE extract SET id = 2;
SELECT relata.upsert('ordinary', 'extract');

-- NULL is a key where the constraint says so.  Elsewhere such a row is one that the source lacks.
CREATE TABLE fee (region int, cents int, UNIQUE NULLS NOT DISTINCT (region, valid_from)) USING relata;
CREATE TABLE toll (region int, cents int, UNIQUE (region, valid_from)) USING relata;
CREATE TABLE fees AS SELECT NULL::int AS region, 5 AS cents;
SELECT * FROM relata.upsert('fee', 'fees', valid_from => '2020-01-01');
UPDATE fees SET cents = 6;
SELECT * FROM relata.upsert('fee', 'fees', valid_from => '2021-01-01');
UPDATE fees SET region = 1;
INSERT INTO toll (cents, valid_from) VALUES (1, '2020-01-01'), (2, '2020-06-01');
SELECT * FROM relata.upsert('fee', 'fees', true, valid_from => '2022-01-01') UNION ALL
SELECT * FROM relata.upsert('toll', 'fees', true, valid_from => '2022-01-01');
SELECT region, cents, valid_from::date, valid_to::date FROM ONLY fee ORDER BY 3;
SELECT region, cents, valid_from::date, valid_to::date FROM ONLY toll ORDER BY 3;
SELECT * FROM relata.verify();
