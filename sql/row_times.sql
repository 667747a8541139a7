-- A time from a row is checked even if the row finds no partner, by whichever plan.
\set VERBOSITY terse
SET jit = off;
CREATE TABLE account (id int PRIMARY KEY, cents int);
INSERT INTO account VALUES (1, 100);
SELECT clock_timestamp() AS earlier \gset
SELECT relata.adopt('account');
SELECT relata.last_commit_time() AS adopted \gset
CREATE VIEW account_view AS SELECT id, cents FROM account;

-- Sale 4 is too early.  There are so many that a plan would rather look them up by account.
CREATE TABLE sale (id int PRIMARY KEY, account int, at timestamptz);
CREATE INDEX ON sale (account);
INSERT INTO sale VALUES (1, 1, :'adopted'), (2, 5, NULL), (3, 6, :'adopted'), (4, 7, :'earlier');
INSERT INTO sale SELECT g, g, :'adopted' FROM generate_series(10, 600) g;
CREATE TABLE receipt (id int PRIMARY KEY, account int);
CREATE INDEX ON receipt (account);
INSERT INTO receipt SELECT id, account FROM sale;
ANALYZE account, receipt, sale;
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
SET debug_discard_caches = 0; -- too slow for so many plans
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
    ('not exists', 'SELECT 1 FROM sale s WHERE NOT EXISTS (SELECT FROM account a WHERE a.id = s.account AND relata.as_of_system(a, s.at))'),
    ('range', 'SELECT 1 FROM sale s JOIN account a ON a.id = s.account AND relata.system_between(a, s.at, now())'),
    ('range, left join', 'SELECT cents FROM sale s LEFT JOIN account a ON a.id = s.account AND relata.valid_between(a, s.at, ''infinity'')'),
    ('constant condition', 'SELECT 1 FROM sale s JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at) AND current_user <> ''nobody'''),
    ('through a third', 'SELECT 1 FROM sale s JOIN receipt r USING (id) JOIN account a ON a.id = r.account AND relata.as_of_system(a, s.at)'),
    ('a third beyond', 'SELECT 1 FROM sale s JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at) JOIN receipt r ON r.id = a.cents'),
    ('two tables, inner', 'SELECT 1 FROM sale s JOIN sale t USING (id) JOIN account a ON a.id = s.account AND relata.as_of_system(a, least(s.at, t.at))'),
    ('full join', 'SELECT 1 FROM sale s FULL JOIN sale t USING (id) JOIN account a ON a.id = s.account AND relata.as_of_system(a, coalesce(s.at, t.at)) WHERE true'),
    ('two partners', 'SELECT 1 FROM sale s JOIN account b ON b.id <= s.id AND relata.as_of_system(b, s.at) JOIN account a ON a.id = s.account AND relata.as_of(a, s.at)'),
    ('lateral function', 'SELECT 1 FROM sale s CROSS JOIN unnest(ARRAY[s.at]) d JOIN account a ON a.id = s.account AND relata.as_of_system(a, d)'),
    ('lateral query', 'SELECT 1 FROM receipt s CROSS JOIN LATERAL (SELECT max(at) AS at FROM sale WHERE id = s.id) t JOIN account a ON a.id = s.account AND relata.as_of_system(a, t.at)'),
    ('time by subquery', 'SELECT cents FROM receipt s LEFT JOIN account a ON a.id = s.account AND relata.as_of_system(a, (SELECT at FROM sale WHERE id = s.id))'),
    ('missing row', 'SELECT 1 FROM receipt s LEFT JOIN sale t ON t.id = s.id AND t.id <> 4 JOIN account a ON a.id = s.account AND relata.as_of_system(a, CASE WHEN t.id IS NULL THEN ''2000-01-01'' ELSE t.at END)'),
    ('missing row, left join', 'SELECT cents FROM receipt s LEFT JOIN sale t ON t.id = s.id AND t.id <> 4 LEFT JOIN account a ON a.id = s.account AND relata.as_of_system(a, CASE WHEN t.id IS NULL THEN ''2000-01-01'' ELSE t.at END)')
) v (name, query);
RESET debug_discard_caches;

-- Another table's condition can still lead to the rows that are wanted.
\set by_receipt 'SELECT count(*) FROM sale s JOIN receipt r USING (id) JOIN account a ON a.id = r.account AND relata.as_of_system(a, s.at)'
:by_receipt WHERE r.account = 1;
:by_receipt WHERE cents = 0;
SET geqo_threshold = 2;
:by_receipt WHERE cents = 0;

-- In parallel, a join is not cut short, and a condition that workers cannot test stays with the leader.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SET join_collapse_limit = 1;
SELECT count(*) FROM sale s JOIN account a ON a.id = s.account AND relata.as_of_system(a, s.at) WHERE cents = 0;
:by_receipt WHERE cents = 0;
SELECT count(a.id) FROM sale s LEFT JOIN account a
    ON a.id = s.account AND relata.as_of_system(a, s.at) AND (SELECT r.account FROM receipt r WHERE r.id = s.id) < 7
WHERE s.id % 100 < 5;
