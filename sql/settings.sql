-- relata.system_time and relata.valid_time, and the two ways of reading.
SET TimeZone = 'UTC';
CREATE TABLE stock (name text PRIMARY KEY, units int);
INSERT INTO stock VALUES ('bolt', 1), ('nut', 2);
SELECT relata.adopt('stock', valid_from => '2020-01-01');
SELECT relata.last_commit_time() AS t1 \gset
UPDATE stock SET units = 3 WHERE name = 'bolt';
DELETE FROM stock WHERE name = 'nut';
INSERT INTO stock VALUES ('pin', 4);
SELECT relata.last_commit_time() AS t2 \gset

CREATE VIEW summary AS SELECT string_agg(name || '=' || units, ' ' ORDER BY name, units) AS stock FROM stock;
CREATE FUNCTION report() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE summary); END';
CREATE FUNCTION definer() RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN report(); END';
CREATE FUNCTION definer_at(at text) RETURNS text SECURITY DEFINER SET relata.system_time = '' LANGUAGE plpgsql AS
    $$ BEGIN PERFORM set_config('relata.system_time', at, true); RETURN report(); END $$;
CREATE FUNCTION definer_cursor() RETURNS refcursor SECURITY DEFINER LANGUAGE plpgsql AS
    $$ DECLARE c refcursor := 'c'; BEGIN OPEN c FOR TABLE summary; RETURN c; END $$;
PREPARE ask AS SELECT stock, report(), definer() FROM summary;

EXECUTE ask;
SET relata.system_time = :'t1';
EXECUTE ask;
SELECT name FROM ONLY stock ORDER BY 1;
SELECT name, units FROM stock s WHERE relata.as_of(s, '2021-01-01') ORDER BY 1;
SELECT name, units FROM stock s WHERE relata.as_of_current(s) ORDER BY 1;
BEGIN;
SELECT definer_cursor();
FETCH c;
COMMIT;

-- Writes are refused, even of no rows; plain tables are not affected.
UPDATE stock SET units = 0 WHERE false;
TRUNCATE stock;
SELECT FROM stock FOR UPDATE;
CREATE TABLE copied AS SELECT name, units FROM stock;
INSERT INTO copied VALUES ('plain', 0);
TABLE copied ORDER BY 1;

SET relata.system_time = :'t2';
EXECUTE ask;
RESET relata.system_time;
SELECT definer_at(:'t1');
SET relata.valid_time = '2021-01-01';
SHOW relata.valid_time;
EXECUTE ask;
SELECT name, units FROM stock s WHERE relata.as_of_system(s, :'t2') ORDER BY 1;
BEGIN;
SET LOCAL relata.system_time = :'t1';
EXECUTE ask;
COMMIT;
RESET relata.valid_time;
SET relata.valid_time = 'some day';

SELECT relata.configure('stock', reads => 'all');
EXECUTE ask;
SET relata.system_time = :'t2';
EXECUTE ask;
RESET relata.system_time;
SELECT relata.configure('stock', reads => 'some');
SELECT relata.configure('stock', retention => '7 years');
SELECT table_name, state, reads, skip_unchanged, retention, history FROM relata.tables;

-- A misspelt setting is an error, however it is made.
\set VERBOSITY sqlstate
SET relata.sytem_time = '2020-01-01';
SELECT set_config('relata.valid_tme', '2020-01-01', true);
SELECT set_config('RELATA.VALID_TME', '2020-01-01', true);
ALTER DATABASE contrib_regression SET relata.sorce = 'import';
CREATE FUNCTION misspelt() RETURNS int LANGUAGE sql SET relata.system_tme = '' RETURN 1;
