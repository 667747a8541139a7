-- Without a key, rows may repeat, lack equality or be too long to index.  Each is still one row.
CREATE TABLE visit (n int, detail json);
INSERT INTO visit SELECT 1, '{}' FROM generate_series(1, 4);
INSERT INTO visit VALUES (2, '{}'), (NULL, NULL), (NULL, NULL);
INSERT INTO visit SELECT 9, json_agg(md5(i::text)) FROM generate_series(1, 500) i;
SELECT relata.adopt('visit', columns => false);
SELECT relata.last_commit_time() AS adopted \gset
CREATE VIEW live AS
    SELECT n, array_agg(relata.row_id(v) ORDER BY relata.row_id(v)) AS rows
    FROM visit v GROUP BY n ORDER BY n;
TABLE live;

-- A row that becomes equal to one that the statement has yet to reach is not taken for it.
UPDATE visit SET n = n + 1;
TABLE live;

-- A row that came and went within a transaction leaves no history, though it had twins.
BEGIN;
INSERT INTO visit AS v VALUES (2, '{}') RETURNING relata.row_id(v) AS new \gset
DELETE FROM visit v WHERE relata.row_id(v) = :new RETURNING relata.row_id(v) = :new AS same;
COMMIT;
SELECT count(*) FROM visit v WHERE relata.all_versions(v);

-- A rewrite moves every row.  Equal ones still get an id each, and a write goes by that.
VACUUM FULL visit;
TABLE live;
DELETE FROM visit v WHERE relata.row_id(v) = 3 RETURNING n, relata.row_id(v);
INSERT INTO visit VALUES (2, '{}');
TABLE live;
UPDATE visit SET n = n + 1;
TABLE live;
CREATE INDEX backwards ON visit (n DESC);
CLUSTER visit USING backwards;
DELETE FROM visit WHERE n = 3;
TABLE live;
SELECT n, length(detail::text), relata.row_id(v)
FROM visit v WHERE relata.as_of_system(v, :'adopted') ORDER BY 3;

-- A key that may be NULL, or is checked late, does not tell rows apart.
CREATE TABLE seat (code text UNIQUE, place int PRIMARY KEY DEFERRABLE);
INSERT INTO seat VALUES (NULL, 1), (NULL, 2);
SELECT relata.adopt('seat', columns => false);
UPDATE seat SET place = 3 - place;
SELECT relata.row_id(s) - min(relata.row_id(s)) OVER () AS row, place FROM seat s ORDER BY 1;

-- Erasure finds rows that have moved, with more of them than work_mem holds.
CREATE TABLE hit (n int);
INSERT INTO hit SELECT i % 100 FROM generate_series(1, 4000) i;
SELECT relata.adopt('hit');
CREATE INDEX hits_in_order ON hit (n);
CLUSTER hit USING hits_in_order;
SET work_mem = '64kB';
SELECT relata.forget('hit', '{"n": 7}', 'asked') IS NOT NULL AS erased;
RESET work_mem;
SELECT count(*), count(*) FILTER (WHERE n = 7) AS left_over FROM hit h WHERE relata.all_versions(h);

SELECT relata.checkpoint() IS NOT NULL AS sealed;
SELECT * FROM relata.verify();
