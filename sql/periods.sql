-- The functions over any query with periods, against a day-by-day count.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
CREATE TABLE stay (guest text, room int, price numeric, valid_from date, valid_to date);
INSERT INTO stay VALUES ('ann', 1, 10, '2020-01-01', '2020-01-05'), ('ann', 1, 10, '2020-01-05', '2020-01-08'),
    ('ann', 1, 5.5, '2020-01-06', '2020-01-07'), ('ann', 2, NULL, '2020-01-10', NULL), ('bob', 1, -10, NULL, '2020-01-02'),
    (NULL, NULL, 1, '2020-01-03', '2020-01-04'), (NULL, NULL, 1, '2020-01-04', '2020-01-06'), ('cat', 3, 7, '2020-01-03', '2020-01-03');
SELECT * FROM relata.coalesce_periods('TABLE stay; -- all of it') AS (guest text, valid_from date, valid_to date);
SELECT * FROM relata.gaps('TABLE stay') AS (valid_from date, valid_to date, guest text);
SELECT * FROM relata.gaps('TABLE stay', '2020-01-01', '2020-02-01') AS (room int, valid_from date, valid_to date);
SELECT * FROM relata.gaps('SELECT * FROM stay WHERE false', '2020-01-01', '2020-02-01') AS (valid_from date, valid_to date);
SELECT * FROM relata.count_over_time('TABLE stay') AS (valid_from date, valid_to date, count int);
SELECT * FROM relata.sum_over_time('TABLE stay', 'price') AS (room int, valid_from date, valid_to date, sum numeric);
SELECT * FROM relata.overlap_join('TABLE stay', 'SELECT guest AS other, room, valid_from, valid_to FROM stay', '{room}')
    AS (room int, guest text, other text, valid_from date, valid_to date)
WHERE guest < other;

-- Our own SQL neither captures the user's names nor depends on search_path.  The dialect works too.
CREATE TABLE edge (n int, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO edge VALUES (1, '2020-01-01', '2020-02-01');
CREATE SCHEMA trap;
CREATE FUNCTION trap.never(timestamptz, timestamptz) RETURNS boolean LANGUAGE sql RETURN false;
CREATE OPERATOR trap.< (LEFTARG = timestamptz, RIGHTARG = timestamptz, FUNCTION = trap.never);
SET search_path = trap, pg_catalog, public;
SELECT * FROM relata.overlap_join('TABLE edge', $$SELECT valid_from, valid_to FROM edge AS OF '2020-01-15'$$, '{}')
    AS ("n" int, valid_from timestamptz, valid_to timestamptz);
RESET search_path;

\set VERBOSITY terse
\set period 'valid_from date, valid_to date'
SELECT * FROM relata.gaps('TABLE stay') AS (valid_from date);
SELECT * FROM relata.gaps('TABLE stay') AS (valid_from int, valid_to int);
SELECT * FROM relata.gaps('TABLE stay') AS (floor int, :period);
SELECT * FROM relata.gaps('SELECT now() AS valid_from') AS (:period);
SELECT * FROM relata.gaps('TABLE stay; TABLE stay') AS (:period);
SELECT * FROM relata.gaps('DELETE FROM stay RETURNING *') AS (:period);
SELECT * FROM relata.gaps('TABLE stay) q --') AS (:period);
SELECT * FROM relata.gaps(NULL) AS (:period);
SELECT * FROM relata.gaps('SELECT valid_to AS valid_from, valid_from AS valid_to FROM stay') AS (:period);
SELECT * FROM relata.count_over_time('TABLE stay') AS (:period);
SELECT * FROM relata.sum_over_time($$SELECT *, 'NaN'::float8 AS x FROM stay$$, 'x') AS (:period, sum float8);
SELECT * FROM relata.overlap_join('TABLE stay', 'TABLE stay', '{room}') AS (:period);
SELECT * FROM relata.overlap_join('TABLE stay', 'TABLE stay', '{room}') AS (room int, guest text, :period);
\set VERBOSITY default

SELECT setseed(0.25);
CREATE TABLE span AS
SELECT id, nullif((random() * 6)::int, 0) AS k, (random() * 4)::int - 2 AS amount, valid_from, valid_from + (random() ^ 3 * 12)::int AS valid_to
FROM (SELECT id, date '2020-01-01' + (random() * 100)::int AS valid_from FROM generate_series(1, 400) id) s;
CREATE VIEW calendar AS SELECT date '2020-01-01' + n AS day FROM generate_series(0, 119) n;
CREATE VIEW daily AS SELECT * FROM span JOIN calendar ON day >= valid_from AND day < valid_to;

-- Day by day, a result must equal the oracle's.  No two neighbours may be equal, or it would have too many rows.
CREATE FUNCTION check_days(result text, columns text, oracle text, OUT some_rows boolean, OUT wrong_days bigint, OUT unmerged bigint)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('WITH r AS (SELECT * FROM %1$s), ours AS (SELECT %2$s, day FROM r JOIN calendar ON day >= valid_from AND day < valid_to),
                    n AS (SELECT ROW(%2$s)::text AS v, valid_from, valid_to FROM r)
                    SELECT (SELECT count(*) > 20 FROM r), (SELECT count(*) FROM ((TABLE ours EXCEPT ALL %3$s) UNION ALL (%3$s EXCEPT ALL TABLE ours)) d),
                        (SELECT count(*) FROM n a JOIN n b ON a.v = b.v AND a.valid_to = b.valid_from)', result, columns, oracle)
    INTO some_rows, wrong_days, unmerged;
END $$;
SET work_mem = '64kB';
SELECT * FROM check_days($$relata.coalesce_periods('TABLE span') AS (k int, valid_from date, valid_to date)$$, 'k', 'SELECT DISTINCT k, day FROM daily');
SELECT * FROM check_days($$relata.gaps('TABLE span', '2020-01-01', '2020-04-30') AS (k int, valid_from date, valid_to date)$$, 'k',
    '(SELECT k, day FROM span, calendar EXCEPT SELECT k, day FROM daily)');
SELECT * FROM check_days($$relata.count_over_time('TABLE span') AS (k int, count bigint, valid_from date, valid_to date)$$, 'k, count',
    'SELECT k, count(*), day FROM daily GROUP BY k, day');
SELECT * FROM check_days($$relata.sum_over_time('TABLE span', 'amount') AS (k int, sum bigint, valid_from date, valid_to date)$$, 'k, sum',
    'SELECT k, sum(amount), day FROM daily GROUP BY k, day');
SELECT * FROM check_days($$relata.overlap_join('SELECT * FROM span WHERE id <= 250', 'SELECT id AS other, k, valid_from, valid_to FROM span WHERE id > 150', '{k}')
    AS (k int, id int, other int, valid_from date, valid_to date)$$, 'k, id, other',
    'SELECT k, a.id, b.id, day FROM daily a JOIN daily b USING (k, day) WHERE a.id <= 250 AND b.id > 150');
