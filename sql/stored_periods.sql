-- Routing, constraints, policies and generated columns see the period that is stored.
SET timezone = 'UTC';
SET datestyle = 'ISO';
\set VERBOSITY terse
CREATE TABLE lease (
    flat int, rent int, valid_from timestamptz, valid_to timestamptz NOT NULL,
    span tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED,
    PRIMARY KEY (flat, valid_from)
) USING relata;
CREATE VIEW leases AS
SELECT flat, rent, valid_from > '2025-01-01' AS from_now, valid_to = 'infinity' AS open, relata.is_live(l) AS live,
    span = tstzrange(valid_from, valid_to) AS agrees
FROM lease l WHERE relata.all_versions(l) ORDER BY flat, system_from, valid_from;

-- NULL means "not given" in every statement, also under a key and NOT NULL.
INSERT INTO lease VALUES (1, 10, NULL, NULL), (2, 20, '2020-01-01', '2021-01-01');
COPY lease FROM stdin (FORMAT csv);
3,30,,
4,40,2020-01-01,2021-01-01
\.
COPY lease FROM stdin (FORMAT csv) WHERE valid_to IS NULL;
5,50,2020-01-01,
6,60,2020-01-01,2021-01-01
\.
UPDATE lease SET valid_from = NULL, valid_to = NULL WHERE flat = 2;
INSERT INTO lease VALUES (4, 41, '2020-01-01', NULL) ON CONFLICT (flat, valid_from) DO UPDATE SET rent = 41, valid_from = NULL, valid_to = NULL;
MERGE INTO lease USING (VALUES (5), (7)) s (flat) ON lease.flat = s.flat
WHEN MATCHED THEN UPDATE SET rent = 51, valid_from = NULL
WHEN NOT MATCHED THEN INSERT (flat, rent, valid_from, valid_to) VALUES (s.flat, 70, NULL, NULL);
ALTER TABLE lease ALTER valid_from DROP DEFAULT, ALTER valid_to DROP DEFAULT;
WITH new AS (INSERT INTO lease (flat, rent) VALUES (8, 80) RETURNING upper(span)) TABLE new;

-- So it does when a trigger sets it.
CREATE FUNCTION blank() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.valid_from := NULL; NEW.valid_to := NULL; RETURN NEW; END $$;
CREATE TRIGGER blank BEFORE INSERT OR UPDATE ON lease FOR EACH ROW EXECUTE FUNCTION blank();
INSERT INTO lease VALUES (9, 90, '2020-01-01', '2021-01-01');
COPY lease FROM stdin (FORMAT csv);
10,100,2020-01-01,2021-01-01
\.
UPDATE lease SET rent = 21 WHERE flat = 2;
DROP TRIGGER blank ON lease;

-- The successor that DELETE or TRUNCATE leaves has generated values of its own, as has a piece.
DELETE FROM lease WHERE flat = 2;
UPDATE lease SET rent = 22 WHERE flat = 2 AND relata.portion('2021-01-01', '2022-01-01');
TABLE leases;
TRUNCATE lease;
SELECT count(*), bool_and(agrees) FROM leases WHERE NOT live;

-- No generated column stops a DELETE.  One that cannot be computed for the successor is NULL.
CREATE DOMAIN endless AS tstzrange CHECK (upper(VALUE) = 'infinity');
CREATE TABLE bond (
    matures timestamptz, valid_from timestamptz, valid_to timestamptz,
    payable tstzrange NOT NULL GENERATED ALWAYS AS (tstzrange(matures, valid_to)) STORED,
    held endless GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED
) USING relata;
INSERT INTO bond VALUES ('3000-01-01', '2020-01-01', NULL), ('2021-01-01', '2020-01-01', NULL);
BEGIN;
DELETE FROM bond;
PREPARE TRANSACTION 'stored_periods';
COMMIT PREPARED 'stored_periods';
SELECT matures, upper(payable) = valid_to AS payable, upper(held) = valid_to AS held
FROM bond b WHERE NOT relata.is_live(b) ORDER BY matures;

-- A CHECK constraint refuses an open end however it is given.
CREATE TABLE permit (id int, valid_from timestamptz, valid_to timestamptz CHECK (valid_to < '2100-01-01')) USING relata;
INSERT INTO permit VALUES (1, '2020-01-01', '2021-01-01');
INSERT INTO permit VALUES (2, '2020-01-01', NULL);
UPDATE permit SET valid_to = NULL;
COPY permit FROM stdin (FORMAT csv);
2,2020-01-01,
\.
CREATE TRIGGER blank BEFORE INSERT ON permit FOR EACH ROW EXECUTE FUNCTION blank();
INSERT INTO permit VALUES (2, '2020-01-01', '2021-01-01');
SELECT relata_internal.copy_row();

-- So does a policy.
CREATE ROLE stored_periods_clerk;
CREATE TABLE pass (id int, valid_from timestamptz, valid_to timestamptz) USING relata;
GRANT ALL ON pass TO stored_periods_clerk;
ALTER TABLE pass ENABLE ROW LEVEL SECURITY;
CREATE POLICY bounded ON pass USING (true) WITH CHECK (valid_to IS DISTINCT FROM 'infinity');
CREATE TRIGGER blank BEFORE UPDATE ON pass FOR EACH ROW EXECUTE FUNCTION blank();
SET ROLE stored_periods_clerk;
INSERT INTO pass VALUES (1, '2020-01-01', NULL);
INSERT INTO pass VALUES (1, '2020-01-01', '2021-01-01');
UPDATE pass SET id = 2;
RESET ROLE;

-- An open row goes to the partition for infinity, and not to the one for NULL.
CREATE TABLE job (id int, valid_from timestamptz, valid_to timestamptz) PARTITION BY RANGE (valid_to) USING relata;
CREATE TABLE job_open PARTITION OF job FOR VALUES FROM ('2100-01-01') TO (MAXVALUE);
CREATE TABLE job_other PARTITION OF job DEFAULT;
INSERT INTO job VALUES (1, NULL, NULL), (2, '2020-01-01', '2021-01-01');
COPY job FROM stdin (FORMAT csv);
3,,
\.
UPDATE job SET valid_to = NULL WHERE id = 2;
INSERT INTO job_other VALUES (4, NULL, NULL);
SELECT id FROM ONLY job_open ORDER BY id;

-- A period may be generated.  Its end may be NULL, but not its start, which no dump would keep.
CREATE TABLE shift (
    starts timestamptz, ends timestamptz,
    valid_from timestamptz GENERATED ALWAYS AS (starts) STORED, valid_to timestamptz GENERATED ALWAYS AS (ends) STORED,
    CONSTRAINT short CHECK (valid_to < '2100-01-01' OR starts < '2021-01-01')
) USING relata;
INSERT INTO shift VALUES ('2020-01-01', NULL) RETURNING valid_to;
INSERT INTO shift VALUES ('2022-01-01', NULL);
INSERT INTO shift VALUES (NULL, '2030-01-01');

-- Adoption computes and checks the rows whose period it completes.
CREATE TABLE loan (
    id int, valid_from timestamptz, valid_to timestamptz CONSTRAINT due CHECK (valid_to < '2100-01-01'),
    open boolean GENERATED ALWAYS AS (valid_to = 'infinity') STORED
);
INSERT INTO loan VALUES (1, '2020-01-01', '2021-01-01'), (2, NULL, NULL), (3, NULL, NULL);
SELECT relata.adopt('loan', use_columns => true);
ALTER TABLE loan DROP CONSTRAINT due;
SELECT relata.adopt('loan', use_columns => true);
SELECT id, open FROM loan ORDER BY id;
CREATE TABLE holiday (day timestamptz PRIMARY KEY);
CREATE TABLE leave (valid_from timestamptz REFERENCES holiday);
INSERT INTO leave VALUES (NULL);
SELECT relata.adopt('leave', use_columns => true);

-- At a declared precision, now is rounded down: a new row is valid at once.
CREATE TABLE fare (
    id int, cents int, valid_from timestamptz(0), valid_to timestamptz(0),
    open boolean GENERATED ALWAYS AS (valid_to = 'infinity') STORED, PRIMARY KEY (id, valid_from)
) USING relata;
CREATE TABLE new_fare AS SELECT 6 AS id, 0 AS cents;
DO $$ BEGIN PERFORM pg_sleep((1500000 - extract(microseconds FROM clock_timestamp())::int % 1000000) % 1000000 / 1e6); END $$;
INSERT INTO fare (id) VALUES (1);
INSERT INTO fare VALUES (2, 0, DEFAULT, NULL), (3, 0, NULL, NULL), (4, 0, now(), NULL);
COPY fare (id) FROM stdin;
5
\.
SELECT * FROM relata.upsert('fare', 'new_fare');
SELECT count(*) FROM fare f WHERE relata.as_of_current(f);

-- A key can be deleted and used again within the second.
DELETE FROM fare WHERE id = 1;
INSERT INTO fare (id) VALUES (1);
SELECT count(*) FROM fare f WHERE relata.as_of_current(f) AND id = 1;

-- The bounds of a portion are rounded, and no piece is empty.
INSERT INTO fare VALUES (7, 0, '2020-01-01', NULL);
UPDATE fare SET cents = 1 WHERE id = 7 AND relata.portion('2021-01-01 00:00:00.1', '2021-01-01 00:00:00.3');
UPDATE fare SET cents = 1 WHERE id = 7 AND relata.portion('2020-01-01 00:00:00.2', '2021-01-01 00:00:00.7');
DELETE FROM fare WHERE id = 7 AND relata.portion('2022-01-01 00:00:00.4', '2023-01-01 00:00:00.5');
SELECT cents, valid_from, valid_to FROM ONLY fare WHERE id = 7 ORDER BY valid_from;

-- A cascade takes all that the parent has lost.
CREATE TABLE line (id int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO line SELECT generate_series(1, 7), '2000-01-01', NULL;
SELECT relata.add_foreign_key('fare', '{id}', 'line', on_delete => 'cascade') \gset
DELETE FROM line WHERE id = 7 AND relata.portion('2024-01-01 00:00:00.7', '2024-01-01 00:00:00.8');
SELECT valid_from, valid_to FROM ONLY fare WHERE id = 7 AND valid_to > '2023-06-01' ORDER BY valid_from;
DELETE FROM fare;
SELECT bool_and(valid_from = valid_from::timestamptz(0) AND valid_to = valid_to::timestamptz(0)) AS whole_seconds,
    bool_and(valid_from < valid_to AND open = (valid_to = 'infinity')) AS sound
FROM fare f WHERE relata.all_versions(f);

-- An import checks and stores the same period.
CREATE TABLE tariff (
    id int PRIMARY KEY, valid_from timestamptz(0), valid_to timestamptz(0),
    span tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED
) USING relata;
CREATE TABLE old_tariff (id int, valid_from timestamptz, valid_to timestamptz, span tstzrange, system_from timestamptz, system_to timestamptz);
INSERT INTO old_tariff VALUES
    (1, NULL, NULL, '(,)', '2020-01-01 00:00:00.9', '2021-01-01'),
    (1, '2020-06-01 00:00:00.9', NULL, '(,)', '2021-01-01', NULL);
SELECT relata.import('tariff', 'old_tariff');
SELECT valid_from, span FROM tariff ORDER BY system_from;

-- A user's function that fails for the shortened period stops no DELETE.
CREATE FUNCTION centuries(since timestamptz, until timestamptz) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    ASSERT until > '2400-01-01';
    RETURN 4;
END
$$;
CREATE TABLE ground_lease (id int, valid_from timestamptz, valid_to timestamptz,
    length int GENERATED ALWAYS AS (centuries(valid_from, valid_to)) STORED) USING relata;
INSERT INTO ground_lease SELECT generate_series(1, 3), '2020-01-01', '2420-01-01';
DELETE FROM ground_lease WHERE id = 1;
BEGIN;
DELETE FROM ground_lease WHERE id = 2;
COMMIT;
TRUNCATE ground_lease;
SELECT id, length FROM ground_lease ORDER BY id, system_from;

SELECT * FROM relata.verify();
DROP OWNED BY stored_periods_clerk;
DROP ROLE stored_periods_clerk;
