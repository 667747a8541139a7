-- TRUNCATE ends the rows as DELETE would, and the past is still there.
CREATE TABLE maker (id int PRIMARY KEY);
CREATE TABLE item (id serial PRIMARY KEY, maker int REFERENCES maker) USING relata;
CREATE TABLE part (item int REFERENCES item) USING relata;
CREATE TABLE label (item int REFERENCES item);
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '% % on %', TG_WHEN, TG_OP, TG_TABLE_NAME; RETURN NULL; END $$;
CREATE TRIGGER before BEFORE TRUNCATE OR DELETE ON item EXECUTE FUNCTION announce();
CREATE TRIGGER after AFTER TRUNCATE OR DELETE ON item EXECUTE FUNCTION announce();
CREATE PROCEDURE fill() BEGIN ATOMIC
    INSERT INTO maker VALUES (1) ON CONFLICT DO NOTHING;
    INSERT INTO item (maker) VALUES (1);
    INSERT INTO part SELECT id FROM ONLY item;
    INSERT INTO label SELECT id FROM ONLY item;
END;
CREATE VIEW counts AS
SELECT (SELECT count(*) FROM maker) AS maker, (SELECT count(*) FROM ONLY item) AS item, (SELECT count(*) FROM ONLY part) AS part,
    (SELECT count(*) FROM label) AS label;
CALL fill();
SELECT relata.wait_stable() AS filled \gset

TRUNCATE item;
BEGIN;
TRUNCATE part;
ROLLBACK;
TABLE counts;

TRUNCATE item RESTART IDENTITY CASCADE;
TABLE counts;
SELECT id, relata.is_live(i) AS live, system_to = 'infinity' AS believed, valid_to = 'infinity' AS open FROM item i ORDER BY system_from;
SELECT item FROM part p WHERE relata.as_of_system(p, :'filled');

-- By cascade from a plain table.
CALL fill();
SELECT id FROM ONLY item;
TRUNCATE maker CASCADE;
TABLE counts;
SELECT count(*) FROM part;

-- It takes the TRUNCATE right, not DELETE.
CREATE ROLE regress_truncater;
GRANT DELETE ON part TO regress_truncater;
SET ROLE regress_truncater;
TRUNCATE part;
RESET ROLE;
REVOKE DELETE ON part FROM regress_truncater;
GRANT TRUNCATE ON part TO regress_truncater;
CALL fill();
SET ROLE regress_truncater;
TRUNCATE part;
RESET ROLE;
TABLE counts;
TRUNCATE relata_history.part_history;
DROP OWNED BY regress_truncater;
DROP ROLE regress_truncater;

-- A loader's TRUNCATE and COPY FREEZE, as in "pgbench -i".
CREATE TABLE reloaded (n int) USING relata;
INSERT INTO reloaded VALUES (1);
BEGIN;
TRUNCATE reloaded;
COPY reloaded (n) FROM stdin (FREEZE);
2
\.
COMMIT;
SELECT n, relata.is_live(r) FROM reloaded r WHERE system_to = 'infinity' ORDER BY n;
