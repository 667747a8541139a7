-- What relata.forget_columns() refuses, leaving everything as it was.
\set SHOW_CONTEXT never
CREATE TABLE team (id int PRIMARY KEY);
CREATE TABLE site (id int, PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE staff (
    id int PRIMARY KEY, email text, team int REFERENCES team, site int, tenant text, pay int, bonus int GENERATED ALWAYS AS (pay / 10) STORED,
    room int4range, EXCLUDE USING gist (room WITH &&), note text, boss int REFERENCES staff DEFERRABLE) USING relata;
CREATE UNIQUE INDEX ON staff (lower(email));
CREATE POLICY own ON staff USING (tenant IS NULL OR tenant = current_user);
SELECT relata.add_foreign_key('staff', '{site}', 'site', '{id}');
INSERT INTO staff (id, pay, note) VALUES (1, 100, 'old'), (2, 200, 'old');
UPDATE staff SET note = 'new';
CREATE FUNCTION erase(regclass, text[], jsonb DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT substring(relata.forget_columns($1, $2, $3, 'asked') FROM 'versions \d+') $$;

-- Arguments.
SELECT erase(NULL, '{note}');
SELECT erase('staff', NULL);
SELECT erase('staff', '{}');
SELECT erase('staff', '{note, NULL}');
SELECT erase('staff', '{note, nothing}');
SELECT erase('staff', '{note}', '{}');
SELECT erase('team', '{id}');
SELECT relata.forget_columns('staff', '{note}');

-- Columns whose NULL would mean something, or that another gives away.
SELECT erase('staff', '{id}');
SELECT erase('staff', '{email}');
SELECT erase('staff', '{room}');
SELECT erase('staff', '{team}');
SELECT erase('staff', '{site}');
SELECT erase('staff', '{valid_from}');
SELECT erase('staff', '{tenant}');
SELECT erase('staff', '{pay}');
SELECT erase('staff', '{bonus}');
ALTER TABLE staff DROP bonus;
SELECT erase('staff', '{pay}');
CREATE POLICY whole ON staff USING (EXISTS (SELECT WHERE to_jsonb(staff) ->> 'note' IS NULL));
SELECT erase('staff', '{note}');
DROP POLICY whole ON staff;
CREATE TABLE sale (day date, region text) PARTITION BY LIST (upper(region));
CREATE TABLE sale_north PARTITION OF sale FOR VALUES IN ('NORTH') PARTITION BY RANGE (day);
SELECT relata.adopt('sale') IS NOT NULL AS adopted;
SELECT erase('sale', '{region}');
SELECT erase('sale', '{day}');

-- The state of the transaction.
BEGIN READ ONLY;
SELECT erase('staff', '{note}');
ROLLBACK;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
UPDATE staff SET boss = 7 WHERE id = 1;
SELECT erase('staff', '{note}');
ROLLBACK;

-- A hold keeps its rows' values.
SELECT relata.hold('case 7', 'staff', '{"id": 2}');
SELECT erase('staff', '{note}');
SELECT id, pay, note FROM staff WHERE system_to < 'infinity' ORDER BY id, system_from;
SELECT erase('staff', '{pay, bonus}', '{"id": 1}');
SELECT relata.release_hold('case 7', 'staff');

-- It takes a grant of its own, SELECT and DELETE, and sight of every row.
CREATE ROLE regress_redactor;
GRANT EXECUTE ON FUNCTION relata.forget TO regress_redactor;
GRANT SELECT ON staff TO regress_redactor;
SET ROLE regress_redactor;
SELECT erase('staff', '{note}');
RESET ROLE;
GRANT EXECUTE ON FUNCTION relata.forget_columns TO regress_redactor;
SET ROLE regress_redactor;
SELECT erase('staff', '{note}');
RESET ROLE;
GRANT DELETE ON staff TO regress_redactor;
ALTER TABLE staff ENABLE ROW LEVEL SECURITY;
SET ROLE regress_redactor;
SELECT erase('staff', '{note}');
RESET ROLE;
ALTER TABLE staff DISABLE ROW LEVEL SECURITY;
SET ROLE regress_redactor;
SELECT erase('staff', '{note}');
RESET ROLE;
SELECT id, pay, note FROM staff ORDER BY id, system_from;
SELECT fault, detail FROM relata.verify();
DROP OWNED BY regress_redactor;
DROP ROLE regress_redactor;
