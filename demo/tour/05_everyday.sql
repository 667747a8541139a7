-- A ferry company's booking application has two plain tables.
CREATE TABLE customer (id int PRIMARY KEY, name text, pass text, last_seen date);
CREATE TABLE booking (id int PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE, route text);
INSERT INTO customer VALUES (1, 'Ines', 'annual'), (2, 'Omar', 'monthly'), (3, 'Wen', NULL);
INSERT INTO booking VALUES (10, 3, 'island');
-- One call starts a table's history. It adds no column, and rewrites nothing. Visits are left out.
SELECT relata.adopt('customer', exclude_columns => '{last_seen}'), relata.adopt('booking') \gset
-- The application goes on as before, and names its user.
SET relata.actor = 'clerk ada';
UPDATE customer SET pass = 'weekly' WHERE id = 2;
RESET relata.actor;
UPDATE customer SET last_seen = current_date;
-- Omar asks why his monthly pass is gone.
SELECT op, changes -> 'pass' AS pass, actor FROM relata.log('customer', '{"id": 2}');
SELECT relata.wait_stable() AS earlier \gset
-- Release 42 deletes a customer, and so her booking, and then clears every pass.
SET relata.context = '{"release": "42"}';
DELETE FROM customer WHERE pass IS NULL;
UPDATE customer SET pass = NULL;
RESET relata.context;
-- Before anyone notices, Ines corrects her name.
UPDATE customer SET name = 'Ines Roy' WHERE id = 1;
SELECT id, name, pass FROM customer ORDER BY id;
SELECT id, name, pass FROM customer AS OF SYSTEM TIME :'earlier' ORDER BY id;
-- Undo just the commits of that release. The new name stays.
SELECT array_agg(DISTINCT at) AS bad FROM relata.audit() WHERE context ->> 'release' = '42' \gset
SELECT table_name, key, action, columns FROM relata.revert(:'bad');
SELECT c.id, name, pass, route FROM customer c LEFT JOIN booking b ON b.customer = c.id ORDER BY c.id;
-- The mistake stays on record. In a terminal:
\! relata log customer 3
