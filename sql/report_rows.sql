-- Which versions a report reads from a table with no predicate, and how it writes their values.
CREATE TABLE rent (id int PRIMARY KEY, cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE rent_now (LIKE rent INCLUDING INDEXES) USING relata;
SELECT FROM relata.configure('rent_now', reads => 'current');
INSERT INTO rent (id, cents, valid_from, valid_to) VALUES (1, 10, '2020-01-01', '2021-01-01'), (2, 200, '2020-07-01', '2021-01-01');
INSERT INTO rent_now (id, cents, valid_from, valid_to) SELECT id, cents, valid_from, valid_to FROM ONLY rent;
SELECT relata.wait_stable() AS loaded \gset
UPDATE rent SET cents = 11 WHERE id = 1;
UPDATE rent_now SET cents = 11 WHERE id = 1;
DELETE FROM rent WHERE id = 2;
DELETE FROM rent_now WHERE id = 2;
SELECT relata.wait_stable() AS changed \gset
CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT sum(cents) FROM rent';
\pset format unaligned
\pset tuples_only on

-- Exhibits and jobs count the rows that were live, unless they ask for more.
\set report 'SELECT sum(cents) AS bare, total(), (SELECT sum(cents) FROM rent_now) AS current, (SELECT count(*) FROM rent_now r WHERE relata.all_versions(r)) AS versions FROM rent'
SELECT seq FROM relata.exhibit_add('rent', :'report');
SELECT seq FROM relata.exhibit_add('rent', :'report', :'loaded');
SELECT relata.submit_job(:'report') AS job \gset
SELECT relata.wait_job(:job);
SELECT relata.job_result(:job);
DELETE FROM rent_now;
SELECT n, relata.exhibit_result('rent', n) FROM generate_series(1, 2) n;
SELECT DISTINCT format FROM relata.exhibit_links;

-- Whoever asks for the replay.
CREATE TABLE checked (status text);
INSERT INTO checked SELECT status FROM relata.explain_replay('rent') RETURNING status;

-- The functions over periods read what is known: no corrected value, but the past of a deleted row.
CREATE VIEW steps AS
SELECT * FROM relata.sum_over_time('TABLE rent', 'cents') AS (valid_from date, valid_to date, sum int);
TABLE steps;
SELECT * FROM relata.count_over_time('TABLE rent') AS (valid_from date, valid_to date, count int);
SELECT * FROM relata.coalesce_periods('TABLE rent') AS (cents int, valid_from date, valid_to date);
SELECT * FROM relata.gaps('TABLE rent', '2020-01-01') AS (cents int, valid_from date, valid_to date);
SELECT * FROM relata.overlap_join('TABLE rent', 'SELECT id, valid_from, valid_to FROM rent', '{id}')
    AS (id int, cents int, valid_from date, valid_to date) ORDER BY id;
INSERT INTO checked SELECT sum FROM steps RETURNING status;
SET relata.system_time = :'loaded';
TABLE steps;
SET relata.system_time = :'changed';
TABLE steps;
RESET relata.system_time;

-- diff() and plot() reach deleted rows on either kind of table.
SELECT t, with_ended, key, change, after -> 'cents'
FROM unnest('{rent, rent_now}'::regclass[]) t, unnest('{f, t}'::bool[]) with_ended,
    relata.diff(t, :'loaded', :'changed', with_ended => with_ended);
SELECT relata.plot(t, '{"id": 2}') ~ 'deleted' FROM unnest('{rent, rent_now}'::regclass[]) t;

-- A setting gives each time that the arguments leave open.
SET relata.valid_time = '2020-03-01';
SELECT key, change FROM relata.diff('rent_now', :'loaded', :'changed', with_ended => true);
SELECT relata.plot('rent_now', '{"id": 2}') IS NULL;
RESET relata.valid_time;
SET relata.system_time = :'loaded';
SELECT key, change, after -> 'cents' FROM relata.diff('rent', '2019-01-01', '2020-03-01', 'valid');
SELECT plot ~ 'cents=10', plot ~ 'cents=11' FROM relata.plot('rent', '{"id": 1}') plot;
SELECT relata.plot('rent', '{"id": 1}', until => '2999-01-01') ~ 'cents=11';
RESET relata.system_time;

-- Values are written as versions() writes them, whatever the settings.
CREATE TABLE odd (id int PRIMARY KEY, body json, zero float8, wait interval, bytes bytea, cells int[], at timestamptz) USING relata;
SELECT relata.wait_stable() AS empty \gset
INSERT INTO odd VALUES (1, '"\u0000"', '-0', '1 day', '\x00', '[0:1]={1,2}', '2024-01-01 00:00+00');
INSERT INTO odd VALUES (2, '[1e999999]', 0.1::float8 + 0.2);
SET IntervalStyle = iso_8601;
SET bytea_output = escape;
SET extra_float_digits = -3;
SELECT after - 'valid_from', EXISTS (SELECT FROM relata.versions('odd') v WHERE v @> after) FROM relata.diff('odd', :'empty', relata.wait_stable());
SELECT substring(relata.plot('odd', '{"id": 1}') FROM 'body=[^\n]*');
