-- Versions come in with their own times, or not at all.
SET TimeZone = 'UTC';
CREATE TABLE cases (
    region varchar(5), count int, doubled int GENERATED ALWAYS AS (count * 2) STORED, PRIMARY KEY (region, valid_from)
) USING relata;

-- As a file loaded into text columns, in another order.
CREATE TABLE staged (system_to text, system_from text, count text, valid_to text, valid_from text, region text);
COPY staged FROM stdin WITH (FORMAT csv);
2024-02-01,2024-01-10,5,2024-01-08,2024-01-01,north
"",2024-02-01, 7 ,2024-01-08,2024-01-01,north
2024-03-01,2024-01-20,"",2024-01-15,2024-01-08,north
\.
CREATE FUNCTION try(extra text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO staged (region, valid_from, valid_to, system_from, system_to) VALUES (%s)', extra);
    RETURN relata.import('cases', 'staged');
END $$;
\set SHOW_CONTEXT never
SELECT try($$'north', '2024-01-01', '2024-01-08', '2024-01-15', '2024-01-16'$$);
SELECT try($$'north', '2024-01-05', '2024-01-06', '2024-01-15', '2024-01-16'$$);
SELECT try($$'south', '2024-01-08', '2024-01-01', '2024-01-15', NULL$$);
SELECT try($$'south', '2024-01-01', NULL, '2024-01-15', '2024-01-14'$$);
SELECT try($$'south', '2024-01-01', NULL, '2999-01-01', NULL$$);
SELECT try($$'south', '2024-01-01', NULL, NULL, NULL$$);
SELECT try($$NULL, '2024-01-01', NULL, '2024-01-15', NULL$$);
SELECT try($$'southern', '2024-01-01', NULL, '2024-01-15', '2024-01-16'$$);
SELECT count(*) FROM cases;

SELECT relata.import('cases', source => 'staged');
SELECT relata.import('cases', source => 'staged');

-- A second import continues the same rows.
CREATE VIEW more AS
SELECT 'north' AS region, 9 AS count, date '2024-01-08' AS valid_from, date '2024-01-15' AS valid_to, date '2024-04-01' AS system_from;
SELECT relata.import('cases', 'more');
SELECT dense_rank() OVER (ORDER BY _row_id) AS row, count, doubled, valid_from::date, system_from::date, system_to::date
FROM cases ORDER BY 1, system_from;

-- After an ordinary write, nothing that is still current comes in.
UPDATE cases SET count = 8 WHERE count = 7;
SELECT count FROM cases c WHERE relata.as_of(c, '2024-01-02', '2024-06-01');
\set VERBOSITY terse
SELECT relata.import('cases', 'more');
\set VERBOSITY default

-- Without a primary key.
CREATE TABLE loose (region text, count int) USING relata;
SELECT relata.import('loose', 'staged');
SELECT relata.import('loose', 'staged', key => '{place}');
CREATE VIEW timeless AS SELECT 'north' AS region;
SELECT relata.import('loose', 'timeless', key => '{region}');
SELECT relata.import('loose', 'staged', key => '{region}');
SELECT count(*), count(DISTINCT _row_id) AS rows FROM loose;
