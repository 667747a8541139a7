-- The server warns unless wal_level is logical.
SET client_min_messages = error;
\set SHOW_CONTEXT never
CREATE TABLE price (sku int PRIMARY KEY, cents int, valid_to timestamptz) USING relata;
CREATE TABLE note (body text) USING relata;
CREATE TABLE plain (n int);
CREATE VIEW published AS
SELECT pubname, tablename, attnames, relreplident
FROM pg_publication_tables JOIN pg_class ON oid = format('%I.%I', schemaname, tablename)::regclass
WHERE schemaname <> 'relata' ORDER BY 1, 2;

-- For plain subscribers: the declared columns, or all where there is no key.
SELECT relata.publish('live rows', history => false);
TABLE published;

-- A second call sets the tables anew, and takes in a new column.
ALTER TABLE price ADD currency text;
SELECT relata.publish('live rows', '{price}', history => false);
TABLE published;

-- The identity of history outlasts the DDL that rebuilds its other indexes.
SELECT relata.publish('mirror', '{price}');
INSERT INTO price VALUES (1, 500);
ALTER TABLE price RENAME TO cost;
DROP PUBLICATION "live rows";
ALTER TABLE cost ALTER cents TYPE numeric USING cents / 100.0;
SELECT tablename, relreplident FROM published;
SELECT count(*) FROM pg_index WHERE indrelid = 'relata_history.cost_history'::regclass AND indisreplident;

SELECT relata.publish('p', '{plain}');
SELECT relata.publish('p', '{}');
SELECT relata.publish(NULL);
SELECT relata.alter_mirror('cost', 'ALTER TABLE cost DROP cents');
