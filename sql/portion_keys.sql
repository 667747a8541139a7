-- Portion writes beside ordinary foreign keys, serial keys, ON CONFLICT and keys on partitions.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;

-- Children stay for as long as a piece of their parent has the key.
CREATE TABLE customer (id int PRIMARY KEY, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE invoice (customer int REFERENCES customer ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE visit (customer int REFERENCES customer ON DELETE SET NULL);
CREATE TABLE claim (customer int REFERENCES customer ON DELETE RESTRICT);
INSERT INTO customer VALUES (1, '2020-01-01', NULL), (2, '2020-01-01', '2020-02-01');
INSERT INTO invoice VALUES (1), (2);
INSERT INTO visit VALUES (1), (2);
INSERT INTO claim VALUES (1);
DELETE FROM customer WHERE relata.portion('2020-01-01', '2020-02-01');
SELECT (SELECT array_agg(customer) FROM invoice) AS invoices,
       (SELECT array_agg(customer ORDER BY customer) FROM visit) AS visits;
UPDATE customer SET id = 3 WHERE relata.portion('2021-01-01', NULL);
TABLE invoice;
DO $$ BEGIN
    DELETE FROM customer WHERE id = 1 AND relata.portion(NULL, NULL);
EXCEPTION WHEN integrity_constraint_violation THEN RAISE WARNING 'the last piece is restricted';
END $$;

-- They follow a row that passes its key on to another.
INSERT INTO customer VALUES (5, '2020-01-01', NULL), (6, '2020-01-01', NULL);
UPDATE invoice SET customer = 5;
UPDATE customer SET id = id - 1 WHERE id >= 5 AND relata.portion(NULL, NULL);
TABLE invoice;

-- The key may be a timeline key, and the changed piece may move to another partition.
CREATE TABLE rate (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from))
    PARTITION BY RANGE (valid_from) USING relata;
CREATE TABLE rate_old PARTITION OF rate FOR VALUES FROM (MINVALUE) TO ('2022-01-01');
CREATE TABLE rate_new PARTITION OF rate DEFAULT;
CREATE TABLE quote (sku text, since timestamptz, FOREIGN KEY (sku, since) REFERENCES rate ON UPDATE SET NULL ON DELETE CASCADE);
INSERT INTO rate VALUES ('tea', 300, '2020-01-01', NULL);
INSERT INTO quote VALUES ('tea', '2020-01-01');
UPDATE rate SET cents = 350 WHERE relata.portion('2023-01-01', NULL);
UPDATE rate SET cents = 320 WHERE relata.portion('2021-01-01', '2021-06-01');
DELETE FROM rate WHERE relata.portion('2020-06-01', '2020-07-01');
TABLE quote;
DELETE FROM rate WHERE relata.portion('2020-01-01', '2020-02-01');
TABLE quote;

-- Pieces get new serial keys, with no privilege on the sequence.  What is left first of a deleted row keeps them.
CREATE TABLE tariff (id serial PRIMARY KEY, number int GENERATED ALWAYS AS IDENTITY UNIQUE, token uuid DEFAULT gen_random_uuid() UNIQUE,
                     sku serial, batch serial, cents int, valid_from timestamptz, valid_to timestamptz,
                     UNIQUE (sku, valid_from), UNIQUE (batch, valid_to)) USING relata;
CREATE TABLE sale (tariff int REFERENCES tariff ON DELETE CASCADE);
INSERT INTO tariff (cents, valid_from) VALUES (300, '2020-01-01');
INSERT INTO sale VALUES (1);
CREATE ROLE regress_portion_clerk;
GRANT SELECT, UPDATE, DELETE ON tariff TO regress_portion_clerk;
SET ROLE regress_portion_clerk;
UPDATE tariff SET cents = 350 WHERE relata.portion('2021-01-01', '2022-01-01');
DELETE FROM tariff WHERE relata.portion('2021-03-01', '2021-04-01');
UPDATE tariff SET cents = y FROM (VALUES (2023), (2025)) v (y) WHERE relata.portion(make_date(y, 1, 1), make_date(y + 1, 1, 1));
RESET ROLE;
SELECT id, number, sku, batch, cents, valid_from::date FROM ONLY tariff ORDER BY valid_from;
TABLE sale;
DROP OWNED BY regress_portion_clerk;

-- DO NOTHING skips a row that overlaps a live one, or an earlier one of its own.
CREATE TABLE booking (room int, guest text UNIQUE CHECK (guest <> ''), valid_from timestamptz, valid_to timestamptz, UNIQUE (room, valid_from)) USING relata;
INSERT INTO booking VALUES (1, 'a', '2024-05-01', '2024-05-10');
INSERT INTO booking VALUES (1, 'b', '2024-05-05', '2024-05-15'), (1, 'c', '2024-05-10', '2024-05-20'), (1, 'd', '2024-05-15', NULL),
                           (1, 'e', '2024-04-01', '2024-06-01'), (NULL, 'f', '2024-05-01', NULL), (NULL, 'g', '2024-05-02', NULL)
ON CONFLICT DO NOTHING RETURNING guest;
WITH i AS (INSERT INTO booking VALUES (1, 'h', '2024-05-02', '2024-05-03') ON CONFLICT (room, valid_from) DO NOTHING RETURNING 1)
SELECT count(*) FROM i;

-- Another key's conflict is not this one, and a row is checked before it is skipped.
\set VERBOSITY terse
INSERT INTO booking VALUES (1, 'i', '2024-05-02', '2024-05-03') ON CONFLICT (guest) DO NOTHING;
INSERT INTO booking VALUES (1, '', '2024-05-02', '2024-05-03') ON CONFLICT DO NOTHING;
INSERT INTO booking VALUES (1, 'j', '2024-05-03', '2024-05-02') ON CONFLICT DO NOTHING;
\set VERBOSITY default

-- It is the row that the triggers leave which counts.
CREATE FUNCTION next_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.room := NEW.room + 1; RETURN NEW; END $$;
CREATE TRIGGER zzz BEFORE INSERT ON booking FOR EACH ROW EXECUTE FUNCTION next_room();
INSERT INTO booking VALUES (0, 'k', '2024-05-02', '2024-05-03'), (1, 'l', '2024-05-02', '2024-05-03') ON CONFLICT DO NOTHING RETURNING guest;

-- The overlap may be in another partition.
INSERT INTO rate VALUES ('rum', 1, '2021-01-01', '2024-01-01'), ('rum', 2, '2023-01-01', NULL), ('rum', 3, '2024-01-01', NULL)
ON CONFLICT ON CONSTRAINT rate_pkey DO NOTHING RETURNING cents;
INSERT INTO rate_new VALUES ('rum', 4, '2022-06-01', '2022-07-01') ON CONFLICT (sku, valid_from) DO NOTHING RETURNING cents;

-- All of that holds for an adopted table with a period of its own.
CREATE TABLE lease (id serial PRIMARY KEY, unit int NOT NULL, starts_on date, ends_on date, UNIQUE (unit, starts_on));
CREATE TABLE payment (lease int REFERENCES lease ON DELETE CASCADE);
SELECT FROM relata.adopt('lease', period => '{starts_on, ends_on}');
INSERT INTO lease (unit, starts_on, ends_on) VALUES (1, NULL, '2021-01-01'), (1, '2020-01-01', NULL) ON CONFLICT DO NOTHING;
INSERT INTO payment VALUES (1);
DELETE FROM lease WHERE relata.portion('2020-03-01', '2020-04-01');
SELECT * FROM lease LEFT JOIN payment ON lease = id ORDER BY id;

-- A timeline key is the whole table's.
CREATE TABLE rent (flat int, valid_from timestamptz, valid_to timestamptz) PARTITION BY LIST (flat) USING relata;
CREATE TABLE rent_1 PARTITION OF rent FOR VALUES IN (1);
ALTER TABLE rent_1 ADD PRIMARY KEY (flat, valid_from);
\set VERBOSITY terse
ALTER TABLE ONLY rent_1 ADD UNIQUE (flat, valid_from);
CREATE TABLE rent_2 PARTITION OF rent (UNIQUE (valid_from)) FOR VALUES IN (2);
CREATE TABLE rent_3 (flat int, valid_from timestamptz, valid_to timestamptz, UNIQUE (flat, valid_from));
ALTER TABLE rent ATTACH PARTITION rent_3 FOR VALUES IN (3);
CREATE TABLE stay (room int, since date, until date) PARTITION BY LIST (room);
CREATE TABLE stay_1 PARTITION OF stay (UNIQUE (room, since)) FOR VALUES IN (1);
SELECT FROM relata.adopt('stay', period => '{since, until}');
ALTER TABLE rent ADD UNIQUE (flat, valid_from);
ALTER TABLE rent ATTACH PARTITION rent_3 FOR VALUES IN (3);
DROP ROLE regress_portion_clerk;
