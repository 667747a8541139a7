-- The relation whose columns describe the versions of a source.
CREATE FUNCTION relata_internal.import_shape(source regclass) RETURNS regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce((SELECT history FROM relata.tables WHERE table_name = source), source)
$$;
COMMENT ON FUNCTION relata_internal.import_shape IS 'internal: called by relata.import()';

-- What a history relation or a companion calls relata's row id.
CREATE FUNCTION relata_internal.row_id_name(relation regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(min(attname::text), '_row_id')
    FROM pg_attribute WHERE attrelid = relation AND attname = '_relata_row_id'
$$;
COMMENT ON FUNCTION relata_internal.row_id_name IS 'internal: called by import and publish';

-- The names of a source's columns.  A relata table's row id means nothing to another table.
CREATE FUNCTION relata_internal.import_names(source regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(array_agg(attname::text ORDER BY attnum), '{}')
    FROM relata_internal.import_shape(source) shape JOIN pg_attribute ON attrelid = shape
    WHERE attnum > 0 AND NOT attisdropped
        AND (shape = source OR attname !~ '^_relata(_live|_[0-9]+|_valid_from|_valid_to)?$'
            AND attname <> relata_internal.row_id_name(shape))
$$;
COMMENT ON FUNCTION relata_internal.import_names IS 'internal: called by relata.import()';

-- What a history relation calls the two ends of 'valid' or 'system' time.
CREATE FUNCTION relata_internal.import_period(history regclass, axis text) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(coalesce(attname::text, name) ORDER BY name)
    FROM unnest(ARRAY[axis || '_from', axis || '_to']) AS name
    LEFT JOIN pg_attribute ON attrelid = history AND attname = '_relata_' || name
$$;
COMMENT ON FUNCTION relata_internal.import_period IS 'internal: called by relata.import()';

-- What import's queries call columns of the user's.  They need three names for their own.
CREATE FUNCTION relata_internal.import_aliases(names text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_replace(array_replace(array_replace(names, '_row_id', '_relata_own__row_id'),
        'system_from', '_relata_own_system_from'), 'system_to', '_relata_own_system_to')
$$;
COMMENT ON FUNCTION relata_internal.import_aliases IS 'internal: called by relata.import()';

-- SQL for the versions of a relation, with relata's times among its columns if it is a relata
-- table.  The successors of deleted rows are included only if "ended".
CREATE FUNCTION relata_internal.import_versions(source regclass, ended boolean) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN NOT EXISTS (SELECT FROM relata.tables WHERE table_name = source)
    THEN source::text ELSE
        format('(SELECT t.*%s FROM %s t WHERE relata.all_versions(t.*)%s)',
            (SELECT string_agg(format(', relata.%s(t.*) AS %s', reader, name), '')
                FROM unnest('{valid_from, valid_to, system_from, system_to}'::text[],
                    '{valid_from, valid_to}' || relata_internal.import_period(
                        relata_internal.import_shape(source), 'system'))
                    AS n (reader, name)
                WHERE NOT EXISTS (
                    SELECT FROM pg_attribute WHERE attrelid = source AND attname = name)),
            source, CASE WHEN NOT ended THEN ' AND relata.is_live(t.*)' END) END
$$;
COMMENT ON FUNCTION relata_internal.import_versions IS 'internal: called by relata.import()';

-- For each column of history: the source's column, if it has one, and SQL for its value in the
-- row "s", before the cast.  Refuses a source with a column that has no place.
CREATE FUNCTION relata_internal.import_columns(
    history regclass, source regclass, system_time timestamptz)
RETURNS TABLE (name text, given text, value text, type oid, typmod integer, needs_cast boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := relata_internal.import_names(source);
    system text[] := relata_internal.import_period(history, 'system');
    row_id text := relata_internal.row_id_name(history);
    -- A column that the table has of its own is not the source's system time.  A plain source
    -- may be a copy with row ids, which are assigned anew.
    free text[] := ARRAY(
        SELECT n FROM unnest(names) AS n
        WHERE n = ANY (system) OR (n = row_id AND relata_internal.import_shape(source) <> source)
            OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = history AND attname = n));
    period text[] := CASE
        WHEN free && '{system_from, _relata_system_from}' THEN ARRAY[
            (SELECT min(n COLLATE "C") FROM unnest(free) n WHERE n ~ '^(_relata_)?system_from$'),
            coalesce(
                (SELECT min(n COLLATE "C") FROM unnest(free) n WHERE n ~ '^(_relata_)?system_to$'),
                system[2])]
        WHEN 'system_time_start' = ANY (names) THEN '{system_time_start, system_time_end}'
        WHEN 'row_start' = ANY (names) THEN '{row_start, row_end}'
        WHEN 'sys_period' = ANY (names) THEN '{sys_period, sys_period}'
    END;
    stray text;
BEGIN
    IF period IS NULL AND system_time IS NULL THEN
        RAISE EXCEPTION 'source % has no system time', source USING ERRCODE = 'undefined_column',
            HINT = 'It needs system_from and system_to, system_time_start and system_time_end, '
                'row_start and row_end, or sys_period. '
                'Or give one for all rows with system_time =>.';
    ELSIF period IS NOT NULL AND system_time IS NOT NULL THEN
        RAISE EXCEPTION 'source % has a system time of its own, in column "%"', source, period[1]
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out system_time =>.';
    END IF;
    stray := (
        SELECT n FROM unnest(names) AS n
        WHERE n <> ALL (coalesce(period, '{}')) AND n = ANY (free)
        LIMIT 1);
    IF stray IS NOT NULL THEN
        RAISE EXCEPTION 'could not place column "%" of source %', stray, source
            USING ERRCODE = 'undefined_column', DETAIL = 'The table has no such column.',
            HINT = 'Import from a view that renames the column, or leaves it out.';
    END IF;

    RETURN QUERY
    SELECT h.attname::text, s.attname::text,
        CASE
            WHEN s.attname IS NULL AND h.attname = system[1]
                THEN relata_internal.import_time(system_time)
            WHEN s.attname IS NULL THEN 'NULL'
            -- An empty range has no bounds, but neither has it an open end.
            WHEN s.attname = 'sys_period' AND h.attname = ANY (system) THEN format(
                'CASE WHEN pg_catalog.isempty(%1$s) THEN ''epoch'' ELSE pg_catalog.%2$s(%1$s) END',
                's.sys_period::pg_catalog.tstzrange',
                CASE h.attname WHEN system[1] THEN 'lower' ELSE 'upper' END)
            -- A file loaded as text may have empty strings where it has no value.
            WHEN st.typcategory = 'S' AND ht.typcategory <> 'S'
                THEN format('nullif(pg_catalog.btrim(s.%I), '''')', s.attname)
            ELSE format('s.%I', s.attname)
        END,
        h.atttypid, h.atttypmod, (s.atttypid, s.atttypmod) <> (h.atttypid, h.atttypmod)
    FROM pg_attribute h
    JOIN pg_type ht ON ht.oid = h.atttypid
    LEFT JOIN pg_attribute s ON s.attrelid = relata_internal.import_shape(source)
        AND s.attname = ANY (names) AND s.attname = CASE h.attname
            WHEN system[1] THEN period[1] WHEN system[2] THEN period[2] ELSE h.attname END
    LEFT JOIN pg_type st ON st.oid = s.atttypid
    WHERE h.attrelid = history AND h.attnum > 0 AND NOT h.attisdropped
        AND h.attname <> row_id AND h.attname !~ '^_relata(_live|_[0-9]+)?$'
    ORDER BY h.attnum;
END
$$;
COMMENT ON FUNCTION relata_internal.import_columns IS 'internal: called by relata.import()';

-- Name the first value of the source that its column cannot take.  Only a source that has one is
-- read row by row.
CREATE FUNCTION relata_internal.import_check_casts(
    history regclass, source regclass, key text[], system_time timestamptz)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rows text := relata_internal.import_versions(source, false);
    col record;
    cell record;
    bad text;
    test text;
    found_fault boolean;
BEGIN
    FOR col IN
        SELECT *, format_type(type, typmod) AS type_name
        FROM relata_internal.import_columns(history, source, system_time) WHERE needs_cast
    LOOP
        -- A cast cuts a string short where an assignment refuses it.
        test := CASE WHEN col.type IN ('varchar'::regtype, 'bpchar'::regtype) AND col.typmod >= 0
            THEN format('length(rtrim(%s::text)) > %s', col.value, col.typmod - 4)
            ELSE format('num_nulls(%s::%s) < 0', col.value, col.type_name) END;
        BEGIN
            EXECUTE format('SELECT bool_or(%s) FROM %s s', test, rows) INTO found_fault;
        EXCEPTION WHEN data_exception THEN
            found_fault := true;
        END;
        CONTINUE WHEN found_fault IS NOT TRUE;
        bad := NULL;
        BEGIN
            FOR cell IN EXECUTE format('SELECT ROW(%s)::text AS key, s.%I AS value FROM %s s',
                relata_internal.import_list(key), col.given, rows)
            LOOP
                bad := format('Key (%s)=%s has %L in column "%s".',
                    relata_internal.import_list(key), cell.key, cell.value, col.given);
                EXECUTE format('SELECT %s FROM (SELECT $1 AS %I) s', test, col.given)
                    INTO found_fault USING cell.value;
                IF found_fault THEN
                    RAISE EXCEPTION 'value too long for type %', col.type_name
                        USING ERRCODE = 'string_data_right_truncation';
                END IF;
            END LOOP;
        EXCEPTION WHEN data_exception THEN
            IF bad IS NULL THEN
                RAISE;
            END IF;
            RAISE EXCEPTION '%', SQLERRM USING ERRCODE = SQLSTATE, DETAIL = bad, COLUMN = col.given,
                HINT = 'Correct the value, or import from a view that converts it.';
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.import_check_casts IS 'internal: called by relata.import()';

-- A SELECT of the source's versions, with the columns of history and no row id.  Casts leave
-- lengths to the INSERT, which refuses where they would cut.
--
-- Other systems mark an open end by a time: from 2038 on for system time, as MariaDB does, and the
-- last days of 9999 for valid time.
CREATE FUNCTION relata_internal.import_select(
    history regclass, source regclass, key text[], system_time timestamptz)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    valid text[] := relata_internal.import_period(history, 'valid');
    system text[] := relata_internal.import_period(history, 'system');
    never timestamptz := greatest('2038-01-01', now() + interval '1 year');
    query text;
    empty bigint;
BEGIN
    PERFORM relata_internal.import_check_casts(history, source, key, system_time);
    SELECT format('SELECT %s FROM %s s',
        string_agg(CASE name
            WHEN valid[1] THEN format('%s AS _relata_valid_from', cast_value)
            WHEN valid[2] THEN format('CASE WHEN %1$s < ''9999-12-29'' THEN %1$s END '
                'AS _relata_valid_to', cast_value)
            WHEN system[1] THEN format('%s AS system_from', cast_value)
            WHEN system[2] THEN format('CASE WHEN %1$s < %2$s THEN %1$s END AS system_to',
                cast_value, relata_internal.import_time(never))
            ELSE format('%s AS %I', cast_value, (relata_internal.import_aliases(ARRAY[name]))[1])
            END, ', '),
        relata_internal.import_versions(source, false))
    INTO query
    FROM relata_internal.import_columns(history, source, system_time),
        -- Times are checked as they will be stored.
        format('(%s)::%s', value, format_type(type, CASE
            WHEN type IN ('timestamp'::regtype, 'timestamptz'::regtype) THEN typmod ELSE -1 END))
            AS cast_value;

    EXECUTE format('SELECT count(*) FROM (%s) s WHERE system_from = system_to', query) INTO empty;
    IF empty > 0 THEN
        RAISE NOTICE 'skipping versions of % with an empty system period: %', source, empty;
    END IF;
    RETURN format('SELECT * FROM (%s) s WHERE (system_from = system_to) IS NOT TRUE', query);
END
$$;
COMMENT ON FUNCTION relata_internal.import_select IS 'internal: called by relata.import()';
