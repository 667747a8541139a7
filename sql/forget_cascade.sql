-- relata.forget(cascade => true) takes one person out of related tables and their history.
SET client_min_messages = warning;
CREATE FUNCTION lines(receipt text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(line, ' row_ids .*', '') FROM string_to_table(receipt, E'\n') line
    WHERE line ~ '^(relata|rows|cascade|earlier|re(ferr|assign)|unsearched)' $$;
CREATE FUNCTION traces(pattern text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*)
    FROM (SELECT table_name FROM relata.tables UNION ALL SELECT history FROM relata.retired_tables) t, relata.versions(t.table_name) v
    WHERE v::text ~ pattern $$;

CREATE TABLE customer (id bigint PRIMARY KEY, name text, favourite int) USING relata;
CREATE TABLE purchase (id int PRIMARY KEY, customer int REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE, note text)
    PARTITION BY HASH (id) USING relata;
CREATE TABLE purchase_0 PARTITION OF purchase FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE purchase_1 PARTITION OF purchase FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE customer ADD FOREIGN KEY (favourite) REFERENCES purchase;
CREATE TABLE parcel (code text PRIMARY KEY, purchase int REFERENCES purchase, note text);
CREATE TABLE scan (id int PRIMARY KEY, parcel varchar(9) REFERENCES parcel, follows int REFERENCES scan, note text) USING relata;
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
CREATE TRIGGER fail BEFORE DELETE ON parcel FOR EACH ROW EXECUTE FUNCTION fail();

INSERT INTO customer VALUES (1, 'mark'), (2, 'stays');
INSERT INTO purchase VALUES (10, 1, 'mark live'), (11, 1, 'mark deleted'), (12, 1, 'given away'), (13, 2, 'mark received'), (14, 2, 'stays');
DELETE FROM purchase WHERE id = 11;
UPDATE purchase SET customer = 3 - customer WHERE id IN (12, 13);
SELECT relata.wait_stable(), relata.compact('purchase') \gset
-- The person's key changes, and someone else gets it.
UPDATE customer SET id = 5, favourite = 10 WHERE id = 1;
INSERT INTO customer VALUES (1, 'stays');
INSERT INTO purchase VALUES (15, 1, 'stays'), (16, 1, 'stays deleted');
DELETE FROM purchase WHERE id = 16;
INSERT INTO parcel VALUES ('a', 10, 'mark lane 5'), ('b', 14, 'stays');
SET relata.reason = 'sent to Mark Lane 5';
INSERT INTO scan VALUES (1, 'a', NULL, 'mark'), (2, NULL, 1, 'mark'), (3, NULL, 2, 'mark'), (4, 'b', NULL, 'stays');
RESET relata.reason;
SELECT relata.checkpoint() AS checkpoint, traces('stays|given') AS others, traces('mark') AS marks \gset

SELECT relata.forget('customer', '{"name": "mark"}', 'request 1');
SELECT lines(relata.forget('customer', '{"name": "mark"}', cascade => true, dry_run => true));
SELECT traces('mark') = :marks AS untouched, (SELECT count(*) FROM parcel) AS parcels, (SELECT count(*) FROM relata.erasures) AS erasures,
    (SELECT count(*) FROM relata.event_log WHERE kind = 'forget') AS events, vacuum_owed FROM relata.status;
BEGIN;
SELECT relata.forget('customer', '{"name": "mark"}', cascade => true, dry_run => true) AS preview \gset
SELECT count(*) AS locks FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'ShareRowExclusiveLock';
COMMIT;
SELECT relata.forget('customer', '{"name": "mark"}', 'request 1', dry_run => NULL);

-- A hold on any of the rows stops all of it, and so does a missing right.
SELECT relata.hold('case', 'scan', '{"id": 3}');
SELECT relata.forget('customer', '{"name": "mark"}', cascade => true, dry_run => true);
SELECT relata.release_hold('case', 'scan') \gset
CREATE ROLE regress_cascade_officer;
GRANT EXECUTE ON FUNCTION relata.forget TO regress_cascade_officer;
GRANT SELECT, DELETE ON customer, purchase, parcel, scan TO regress_cascade_officer;
ALTER TABLE parcel ENABLE ROW LEVEL SECURITY;
SET ROLE regress_cascade_officer;
SELECT relata.forget('customer', '{"name": "mark"}', 'request 1', cascade => true);
RESET ROLE;
ALTER TABLE parcel DISABLE ROW LEVEL SECURITY;
SET ROLE regress_cascade_officer;
SELECT relata.forget('customer', '{"name": "mark"}', 'request 1', cascade => true) AS receipt \gset
RESET ROLE;
SELECT lines(:'receipt') EXCEPT SELECT lines(:'preview');
SELECT traces('mark'), traces('stays|given') = :others AS others_whole, (SELECT string_agg(note, ', ') FROM parcel) AS parcels,
    (SELECT count(*) FROM relata.audit_log WHERE reason ~ 'Mark') AS reasons;
SELECT table_name, count(*) OVER (PARTITION BY substr(detail, 1, 40)) AS under_one_receipt FROM relata.event_log WHERE kind = 'forget' ORDER BY 1;
SELECT vacuum ~ 'public.parcel.*purchase_0.*purchase_segments' AS vacuums_all FROM relata.erasures;
SELECT fault, detail FROM relata.verify(:'checkpoint');

-- Without a cascade, the receipt lists what history still has. 
DELETE FROM purchase WHERE id = 15;
SELECT lines(relata.forget('customer', '{"id": 1}', dry_run => true));
SELECT lines(relata.forget('customer', '{"id": 1}', list_derived => false, dry_run => true));

-- Both tables were released and adopted after the rows were deleted.
INSERT INTO customer VALUES (7, 'mark');
INSERT INTO purchase VALUES (17, 7, 'mark'), (18, 7, 'given away later');
DELETE FROM purchase WHERE id = 17;
SELECT relata.release('purchase') AS a, relata.release('customer') AS b \gset
SELECT relata.adopt('purchase') AS a, relata.adopt('customer') AS b \gset
UPDATE purchase SET customer = 2 WHERE id = 18;
DELETE FROM customer WHERE id = 7;
SELECT lines(relata.forget('customer', '{"id": 7}', 'request 2', cascade => true));
SELECT traces('mark'), traces('later');

-- Temporal foreign keys: a period of the key that was someone else's stays, with its children.
CREATE TABLE lease (flat int, tenant text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (flat, valid_from)) USING relata;
CREATE TABLE bill (id int, flat int, note text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
SELECT relata.add_foreign_key('bill', '{flat}', 'lease', '{flat}') \gset
INSERT INTO lease VALUES (1, 'mark', '2020-01-01', '2022-01-01'), (1, 'stays', '2022-01-01', NULL), (2, 'stays', '2020-01-01', NULL);
INSERT INTO bill VALUES (1, 1, 'mark', '2020-01-01', '2021-01-01'), (2, 1, 'stays', '2022-01-01', '2023-01-01'),
    (3, 1, 'mark', '2021-01-01', '2022-01-01'), (4, 1, 'moved', '2021-01-01', '2022-01-01');
DELETE FROM bill WHERE id = 3;
UPDATE bill SET flat = 2 WHERE id = 4 AND relata.portion('2021-06-01', NULL);
SELECT lines(relata.forget('lease', '{"tenant": "mark"}', 'request 3', cascade => true));
SELECT traces('mark'), id, flat, note FROM ONLY bill ORDER BY id;

-- A key of one partition binds only the rows of that partition.
CREATE TABLE remark (kind text, subject bigint, note text) PARTITION BY LIST (kind) USING relata;
CREATE TABLE remark_customer PARTITION OF remark (FOREIGN KEY (subject) REFERENCES customer) FOR VALUES IN ('customer');
CREATE TABLE remark_other PARTITION OF remark DEFAULT;
INSERT INTO customer VALUES (8, 'mark');
INSERT INTO remark VALUES ('customer', 8, 'gone'), ('customer', 8, 'gone before'), ('shop', 8, 'stays'), ('shop', 8, 'stays before');
DELETE FROM remark WHERE note LIKE '%before';
SELECT lines(relata.forget('customer', '{"id": 8}', 'request 4', cascade => true));
SELECT DISTINCT note FROM remark ORDER BY 1;

DROP OWNED BY regress_cascade_officer;
DROP ROLE regress_cascade_officer;
