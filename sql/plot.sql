-- relata.plot().
SET TimeZone = 'UTC';
SET DateStyle = 'German';
\pset format unaligned
\pset tuples_only
CREATE TABLE given (sku text, cents int, "a<b" text, valid_from date, valid_to date, system_from timestamptz, system_to timestamptz);
INSERT INTO given VALUES ('tea', 300, 'x', '2024-01-01', NULL, '2023-12-20', '2024-07-01 09:30'),
    ('tea', 300, 'x', '2024-01-01', '2024-03-01', '2024-07-01 09:30', NULL),
    ('tea', 350, E'</text><script>&\n' || repeat('long ', 20), '2024-03-01', '2024-05-01', '2024-07-01 09:30', '2024-08-01'),
    ('tea', NULL, 'x', '2024-05-01', NULL, '2024-07-01 09:30', NULL), ('rum', 300, 'x', '2024-01-01', NULL, '2024-01-01', NULL);
CREATE TABLE price (sku text, cents int, "a<b" text, PRIMARY KEY (sku, valid_from)) USING relata;
SELECT relata.import('price', 'given');
SELECT relata.plot('price', '{"sku": "tea"}');
SELECT relata.plot('price', '{"sku": "tea"}', 'svg', since => '2024-07-02');
SELECT relata.plot('price', '{"sku": "gin"}') IS NULL;
BEGIN;
UPDATE price SET cents = 1 WHERE sku = 'rum';
SELECT relata.plot('price', '{"sku": "rum"}');
ROLLBACK;
DELETE FROM price WHERE sku = 'rum';
SELECT substring(relata.plot('price', '{"sku": "rum"}') FROM 'B: .*');

SELECT relata.plot('price', '{"cents": 300}');
SELECT relata.plot('price', '{"sku": "tea"}', 'png');
INSERT INTO price VALUES ('ale', 0);
SET debug_discard_caches = 0; -- too slow for this loop
DO $$ BEGIN FOR i IN 1 .. 199 LOOP UPDATE price SET cents = i WHERE sku = 'ale'; COMMIT; END LOOP; END $$;
RESET debug_discard_caches;
SELECT substring(relata.plot('price', '{"sku": "ale"}') FROM '[^\n]*$');
UPDATE price SET cents = 200 WHERE sku = 'ale';
SELECT relata.plot('price', '{"sku": "ale"}');
