-- What writes record.
SET application_name = 'loader';
CREATE ROLE regress_prov_clerk;
CREATE ROLE regress_prov_editor;
CREATE TABLE fact (id int PRIMARY KEY, value text) USING relata;
GRANT ALL ON fact TO regress_prov_clerk, regress_prov_editor;
CREATE VIEW said AS
SELECT id, value, p ->> 'source' AS source, p ->> 'method' AS method, p -> 'confidence' AS confidence, p ->> 'reason' AS reason,
    p ->> 'purpose' AS purpose, p ->> 'derived_from' IS NOT NULL AS derived, p -> 'ended' ->> 'reason' AS ended_because
FROM (SELECT *, relata.provenance() -> 0 AS p FROM fact) f ORDER BY id, system_from;

-- Defaults, and what is stated.  Each statement of a transaction has its own.
INSERT INTO fact VALUES (1, 'default');
BEGIN;
SET LOCAL relata.source = 'census "2020"';
SET LOCAL relata.method = 'ocr';
SET LOCAL relata.confidence = 0.8;
INSERT INTO fact VALUES (2, 'scanned');
SET LOCAL relata.confidence = 0;
SET LOCAL relata.reason = 'smudged';
/* PURPOSE 'digitize' */ INSERT INTO fact VALUES (3, 'guessed');
SELECT * FROM said;
COMMIT;
SET application_name = '';
COPY fact FROM stdin;
4	copied
\.
SET application_name = 'loader';
SET relata.reason = 'typo';
UPDATE fact SET value = 'corrected' WHERE id = 2;
RESET relata.reason;
SELECT * FROM said;
SELECT jsonb_object_keys(relata.provenance() -> 0) FROM fact WHERE id = 1;
SELECT bool_and((p ->> 'recorded_at')::timestamptz = system_from AND (p -> 'row_id')::bigint = _row_id AND p ->> 'table' = 'public.fact')
FROM (SELECT *, relata.provenance() -> 0 AS p FROM fact) f;

SET relata.confidence = 1.5;
SET relata.derived_from = 'abc';
SELECT set_config('relata.source', repeat('x', 2001), false);

-- One role inserts a row.  Another sets a reason and deletes it.
SET ROLE regress_prov_clerk;
INSERT INTO fact VALUES (5, 'short-lived');
SET ROLE regress_prov_editor;
SET relata.reason = 'duplicate';
DELETE FROM fact WHERE id = 5;
RESET relata.reason;
RESET ROLE;
SELECT p ->> 'method' AS method, p ->> 'role' AS role, p ->> 'login' = session_user AS login, p ->> 'reason' AS reason,
    p -> 'ended' ->> 'role' AS ended_by, p -> 'ended' ->> 'reason' AS because, (p -> 'ended' ->> 'at')::timestamptz = system_to AS at
FROM (SELECT *, relata.provenance() -> 0 AS p FROM fact WHERE id = 5) f ORDER BY system_from;

-- So too when the row was not yet valid, and leaves no successor; and for TRUNCATE.
INSERT INTO fact (id, value, valid_from) VALUES (6, 'planned', '2999-01-01');
SET relata.reason = 'start again';
TRUNCATE fact;
RESET relata.reason;
SELECT * FROM said WHERE id IN (1, 6);

-- A statement stores one record however many rows it writes, and statements that say the same share one.
BEGIN;
INSERT INTO fact SELECT generate_series(100, 1099);
INSERT INTO fact VALUES (1100);
COMMIT;
SELECT count(*) FROM relata.commit_log, relata.commit_records(provenance) WHERE stamp = relata.last_commit_time();

-- Many records, with rollbacks that cut into those already put aside.
CREATE TABLE many (n int) USING relata;
CREATE PROCEDURE fill(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN first .. last LOOP
        BEGIN
            PERFORM set_config('relata.source', n || repeat('.', 500), true);
            INSERT INTO many VALUES (n);
            PERFORM 1 / (n % 7);
        EXCEPTION WHEN division_by_zero THEN NULL;
        END;
    END LOOP;
END $$;
CREATE VIEW matches AS
SELECT count(*), bool_and(relata.provenance() -> 0 ->> 'source' = n || repeat('.', 500)) FROM many;
BEGIN;
CALL fill(1, 100);
SAVEPOINT s;
CALL fill(101, 300);
SELECT * FROM matches;
ROLLBACK TO s;
CALL fill(301, 400);
SELECT * FROM matches;
COMMIT;
SELECT * FROM matches;
SELECT count(DISTINCT part) > 1 AS several_parts, count(*) FROM relata.commit_log, relata.commit_records(provenance)
WHERE stamp = relata.last_commit_time();

-- A prepared transaction keeps its records.
BEGIN;
CALL fill(401, 401);
PREPARE TRANSACTION 'provenance_records';
COMMIT PREPARED 'provenance_records';
SELECT * FROM matches;

-- Adopted and imported versions.  An import was recorded when it ran, not at its system times.
CREATE TABLE old AS SELECT 1 AS id;
SELECT relata.adopt('old');
SELECT relata.provenance() -> 0 ->> 'method' AS method FROM old;
CREATE TABLE archive (id, valid_from, valid_to, system_from, system_to) AS VALUES
    (1, date '2001-01-01', NULL::date, date '2001-01-01', date '2002-01-01'), (1, '2001-01-01', NULL, '2002-01-01', NULL);
CREATE TABLE imported (id int PRIMARY KEY) USING relata;
SET relata.source = 'archive.csv';
SELECT relata.import('imported', source => 'archive');
RESET relata.source;
SELECT p ->> 'source' AS source, p ->> 'method' AS method, (p ->> 'recorded_at')::timestamptz = relata.last_commit_time() AS at_import,
    p -> 'ended' ->> 'at' AS ended
FROM (SELECT *, relata.provenance() -> 0 AS p FROM imported) i ORDER BY system_from;

-- Bytes that are not records.
SELECT * FROM relata.commit_records('\x02');
SELECT * FROM relata.commit_records('\x010000000101');

DROP OWNED BY regress_prov_clerk, regress_prov_editor;
DROP ROLE regress_prov_clerk, regress_prov_editor;

-- A session's next record has a salt of its own, and the name that its role has by then.
CREATE ROLE regress_records_early SUPERUSER;
CREATE TABLE repeated (n int) USING relata;
SET ROLE regress_records_early;
INSERT INTO repeated VALUES (1);
INSERT INTO repeated VALUES (2);
RESET ROLE;
ALTER ROLE regress_records_early RENAME TO regress_records_late;
SET ROLE regress_records_late;
INSERT INTO repeated VALUES (3);
RESET ROLE;
SELECT n, position('regress_records_late' IN provenance) > 0 AS renamed,
       count(*) OVER (PARTITION BY provenance) AS alike
FROM repeated JOIN relata.commit_log ON stamp = system_from ORDER BY n;
DROP ROLE regress_records_late;
