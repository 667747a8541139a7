-- The dialect, run by relata.query().
SET timezone = 'UTC';
SET datestyle = ISO;
\pset format unaligned
\pset tuples_only on

CREATE TABLE price (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE archive (sku, cents, valid_from, valid_to, system_from, system_to) AS VALUES
	('tea', 300, date '2020-01-01', date '2021-01-01', date '2020-01-01', NULL::date),
	('tea', 999, '2021-01-01', NULL, '2021-01-01', '2021-03-01'),
	('tea', 350, '2021-01-01', NULL, '2021-03-01', NULL);
SELECT relata.import('price', source => 'archive');
CREATE TABLE sale (sku, sold_at) AS VALUES ('tea', timestamptz '2020-06-01'), ('tea', '2021-02-01'), ('tea', '2019-01-01');
CREATE VIEW menu AS SELECT sku, cents FROM price;

-- Each form of the clause.  BETWEEN includes its upper end, and TO does not.
SELECT clause, ARRAY(SELECT q -> 'cents' FROM relata.query('SELECT cents FROM price ' || clause || ' ORDER BY 1') q)
FROM unnest(ARRAY[
	$$AS OF '2020-06-01'$$, $$AS OF now() - interval '1 day'$$, $$AS OF date '2019-01-01'$$, $$AS OF CURRENT$$,
	$$AS OF SYSTEM TIME '2021-02-01'$$, $$FOR SYSTEM_TIME AS OF '2021-03-01'$$,
	$$FOR VALID_TIME AS OF '2021-06-01' FOR SYSTEM_TIME AS OF '2021-02-01'$$,
	$$FOR SYSTEM_TIME FROM '2021-02-01' TO '2021-03-01'$$, $$FOR SYSTEM_TIME BETWEEN '2021-02-01' AND '2021-03-01'$$,
	$$FOR SYSTEM_TIME BETWEEN '2021-03-01' AND 'infinity'$$, $$FOR SYSTEM_TIME ALL$$]) AS clause;

-- The time comes from an earlier table, and an outer join keeps its unmatched row.
SELECT relata.query($$SELECT sold_at::date, p.cents AS due, c.cents AS charged FROM sale s
	LEFT JOIN price AS OF s.sold_at p USING (sku)
	LEFT JOIN price c FOR VALID_TIME AS OF sold_at FOR SYSTEM_TIME AS OF sold_at USING (sku) ORDER BY 1$$);

-- On a view or a subquery the clause applies to the tables inside.  It adds no column.
SELECT relata.query($$SELECT * FROM menu AS OF '2020-06-01'$$);
SELECT relata.query($$SELECT * FROM (SELECT sum(cents) FROM price) AS OF SYSTEM TIME '2021-02-01' AS total$$);
SELECT relata.query($$SELECT price.cents FROM public.price AS OF CURRENT$$);

-- Parameters.
SELECT relata.query('SELECT cents FROM price AS OF $1 WHERE sku = $2', date '2020-06-01', 'tea');

-- Columns of one name all arrive.
SELECT relata.query($$SELECT a.cents, b.cents, 0 AS cents_2 FROM price a AS OF '2020-06-01', price b AS OF CURRENT$$);

-- Writes, and several statements.
SELECT relata.query($$CREATE TABLE snapshot AS SELECT sku, cents FROM price AS OF '2020-06-01';
	UPDATE snapshot SET cents = p.cents FROM price AS OF CURRENT p RETURNING snapshot.*; SHOW timezone$$);
SELECT count(*) FROM relata.query('');
SELECT count(*) FROM relata.query(NULL);
SELECT relata.query('SELECT');

-- More rows than fit in memory.
SET work_mem = '64kB';
SET debug_discard_caches = 0; -- too slow for so many rows
SELECT count(*), sum((q -> 'n')::int) FROM relata.query('SELECT n FROM price AS OF CURRENT, generate_series(1, 20000) n') q;
RESET debug_discard_caches;
RESET work_mem;

-- Errors point into the text as it was written.
SELECT relata.query($$SELECT 1 FROM price AS OF CURRENT WHERE nope$$);
SELECT relata.query($$SELECT 1 FROM price AS OF 'never' p$$);
SELECT relata.query('COMMIT');
SELECT relata.query('COPY sale TO STDOUT');

-- It runs with the caller's rights.
CREATE ROLE regress_dialect_clerk;
GRANT SELECT (cents) ON price TO regress_dialect_clerk;
SET ROLE regress_dialect_clerk;
SELECT relata.query('SELECT cents FROM price AS OF CURRENT');
SELECT relata.query('SELECT sku FROM price AS OF CURRENT');
RESET ROLE;
DROP OWNED BY regress_dialect_clerk;
DROP ROLE regress_dialect_clerk;

-- FORGET finds rows by any of their versions, even where the table reads as current.
SELECT relata.configure('price', reads => 'current');
CREATE FUNCTION ids_to_forget("table" regclass, row_ids bigint[], reason text) RETURNS text
RETURN format('%s: %s row, as %s', "table", cardinality(row_ids), reason);
SELECT relata.query(replace(relata.translate($$FORGET FROM Price WHERE cents = 999 REASON 'asked'$$), 'relata.forget', 'ids_to_forget'));
