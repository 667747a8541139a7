-- A portion write to one key reads only the rows that it overlaps, however many the key has.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE rate (sku bigint, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate SELECT sku, 0, date '2020-01-01' + 2 * n, date '2020-01-03' + 2 * n
FROM generate_series(1, 3) sku, generate_series(0, 499) n;
CREATE TABLE lease (unit varchar(9), cents int, starts_on date, ends_on date, UNIQUE (unit, starts_on));
CREATE TABLE stay (room int, cents int, during daterange, PRIMARY KEY (room, during));
INSERT INTO lease SELECT 'a', 0, nullif(valid_from, '2020-01-01'), valid_to FROM rate WHERE sku = 1;
INSERT INTO stay SELECT 1, 0, daterange(starts_on, ends_on) FROM lease;
SELECT FROM relata.adopt('lease', period => '{starts_on, ends_on}');
SELECT FROM relata.adopt('stay', period => '{during}');
ANALYZE rate, lease, stay;

CREATE FUNCTION run(target regclass, statement text, OUT written bigint, OUT reads_few boolean) LANGUAGE plpgsql AS $$
DECLARE
    before bigint := sum(pg_stat_get_xact_tuples_returned(r)) FROM (SELECT indexrelid FROM pg_index WHERE indrelid = target UNION SELECT target) i (r);
BEGIN
    EXECUTE statement;
    GET DIAGNOSTICS written = ROW_COUNT;
    reads_few := sum(pg_stat_get_xact_tuples_returned(r)) - before < 50 FROM (SELECT indexrelid FROM pg_index WHERE indrelid = target UNION SELECT target) i (r);
END $$;

-- Bounds within rows, on their edges, and open.
SELECT * FROM run('rate', $$UPDATE rate SET cents = 1 WHERE sku = 2 AND relata.portion('2022-06-02', '2022-06-06')$$);
SELECT * FROM run('rate', $$UPDATE rate SET cents = 1 WHERE sku = 2 AND relata.portion('2022-07-01', '2022-07-05')$$);
SELECT * FROM run('rate', $$DELETE FROM rate WHERE sku = 2 AND relata.portion('2022-09-24', NULL)$$);
SELECT * FROM run('lease', $$UPDATE lease SET cents = 1 WHERE unit = 'a' AND relata.portion('2022-06-02', '2022-06-06')$$);
SELECT * FROM run('lease', $$UPDATE lease SET cents = 1 WHERE unit = 'a' AND relata.portion('2019-01-01', '2020-01-04')$$);
SELECT * FROM run('stay', $$UPDATE stay SET cents = 1 WHERE room = 1 AND relata.portion('2022-06-02', '2022-06-06')$$);
SELECT * FROM run('stay', $$UPDATE stay SET cents = 1 WHERE room = 1 AND relata.portion(NULL, '2020-01-04')$$);

-- The key and the bounds may come from another table.
SELECT * FROM run('rate', $$UPDATE rate SET cents = 1 FROM (VALUES (1, date '2022-06-02'), (3, '2022-08-01'), (NULL, '2022-08-01')) v (k, d)
                            WHERE sku = k AND relata.portion(d, d + 3)$$);
SELECT sku, valid_from::date, valid_to::date FROM ONLY rate WHERE cents = 1 ORDER BY 1, 2;

-- A piece that gets another key is checked, whether from SET or from a trigger.
\set VERBOSITY terse
UPDATE rate SET sku = 1 WHERE sku = 2 AND relata.portion('2020-01-02', '2020-01-03');
CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.sku := 1; RETURN NEW; END $$;
CREATE TRIGGER move BEFORE INSERT ON rate FOR EACH ROW EXECUTE FUNCTION move();
DELETE FROM rate WHERE sku = 2 AND relata.portion(NULL, '2020-01-02');
DROP TRIGGER move ON rate;

-- In the midst of a statement, a long row may lie across later ones.  It is found, so its piece is refused.
CREATE FUNCTION correct() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    written bigint;
BEGIN
    DELETE FROM rate WHERE sku = 3 AND relata.portion('2022-09-26', NULL);
    GET DIAGNOSTICS written = ROW_COUNT;
    RAISE '% rows', written;
END $$;
CREATE TRIGGER correct AFTER UPDATE ON rate FOR EACH ROW WHEN (NEW.valid_to = 'infinity' AND NEW.cents = 9) EXECUTE FUNCTION correct();
UPDATE rate SET valid_to = 'infinity', cents = 9 WHERE sku = 3 AND valid_from = '2020-01-01';
