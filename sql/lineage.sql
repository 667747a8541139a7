-- What versions derive from.
CREATE TABLE raw (id int PRIMARY KEY, value int) USING relata;
CREATE TABLE clean (id int PRIMARY KEY, value int) USING relata;
CREATE TABLE report (label text, value int) USING relata;
CREATE TABLE plain AS SELECT 2 AS id;
CREATE VIEW known AS
SELECT 'raw ' || id || '=' || value AS name, relata.provenance() -> 0 AS p FROM raw
UNION ALL SELECT 'clean ' || id || '=' || value, relata.provenance() -> 0 FROM clean
UNION ALL SELECT label, relata.provenance() -> 0 FROM report;
CREATE VIEW origins AS
SELECT k.name, o.name AS origin FROM known k LEFT JOIN known o ON o.p ->> 'ref' = k.p ->> 'derived_from';
CREATE FUNCTION ref_of(text) RETURNS text RETURN (SELECT p ->> 'ref' FROM known WHERE name = $1 ORDER BY 1 LIMIT 1);

INSERT INTO raw VALUES (1, 10), (2, 20);
SELECT relata.wait_stable() AS before \gset
UPDATE raw SET value = 11 WHERE id = 1;
INSERT INTO clean SELECT id, value * 100 FROM ONLY raw;
UPDATE clean SET value = 1101 WHERE id = 1;
SELECT * FROM origins ORDER BY 1;
SELECT depth, table_name, method, available, derived_from IS NULL AS genesis, ended IS NOT NULL AS ended FROM relata.lineage(ref_of('clean 1=1101'));

-- Each row derives from the first relata table of FROM that gave it a row, and a merger from none.
CREATE VIEW latest AS SELECT id, value FROM ONLY raw;
INSERT INTO report SELECT 'past', value FROM raw r WHERE relata.as_of_system(r, :'before') AND id = 1;
INSERT INTO report SELECT 'join', r.value FROM plain JOIN ONLY clean USING (id) JOIN ONLY raw r USING (id);
INSERT INTO report SELECT 'outer join', r.value FROM ONLY clean c RIGHT JOIN ONLY raw r ON false WHERE r.id = 2;
INSERT INTO report SELECT 'view ' || l::text FROM latest l ORDER BY id LIMIT 1;
INSERT INTO report WITH r AS MATERIALIZED (SELECT * FROM ONLY raw) SELECT 'with' FROM r WHERE id = 2;
INSERT INTO report SELECT 'union 1' FROM ONLY raw WHERE id = 2 UNION ALL SELECT 'union 2' UNION ALL SELECT 'union 3' FROM ONLY clean WHERE id = 2;
INSERT INTO report SELECT 'no: sum', sum(value) FROM raw;
INSERT INTO report SELECT DISTINCT 'no: distinct' FROM raw;
INSERT INTO report SELECT 'no: union'::text FROM raw UNION SELECT 'no: union' FROM clean;
INSERT INTO report SELECT 'no: plain' FROM plain;
INSERT INTO report VALUES ('no: values 1'), ('no: values 2');
WITH moved AS (DELETE FROM clean WHERE id = 2 RETURNING value) INSERT INTO report SELECT 'moved', value FROM moved;
SELECT * FROM origins WHERE name !~ '^(raw|clean)' ORDER BY 1;
SELECT depth, table_name, method
FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM clean c WHERE NOT relata.is_live(c)));

-- ON CONFLICT updates derive from the version that they replace.
INSERT INTO clean SELECT id, value FROM ONLY raw WHERE id = 1 ON CONFLICT (id) DO UPDATE SET value = excluded.value;
SELECT * FROM origins WHERE name = 'clean 1=11';

-- A source written by the same transaction, and one that is stated.
BEGIN;
INSERT INTO raw VALUES (3, 30);
INSERT INTO clean SELECT id, value FROM raw WHERE id = 3;
SELECT table_name FROM relata.lineage(ref_of('clean 3=30'));
COMMIT;
SELECT set_config('relata.derived_from', ref_of('clean 3=30'), false) IS NULL;
INSERT INTO report SELECT 'stated' FROM raw WHERE id = 2;
RESET relata.derived_from;
SELECT depth, table_name FROM relata.lineage(ref_of('stated'));

-- A circle ends.
BEGIN;
INSERT INTO raw VALUES (4, 40);
INSERT INTO clean SELECT id, value FROM raw WHERE id = 4;
SELECT set_config('relata.derived_from', ref_of('clean 4=40'), true) IS NULL;
UPDATE raw SET value = 41 WHERE id = 4;
COMMIT;
SELECT count(DISTINCT ref), count(*) < 10 AS ends FROM relata.lineage(ref_of('raw 4=41'));

-- The chain stops where the caller's rights do.  A copy needs no right to provenance.
SELECT ref_of('clean 1=1101') AS ref \gset
CREATE ROLE regress_lineage;
GRANT SELECT ON clean TO regress_lineage;
GRANT SELECT (value) ON raw TO regress_lineage;
GRANT INSERT ON report TO regress_lineage;
SET ROLE regress_lineage;
INSERT INTO report SELECT 'by column', value FROM ONLY raw WHERE value = 20;
SELECT depth, available, table_name, method FROM relata.lineage(:'ref');
RESET ROLE;
SELECT * FROM origins WHERE name = 'by column';
GRANT SELECT ON raw TO regress_lineage;
ALTER TABLE raw ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON raw USING (value % 2 = 1);
SET ROLE regress_lineage;
SELECT depth, available, table_name, method FROM relata.lineage(:'ref');
RESET ROLE;
DROP OWNED BY regress_lineage;
DROP ROLE regress_lineage;

-- It goes on through a table that has been renamed and dropped.
SET client_min_messages = warning;
ALTER TABLE raw RENAME TO cooked;
DROP TABLE cooked CASCADE;
SELECT depth, available, table_name, method FROM relata.lineage(:'ref');

SELECT depth, available FROM relata.lineage(repeat('1', 48));
\set VERBOSITY terse
SELECT * FROM relata.lineage('nonsense');
