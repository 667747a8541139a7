-- A stated period supersedes what a deleted row of its key said of that time.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\set VERBOSITY terse
CREATE TABLE claim (id int PRIMARY KEY, amount int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE VIEW believed AS
SELECT id, amount, valid_from::date AS since, CASE WHEN valid_to NOT BETWEEN '2025-01-01' AND now() THEN valid_to::date END AS until,
       relata.is_live(c) AS live
FROM claim c WHERE system_to = 'infinity' ORDER BY 1, 3;
INSERT INTO claim VALUES (1, 100, '2020-01-01', NULL), (2, 200, '2020-01-01', NULL), (3, 300, '2020-01-01', NULL);
SELECT relata.last_commit_time() AS before \gset
DELETE FROM claim;
SELECT relata.open_tail('claim') AS cursor \gset

-- Only the overlap goes.  A start that is not stated takes nothing.
INSERT INTO claim VALUES (1, 110, '2021-01-01', '2022-01-01'), (2, 210, '2019-01-01', NULL);
SELECT e ->> 'op' AS op, e #> '{corrected, amount}' AS corrected, e #> '{ended, amount}' AS ended, e #> '{after, amount}' AS after
FROM relata.changes(:'cursor') c (next, e) WHERE e ? 'row_id';
INSERT INTO claim (id, amount) VALUES (3, 310);
SELECT * FROM believed WHERE amount <> 310;
SELECT id, amount FROM claim c WHERE relata.as_of(c, '2021-06-01', :'before') ORDER BY 1;

-- So does an UPDATE of the period or the key, and COPY.
UPDATE claim SET valid_from = '2020-06-01' WHERE id = 1;
DELETE FROM claim WHERE id = 2;
UPDATE claim SET id = 2 WHERE id = 1;
COPY claim (id, amount, valid_from, valid_to) FROM stdin;
1	120	2020-03-01	2020-04-01
\.
SELECT * FROM believed WHERE id < 3;

-- A row that a trigger replaces within its statement still claims its time.
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE claim SET amount = amount + 1 WHERE id = NEW.id; RETURN NULL; END $$;
CREATE TRIGGER bump AFTER INSERT ON claim FOR EACH ROW EXECUTE FUNCTION bump();
DELETE FROM claim WHERE id = 3;
INSERT INTO claim VALUES (3, 320, '2020-01-01', NULL);
SELECT * FROM believed WHERE id = 3;
DROP TRIGGER bump ON claim;

-- It takes what an UPDATE of the deleted row takes.
CREATE TABLE rent (flat int, landlord name DEFAULT current_user, cents int, PRIMARY KEY (flat, valid_from)) USING relata;
INSERT INTO rent (flat, landlord, cents, valid_from) VALUES (1, 'regress_landlord', 900, '2020-01-01'), (2, 'other', 800, '2020-01-01');
TRUNCATE rent;
CREATE ROLE regress_landlord;
GRANT SELECT, INSERT, DELETE ON rent TO regress_landlord;
SET ROLE regress_landlord;
INSERT INTO rent (flat, cents, valid_from) VALUES (1, 910, '2021-01-01');
RESET ROLE;
REVOKE DELETE ON rent FROM regress_landlord;
GRANT UPDATE ON rent TO regress_landlord;
ALTER TABLE rent ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON rent USING (landlord = current_user);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% to % from %', OLD.cents, NEW.cents, NEW.valid_from::date;
    RETURN CASE WHEN NEW.cents > 0 THEN NEW END;
END $$;
CREATE TRIGGER watch BEFORE UPDATE ON rent FOR EACH ROW EXECUTE FUNCTION watch();
SET ROLE regress_landlord;
INSERT INTO rent (flat, cents, valid_from) VALUES (2, 810, '2021-01-01');
INSERT INTO rent (flat, cents, valid_from) VALUES (1, 0, '2021-01-01');
INSERT INTO rent (flat, cents, valid_from) VALUES (1, 910, '2021-01-01');
RESET ROLE;
SELECT flat, cents FROM rent r WHERE relata.as_of(r, '2021-06-01') ORDER BY 1;
DROP OWNED BY regress_landlord;
DROP ROLE regress_landlord;

-- Reloads in one transaction: with partitions, a deferred key with NULL, dates, and a generated period.
CREATE TABLE parted (k int, v int, PRIMARY KEY (k, valid_from)) PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE parted_old PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
CREATE TABLE parted_new PARTITION OF parted DEFAULT;
CREATE TABLE lax (k int, v int, UNIQUE NULLS NOT DISTINCT (k, valid_from) INITIALLY DEFERRED) USING relata;
CREATE TABLE lease (k int PRIMARY KEY, v int, starts date, ends date);
SELECT relata.adopt('lease', period => '{starts, ends}');
CREATE TABLE made (k int PRIMARY KEY, v int, at timestamptz, valid_from timestamptz GENERATED ALWAYS AS (at) STORED) USING relata;
CREATE PROCEDURE reload(v int, since date) LANGUAGE sql AS $$
    TRUNCATE parted, lax, lease, made;
    INSERT INTO parted (k, v, valid_from) VALUES (1, v, since);
    INSERT INTO lax (k, v, valid_from) VALUES (NULL, v, since);
    INSERT INTO lease VALUES (1, v, since, NULL);
    INSERT INTO made VALUES (1, v, since);
$$;
CALL reload(1, '2020-01-01');
CALL reload(2, '2022-01-01');
CALL reload(3, '2021-01-01');
SELECT day::date, ARRAY(SELECT v FROM parted t WHERE relata.as_of(t, day)) AS parted, ARRAY(SELECT v FROM lax t WHERE relata.as_of(t, day)) AS lax,
       ARRAY(SELECT v FROM lease t WHERE relata.as_of(t, day)) AS lease, ARRAY(SELECT v FROM made t WHERE relata.as_of(t, day)) AS made
FROM generate_series(timestamptz '2020-06-01', '2022-06-01', '1 year') day;

-- A new key is checked against live rows only.
CREATE TABLE late (k int, v int) USING relata;
INSERT INTO late (k, v, valid_from) VALUES (1, 1, '2020-01-01');
DELETE FROM late;
INSERT INTO late (k, v, valid_from) VALUES (1, 2, '2020-01-01');
ALTER TABLE late ADD PRIMARY KEY (k, valid_from);
UPDATE late SET v = 3 WHERE relata.portion('2021-01-01', '2022-01-01') AND relata.is_live(late);
SELECT v FROM late WHERE relata.as_of(late, '2021-06-01') ORDER BY 1;
SELECT * FROM relata.verify();

-- Deleted rows of one key can overlap.  A short one does not hide the long one around it.
RESET ROLE;
CREATE TABLE nested (k int, v text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO nested VALUES (1, 'long', '2020-01-01', '2025-01-01'), (1, 'short', '2021-01-01', '2022-01-01');
DELETE FROM nested;
ALTER TABLE nested ADD PRIMARY KEY (k, valid_from);
INSERT INTO nested VALUES (1, 'new', '2023-01-01', '2024-01-01');
SELECT v FROM nested n WHERE relata.as_of(n, '2023-06-01') ORDER BY v;
