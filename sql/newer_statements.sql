-- Statements that PostgreSQL 17 and 18 added keep history like any other.
SELECT current_setting('server_version_num')::int < 180000 AS too_old \gset
\if :too_old
\quit
\endif
SET DateStyle = ISO;
SET TimeZone = UTC;

CREATE TABLE stock (id int PRIMARY KEY, n int) USING relata;
CREATE VIEW story AS
SELECT id, n, relata.is_live(s) AS live, system_to = 'infinity' AS believed
FROM stock s WHERE relata.all_versions(s) ORDER BY id, system_from;
INSERT INTO stock VALUES (1, 10), (2, 20), (3, 30);
SELECT relata.wait_stable() AS first \gset
UPDATE stock SET n = 11 WHERE id = 1 RETURNING old.n, new.n, old._row_id = new._row_id AS same_row,
    old.system_from <= :'first' AS stamped, new.system_from > now() AS provisional;
DELETE FROM stock WHERE id = 3 RETURNING old.n, new.n, old.valid_to;
INSERT INTO stock VALUES (2, 21), (4, 40) ON CONFLICT (id) DO UPDATE SET n = excluded.n RETURNING id, old.n, new.n;
UPDATE stock SET n = n WHERE id = 4 RETURNING relata.is_live(old), relata.is_live(new);

-- NOT MATCHED BY SOURCE acts on live rows, once each.
MERGE INTO stock t USING (VALUES (1), (5)) s (id) ON t.id = s.id
WHEN MATCHED THEN UPDATE SET n = n + 1
WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, 50)
WHEN NOT MATCHED BY SOURCE AND t.id = 2 THEN DELETE
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = -n
RETURNING merge_action(), t.id, old.n, new.n;
TABLE story;

-- A time on the source chooses its versions, so this goes back to the first state.
MERGE INTO stock t USING stock s ON t.id = s.id AND relata.as_of_system(s, :'first')
WHEN MATCHED THEN UPDATE SET n = s.n
WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, s.n)
WHEN NOT MATCHED BY SOURCE THEN DELETE;
SELECT id, n FROM ONLY stock ORDER BY id;

-- A time on the target chooses the rows that the statement may change, matched or not.
CREATE TABLE lease (id int, n int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO lease VALUES (1, 0, '2020-01-01', '2021-01-01'), (1, 0, '2021-01-01', NULL), (2, 0, '2020-01-01', '2021-01-01'), (2, 0, '2021-01-01', NULL);
MERGE INTO lease t USING (VALUES (1)) s (id) ON t.id = s.id AND relata.as_of(t, '2022-01-01')
WHEN MATCHED THEN UPDATE SET n = 1
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 2;
SELECT id, n, valid_from::date FROM ONLY lease ORDER BY 1, 3;
UPDATE lease SET n = 9 WHERE id = 1 AND relata.portion('2022-01-01', '2023-01-01')
RETURNING old.n, old.valid_from::date, old.valid_to::date, new.n, new.valid_from::date, new.valid_to::date;
DELETE FROM lease WHERE id = 2 AND relata.portion('2022-01-01', '2023-01-01')
RETURNING old.n, old.valid_from::date, old.valid_to::date, new.n;

-- MERGE into a view.
CREATE VIEW small_stock AS SELECT id, n FROM stock WHERE n < 25;
MERGE INTO small_stock t USING (VALUES (1)) s (id) ON t.id = s.id
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = n + 1 RETURNING t.id, t.n;

-- PostgreSQL's own temporal keys are ordinary constraints on the live rows.
CREATE TABLE room (id int4range, during daterange, PRIMARY KEY (id, during WITHOUT OVERLAPS)) USING relata;
CREATE TABLE booking (room int4range, during daterange, FOREIGN KEY (room, PERIOD during) REFERENCES room) USING relata;
INSERT INTO room VALUES ('[1,2)', '[2020-01-01,2021-01-01)');
SELECT relata.wait_stable() AS one_year \gset
UPDATE room SET during = '[2020-01-01,2022-01-01)';
INSERT INTO room VALUES ('[1,2)', '[2021-01-01,2023-01-01)');
INSERT INTO booking VALUES ('[1,2)', '[2021-03-01,2021-04-01)');
UPDATE room SET during = '[2020-01-01,2021-01-01)';
DELETE FROM booking;
UPDATE room SET during = '[2020-01-01,2020-02-01)';
INSERT INTO booking VALUES ('[1,2)', '[2021-03-01,2021-04-01)');
SELECT relata.wait_stable() \gset
SELECT relata.compact('room');
SELECT during FROM room r WHERE relata.as_of_system(r, :'one_year') AND id = '[1,2)';
SELECT relata.restore('room', NULL, :'one_year');
SELECT during FROM ONLY room;
SELECT count(*) FROM relata.diff('room', :'one_year', relata.wait_stable());
CREATE TABLE seat (id int4range, valid_from timestamptz, valid_to timestamptz,
    during tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED, UNIQUE (id, during WITHOUT OVERLAPS)) USING relata;
INSERT INTO seat VALUES ('[1,2)', '2020-01-01', NULL);
UPDATE seat SET id = id WHERE relata.portion('2021-01-01', '2022-01-01');
INSERT INTO seat VALUES ('[1,2)', '2023-01-01', NULL);
SELECT count(*) FROM ONLY seat;

-- A constraint that is not enforced holds nothing up, and is not trusted.
CREATE TABLE wish (id int REFERENCES stock NOT ENFORCED, n int CHECK (n > 0) NOT ENFORCED,
    valid_from timestamptz, valid_to timestamptz CHECK (valid_to < '2100-01-01') NOT ENFORCED) USING relata;
INSERT INTO wish VALUES (99, -1, '2020-01-01', NULL), (1, 1, '2020-01-01', NULL);
UPDATE wish SET n = -2 WHERE relata.portion('2021-01-01', NULL);
SELECT count(*) FROM wish WHERE n < 0;
ALTER TABLE wish ALTER CONSTRAINT wish_id_fkey ENFORCED;
SELECT relata.forget('stock', '{"id": 1}', 'asked') IS NOT NULL AS forgotten;
DELETE FROM wish;
ALTER TABLE wish ALTER CONSTRAINT wish_id_fkey ENFORCED;

-- NOT NULL that is not yet valid, and then valid, says nothing of the past.
CREATE TABLE memo (id int PRIMARY KEY, body text) USING relata;
INSERT INTO memo VALUES (1, NULL);
ALTER TABLE memo ADD CONSTRAINT has_body NOT NULL body NOT VALID;
UPDATE memo SET body = 'written';
ALTER TABLE memo VALIDATE CONSTRAINT has_body;
SELECT count(*) FROM memo WHERE body IS NULL;
ALTER TABLE memo ADD CONSTRAINT stamped NOT NULL system_from;

-- COPY skips bad rows, and keeps history of the rest.
COPY memo FROM stdin (ON_ERROR ignore);
2	kept
three	skipped
\.
SELECT id, system_from < now() AS stamped FROM ONLY memo ORDER BY id;

-- MAINTAIN allows upkeep, and no reading.
CREATE ROLE regress_janitor;
GRANT MAINTAIN ON memo TO regress_janitor;
SET ROLE regress_janitor;
VACUUM (FULL, ANALYZE) memo;
REINDEX TABLE memo;
CLUSTER memo USING memo_pkey;
SELECT relata.compact('memo');
SELECT relata.decompact('memo');
SELECT count(*) FROM memo;
SELECT count(*) FROM relata.versions('memo');
SELECT count(*) FROM relata_history.memo_history;
RESET ROLE;
SELECT count(*) FROM memo;
DROP TABLE memo;
DROP ROLE regress_janitor;

-- The default access method, and that of a partitioned table.
CREATE TABLE spread (id int) PARTITION BY RANGE (id);
CREATE TABLE spread_low PARTITION OF spread FOR VALUES FROM (0) TO (10);
INSERT INTO spread VALUES (1);
ALTER TABLE spread SET ACCESS METHOD relata;
CREATE TABLE spread_high PARTITION OF spread FOR VALUES FROM (10) TO (20);
UPDATE spread SET id = 11 RETURNING old.id, new.id, old._row_id = new._row_id AS same_row;
SELECT count(*) FROM spread s WHERE relata.all_versions(s);
ALTER TABLE spread_low SET ACCESS METHOD DEFAULT;
ALTER TABLE spread SET ACCESS METHOD DEFAULT;
SELECT count(*) FROM relata.tables WHERE table_name = 'spread'::regclass;
SET default_table_access_method = relata;
ALTER TABLE spread SET ACCESS METHOD DEFAULT;
SELECT count(*) FROM relata.tables WHERE table_name = 'spread'::regclass;
SELECT count(*) FROM relata.verify();
