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
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_error_guest;
DROP ROLE regress_error_guest;
