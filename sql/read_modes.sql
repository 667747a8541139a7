-- With reads => 'all', a table with no predicate means every version to someone who is
-- looking, and its live rows to whatever writes or decides.  Here that is 5 against 1.
CREATE TABLE stock (id int PRIMARY KEY, units int) USING relata;
INSERT INTO stock VALUES (1, 10), (2, 20);
UPDATE stock SET units = 11 WHERE id = 1;
UPDATE stock SET units = 12 WHERE id = 1;
DELETE FROM stock WHERE id = 2;
CREATE FUNCTION counted() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$ BEGIN RETURN (SELECT count(*) FROM stock WHERE system_from > '-infinity'); END $$;
CREATE FUNCTION counted_in_sql() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM stock';
CREATE FUNCTION inlined() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT id FROM stock';
CREATE TABLE seen (place text, n bigint);
CREATE TABLE one AS SELECT 1 AS id;

-- Looking.
SELECT count(*), counted(), counted_in_sql(), (SELECT count(*) FROM inlined()) AS inlined FROM stock;
SELECT relata.query('SELECT count(*) FROM stock');
COPY (SELECT count(*), counted() FROM stock) TO STDOUT;
CREATE TABLE copied AS SELECT count(*), counted() FROM stock;
CREATE MATERIALIZED VIEW kept AS SELECT count(*), public.counted_in_sql() FROM stock WITH NO DATA;
ALTER FUNCTION counted_in_sql SET search_path = public;
REFRESH MATERIALIZED VIEW kept;
TABLE copied UNION ALL TABLE kept;

-- Writing, with the table named and through functions whose plans are cached by now.
INSERT INTO seen SELECT 'insert', count(*) FROM stock;
INSERT INTO seen VALUES ('plpgsql', counted()), ('sql', counted_in_sql());
INSERT INTO seen SELECT 'inlined', count(*) FROM inlined();
INSERT INTO seen SELECT 'query', (r ->> 'count')::int FROM relata.query('SELECT count(*) FROM stock') r;
WITH source AS (SELECT count(*) FROM stock), written AS (INSERT INTO seen SELECT 'with', count FROM source) SELECT;
WITH written AS (INSERT INTO seen VALUES ('unread with', counted())) SELECT;
MERGE INTO seen USING one ON false WHEN NOT MATCHED THEN INSERT VALUES ('merge', counted());
UPDATE one SET id = counted() RETURNING id, counted();
DELETE FROM one WHERE counted() > 1;
SELECT counted(), (SELECT count(*) FROM stock) FROM (SELECT FROM one FOR UPDATE) locked;
CREATE TABLE tally (id int PRIMARY KEY, n bigint DEFAULT counted() CHECK (counted() = 1));
INSERT INTO tally VALUES (1);
INSERT INTO tally VALUES (1) ON CONFLICT (id) DO UPDATE SET n = tally.n + (SELECT count(*) FROM stock) RETURNING n;
COPY tally (id) FROM STDIN;
2
\.
TABLE tally;
CREATE DOMAIN checked AS int;
CREATE TABLE with_domain AS SELECT 1::checked AS n;
ALTER DOMAIN checked ADD CHECK (VALUE = counted());

-- What a portion's statement computes before it writes.
CREATE TABLE rate (id int, n bigint, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO rate VALUES (1, 0, '2020-01-01', NULL);
UPDATE rate SET n = counted() WHERE relata.portion('2021-01-01', 'infinity') RETURNING n;

-- Triggers of each kind.
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    n bigint := (SELECT count(*) FROM stock);
BEGIN
    INSERT INTO seen VALUES (tg_name, n);
    RETURN new;
END $$;
CREATE TABLE watched (id int);
CREATE TRIGGER before_row BEFORE INSERT ON watched FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER after_statement AFTER INSERT OR TRUNCATE ON watched EXECUTE FUNCTION note();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON watched INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO watched VALUES (1);
COPY watched FROM STDIN;
2
\.
TRUNCATE watched;
CREATE FUNCTION note_event() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    n bigint := counted();
BEGIN
    INSERT INTO seen VALUES ('event', n);
END $$;
CREATE EVENT TRIGGER noted ON ddl_command_end EXECUTE FUNCTION note_event();
CREATE TABLE looked AS SELECT counted();
DROP EVENT TRIGGER noted;
TABLE looked;
SELECT place, count(*), max(n) FROM seen GROUP BY place ORDER BY place COLLATE "C";

-- Definer functions and barrier views, also after an error in one.
CREATE FUNCTION as_definer(divisor int) RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT counted() / divisor';
CREATE VIEW barred WITH (security_barrier) AS SELECT count(*), counted(), (SELECT count(*) FROM inlined()) AS inlined FROM stock;
SELECT as_definer(0);
SELECT as_definer(1), barred.*, counted() AS outside FROM barred;

-- One cached plan serves callers of both kinds, in turn, and follows DDL and compaction.
CREATE PROCEDURE alternate() LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..8 LOOP
        ASSERT counted() = 5 AND as_definer(1) = 1;
    END LOOP;
END $$;
DISCARD PLANS;
SELECT as_definer(1);
CALL alternate();
CREATE INDEX stock_units ON stock (units);
SELECT as_definer(1);
CALL alternate();
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.compact('stock') IS NOT NULL AS compacted;
CALL alternate();

-- A live read is planned as on a plain table.
EXPLAIN (COSTS OFF) INSERT INTO seen SELECT 'x', units FROM stock;

-- A cursor keeps the meaning that it was opened with, and one that could go back still can.
CREATE FUNCTION opened() RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    c refcursor := 'c';
BEGIN
    OPEN c FOR SELECT id, counted() FROM stock WHERE id = 2 OR units = 12;
    RETURN c;
END $$;
CREATE FUNCTION opened_as_definer() RETURNS refcursor LANGUAGE sql SECURITY DEFINER AS 'SELECT opened()';
BEGIN;
SET LOCAL debug_discard_caches = 0; -- the second cursor needs the first one's plan
SELECT opened_as_definer();
FETCH ALL FROM c;
CLOSE c;
SELECT opened();
MOVE FORWARD ALL IN c;
FETCH BACKWARD 1 FROM c \gset
SELECT :counted AS counted;
COMMIT;

-- Parallel workers are told, by a setting that nobody else can make.
CREATE TABLE many WITH (parallel_workers = 2) AS SELECT generate_series(1, 100) AS id;
CREATE FUNCTION in_parallel() RETURNS SETOF bigint LANGUAGE plpgsql
SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0 SET parallel_leader_participation = off AS $$
BEGIN
    RETURN QUERY SELECT max(counted() + 0 * id) FROM many;
END $$;
SET debug_discard_caches = 0; -- too slow for so many rows
SELECT in_parallel();
UPDATE one SET id = (SELECT in_parallel()) RETURNING id;
RESET debug_discard_caches;
SET relata.parallel_read_mode = 2;

-- A deleted key can be found missing, and added again.
INSERT INTO stock SELECT 2, 0 WHERE NOT EXISTS (SELECT FROM stock WHERE id = 2) RETURNING id;
