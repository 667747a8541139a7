-- An error about a row shows only values that the role may read, or has given.
CREATE ROLE regress_error_guest;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
CREATE TABLE stay (id int, nights int NOT NULL CHECK (nights > 0), valid_from timestamptz, valid_to timestamptz,
    PRIMARY KEY (id, valid_from), CONSTRAINT long CHECK (valid_to > valid_from + '1 day')) USING relata;
INSERT INTO stay VALUES (1, 77, '1987-06-15', '1987-06-28'), (2, 77, '1987-06-15', '1987-06-28');
DELETE FROM stay WHERE id = 2;
CREATE VIEW short_stay AS SELECT id, nights FROM stay WHERE nights < 100 WITH CHECK OPTION;
GRANT SELECT (id), UPDATE (nights), INSERT ON stay, short_stay TO regress_error_guest;
SET ROLE regress_error_guest;
UPDATE stay SET nights = -1 WHERE id = 1 AND relata.portion(NULL, NULL);
UPDATE stay SET nights = NULL WHERE id = 2 AND relata.portion(NULL, NULL);
UPDATE short_stay SET nights = 100 WHERE id = 1 AND relata.portion(NULL, NULL);

-- A piece has the old value of the column that is set.
RESET ROLE;
GRANT SELECT (valid_from, valid_to) ON stay TO regress_error_guest;
SET ROLE regress_error_guest;
UPDATE stay SET nights = 1 WHERE id = 1 AND relata.portion('1987-06-16', NULL);
RESET ROLE;
GRANT SELECT (nights) ON stay TO regress_error_guest;
SET ROLE regress_error_guest;
UPDATE stay SET nights = 1 WHERE id = 1 AND relata.portion('1987-06-16', NULL);

-- The end of the other row's period is no part of a timeline key.
INSERT INTO stay VALUES (1, 1, '1987-06-20', '1987-07-01');
RESET ROLE;
REVOKE SELECT (valid_to) ON stay FROM regress_error_guest;
SET ROLE regress_error_guest;
INSERT INTO stay VALUES (1, 1, '1987-06-20', '1987-07-01');

-- A cascade runs as the owner of the table that it reaches.
RESET ROLE;
CREATE TABLE hotel (id int, valid_from timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO hotel VALUES (1, '1980-01-01');
SELECT relata.add_foreign_key('stay', '{id}', 'hotel', on_delete => 'cascade');
GRANT ALL ON hotel TO regress_error_guest;
SET ROLE regress_error_guest;
\set SHOW_CONTEXT never
DELETE FROM hotel WHERE relata.portion('1987-06-16', NULL);

-- Row security may bind an owner.
RESET ROLE;
CREATE TABLE room (guest text, valid_from timestamptz) USING relata;
INSERT INTO room VALUES ('hidden', '2020-01-01'), ('hidden', '2021-01-01');
ALTER TABLE room ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO regress_error_guest;
GRANT CREATE ON SCHEMA public TO regress_error_guest;
SET ROLE regress_error_guest;
ALTER TABLE room ADD UNIQUE (guest, valid_from);

-- An index is filled as the table's owner when a row gets its stamp.
RESET ROLE;
CREATE TABLE badge (id int, code text) USING relata;
INSERT INTO badge VALUES (1, 'hidden');
CREATE UNIQUE INDEX ON badge (lower(code), (system_from < '9000-01-01'));
ALTER TABLE badge ALTER code SET DEFAULT 'hidden';
GRANT INSERT (id) ON badge TO regress_error_guest;
SET ROLE regress_error_guest;
INSERT INTO badge (id) VALUES (2);

-- upsert, restore and import say nothing of a row that a policy hides, or of a column that is not granted.
RESET ROLE;
CREATE TABLE lease (id int, tenant text, code text, rent int CHECK (rent > 0), valid_from timestamptz, valid_to timestamptz,
    PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO lease VALUES (1, 'ours', 'granted later', 1, '1987-06-15'), (2, 'theirs', 'hidden', 1, '1987-06-15'), (3, 'ours', 'seen', 1, '1987-06-15');
SELECT relata.wait_stable() AS before \gset
UPDATE lease SET tenant = 'theirs', code = 'hidden' WHERE id = 3;
CREATE TABLE offer AS SELECT 1 AS id, -1 AS rent, timestamptz '2021-01-01' AS valid_from;
GRANT SELECT (id, rent, valid_from, valid_to, system_to), INSERT, UPDATE, DELETE ON lease TO regress_error_guest;
GRANT ALL ON offer TO regress_error_guest;
SET ROLE regress_error_guest;
SELECT relata.upsert('lease', 'offer');
SELECT relata.restore('lease', NULL, :'before');
SELECT relata.repair('lease');
CREATE TABLE copied (id int PRIMARY KEY, tenant text, code text, rent int) USING relata;
SELECT relata.import('copied', 'lease');
RESET ROLE;
GRANT SELECT ON lease TO regress_error_guest;
ALTER TABLE lease ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON lease USING (tenant = 'ours') WITH CHECK (true);
SET ROLE regress_error_guest;
UPDATE offer SET id = 2, rent = 5;
SELECT relata.upsert('lease', 'offer');
SELECT relata.restore('lease', '{"id": 3}', :'before');
SELECT relata.restore('lease', '{"id": 2}', :'before');
SELECT relata.import('copied', 'lease');
SELECT id, code FROM copied ORDER BY id;
RESET ROLE;
DROP OWNED BY regress_error_guest;
DROP ROLE regress_error_guest;
