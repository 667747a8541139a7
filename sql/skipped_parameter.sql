-- On a period of timestamps, a parameter is never moved out of an hour that the zone skips.
\pset format unaligned
\pset tuples_only
SET TimeZone = 'Europe/Berlin';
SET DateStyle = ISO;
CREATE TABLE shift (id int, who text, starts timestamp, ends timestamp, PRIMARY KEY (id, starts));
INSERT INTO shift VALUES (1, 'Gus', '2021-03-28 00:00', '2021-03-28 03:00'),
    (1, 'Hal', '2021-03-28 03:00', '2021-03-29 00:00');
CALL relata.adopt_concurrently('shift');
SELECT FROM relata.configure('shift', period => '{starts, ends}');
CREATE VIEW roster AS TABLE shift;
CREATE TABLE news (id, who) AS VALUES (1, 'Ida');
PREPARE bare AS SELECT who FROM shift s WHERE relata.as_of(s, $1);
PREPARE typed AS SELECT who FROM shift s WHERE relata.as_of(s, $1::timestamp);
PREPARE until AS SELECT who FROM shift s
    WHERE relata.valid_between(s, '2021-03-28', $1::timestamptz + interval '1 microsecond');
PREPARE cut AS DELETE FROM roster WHERE relata.portion(to_time => $2, from_time => $1);
PREPARE load AS SELECT updated FROM relata.upsert('shift', 'news', valid_from => $1);
PREPARE typed_load AS
    SELECT updated FROM relata.upsert('shift', 'news', valid_from => $1::timestamp);
EXECUTE bare('2021-03-28 02:30');
\set VERBOSITY terse
EXECUTE bare('2021-03-28 01:59:59.999999');
EXECUTE bare('2021-03-28 02:00');
EXECUTE bare('2021-03-28 02:59:59.999999');
EXECUTE bare('2021-03-28 04:00');
EXECUTE bare('infinity');
EXECUTE typed('2021-03-28 02:30');
EXECUTE typed('2021-03-28 03:30');
EXECUTE until('2021-03-28 01:59:59.999999');
EXECUTE until('2021-03-28 02:59:59.999999');
EXECUTE cut('2021-03-28 02:30', '2021-03-28 05:00');
EXECUTE load('2021-03-28 02:30');

-- The same with a generic plan, which is analyzed again as well.
SET plan_cache_mode = force_generic_plan;
ALTER TABLE shift ADD note text;
EXECUTE bare('2021-03-28 02:30');
EXECUTE typed('2021-03-28 02:30');
EXECUTE typed_load('2021-03-28 02:30');
RESET plan_cache_mode;
EXECUTE cut('2021-03-28 05:00', '2021-03-28 06:00');
EXECUTE typed_load('2021-03-28 02:30');
SELECT who, starts, ends FROM shift ORDER BY starts;

-- A function's timestamptz is a real time, and so is any time on a period that has a zone.
CREATE FUNCTION on_duty(t timestamptz) RETURNS text LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT who FROM shift s WHERE relata.as_of(s, t)); END $$;
SELECT on_duty('2021-03-28 03:30');
CREATE TABLE zoned (id int PRIMARY KEY, who text) USING relata;
PREPARE zoned_load AS SELECT inserted FROM relata.upsert('zoned', 'news', valid_from => $1);
PREPARE zoned AS SELECT who FROM zoned z WHERE relata.as_of(z, $1);
EXECUTE zoned_load('2021-03-28 03:30');
EXECUTE zoned('2021-03-28 03:30');
