-- relata.provenance() in each shape of query.  Every version has a source that names it.
CREATE TABLE author (id int PRIMARY KEY, name text, boss int) USING relata;
CREATE TABLE book (id int PRIMARY KEY, author int, title text) USING relata;
CREATE TABLE plain AS SELECT 1 AS id;
CREATE FUNCTION sources(jsonb) RETURNS text LANGUAGE sql IMMUTABLE
RETURN array_to_string(ARRAY(SELECT jsonb_array_elements($1) ->> 'source'), ' ');
SET relata.source = 'a1';
INSERT INTO author VALUES (1, 'Ann', NULL);
SET relata.source = 'a2';
INSERT INTO author VALUES (2, 'Bo', 1);
SET relata.source = 'a3';
INSERT INTO author VALUES (3, 'Cy', 2);
SET relata.source = 'b1';
INSERT INTO book VALUES (1, 1, 'Oak');
SET relata.source = 'b2';
INSERT INTO book VALUES (2, 1, 'Elm');
SET relata.source = 'b3';
INSERT INTO book VALUES (3, 9, 'Ash');
SELECT relata.wait_stable() AS before \gset
SET relata.source = 'b1-new';
UPDATE book SET title = 'Oaks' WHERE id = 1;
RESET relata.source;

-- Time.
SELECT title, sources(relata.provenance()) FROM book ORDER BY id, system_from;
SELECT title, sources(relata.provenance()) FROM book b WHERE relata.as_of_system(b, :'before') AND id = 1;
SELECT title, sources(relata.provenance()) FROM book b WHERE relata.as_of(b, now()) AND id = 1;
SELECT title, sources(relata.provenance()) FROM book WHERE id = 1 FOR UPDATE;
SET relata.system_time = :'before';
SELECT title, sources(relata.provenance()), relata.provenance() -> 0 -> 'ended' AS ended FROM book WHERE id = 1;
RESET relata.system_time;
SELECT relata.configure('book', reads => 'current');

-- Joins: in the order of FROM, each version once.
SELECT name, title, sources(relata.provenance()) FROM book b JOIN author a ON a.id = b.author ORDER BY 2;
SELECT name, title, sources(relata.provenance())
FROM author a FULL JOIN (book b JOIN plain ON true) ON a.id = b.author ORDER BY 1, 2;
SELECT name, title, sources(relata.provenance())
FROM author a LEFT JOIN book b ON a.id = b.author AND relata.as_of_system(b, :'before') ORDER BY 1, 2;
SELECT sources(relata.provenance()) FROM author a, author b WHERE a.id = 1 AND b.id < 3 ORDER BY b.id;
SELECT relata.provenance() FROM plain;

-- Subqueries, WITH, views and inlined functions.
SELECT s.*, sources(relata.provenance()) FROM (SELECT title FROM book ORDER BY id DESC LIMIT 2) s ORDER BY 1;
SELECT a.name, s, s IS NULL AS absent, to_jsonb(s), sources(relata.provenance())
FROM author a LEFT JOIN LATERAL (SELECT title FROM book WHERE author = a.id ORDER BY id LIMIT 1) s ON true WHERE a.id < 3 ORDER BY 1;
WITH b AS MATERIALIZED (SELECT id, title FROM book)
SELECT x, (SELECT max(b::text) FROM b WHERE id = 3), sources(relata.provenance()) FROM b x WHERE id = 1 AND EXISTS (SELECT FROM b WHERE b = x);
WITH b AS NOT MATERIALIZED (SELECT id FROM book)
SELECT x, y, sources(relata.provenance()) FROM b x JOIN b y ON y.id = x.id + 2;
WITH RECURSIVE chain AS (
    SELECT id, boss FROM author WHERE id = 3 UNION ALL SELECT a.id, a.boss FROM chain c JOIN author a ON a.id = c.boss)
SELECT id, sources(relata.provenance()) FROM chain;
WITH RECURSIVE one AS (SELECT id FROM plain), n AS (SELECT id FROM one UNION SELECT 2 FROM n)
SELECT id, sources(relata.provenance()) FROM n JOIN author USING (id) ORDER BY 1;
CREATE VIEW shelf AS SELECT name, title FROM author a JOIN book b ON a.id = b.author;
SELECT s, sources(relata.provenance()) FROM shelf s WHERE relata.as_of_system(s, :'before') ORDER BY 1;
CREATE VIEW sourced AS SELECT title, relata.provenance() FROM book;
SELECT title, sources(provenance), provenance = relata.provenance() AS same FROM sourced ORDER BY 1;
CREATE FUNCTION books() RETURNS TABLE (title text, p jsonb) LANGUAGE sql STABLE AS 'SELECT title, relata.provenance() FROM book WHERE id = 2';
SELECT title, sources(p), sources(relata.provenance()) FROM books();
SELECT x, sources(relata.provenance())
FROM (SELECT name FROM author WHERE id = 1 UNION ALL (SELECT 'one' UNION SELECT 'one') UNION ALL (SELECT title FROM book ORDER BY id LIMIT 1)) u (x) ORDER BY 1;

-- A subquery that gives a value counts.  One that is only a condition does not.
SELECT name, ARRAY(SELECT title FROM book WHERE author = a.id ORDER BY 1), (SELECT name FROM author WHERE id = a.boss), sources(relata.provenance())
FROM author a ORDER BY 1;
SELECT name, sources(relata.provenance()) FROM author WHERE id IN (SELECT author FROM book);

-- Groups.
SELECT count(*), sources(relata.provenance()) FROM book;
SELECT count(*), relata.provenance() FROM book WHERE false;
SELECT name, count(title), sources(relata.provenance()) FROM author a LEFT JOIN book b ON a.id = b.author GROUP BY ROLLUP (name) ORDER BY 1;
SELECT author, (SELECT name FROM author WHERE id = author), sources(relata.provenance()) FROM book GROUP BY author ORDER BY 1;
SELECT (SELECT name FROM author WHERE id = author), sources(relata.provenance()) FROM book GROUP BY 1 ORDER BY 1;
SELECT n, sources(relata.provenance()) FROM (SELECT count(*) AS n FROM book GROUP BY author) g ORDER BY 1;
SELECT string_agg(sources(relata.provenance()), ', ' ORDER BY id) FROM book;
SELECT relata.provenance() -> 0 ->> 'method' AS method, count(*), sources(relata.provenance()) FROM book GROUP BY 1 ORDER BY 1;
SELECT author FROM book GROUP BY 1 HAVING jsonb_array_length(relata.provenance()) > 1;
SELECT title FROM book WHERE relata.provenance() @> '[{"source": "b2"}]';
SELECT author, sources(provenance) FROM (SELECT DISTINCT author, relata.provenance() FROM book) d ORDER BY 1;
SELECT DISTINCT relata.provenance() -> 0 ->> 'method' AS method FROM book ORDER BY 1;
SELECT author, sources(relata.provenance()) FROM (SELECT DISTINCT author FROM book ORDER BY 1) d ORDER BY 1;
SELECT author, sources(relata.provenance()) FROM (SELECT DISTINCT ON (author) author FROM book ORDER BY author, id DESC) d ORDER BY 1;
SELECT title, count(*) OVER (), sources(relata.provenance()) FROM book ORDER BY 1;

-- The cap applies to the rows that are shown.  A version that is met again does not count again.
CREATE TABLE big (n int, kind int) USING relata;
INSERT INTO big SELECT n, n / 10001 FROM generate_series(1, 10001) n;
SELECT count(*), jsonb_array_length(relata.provenance()) FROM big, generate_series(1, 3) WHERE n > 1;
SELECT count(*), jsonb_array_length(relata.provenance()) FROM big;
SELECT n, jsonb_array_length(relata.provenance()) FROM (SELECT count(*) AS n FROM big GROUP BY ROLLUP (kind)) g WHERE n = 1;

-- Parallel plans, and partitions whose columns are in another order.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(DISTINCT relata.provenance() -> 0 ->> 'ref') FROM big WHERE n % 10 = 0;
RESET ALL;
CREATE TABLE part (k int) PARTITION BY LIST (k);
CREATE TABLE part1 (gone int, k int);
ALTER TABLE part1 DROP gone;
ALTER TABLE part ATTACH PARTITION part1 FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF part FOR VALUES IN (2);
SELECT relata.adopt('part', reads => 'all');
SET relata.source = 'p1';
INSERT INTO part VALUES (1);
SET relata.source = 'p2';
UPDATE part SET k = 2;
SELECT k, sources(relata.provenance()) FROM part ORDER BY 1;
SELECT k, sources(relata.provenance()), relata.provenance() -> 0 ->> 'table' AS table FROM part1;

-- A sealed query replays, though its versions have since ended and its table has a new name.
SELECT seq FROM relata.exhibit_add('authors', 'SELECT name, relata.provenance() FROM author');
UPDATE author SET boss = boss;
ALTER TABLE author RENAME TO writer;
SELECT status FROM relata.explain_replay('authors', seq => 1);
ALTER TABLE writer RENAME TO author;

-- What is refused.
SELECT relata.provenance() FROM (SELECT id FROM book UNION SELECT id FROM author) u;
SELECT relata.provenance() FROM (SELECT DISTINCT count(*) FROM book GROUP BY author) d;
SELECT (SELECT id FROM book ORDER BY random() LIMIT 1), relata.provenance();
WITH gone AS (DELETE FROM book RETURNING id) SELECT relata.provenance() FROM gone;
UPDATE book SET title = title RETURNING relata.provenance();
DO $$
BEGIN
    PERFORM relata_internal.trail_provenance(NULL, '\x00');
EXCEPTION WHEN undefined_function OR feature_not_supported THEN
    RAISE NOTICE 'only a plan can call it';
END $$;

-- Rights: provenance is the column _relata, and a view opens it only by showing it.
CREATE ROLE regress_prov_reader;
GRANT SELECT (id, title) ON book TO regress_prov_reader;
GRANT SELECT ON shelf, sourced TO regress_prov_reader;
CREATE VIEW titles AS SELECT title FROM book;
GRANT SELECT ON titles TO regress_prov_reader;
SET ROLE regress_prov_reader;
SELECT title, relata.provenance() FROM book;
SELECT title, relata.provenance() FROM titles;
SELECT title, sources(provenance) FROM sourced ORDER BY 1;
RESET ROLE;
GRANT SELECT (_relata) ON book TO regress_prov_reader;
SET ROLE regress_prov_reader;
SELECT title, sources(relata.provenance()) FROM book b WHERE relata.as_of_system(b, :'before') AND id = 1;
SELECT count(*), sources(relata.provenance()) FROM titles;
RESET ROLE;
ALTER TABLE book ENABLE ROW LEVEL SECURITY;
CREATE POLICY second ON book USING (id = 2);
SET ROLE regress_prov_reader;
SELECT count(*), sources(relata.provenance()) FROM book;
SELECT count(*), sources(relata.provenance()) FROM titles;
RESET ROLE;
DROP OWNED BY regress_prov_reader;
DROP ROLE regress_prov_reader;
