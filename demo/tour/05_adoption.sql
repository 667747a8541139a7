-- A ferry company has a plain table of its boats.
CREATE TABLE boat (id int PRIMARY KEY, name text, seats int);
INSERT INTO boat VALUES (1, 'Gull', 120), (2, 'Tern', 45);
-- One call starts its history. It adds no column, and rewrites nothing.
SELECT relata.adopt('boat') \gset
SELECT relata.wait_stable() AS earlier \gset
-- The company's application goes on as before.
UPDATE boat SET seats = 140 WHERE name = 'Gull';
DELETE FROM boat WHERE name = 'Tern';
SELECT * FROM boat;
-- But now the table has a past.
SELECT * FROM boat AS OF SYSTEM TIME :'earlier' ORDER BY id;
SELECT name, seats, relata.system_from(b), relata.system_to(b) FROM boat b FOR SYSTEM_TIME ALL WHERE id = 1 ORDER BY 3;
