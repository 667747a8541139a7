-- A read in a subtransaction that is rolled back does not write the same history over and over.
-- Each of these tables ends with 40 closed versions, and has had at most twice as many inserted.
SELECT format('CREATE TABLE %I (id int PRIMARY KEY, n int) USING relata', name),
    format('INSERT INTO %I SELECT i, 0 FROM generate_series(1, 40) i', name)
FROM unnest('{in_turn, by_cursor, by_savepoint}'::text[]) name \gexec
CREATE FUNCTION history_of(name text, OUT closed bigint, OUT written_twice_at_most boolean)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) FROM %I WHERE system_to < %L', name, 'infinity') INTO closed;
    written_twice_at_most := pg_stat_get_xact_tuples_inserted(
        format('relata_history.%s_history', name)::regclass) <= 2 * closed;
END $$;

-- Writes and failing reads take turns.
BEGIN;
DO $$
DECLARE
    found_n int;
BEGIN
    FOR i IN 1 .. 40 LOOP
        UPDATE in_turn SET n = i WHERE id = i;
        BEGIN
            SELECT n INTO STRICT found_n FROM in_turn WHERE id = i;
        EXCEPTION WHEN too_many_rows THEN
            NULL;
        END;
    END LOOP;
END $$;
SELECT * FROM history_of('in_turn');
COMMIT;

-- Only a fetch comes between them.
BEGIN;
DO $$
DECLARE
    numbers CURSOR FOR SELECT generate_series(1, 10);
    found_n int;
BEGIN
    UPDATE by_cursor SET n = 1;
    FOR number IN numbers LOOP
        BEGIN
            SELECT n INTO STRICT found_n FROM by_cursor WHERE id = 0;
        EXCEPTION WHEN no_data_found THEN
            NULL;
        END;
    END LOOP;
END $$;
SELECT * FROM history_of('by_cursor');
COMMIT;

-- Only the savepoints do.
BEGIN;
UPDATE by_savepoint SET n = 1;
SAVEPOINT s; SELECT count(*) FROM by_savepoint; ROLLBACK TO s; RELEASE s;
SAVEPOINT s; SELECT count(*) FROM by_savepoint; ROLLBACK TO s; RELEASE s;
SAVEPOINT s; SELECT count(*) FROM by_savepoint; ROLLBACK TO s; RELEASE s;
SELECT * FROM history_of('by_savepoint');
COMMIT;
SELECT count(*) AS faults FROM relata.verify();
