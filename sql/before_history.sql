-- A table that was adopted with rows was not empty before, so earlier times are refused.
\set VERBOSITY terse
CREATE TABLE account (id int PRIMARY KEY, cents int);
INSERT INTO account VALUES (1, 100);
SELECT clock_timestamp() AS earlier \gset
SELECT relata.adopt('account');
SELECT relata.last_commit_time() AS adopted \gset
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted');
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted'::timestamptz - interval '1 microsecond');
SELECT cents FROM account a WHERE relata.system_between(a, :'earlier', 'infinity');
SELECT cents FROM account a WHERE relata.system_between(a, '-infinity', 'infinity');
SELECT cents FROM account a WHERE relata.as_of(a, :'earlier');
SELECT cents FROM account a WHERE relata.as_of(a, :'adopted');
SELECT cents FROM (VALUES (now()), (:'earlier')) v (at) JOIN account a ON relata.as_of_system(a, at);
WITH asked (at) AS (SELECT :'earlier'::timestamptz)
SELECT cents FROM account a WHERE id = 2 AND relata.as_of(a, (SELECT at FROM asked));
SELECT * FROM relata.diff('account', :'earlier', now());
SET relata.system_time = :'earlier';
SELECT cents FROM account;
RESET relata.system_time;
SET relata.valid_time = :'earlier';
SELECT cents FROM account;
RESET relata.valid_time;

-- A time from a row is checked even if the row finds no partner, by whichever plan.
CREATE TABLE sale (id int PRIMARY KEY, account int, at timestamptz);
CREATE INDEX ON sale (account);
INSERT INTO sale VALUES (1, 1, :'adopted'), (2, 5, NULL), (3, 6, :'adopted'), (4, 7, :'earlier');
CREATE VIEW account_view AS SELECT id, cents FROM account;
CREATE FUNCTION outcomes(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    method text;
    outcome text;
    seen text[];
BEGIN
    FOREACH method IN ARRAY '{nestloop,hashjoin,mergejoin}'::text[] LOOP
        PERFORM set_config('enable_' || m, (m = method)::text, true)
        FROM unnest('{nestloop,hashjoin,mergejoin}'::text[]) m;
        FOR scans IN 0..1 LOOP
            PERFORM set_config('enable_seqscan', scans::text, true);
            BEGIN
                EXECUTE format('SELECT count(q.*) FROM (%s OFFSET 0) q', query) INTO outcome;
            EXCEPTION WHEN invalid_parameter_value THEN
                outcome := 'refused';
            END;
            seen := array_remove(seen, outcome) || outcome;
        END LOOP;
    END LOOP;
    RETURN seen;
END $$;
CREATE FUNCTION wanted(id int) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN id < 4; END';
SET jit = off;
SELECT name, outcomes(query) AS every_sale, outcomes(query || ' AND wanted(s.id)') AS later_sales
FROM (VALUES
    ('join', 'SELECT 1 FROM sale s JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at)'),
    ('valid time', 'SELECT 1 FROM sale s JOIN account a ON a.id = s.account AND relata.as_of(a, s.at)'),
    ('no partners', 'SELECT 1 FROM account a, sale s WHERE a.id = s.account AND a.cents = 0 AND relata.as_of_system(a, s.at)'),
    ('left join', 'SELECT cents FROM sale s LEFT JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at)'),
    ('expression', 'SELECT cents FROM sale s LEFT JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at + ''0 s'') WHERE true'),
    ('two tables', 'SELECT cents FROM sale s JOIN sale t USING (id) LEFT JOIN account a ON a.id = s.account AND relata.as_of_system(a, least(s.at, t.at)) WHERE true'),
    ('view', 'SELECT cents FROM sale s LEFT JOIN account_view a ON a.id = s.account AND relata.as_of_system(a, s.at) WHERE true'),
    ('lateral', 'SELECT cents FROM sale s LEFT JOIN LATERAL (SELECT cents FROM account a WHERE a.id = s.account AND relata.as_of_system(a, s.at) LIMIT 1) a ON true WHERE true'),
    ('subquery', 'SELECT (SELECT cents FROM account a WHERE a.id = s.account AND relata.as_of_system(a, s.at)) FROM sale s WHERE true'),
    ('exists', 'SELECT 1 FROM sale s WHERE EXISTS (SELECT FROM account a WHERE a.id = s.account AND relata.as_of_system(a, s.at))'),
    ('not exists', 'SELECT 1 FROM sale s WHERE NOT EXISTS (SELECT FROM account a WHERE a.id = s.account AND relata.as_of_system(a, s.at))')
) v (name, query);
RESET jit;
DROP VIEW account_view;

-- So it is where the partner could lead the way to the row through a third table, and in parallel.
CREATE TABLE receipt (id int PRIMARY KEY, account int);
CREATE INDEX ON receipt (account);
INSERT INTO receipt SELECT g, g FROM generate_series(1, 2000) g;
INSERT INTO sale SELECT g, g, :'adopted' FROM generate_series(10, 2000) g;
ANALYZE account, receipt, sale;
\set by_receipt 'SELECT count(*) FROM sale s JOIN receipt r USING (id) JOIN account a ON a.id = r.account AND relata.as_of_system(a, s.at)'
:by_receipt WHERE cents = 0;
:by_receipt JOIN receipt other ON other.id = a.cents WHERE a.cents < 0;
:by_receipt WHERE r.account = 1;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL join_collapse_limit = 1;
SAVEPOINT parallel;
SELECT count(*) FROM sale s JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at) WHERE cents = 0;
ROLLBACK TO parallel;
:by_receipt WHERE cents = 0;
ROLLBACK;

-- A second adoption begins a new history, also within its own transaction.
SELECT relata.release('account');
BEGIN;
ALTER TABLE account SET ACCESS METHOD relata;
SAVEPOINT before;
SELECT cents FROM account a WHERE relata.as_of_system(a, now());
ROLLBACK TO before;
COMMIT;
SELECT cents FROM account a WHERE relata.as_of_system(a, :'adopted');
SELECT cents FROM account a WHERE relata.as_of_system(a, relata.last_commit_time());

-- Valid time is open to the past if the user said when the rows start.
CREATE TABLE given AS SELECT 1 AS id;
CREATE TABLE own AS SELECT 1 AS id, timestamptz '2020-01-01' AS valid_from;
SELECT relata.adopt('given', valid_from => now()), relata.adopt('own', use_columns => true);
SELECT count(*) FROM given g WHERE relata.as_of(g, '2019-01-01');
SELECT count(*) FROM own o WHERE relata.as_of(o, '2019-01-01');
SELECT count(*) FROM given g WHERE relata.as_of_system(g, :'earlier');

-- A table that was empty has nothing to hide.  Partitions go by their root.
CREATE SCHEMA app;
CREATE TABLE app.empty (id int);
CREATE TABLE app.whole (id int) PARTITION BY LIST (id);
CREATE TABLE app.one PARTITION OF app.whole FOR VALUES IN (1);
CREATE TABLE app.two PARTITION OF app.whole FOR VALUES IN (2);
INSERT INTO app.whole VALUES (2);
BEGIN;
SELECT relata.adopt_schema('app');
INSERT INTO app.empty VALUES (1);
COMMIT;
SELECT count(*) FROM app.empty e WHERE relata.as_of(e, :'earlier', :'earlier');
SELECT count(*) FROM app.whole w WHERE relata.as_of_system(w, :'earlier');
SELECT count(*) FROM app.two t WHERE relata.as_of(t, :'earlier');

-- Rows that bring their system times tell only part of the past, until the rest is imported.
CREATE TABLE price (sku int PRIMARY KEY, cents int, system_from timestamptz);
INSERT INTO price VALUES (1, 200, '2021-01-01');
CREATE TABLE old_price (sku int, cents int, system_from timestamptz, system_to timestamptz);
INSERT INTO old_price VALUES (2, 100, '2020-01-01', '2021-01-01');
SELECT relata.adopt('price', use_columns => true);
SELECT cents FROM price p WHERE relata.as_of_system(p, '2020-06-01');
SELECT relata.import('price', 'old_price');
SELECT cents FROM price p WHERE relata.as_of_system(p, '2020-06-01');

-- The table may be gone again by the commit.
BEGIN;
CREATE TABLE brief AS SELECT 1 AS id;
SELECT relata.adopt('brief');
DROP TABLE brief;
COMMIT;
SELECT count(*) FROM relata.verify();
