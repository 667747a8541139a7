\pset tuples_only on
\pset format unaligned
\set VERBOSITY terse
CREATE ROLE regress_feed_reader;
CREATE SCHEMA shop;
CREATE TABLE shop.customer (id int, region text, card text) USING relata;
SELECT relata.open_tail('shop.customer') AS start \gset
SET relata.source = 'till';
INSERT INTO shop.customer VALUES (1, 'north', '4111'), (2, 'south', '5500');
UPDATE shop.customer SET region = CASE region WHEN 'north' THEN 'south' ELSE 'north' END;
SELECT relata.open_snapshot('shop.customer') AS frozen \gset
CREATE FUNCTION seen(start text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', event ->> 'op', nullif(event -> 'before', 'null') - 'valid_from', nullif(event -> 'after', 'null') - 'valid_from', event #>> '{provenance, source}')
    FROM relata.changes(start) WHERE event ? 'row_id'
$$;

-- A cursor grants nothing: each read needs SELECT, USAGE and CONNECT.
GRANT USAGE ON SCHEMA shop TO regress_feed_reader;
SET ROLE regress_feed_reader;
SELECT relata.open_tail('shop.customer');
SELECT seen(:'start');
RESET ROLE;
GRANT SELECT ON shop.customer TO regress_feed_reader;
SET ROLE regress_feed_reader;
SELECT seen(:'frozen');
RESET ROLE;
BEGIN;
REVOKE USAGE ON SCHEMA shop FROM regress_feed_reader;
SET ROLE regress_feed_reader;
SELECT seen(:'frozen');
ROLLBACK;
BEGIN;
REVOKE CONNECT ON DATABASE :"DBNAME" FROM PUBLIC;
SET ROLE regress_feed_reader;
\set VERBOSITY sqlstate
SELECT seen(:'frozen');
\set VERBOSITY terse
ROLLBACK;

-- Columns without a grant are left out, and so is provenance.
REVOKE SELECT ON shop.customer FROM regress_feed_reader;
GRANT SELECT (id, region) ON shop.customer TO regress_feed_reader;
SET ROLE regress_feed_reader;
SELECT seen(:'start');
RESET ROLE;

-- A row that enters a policy is inserted, and one that leaves it deleted.  Policies see the session's settings.
CREATE FUNCTION home() RETURNS text LANGUAGE sql RETURN 'north';
CREATE FUNCTION my_region() RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN home(); END';
ALTER TABLE shop.customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY local ON shop.customer USING (region = my_region());
SET ROLE regress_feed_reader;
SELECT seen(:'start');
SELECT seen(:'frozen');
SELECT seen(relata.open_snapshot('shop.customer', history => true));
RESET ROLE;

-- A new table of the same name lends the cursor none of its grants.
REVOKE ALL ON shop.customer FROM regress_feed_reader;
ALTER TABLE shop.customer RENAME TO former;
CREATE TABLE shop.customer (id int) USING relata;
GRANT SELECT ON shop.customer TO regress_feed_reader;
SET ROLE regress_feed_reader;
SELECT seen(:'start');
RESET ROLE;
DROP OWNED BY regress_feed_reader;
DROP ROLE regress_feed_reader;
