-- The five time predicates, wherever a query can put them.
SET TimeZone = 'UTC';
CREATE TABLE price (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO price VALUES (1, 10, '2020-01-01', '2021-01-01'), (1, 20, '2021-01-01', NULL), (2, 50, '2020-01-01', NULL);
SELECT relata.last_commit_time() AS t1 \gset
UPDATE price SET cents = 11 WHERE cents = 10;
SELECT relata.last_commit_time() AS t2 \gset
DELETE FROM price WHERE sku = 2;
SELECT relata.last_commit_time() AS t3 \gset
CREATE TABLE sale (sku int, sold_at timestamptz);
INSERT INTO sale VALUES (1, '2020-06-01'), (1, '2021-06-01'), (2, '2020-06-01'), (3, '2020-06-01');

SELECT array_agg(cents ORDER BY cents) AS every_version FROM price;
SELECT array_agg(cents ORDER BY cents) AS live FROM ONLY price;
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of(p, '2020-06-01');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of(p, '2020-06-01', :'t1');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of(system_time => :'t1', t => p, valid_time => '2021-01-01');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of_system(p, :'t2');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of_system(p, :'t3') AND relata.is_live(p);
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of_current(p);
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.system_between(p, :'t1', :'t2');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.system_between(p, :'t2', :'t2');
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of_system(p, clock_timestamp());
SELECT array_agg(cents ORDER BY cents) FROM price p WHERE relata.as_of_system(p, (SELECT min(system_from) FROM price));
SELECT array_agg(cents ORDER BY cents) FROM ONLY price p WHERE relata.as_of(p, '2020-06-01');

-- Joins: a time for each side, and a time from another table.
SELECT a.cents AS was, b.cents AS is FROM price a JOIN price b USING (_row_id)
WHERE relata.as_of_system(a, :'t1') AND relata.as_of_system(b, :'t2') AND a.cents <> b.cents;
SELECT s.sku, cents, p IS NULL AS no_row FROM sale s LEFT JOIN price p ON p.sku = s.sku AND relata.as_of(p, s.sold_at) ORDER BY 1, 2;
SELECT s.sku, cents FROM sale s LEFT JOIN (price p JOIN LATERAL (SELECT WHERE relata.as_of(p.*, s.sold_at)) _t1 ON true) USING (sku) ORDER BY 1, 2;
SELECT s.sku, cents FROM sale s LEFT JOIN price p USING (sku) WHERE relata.as_of(p, s.sold_at) ORDER BY 1, 2;

-- Subqueries, CTEs and set operations.
SELECT sku, (SELECT cents FROM price p WHERE p.sku = s.sku AND relata.as_of(p, s.sold_at, :'t1')) FROM sale s ORDER BY 1, 2;
WITH old AS MATERIALIZED (SELECT cents FROM price p WHERE relata.as_of_system(p, :'t1'))
TABLE old EXCEPT SELECT cents FROM price p WHERE relata.as_of_system(p, :'t2');

-- Views, with the predicate inside or out.
CREATE VIEW offer AS SELECT sku, cents FROM price;
CREATE VIEW cheapest AS SELECT min(cents) AS cents FROM offer;
CREATE VIEW offer_now AS SELECT sku, cents FROM price p WHERE relata.as_of_current(p);
TABLE offer_now;
SELECT * FROM cheapest c WHERE relata.as_of(c, '2020-06-01', :'t1');
SELECT * FROM cheapest c WHERE relata.as_of_system(c, (SELECT max(system_from) FROM price));
SELECT s.sku, c.cents FROM sale s LEFT JOIN cheapest c ON relata.as_of(c, s.sold_at) ORDER BY 1, 2;
SELECT * FROM cheapest c JOIN sale s ON relata.as_of(c, s.sold_at);
SELECT * FROM offer_now o WHERE relata.as_of_system(o, :'t1');

-- Functions, inlined or not, and prepared statements.
CREATE FUNCTION prices_at(at timestamptz) RETURNS SETOF price STABLE LANGUAGE sql AS 'SELECT * FROM price p WHERE relata.as_of_system(p, at)';
CREATE FUNCTION all_prices() RETURNS SETOF price STABLE LANGUAGE sql AS 'SELECT * FROM price';
CREATE FUNCTION total_at(at timestamptz) RETURNS bigint LANGUAGE plpgsql AS
    'BEGIN RETURN (SELECT sum(cents) FROM price p WHERE relata.as_of_system(p, at)); END';
SELECT (SELECT sum(cents) FROM prices_at(:'t1')) AS inlined, total_at(:'t1'), total_at(:'t2'), (SELECT count(f) FROM all_prices() f) AS versions;
PREPARE counted AS SELECT count(*) FROM all_prices();
EXECUTE counted;
CREATE OR REPLACE FUNCTION all_prices() RETURNS SETOF price STABLE LANGUAGE sql AS 'SELECT * FROM ONLY price';
EXECUTE counted;
SET plan_cache_mode = force_generic_plan;
PREPARE one (int, timestamptz, timestamptz) AS SELECT cents FROM price p WHERE sku = $1 AND relata.as_of(p, $2, $3);
EXECUTE one (1, '2020-06-01', :'t1');
EXECUTE one (1, '2020-06-01', :'t2');
RESET plan_cache_mode;

-- Whole rows and system attributes.
SELECT to_jsonb(p) ->> 'cents' AS cents, tableoid::regclass, pg_typeof(p), ctid IS NOT NULL AS has_ctid
FROM price p WHERE valid_to = '2021-01-01' ORDER BY 1;

-- In a write or a lock, a table with no predicate means its live rows.
BEGIN;
SELECT cents FROM price ORDER BY 1 FOR UPDATE;
DELETE FROM sale WHERE sku NOT IN (SELECT sku FROM offer) RETURNING sku;
UPDATE price p SET cents = old.cents FROM price old
WHERE relata.as_of_system(old, :'t1') AND old._row_id = p._row_id AND relata.as_of(p, '2020-06-01') RETURNING p.cents;
ROLLBACK;
UPDATE price p SET cents = 0 WHERE relata.as_of_system(p, :'t1');

-- GROUP BY a primary key holds at one time, and not across versions.
SELECT sku, cents, count(*) FROM price p WHERE relata.as_of_system(p, :'t1') GROUP BY sku, valid_from ORDER BY 2;
SELECT sku, cents, count(*) FROM price GROUP BY sku, valid_from;

-- Misuse.
SELECT * FROM price p WHERE relata.as_of(p, now()) OR true;
SELECT relata.as_of_current(p) FROM price p;
SELECT * FROM price p WHERE relata.as_of(p, now()) AND relata.as_of_system(p, now());
SELECT * FROM sale s WHERE relata.as_of(s, now());

-- The largest integer is an open end, on any search_path.
SET search_path = '';
SELECT count(*) FILTER (WHERE valid_to = 9223372036854775807) AS open, count(*) FILTER (WHERE 9223372036854775807 > system_to) AS closed
FROM public.price;
SELECT count(*) FROM public.price WHERE valid_to = 5;
