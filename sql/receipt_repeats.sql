-- A repeated id returns its receipt only if it asks for the same work.
CREATE SCHEMA east;
CREATE SCHEMA west;
CREATE TABLE east.entry (n serial, amount numeric, day date, at timestamptz, tenant text) USING relata;
CREATE TABLE west.entry (LIKE east.entry INCLUDING DEFAULTS) USING relata;
CREATE FUNCTION attempt(id text, statement text, setting text DEFAULT 'work_mem', value text DEFAULT '1MB')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM set_config(setting, value, true);
    RETURN 'matched ' || (relata.apply(id, statement)).matched;
EXCEPTION WHEN unique_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN 'refused: ' || left(detail, 40);
END $$;
CREATE TABLE work (id text, statement text);
INSERT INTO work VALUES
    ('plain', 'INSERT INTO entry (amount, at) VALUES (1, now())'),
    ('qualified', 'INSERT INTO east.entry (amount) VALUES (2)'),
    ('date', $$INSERT INTO entry (day) VALUES ('01/02/2024')$$),
    ('local time', $$INSERT INTO entry (at) VALUES ('2024-06-01 12:00')$$),
    ('with zone', $$INSERT INTO entry (at) VALUES ('2024-06-01 12:00+00')$$),
    ('clock', $$INSERT INTO entry (at) VALUES ('now')$$),
    ('cast', $$UPDATE entry SET day = at WHERE false$$),
    ('tenant', $$INSERT INTO entry (tenant) VALUES (current_setting('app.tenant'))$$),
    ('merge', 'MERGE INTO entry USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT (amount) VALUES (3)');
SET search_path = east, public;
SET app.tenant = 'acme';
\pset format unaligned
SELECT id, attempt(id, statement) FROM work;
SELECT id, attempt(id, statement) FROM work;
SELECT id, attempt(id, statement, 'search_path', 'west, public') FROM work;
DELETE FROM work WHERE id = 'clock';
SELECT id, attempt(id, statement, 'search_path', 'public, east') FROM work;
SELECT id, attempt(id, statement, 'DateStyle', 'ISO, DMY') FROM work;
SELECT id, attempt(id, statement, 'TimeZone', 'Asia/Tokyo') FROM work;
SELECT id, attempt(id, statement, 'app.tenant', 'other') FROM work;
SELECT id, attempt(id, statement, 'app.request', '17') FROM work;
SELECT (SELECT count(*) FROM east.entry) AS east, (SELECT count(*) FROM west.entry) AS west;

-- A setting that only a default reads.
ALTER TABLE entry ALTER tenant SET DEFAULT current_setting('app.tenant');
SELECT attempt('default', 'INSERT INTO entry (amount) VALUES (4)');
SELECT attempt('default', 'INSERT INTO entry (amount) VALUES (4)', 'app.tenant', 'other');

-- Settings that only a view or a function reads.
CREATE VIEW public.days AS SELECT at::date AS day FROM east.entry;
CREATE FUNCTION public.entries() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM entry';
SELECT attempt('view', 'INSERT INTO entry (day) SELECT max(day) FROM days');
SELECT attempt('view', 'INSERT INTO entry (day) SELECT max(day) FROM days', 'TimeZone', 'Asia/Tokyo');
SELECT attempt('function', 'INSERT INTO east.entry (amount) VALUES (entries())');
SELECT attempt('function', 'INSERT INTO east.entry (amount) VALUES (entries())', 'search_path', 'west, public');

-- The dialect.
\set portion 'UPDATE entry FOR PORTION OF VALID_TIME FROM ''2100-01-01'' TO ''2101-01-01'' SET amount = 0 WHERE amount = 1'
SELECT attempt('portion', :'portion');
SELECT attempt('portion', :'portion', 'app.request', '18');

-- The types of parameters.
\set VERBOSITY terse
SELECT matched FROM relata.apply('half', 'INSERT INTO entry (amount) VALUES ($1 / 2)', 5);
SELECT matched FROM relata.apply('half', 'INSERT INTO entry (amount) VALUES ($1 / 2)', 5::numeric);

-- Another role, even one that may see the receipt.
CREATE ROLE regress_repeat_clerk SUPERUSER;
SELECT attempt(id, statement, 'role', 'regress_repeat_clerk') FROM work WHERE id = 'plain';
SELECT attempt('own', 'DELETE FROM entry WHERE false', 'role', 'regress_repeat_clerk');
ALTER ROLE regress_repeat_clerk RENAME TO regress_repeat_renamed;
SELECT attempt('own', 'DELETE FROM entry WHERE false', 'role', 'regress_repeat_renamed');
DROP ROLE regress_repeat_renamed;

-- A new table earlier on the same path.
SET search_path = public, west;
SELECT attempt('shadow', 'INSERT INTO entry (amount) VALUES (5)');
CREATE TABLE public.entry (amount numeric) USING relata;
SELECT attempt('shadow', 'INSERT INTO entry (amount) VALUES (5)');
ALTER TABLE west.entry RENAME TO old_entry;
SELECT attempt('shadow', 'INSERT INTO entry (amount) VALUES (5)');
DROP TABLE public.entry;
ALTER TABLE west.old_entry RENAME TO entry;

-- A digest of format 1 knows the text alone, and its receipt the role and the table.
SET search_path = east, public;
UPDATE relata.receipt_log SET digest = substr(digest, 2, 32) WHERE operation_id = 'plain';
SELECT attempt(id, statement, 'TimeZone', 'Asia/Tokyo') FROM work WHERE id = 'plain';
SELECT attempt(id, statement, 'search_path', 'west, public') FROM work WHERE id = 'plain';
SELECT attempt('plain', 'DELETE FROM entry');

-- A retry needs no table.
SET client_min_messages = warning;
DROP SCHEMA west, east CASCADE;
SELECT id, attempt(id, statement) FROM work;
SELECT attempt(id, statement, 'search_path', 'public') FROM work WHERE id = 'date';
