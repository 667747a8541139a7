-- A table that cannot be filled must not keep the others from the update.
DO $$
DECLARE
    target regclass;
BEGIN
    FOR target IN
        SELECT t.relation
        FROM (SELECT table_name, history FROM relata.tables
              UNION ALL SELECT history, history FROM relata.retired_tables) t (relation, history)
        JOIN pg_catalog.pg_seclabel l
            ON l.objoid = t.history AND l.classoid = 'pg_catalog.pg_class'::regclass
        WHERE CASE WHEN l.provider = 'relata' THEN l.label::jsonb @? '$.columns[*].existing' END
        ORDER BY 1
    LOOP
        BEGIN
            PERFORM relata.fill_defaults(target);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'could not fill the past of the added columns of %', target
                USING DETAIL = SQLERRM, HINT = 'Mend that, and call relata.fill_defaults().';
        END;
    END LOOP;
END
$$;
