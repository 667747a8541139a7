-- The column lists of relata.publish() have the whole period, and follow their tables.
SET client_min_messages = error;
CREATE TABLE weekly (place text, n int, old int, PRIMARY KEY (place, valid_from)) USING relata;
CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
CREATE VIEW sent AS SELECT pubname, tablename, attnames FROM pg_publication_tables ORDER BY 1, 2;
SELECT relata.publish('live', '{weekly, price}', history => false);
TABLE sent;
ALTER TABLE weekly ADD note text, DROP old, ALTER n TYPE bigint, ADD twice bigint GENERATED ALWAYS AS (2) STORED;

-- A list that someone has chosen stays as it is.
CREATE PUBLICATION by_hand FOR TABLE price (sku, cents);
SELECT relata.publish('narrowed', '{price}', history => false);
ALTER PUBLICATION narrowed SET TABLE price (sku);
ALTER PUBLICATION live RENAME TO renamed;
ALTER TABLE price ADD secret text;
TABLE sent;

-- A period of the user's own is among the user's columns.
CREATE TABLE term (seat text, valid_from date, valid_to date, PRIMARY KEY (seat, valid_from)) USING relata;
SELECT relata.publish('terms', '{term}', history => false);
ALTER TABLE term ADD holder text;
SELECT attnames FROM sent WHERE pubname = 'terms';

-- Only its owner marks a publication.
CREATE ROLE regress_publish_clerk;
GRANT USAGE ON SCHEMA relata_internal TO regress_publish_clerk;
SET ROLE regress_publish_clerk;
SELECT relata_internal.mark_publication('by_hand');
RESET ROLE;
DROP OWNED BY regress_publish_clerk;
DROP ROLE regress_publish_clerk;
