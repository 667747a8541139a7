-- A SECURITY DEFINER function follows no caller's time, and its own ends with the call.
CREATE TABLE price (cents int) USING relata;
INSERT INTO price VALUES (1);
SELECT relata.wait_stable() AS t1 \gset
UPDATE price SET cents = 2;
SELECT relata.wait_stable() AS t2 \gset
UPDATE price SET cents = 3;
CREATE FUNCTION seen() RETURNS int LANGUAGE sql AS 'SELECT max(cents) FROM price';
CREATE FUNCTION checked() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT seen()';
CREATE FUNCTION report(at text, is_local boolean) RETURNS int[] LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    PERFORM set_config('relata.system_time', at, is_local);
    RETURN ARRAY[seen(), checked(), seen()];
END $$;
CREATE FUNCTION nested(outer_at text, inner_at text) RETURNS int[] LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    PERFORM set_config('relata.system_time', outer_at, true);
    RETURN report(inner_at, true) || seen();
END $$;
CREATE FUNCTION with_clause() RETURNS int[] LANGUAGE sql SECURITY DEFINER
SET relata.system_time = :'t1' AS 'SELECT ARRAY[seen(), checked()]';
CREATE FUNCTION resets() RETURNS void LANGUAGE sql SECURITY DEFINER AS 'RESET relata.system_time';

BEGIN;
SELECT report(:'t1', true), checked(), seen(), current_setting('relata.system_time') AS setting;
SELECT nested(:'t2', :'t1'), with_clause(), checked(), seen();
COMMIT;
SELECT report(:'t1', false);
SELECT checked(), seen();

-- The caller's own settings come back, each for as long as it was made.
SET relata.system_time = :'t2';
SELECT report(:'t1', false), with_clause(), resets(), checked(), seen();
BEGIN;
SET LOCAL relata.system_time = :'t1';
SELECT report('', false), resets(), seen();
COMMIT;
SELECT seen();

-- Nor does a job's time reach a function of the job's own role.
RESET relata.system_time;
SELECT relata.submit_job('SELECT seen(), checked()', system_time => :'t1') AS job \gset
SELECT relata.wait_job(:job);
SELECT * FROM relata.job_result(:job);

-- A trigger decides too.  No setting moves it, whoever made that, but it may choose a time itself.
CREATE TABLE gate (how text, at timestamptz);
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.how = 'unaware' THEN
        RAISE NOTICE 'sees %', seen();
    ELSIF NEW.how = 'by predicate' THEN
        RAISE NOTICE 'sees %', (SELECT s.cents FROM (SELECT seen() AS cents) s WHERE relata.as_of_system(s, NEW.at));
    ELSIF NEW.how = 'by definer' THEN
        RAISE NOTICE 'sees %', report(NEW.at::text, true);
    ELSIF NEW.how = 'by exhibit' THEN
        RAISE NOTICE 'is %', (SELECT status FROM relata.explain_replay('prices'));
    ELSIF NEW.how = 'leaves a setting' THEN
        PERFORM set_config('relata.system_time', NEW.at::text, false);
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard BEFORE INSERT ON gate FOR EACH ROW EXECUTE FUNCTION guard();
SELECT seq FROM relata.exhibit_add('prices', 'SELECT cents FROM price');
\set SHOW_CONTEXT never
INSERT INTO gate VALUES ('unaware');
SET relata.system_time = :'t1';
INSERT INTO gate VALUES ('unaware');
INSERT INTO gate SELECT 'reads nothing' FROM price RETURNING seen();
INSERT INTO gate VALUES ('by predicate', :'t2'), ('by definer', :'t2'), ('by exhibit', NULL);
RESET relata.system_time;
INSERT INTO gate VALUES ('leaves a setting', :'t1'), ('unaware', NULL);
