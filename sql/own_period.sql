-- A period in the user's own columns: dates, under any names, on a table with a companion.
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE TABLE lease (unit int NOT NULL, rent int, starts_on date, ends_on date,
    days int GENERATED ALWAYS AS (ends_on - starts_on) STORED, UNIQUE (unit, starts_on));
INSERT INTO lease VALUES (1, 500, NULL, '2020-01-01'), (1, 550, '2020-01-01', NULL),
    (2, 700, '2019-06-01', '2021-06-01');
SELECT relata.adopt('lease', period => '{starts_on, ends_on}');
SELECT period, timeline_keys FROM relata.tables;
SELECT * FROM lease ORDER BY unit, ends_on;

-- A date means that day in every zone, and a time is compared by its date there.
CREATE VIEW rents AS
SELECT (SELECT rent FROM lease l WHERE unit = 1 AND relata.as_of(l, date '2019-12-31')) AS eve,
    (SELECT rent FROM lease l WHERE unit = 1 AND relata.as_of(l, date '2020-01-01')) AS day,
    (SELECT rent FROM lease l WHERE unit = 1 AND relata.as_of(l, '2020-01-01 00:30+00')) AS moment,
    (SELECT rent FROM lease l WHERE unit = 1 AND relata.as_of_current(l)) AS now;
SET timezone = 'Pacific/Kiritimati';
TABLE rents;
SET timezone = 'Pacific/Pago_Pago';
TABLE rents;
SELECT relata.valid_from(l), relata.valid_to(l) FROM lease l ORDER BY 1;
SET relata.valid_time = '2019-12-31 23:59';
SELECT unit, rent FROM lease ORDER BY 1;
RESET relata.valid_time;
SELECT unit, rent FROM lease l WHERE relata.valid_between(l, '2019-01-01', '2020-01-01') ORDER BY 1;
SELECT unit, rent FROM lease l WHERE relata.valid_between(l, '2021-06-01', 'infinity') ORDER BY 1;
SELECT unit, rent FROM lease l WHERE relata.valid_between(l, '2020-06-01', '2020-06-01');
SET timezone = 'UTC';

-- Empty and inverted periods, and overlaps, with a NULL start too.
INSERT INTO lease VALUES (3, 1, '2020-01-01', '2020-01-01');
UPDATE lease SET ends_on = '2000-01-01' WHERE unit = 2;
INSERT INTO lease VALUES (1, 1, '1990-01-01', '1991-01-01');
INSERT INTO lease VALUES (2, 1, NULL, '2019-06-02');
UPDATE lease SET unit = 1 WHERE unit = 2;
INSERT INTO lease VALUES (2, 650, NULL, '2019-06-01');

-- Portions keep NULL where an end stays open.
UPDATE lease SET rent = 600 WHERE unit = 1 AND relata.portion('2019-07-01', '2020-07-01')
RETURNING *;
DELETE FROM lease WHERE unit = 2 AND relata.portion(date '2020-01-01', date '2020-02-01');
UPDATE lease SET ends_on = NULL WHERE relata.portion('2019-07-01', '2020-07-01');
UPDATE lease SET rent = 0 WHERE relata.portion('2019-07-01 09:00', '2019-07-01 17:00');
SELECT * FROM lease ORDER BY unit, ends_on;
SELECT rent, starts_on, ends_on FROM lease l
WHERE relata.valid_between(l, '-infinity', 'infinity') AND unit = 2 ORDER BY ends_on;

-- DELETE ends a row today, and one that starts today leaves no successor.
INSERT INTO lease VALUES (4, 1, current_date - 10, NULL), (5, 1, current_date, NULL);
DELETE FROM lease WHERE unit > 3;
CREATE VIEW deleted AS
SELECT unit, rent, starts_on - current_date AS starts, ends_on - current_date AS ends, days,
    relata.is_live(l)
FROM lease l WHERE relata.valid_between(l, '-infinity', 'infinity') AND unit > 3 ORDER BY 1, 3;
TABLE deleted;
UPDATE lease SET rent = 2 WHERE unit = 4 AND relata.portion(current_date - 5, current_date - 3);
TABLE deleted;

-- RETURNING knows the times and the id of a deleted row's piece, as it does a live one's.
BEGIN;
SELECT relata.row_id(l) AS id FROM lease l WHERE relata.as_of(l, current_date - 4) AND unit = 4
\gset
UPDATE lease l SET rent = 3 FROM (VALUES (5), (4)) v (ago)
WHERE unit = 4 AND relata.portion(current_date - ago, current_date - ago + 1)
RETURNING relata.row_id(l) = :id AS same_row, relata.valid_from(l)::date - current_date AS starts,
    relata.valid_to(l)::date - current_date AS ends, relata.system_to(l), relata.is_live(l);
DELETE FROM lease l WHERE unit = 4 AND relata.portion(current_date - 7, current_date - 4)
RETURNING relata.row_id(l) = :id AS same_row, relata.valid_from(l)::date - current_date AS starts,
    relata.valid_to(l)::date - current_date AS ends, relata.system_to(l), relata.is_live(l);
ROLLBACK;

-- diff, plot and restore.
SELECT key, changed_columns, after FROM relata.diff('lease', '2019-06-15', '2020-01-15', 'valid')
ORDER BY 1;
SELECT clock_timestamp() AS before \gset
UPDATE lease SET rent = 9 WHERE relata.portion('2019-01-01', NULL);
DELETE FROM lease WHERE unit = 1;
SELECT * FROM relata.restore('lease', NULL, :'before');
SELECT * FROM lease ORDER BY unit, ends_on;
TABLE deleted;
SELECT relata.plot('lease', '{"unit": 2}') IS NOT NULL AS drawn;

-- The period follows a rename, and its columns cannot go.
ALTER TABLE lease RENAME starts_on TO valid_from;
SELECT period, timeline_keys FROM relata.tables;
INSERT INTO lease VALUES (1, 1, '1990-01-01', '1991-01-01');
ALTER TABLE lease DROP ends_on CASCADE;
ALTER TABLE lease ALTER valid_from TYPE timestamp;
SELECT relata.forget_columns('lease', '{ends_on}', reason => 'test');
SELECT relata.configure('lease', period => '{ends_on, valid_from}');

-- A time predicate tells of the period's columns, so it takes the right to read them.
CREATE ROLE regress_own_period;
GRANT SELECT (unit, rent) ON lease TO regress_own_period;
SET ROLE regress_own_period;
SELECT count(unit) FROM lease l WHERE relata.as_of_system(l, now());
SELECT count(unit) FROM lease l WHERE relata.as_of(l, '2020-01-01');
SELECT relata.valid_to(l) FROM lease l;
RESET ROLE;
DROP OWNED BY regress_own_period;
DROP ROLE regress_own_period;

-- It can move between the two kinds of table.
DROP VIEW rents;
SELECT relata.configure('lease', columns => true);
UPDATE lease SET rent = 3 WHERE unit = 4 AND relata.portion(current_date - 4, NULL);
SELECT relata.configure('lease', columns => false);
TABLE deleted;

-- Columns valid_from and valid_to that are dates make a period of a table with relata's columns.
CREATE TABLE term (seat text, holder text, valid_from date, valid_to date,
    PRIMARY KEY (seat, valid_from)) USING relata;
INSERT INTO term VALUES ('chair', 'Ada', '2001-01-01', '2005-01-01'),
    ('chair', 'Bo', '2005-01-01', NULL);
INSERT INTO term VALUES ('chair', 'Cy', '2004-01-01', '2004-02-01');
UPDATE term SET holder = 'Cy' WHERE relata.portion('2004-01-01', '2006-01-01');
SELECT holder, valid_from, valid_to, system_to = 'infinity' AS believed FROM term ORDER BY 2, 4;
COPY term FROM stdin;
clerk	Di	2001-01-01	\N
\.
CREATE TABLE term_copy (LIKE term INCLUDING ALL) USING relata;
SELECT table_name, period FROM relata.tables ORDER BY table_name::text;
SELECT relata.release('term_copy');
SELECT * FROM term_copy;
CREATE TABLE half (valid_from date) USING relata;

-- A temporal foreign key between the two kinds.
CREATE TABLE aide (name text, seat text, during daterange, PRIMARY KEY (name, during));
SELECT relata.adopt('aide', period => '{during}');
SELECT relata.add_foreign_key('aide', '{seat}', 'term', on_delete => 'cascade');
INSERT INTO aide VALUES ('Ed', 'chair', '[2000-01-01,2002-01-01)');
INSERT INTO aide VALUES ('Ed', 'chair', '[2002-01-01,)');
INSERT INTO aide VALUES ('Ed', 'clerk', '[2003-01-01,2004-01-01)');
INSERT INTO aide VALUES ('Fay', 'clerk', 'empty');
DELETE FROM term WHERE seat = 'chair' AND relata.portion('2003-01-01', '2004-06-01');
SELECT * FROM aide ORDER BY during;
CREATE TABLE badge (name text, valid_from date, valid_to date) USING relata;
SELECT relata.add_foreign_key('badge', '{name}', 'aide', on_delete => 'cascade',
    on_update => 'cascade');
INSERT INTO badge VALUES ('Ed', '2005-01-01', NULL);
UPDATE aide SET name = 'Eddie' WHERE relata.portion('2006-01-01', NULL);
DELETE FROM aide WHERE name = 'Eddie';
SELECT name, valid_from, nullif(valid_to, current_date) AS valid_to, relata.is_live(b)
FROM badge b WHERE relata.valid_between(b, '-infinity', 'infinity') ORDER BY 2;
CREATE TABLE stamped (name text) USING relata;
SELECT relata.add_foreign_key('stamped', '{name}', 'aide');

-- A timestamp that the zone skips is still itself, and a range has the bounds [).
SET timezone = 'Europe/Berlin';
CREATE TABLE shift (who text, during tsrange);
INSERT INTO shift VALUES ('Gus', NULL);
SELECT relata.adopt('shift');
SELECT relata.configure('shift', period => '{during}');
UPDATE shift SET who = 'Hal'
WHERE relata.portion(timestamp '2021-03-28 02:15', timestamp '2021-03-28 02:45');
SELECT * FROM shift ORDER BY during;
SELECT who FROM shift s WHERE relata.as_of(s, timestamp '2021-03-28 02:30');

-- So is a bare literal, wherever a valid time is given.  One with a zone is a real time.
SELECT who FROM shift s WHERE relata.as_of(s, '2021-03-28 02:30');
SELECT who FROM shift s WHERE relata.as_of(s, '2021-03-28 02:30+01');
SELECT who FROM shift s WHERE relata.as_of(s, '2021-03-28 03:30');
CREATE VIEW skipped AS
SELECT who FROM shift s WHERE relata.as_of(s, valid_time => $$March 28, 2021 02:30$$);
TABLE skipped;
DROP VIEW skipped;
SELECT relata.query($$ SELECT who FROM shift
    FOR VALID_TIME BETWEEN '2021-03-28 02:00' AND '2021-03-28 02:15' ORDER BY during $$);
DELETE FROM shift WHERE relata.portion('2021-03-28 02:50', '2021-03-28 03:10');
SELECT * FROM shift ORDER BY during;
CREATE TABLE meter (id int, valid_from timestamp, valid_to timestamp, PRIMARY KEY (id, valid_from))
USING relata;
CREATE TABLE reading (id) AS VALUES (1);
SELECT inserted FROM relata.upsert('meter', 'reading', valid_from => '2021-03-28 02:30');
SELECT valid_from FROM meter;
SET relata.valid_time = '2021-03-28 02:30';
SELECT who FROM shift;
SET relata.valid_time = '2021-03-28 03:30';
SELECT who FROM shift;
RESET relata.valid_time;
INSERT INTO shift VALUES ('Ivy', '[2020-01-01,2020-01-02]');
SET timezone = 'UTC';

-- A table with relata's columns can be given a period, at its columns' precision.
CREATE TABLE permit (id int, since timestamptz(0), until timestamptz(0), PRIMARY KEY (id, since))
USING relata;
INSERT INTO permit VALUES (1, '2020-01-01', NULL);
BEGIN;
INSERT INTO permit VALUES (2, '2020-01-01', '2021-01-01');
SELECT relata.configure('permit', period => '{since, until}');
COMMIT;
DELETE FROM permit WHERE relata.portion('2020-03-01 00:00:00.7', '2020-04-01');
SELECT id, since, until FROM permit p WHERE relata.as_of(p, '2020-02-01') ORDER BY 1;

-- What relata derives from the period cannot be set, though it can be written back.
UPDATE permit SET _relata_valid_from = '2000-01-01';
UPDATE permit SET _relata_valid_to = 'infinity' WHERE id = 2;
INSERT INTO permit (id, since, _relata_valid_to) VALUES (3, '2020-01-01', '2021-01-01');
COPY permit (id, since, _relata_valid_from) FROM stdin;
3	2020-01-01	2019-01-01
\.
UPDATE permit SET until = '2022-01-01', _relata_valid_to = _relata_valid_to
WHERE id = 2 AND since = '2020-04-01' RETURNING _relata_valid_to;
INSERT INTO permit (id, since, until) VALUES (2, '2020-04-01', '2023-01-01') ON CONFLICT (id, since)
DO UPDATE SET until = excluded.until, _relata_valid_to = excluded._relata_valid_to,
    _relata_valid_from = excluded._relata_valid_from
RETURNING _relata_valid_from, _relata_valid_to;

-- A partition brings its periods, and takes them away.
CREATE TABLE stay (id int, valid_from date, valid_to date, PRIMARY KEY (id, valid_from))
PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE stay_old PARTITION OF stay FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE stay_new (id int NOT NULL, valid_from date NOT NULL, valid_to date);
INSERT INTO stay VALUES (1, '2010-01-01', '2021-06-01');
INSERT INTO stay_new VALUES (1, '2021-01-01', NULL);
\set VERBOSITY terse
ALTER TABLE stay ATTACH PARTITION stay_new DEFAULT;
\set VERBOSITY default
UPDATE stay SET valid_to = '2021-01-01';
ALTER TABLE stay ATTACH PARTITION stay_new DEFAULT;
SELECT id, valid_from, valid_to FROM stay s WHERE relata.as_of(s, '2022-01-01');
ALTER TABLE stay DETACH PARTITION stay_new;
TABLE stay_new;

-- An exhibit replays in another zone.
SELECT seq FROM relata.exhibit_add('rents', $$
    SELECT * FROM lease l WHERE relata.valid_between(l, '2019-07-01', '2020-01-01') ORDER BY 1, 2
$$);
UPDATE lease SET rent = 0;
SET timezone = 'Asia/Tokyo';
SELECT status FROM relata.explain_replay('rents');
SET timezone = 'UTC';

-- What cannot be a period.
CREATE TABLE odd (a date, b timestamp, c int, d date, e date GENERATED ALWAYS AS (a + 1) STORED);
SELECT relata.adopt('odd', period => '{a, b}');
SELECT relata.adopt('odd', period => '{a}');
SELECT relata.adopt('odd', period => '{a, c}');
SELECT relata.adopt('odd', period => '{a, a}');
SELECT relata.adopt('odd', period => '{a, e}');
SELECT relata.adopt('odd', period => '{a, z}');
SELECT relata.adopt('odd', period => '{a, d}', valid_from => '2020-01-01');
INSERT INTO odd (a, d) VALUES ('2020-01-02', '2020-01-01');
SELECT relata.adopt('odd', period => '{a, d}');
SELECT relata.adopt('odd', period => '{a, d}', columns => true);

-- The rows of an INSERT may come with other names for the period's columns, or none.
CREATE TABLE staged (id int, until date, since date);
INSERT INTO staged VALUES (1, '2020-01-01', '2021-01-01');
CREATE TABLE cover (id int, since date, until date);
SELECT relata.adopt('cover', period => '{since, until}');
INSERT INTO cover SELECT * FROM staged;
SELECT * FROM cover c WHERE relata.as_of(c, '2020-06-01');
INSERT INTO stay VALUES (8, '2010-01-01', NULL), (9, '2011-01-01', NULL);
CREATE TABLE spell (id int, since date, until date, PRIMARY KEY (id, since)) PARTITION BY HASH (id);
CREATE TABLE spell_all PARTITION OF spell FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT relata.adopt('spell', period => '{since, until}');
INSERT INTO spell VALUES (1, '2020-01-01', NULL), (2, '2020-01-01', '2022-01-01');

-- A copy with a period of its own gets what stays true of deleted rows, and nothing more.
CREATE TABLE spell_copy (LIKE spell INCLUDING ALL);
SELECT relata.adopt('spell_copy', period => '{since, until}');
SELECT applied FROM relata.materialize('spell_copy', 'spell', source => 'spell');
UPDATE spell SET id = 3 WHERE id = 2 AND relata.portion('2020-01-01', '2020-02-01');
DELETE FROM spell WHERE id = 2;
DELETE FROM spell WHERE id = 2 AND relata.portion('2021-01-01', '2021-02-01');
SELECT applied > 0 AS applied FROM relata.materialize('spell_copy', 'spell', source => 'spell');
SELECT *, relata.is_live(c) FROM spell_copy c WHERE relata.valid_between(c, '-infinity', 'infinity')
ORDER BY 1, 2;

-- Where the columns are no period to the source, a deleted row ends when it was deleted.
SELECT relata.adopt('staged');
CREATE TABLE staged_copy (id int PRIMARY KEY, until date, since date);
SELECT relata.adopt('staged_copy', period => '{since, until}');
UPDATE staged SET until = NULL;
INSERT INTO staged VALUES (2, NULL, '2999-01-01');
SELECT applied FROM relata.materialize('staged_copy', 'staged', source => 'staged');
DELETE FROM staged;
SELECT applied FROM relata.materialize('staged_copy', 'staged', source => 'staged');
SELECT id, since, until BETWEEN current_date - 1 AND current_date AS ends_today
FROM staged_copy c WHERE relata.valid_between(c, '-infinity', 'infinity');

-- An import's errors show dates as dates.
SET timezone = 'America/Lima';
CREATE TABLE edition (id, since, until) AS
VALUES (1, date '2020-01-01', NULL::date), (1, '2021-01-01', NULL);
CREATE TABLE loaded (LIKE spell INCLUDING ALL);
SELECT relata.adopt('loaded', period => '{since, until}');
\set SHOW_CONTEXT never
SELECT relata.import('loaded', 'edition', system_time => '2022-01-01');
UPDATE edition SET since = '2020-01-01';
SELECT relata.import('loaded', 'edition', system_time => '2022-01-01');
UPDATE edition SET until = '2019-01-01';
SELECT relata.import('loaded', 'edition', system_time => '2022-01-01');
CREATE TABLE ranged (id int PRIMARY KEY, during tsrange);
SELECT relata.adopt('ranged', period => '{during}');
CREATE TABLE ranges (id, during) AS VALUES (1, tsrange 'empty');
SELECT relata.import('ranged', 'ranges', system_time => '2022-01-01');
UPDATE ranges SET during = '[2020-01-01,2021-01-01]';
SELECT relata.import('ranged', 'ranges', system_time => '2022-01-01');
\set SHOW_CONTEXT errors

-- In a view or a prepared statement, a literal with no zone is the same day for every reader.
SET timezone = 'Asia/Tokyo';
CREATE VIEW new_year AS SELECT id FROM spell s WHERE relata.as_of(s, '2020-01-01');
SELECT relata.query($$ CREATE VIEW eve AS
    SELECT id FROM spell FOR VALID_TIME BETWEEN '2019-01-01' AND '2020-01-01' $$);
PREPARE cut AS DELETE FROM cover WHERE relata.portion('2020-03-01', '2020-04-01');
SET timezone = 'America/Lima';
SELECT (SELECT count(*) FROM new_year) AS at, (SELECT count(*) FROM eve) AS between;
EXECUTE cut;
SELECT * FROM cover ORDER BY since;
SET timezone = 'UTC';

-- A key with both ends does not say which rows are one thing's.
ALTER TABLE cover ADD PRIMARY KEY (id, since, until);
SELECT relata.upsert('cover', 'spell');

-- Nor can pieces get new values in a column of a timeline key.
CREATE TABLE ticket (id serial PRIMARY KEY, since date, until date, UNIQUE (id, since));
SELECT relata.adopt('ticket', period => '{since, until}');
INSERT INTO ticket DEFAULT VALUES;
DELETE FROM ticket WHERE relata.portion('2020-01-01', '2021-01-01');

-- A column that merely has one of relata's names is the user's like any other.
CREATE TABLE coupon (code text PRIMARY KEY, valid_from text, system_from text NOT NULL);
INSERT INTO coupon VALUES ('a', 'Monday', 'till');
SELECT relata.adopt('coupon');
ALTER TABLE coupon ADD valid_to int, ADD system_to text;
SELECT clock_timestamp() AS before \gset
UPDATE coupon SET valid_from = 'Friday', valid_to = 7;
SELECT relata.compact('coupon') IS NOT NULL AS compacted;
SELECT c.*, relata.valid_to(c) FROM coupon c WHERE relata.all_versions(c)
ORDER BY relata.system_from(c);
SELECT * FROM relata.restore('coupon', NULL, :'before');
TABLE coupon;
SELECT relata.configure('coupon', columns => true);
SELECT timeline_keys FROM relata.tables WHERE table_name = 'coupon'::regclass;

SET timezone = 'Asia/Tokyo';
SELECT FROM relata.checkpoint();
SET timezone = 'America/Lima';
SELECT * FROM relata.verify();

-- The streams give each period of a timeline key a key of its own.
CREATE TABLE keyed (unit int, starts date, ends date, PRIMARY KEY (unit, starts));
SELECT relata.adopt('keyed', period => '{starts, ends}');
INSERT INTO keyed VALUES (1, '2020-01-01', '2021-01-01'), (1, '2021-01-01', NULL);
SELECT line::jsonb -> 'key' AS key FROM relata.slot_snapshot('keyed', 'format', 'debezium-records') line ORDER BY 1;
