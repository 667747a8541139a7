-- A change of type converts the whole past, or is refused.
CREATE TABLE fare (id int PRIMARY KEY, amount text) USING relata;
INSERT INTO fare VALUES (1, '12 GBP'), (2, 'free');
SELECT relata.wait_stable() AS earlier \gset
UPDATE fare SET amount = '0 GBP' WHERE id = 2;
SELECT relata.wait_stable() \gset
SELECT relata.compact('fare') \gset
CREATE FUNCTION pounds(text) RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN split_part($1, ' ', 1); END$$;
CREATE SEQUENCE numbers;
\set SHOW_CONTEXT never
ALTER TABLE fare ALTER amount TYPE int USING pounds(amount);
ALTER TABLE fare ALTER amount TYPE text USING (fare IS NULL)::text;
ALTER TABLE fare ALTER amount TYPE uuid USING gen_random_uuid();
ALTER TABLE fare ALTER amount TYPE int USING nextval('numbers');
SELECT id, amount FROM fare t WHERE relata.as_of_system(t, :'earlier') ORDER BY id;
ALTER TABLE fare ALTER amount TYPE int USING pounds(nullif(amount, 'free'));
SELECT id, amount FROM fare t WHERE relata.as_of_system(t, :'earlier') ORDER BY id;

-- A restore goes back to the converted value.  Where that is lost, the row keeps its own.
UPDATE fare SET amount = amount + 1;
SELECT * FROM relata.restore('fare', '{"id": 2}', :'earlier');
SELECT * FROM relata.restore('fare', NULL, :'earlier');
SELECT id, amount FROM ONLY fare ORDER BY id;
DELETE FROM fare WHERE id = 2;
SELECT * FROM relata.restore('fare', NULL, :'earlier');
SELECT id, amount FROM ONLY fare ORDER BY id;

-- A column that was filled later has nothing for the past to be converted from.
ALTER TABLE fare ADD pence int;
UPDATE fare SET pence = amount * 100;
ALTER TABLE fare ALTER amount TYPE bigint USING pence;
ALTER TABLE fare ALTER amount TYPE bigint USING coalesce(pence, amount * 100);
SELECT id, amount FROM fare t WHERE relata.as_of_system(t, :'earlier') ORDER BY id;

-- A table that has never had a version has no past to convert.
CREATE TABLE unused (code text) USING relata;
ALTER TABLE unused ALTER code TYPE uuid USING gen_random_uuid();

-- A NULL that was there comes back.  An added column keeps each row's last value, or takes its default.
CREATE TABLE seat (id int PRIMARY KEY, price text) USING relata;
INSERT INTO seat VALUES (1, NULL), (2, '2'), (3, '3'), (4, '4');
SELECT relata.wait_stable() AS earlier \gset
DELETE FROM seat WHERE id = 4;
ALTER TABLE seat ALTER price TYPE int USING pounds(price), ADD class text DEFAULT 'second', ADD ticket int GENERATED ALWAYS AS IDENTITY;
UPDATE seat SET price = 9, class = CASE id WHEN 3 THEN NULL ELSE 'first' END;
DELETE FROM seat WHERE id > 1;
SELECT * FROM relata.restore('seat', NULL, :'earlier');
SELECT id, price, class, ticket FROM ONLY seat ORDER BY id;
SELECT * FROM relata.verify(relata.checkpoint());
