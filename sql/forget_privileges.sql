-- Erasure is a privilege of its own, and a legal hold blocks it.
CREATE ROLE regress_forget_owner;
CREATE ROLE regress_forget_officer;
CREATE ROLE regress_forget_counsel;
CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
CREATE TABLE secret (name text) USING relata;
INSERT INTO person SELECT n, 'person ' || n FROM generate_series(1, 6) n;
INSERT INTO secret SELECT name FROM person;
ALTER TABLE person OWNER TO regress_forget_owner;
GRANT EXECUTE ON FUNCTION relata.forget TO regress_forget_officer;
GRANT EXECUTE ON FUNCTION relata.hold, relata.release_hold TO regress_forget_counsel;
GRANT SELECT ON person TO regress_forget_officer, regress_forget_counsel;
CREATE FUNCTION erase(id int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, ', ') FROM string_to_table(relata.forget('person', jsonb_build_object('id', id), 'asked'), E'\n') line
    WHERE line ~ '^(role|rows|derived|exhibit)' $$;

SET ROLE regress_forget_owner;
SELECT erase(1);
SELECT seq FROM unnest(ARRAY['SELECT name FROM person WHERE id = 1', 'SELECT name FROM person WHERE id = 6']) q, relata.exhibit_add('e', q);
SET ROLE regress_forget_officer;
SELECT erase(1);
RESET ROLE;
GRANT DELETE ON person TO regress_forget_officer;
SELECT relata.configure('person', require_purpose => true);
SET ROLE regress_forget_officer;
SELECT erase(1);
SELECT relata.hold('case 7', 'person');
RESET ROLE;
SELECT relata.configure('person', require_purpose => false);

SET ROLE regress_forget_counsel;
SELECT count(*) FROM relata.erasures;
SELECT relata.hold('case 7', 'person', '{"id": 2}');
SELECT relata.hold('case 7', 'person', row_ids => ARRAY(SELECT _row_id FROM person WHERE id IN (2, 3)));
SELECT relata.hold('case 7', 'person', '{"id": 99}');
SELECT relata.hold('case 7', 'secret');
SELECT relata.hold('audit', 'person');
SELECT hold, table_name, role, row_ids FROM relata.holds ORDER BY hold;
SET ROLE regress_forget_officer;
SELECT erase(4);
SELECT relata.release_hold('audit', 'person');
SET ROLE regress_forget_counsel;
SELECT relata.release_hold('audit', 'person');
SELECT relata.release_hold('audit', 'person');
SET ROLE regress_forget_officer;
SELECT erase(4);
SELECT erase(3);

-- A hold follows its rows through changes, and does not block those.
SET ROLE regress_forget_owner;
SELECT count(*) FROM relata.holds;
UPDATE person SET id = 20 WHERE id = 2;
DELETE FROM person WHERE id = 20;
SET ROLE regress_forget_officer;
SELECT erase(20);

RESET ROLE;
ALTER TABLE person ENABLE ROW LEVEL SECURITY;
SET ROLE regress_forget_officer;
SELECT erase(5);
RESET ROLE;
SELECT kind, role, detail FROM relata.event_log WHERE kind LIKE '%hold' ORDER BY stamp;
SELECT relata.release_hold('case 7', 'person');
DROP OWNED BY regress_forget_owner, regress_forget_officer, regress_forget_counsel;
DROP ROLE regress_forget_owner, regress_forget_officer, regress_forget_counsel;
