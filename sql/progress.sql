-- A change of type and an import show how far they have come, and leave nothing behind.
CREATE FUNCTION report(n int) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RAISE NOTICE '%', (SELECT (table_name, command, phase, rows_done) FROM relata.progress
                       WHERE pid = pg_backend_pid());
    RETURN 10 / n;
END $$;
CREATE TABLE part (id int PRIMARY KEY, n int);
INSERT INTO part VALUES (1, 1), (2, 2);
SELECT relata.adopt('part', columns => false);
ALTER TABLE part ALTER n TYPE bigint USING report(n);
\set VERBOSITY terse
ALTER TABLE part ALTER n TYPE int USING report(0);
SELECT count(*) FROM relata.progress;

CREATE TABLE price (sku int PRIMARY KEY, cents int CHECK (report(cents) > 0)) USING relata;
CREATE TABLE source AS SELECT g AS sku, g AS cents, timestamptz '2020-01-01' AS system_from,
    timestamptz 'infinity' AS system_to FROM generate_series(1, 2) g;
SELECT relata.import('price', 'source');
SELECT count(*) FROM relata.progress;
