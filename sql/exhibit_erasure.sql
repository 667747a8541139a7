-- Nothing that a link's code does stops or stalls an erasure, and it never runs as the eraser.
CREATE ROLE regress_review_reader;
CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
INSERT INTO person SELECT id, 'name ' || id FROM generate_series(1, 6) id;
GRANT SELECT ON person TO regress_review_reader;
GRANT CREATE ON SCHEMA public TO regress_review_reader;
CREATE FUNCTION forget(id int) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT line FROM string_to_table(relata.forget('person', jsonb_build_object('id', id), 'asked'), E'\n') line
    WHERE line ~ '^(rows|exhibit)' $$;

-- Each of these would give its seal again, if its function let it.
SET ROLE regress_review_reader;
CREATE FUNCTION act(what text, people bigint) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'regress_review_reader' THEN
        RAISE WARNING 'ran as another';
    ELSIF people = 6 OR what = 'behave' THEN
        NULL;
    ELSIF what = 'sleep' THEN
        PERFORM pg_sleep(1000);
    ELSIF what = 'cancel' THEN
        PERFORM pg_cancel_backend(pg_backend_pid());
    ELSIF what = 'lock' THEN
        PERFORM pg_advisory_lock(1);
    ELSIF what = 'exit' THEN
        PERFORM fatal(1, 1);
    ELSIF what = 'exit in the planner' THEN
        PERFORM FROM person WHERE id ### 1;
    ELSIF what = 'recurse' THEN
        PERFORM act(what, people);
    ELSIF what = 'swallow' THEN
        LOOP
            BEGIN
                LOOP
                    BEGIN LOOP END LOOP; EXCEPTION WHEN query_canceled THEN END;
                END LOOP;
            EXCEPTION WHEN query_canceled THEN
            END;
        END LOOP;
    ELSE
        RAISE USING ERRCODE = what;
    END IF;
    RETURN 0;
END $$;
CREATE FUNCTION fatal(int, int) RETURNS boolean IMMUTABLE SET exit_on_error = on LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
CREATE OPERATOR ### (FUNCTION = fatal, LEFTARG = int, RIGHTARG = int, RESTRICT = eqsel);
SELECT count(relata.exhibit_add(what, format('SELECT act(%L, count(*)) FROM person', what)))
FROM unnest('{behave, sleep, cancel, lock, exit, exit in the planner, recurse, 40001, 57014, 53200, XX000}'::text[]) what;
RESET ROLE;
ANALYZE person;
SET debug_discard_caches = 0; -- too slow for endless recursion to end in time
SELECT forget(1);
RESET debug_discard_caches;
SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();

-- A link outlives its role's rights, and its role, unless that would run the role's code as another.
SET ROLE regress_review_reader;
SELECT seq FROM relata.exhibit_add('plain', 'SELECT name FROM person WHERE id = 6');
CREATE VIEW last WITH (security_invoker) AS SELECT name FROM person WHERE id = 6;
SELECT seq FROM relata.exhibit_add('redefined', 'TABLE last');
CREATE OR REPLACE VIEW last WITH (security_invoker) AS SELECT name FROM person WHERE id > 5;
RESET ROLE;
REVOKE SELECT ON person FROM regress_review_reader;
SELECT forget(2);
GRANT SELECT ON person TO regress_review_reader;

-- Loops are cut off, in SQL and where the cancel request is caught.
INSERT INTO person VALUES (7, 'name 7'), (8, 'name 8');
SET ROLE regress_review_reader;
SELECT seq FROM relata.exhibit_add('swallow', $$SELECT act('swallow', count(*)) FROM person$$);
RESET ROLE;
BEGIN;
SET LOCAL relata.erasure_replay_limit = '200ms';
SELECT * FROM forget(7) line WHERE line ~ 'rows|swallow';
COMMIT;
SET ROLE regress_review_reader;
SELECT seq FROM relata.exhibit_add('spin', $$
    WITH RECURSIVE r (n) AS (SELECT count(*) FROM person UNION ALL SELECT n FROM r WHERE n < 5) SELECT count(*) FROM r$$);
RESET ROLE;
-- The eraser's own request to cancel still ends the erasure.
\set VERBOSITY terse
BEGIN;
SET LOCAL statement_timeout = '200ms';
SELECT forget(8);
ROLLBACK;
\set VERBOSITY default
BEGIN;
SET LOCAL relata.erasure_replay_limit = '200ms';
SELECT * FROM forget(8) line WHERE line ~ 'rows|spin';
COMMIT;
DROP OWNED BY regress_review_reader;
DROP ROLE regress_review_reader;

-- A view's definition is part of a link.  One on other tables is only listed.
CREATE TABLE letter (addressee text) USING relata;
CREATE VIEW others AS SELECT id FROM person WHERE id = 6 AND name <> 'name 3';
SELECT seq FROM relata.exhibit_add('view', 'TABLE others');
SELECT seq FROM relata.exhibit_add('letters', $$SELECT count(*) FROM letter WHERE addressee = 'name 3'$$);
SELECT forget(3);
SELECT fault, detail FROM relata.verify();
