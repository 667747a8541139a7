-- The settings with which a dump begins are not taken for a restore: any script may make them.
CREATE SCHEMA app;
SELECT relata.adopt_schema('app');
CREATE TABLE app.exhibit (id int PRIMARY KEY, code int UNIQUE) USING relata;
INSERT INTO app.exhibit VALUES (1, 1);
UPDATE app.exhibit SET id = 2;
SELECT relata.wait_stable() \gset
SELECT relata.compact('app.exhibit') \gset
SELECT relata.hold('trial', 'app.exhibit') \gset
SELECT relata.add_dependency('app.exhibit', 'report') \gset
SELECT relata.checkpoint() AS sealed \gset

SET check_function_bodies = false;
SET row_security = off;
SET search_path = '';
SET default_table_access_method = heap;
\set VERBOSITY terse

-- The schema of a plain database, as pg_dump writes it, is adopted.
CREATE TABLE app.plain (id int NOT NULL, name text);
CREATE TABLE app.parted (id int NOT NULL) PARTITION BY LIST (id);
CREATE TABLE app.parted_1 (id int NOT NULL);
ALTER TABLE ONLY app.parted ATTACH PARTITION app.parted_1 FOR VALUES IN (1);
COPY app.parted_1 (id) FROM stdin;
1
\.
ALTER TABLE ONLY app.plain ADD CONSTRAINT plain_pkey PRIMARY KEY (id);
ALTER TABLE ONLY app.parted ADD CONSTRAINT parted_pkey PRIMARY KEY (id);
ALTER TABLE ONLY app.parted_1 ADD CONSTRAINT parted_1_pkey PRIMARY KEY (id);
ALTER INDEX app.parted_pkey ATTACH PARTITION app.parted_1_pkey;
UPDATE app.parted SET id = 1;
SELECT table_name, state FROM relata.tables ORDER BY table_name::text;
SELECT count(*) FROM relata.versions('app.parted');

-- History's index goes with the key, as it would stop at a key's first version.
ALTER TABLE ONLY app.exhibit DROP CONSTRAINT exhibit_code_key;
SELECT count(*) FROM pg_indexes WHERE tablename = 'exhibit_history' AND indexdef LIKE '%(code%';

-- Dependencies and holds stand.
DROP TABLE app.exhibit;
SELECT relata.drop_dependency('app.exhibit', 'report') \gset
DROP TABLE relata_history.exhibit_segments;
DROP TABLE relata_history.exhibit_history;
DROP TABLE app.exhibit;
DROP TABLE relata_history.exhibit_history;

-- Even without its indexes, as pg_restore --clean leaves it, it goes only with the extension.
BEGIN;
SELECT format('DROP INDEX %s', indexrelid::regclass) FROM pg_index WHERE indrelid = 'relata_history.exhibit_history'::regclass ORDER BY 1 \gexec
DROP TABLE relata_history.exhibit_history;
SELECT count(*) FROM relata.versions('app.exhibit');
ROLLBACK;

-- Once the hold is lifted, the ledger keeps the hashes of what is dropped.
SELECT relata.release_hold('trial', 'relata_history.exhibit_history'::regclass) \gset
DROP TABLE relata_history.exhibit_history;
RESET ALL;
SELECT * FROM relata.verify(:'sealed') UNION ALL SELECT * FROM relata.verify(relata.checkpoint());
