CREATE FUNCTION relata.import(
    "table" regclass, source regclass, key text[] DEFAULT NULL, history regclass DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_import' LANGUAGE c;
COMMENT ON FUNCTION relata.import IS 'load versions with their original times; returns how many';

CREATE FUNCTION relata_internal.import_row_id() RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_import_row_id' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.import_row_id IS 'internal: called by relata.import()';

CREATE FUNCTION relata_internal.import_version(
    valid_from timestamptz, valid_to timestamptz, system_from timestamptz, row_id bigint)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_import_version' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.import_version IS 'internal: called by relata.import()';

-- SQL for the versions of a relation, with relata's times and row id among its columns if it is a
-- relata table.  The successors of deleted rows are included only if "ended".
CREATE FUNCTION relata_internal.import_versions(source regclass, ended boolean) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN source NOT IN (SELECT table_name FROM relata.tables) THEN source::text ELSE
        format('(SELECT t.*%s FROM %s t WHERE relata.all_versions(t.*)%s)',
            (SELECT string_agg(format(', relata.%s(t.*) AS %s', ltrim(name, '_'), name), '')
                FROM unnest('{valid_from, valid_to, system_from, system_to, _row_id}'::text[]) name
                WHERE NOT EXISTS (
                    SELECT FROM pg_attribute WHERE attrelid = source AND attname = name)),
            source, CASE WHEN NOT ended THEN ' AND relata.is_live(t.*)' END) END
$$;
COMMENT ON FUNCTION relata_internal.import_versions IS 'internal: called by relata.import()';

-- The relation whose columns describe those versions.
CREATE FUNCTION relata_internal.import_shape(source regclass) RETURNS regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce((SELECT history FROM relata.tables WHERE table_name = source), source)
$$;
COMMENT ON FUNCTION relata_internal.import_shape IS 'internal: called by relata.import()';

-- A SELECT that gives the source the columns of a history relation, with no
-- row id.  Casts leave lengths to the INSERT, which refuses where they would cut.
CREATE FUNCTION relata_internal.import_select(history regclass, source regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape regclass := relata_internal.import_shape(source);
    names text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = shape AND attnum > 0 AND NOT attisdropped
            AND (shape = source OR attname !~ '^_relata(_live|_[0-9]+)?$')
        ORDER BY attnum);
    period text[];
    ignored text[];
BEGIN
    period := CASE
        WHEN 'system_from' = ANY (names) THEN '{system_from, system_to}'
        WHEN 'system_time_start' = ANY (names) THEN '{system_time_start, system_time_end}'
        WHEN 'sys_period' = ANY (names) THEN '{sys_period, sys_period}'
    END;
    IF period IS NULL THEN
        RAISE EXCEPTION 'source % has no system time', source USING ERRCODE = 'undefined_column',
            HINT = 'It needs system_from and system_to, system_time_start and system_time_end, '
                'or sys_period.';
    END IF;
    ignored := ARRAY(
        SELECT name FROM unnest(names) AS name
        WHERE name <> ALL (period) AND NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = history AND attname = name));
    IF ignored <> '{}' THEN
        RAISE NOTICE 'ignoring columns of % that the table does not have: %', source,
            array_to_string(ignored, ', ');
    END IF;

    RETURN (
        SELECT format('SELECT %s FROM %s s',
            string_agg(format('%s::%s AS %I',
                CASE
                    WHEN s.attname IS NULL THEN 'NULL'
                    WHEN s.attname = 'sys_period' AND h.attname = 'system_from'
                        THEN 'lower(s.sys_period::tstzrange)'
                    WHEN s.attname = 'sys_period' AND h.attname = 'system_to'
                        THEN 'upper(s.sys_period::tstzrange)'
                    -- A file loaded as text may have empty strings where it has no value.
                    WHEN st.typcategory = 'S' AND ht.typcategory <> 'S'
                        THEN format('nullif(btrim(s.%I), '''')', s.attname)
                    ELSE format('s.%I', s.attname)
                END,
                -- The period is checked as it will be stored.
                format_type(h.atttypid,
                    CASE WHEN h.attname IN ('valid_from', 'valid_to') THEN h.atttypmod ELSE -1 END),
                h.attname), ', ' ORDER BY h.attnum),
            relata_internal.import_versions(source, false))
        FROM pg_attribute h
        JOIN pg_type ht ON ht.oid = h.atttypid
        LEFT JOIN pg_attribute s ON s.attrelid = shape AND s.attnum > 0
            AND s.attname = CASE h.attname
                WHEN 'system_from' THEN period[1] WHEN 'system_to' THEN period[2]
                WHEN '_row_id' THEN NULL ELSE h.attname END
        LEFT JOIN pg_type st ON st.oid = s.atttypid
        WHERE h.attrelid = history AND h.attnum > 0 AND NOT h.attisdropped
            AND h.attname !~ '^_relata(_live|_[0-9]+)?$');
END
$$;
COMMENT ON FUNCTION relata_internal.import_select IS 'internal: called by relata.import()';

-- Raise an error if a query, which returns a key and what is wrong with it, returns a row.
CREATE FUNCTION relata_internal.import_refuse(code text, key text, query text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value text;
    fault text;
BEGIN
    EXECUTE query || ' LIMIT 1' INTO value, fault;
    IF fault IS NOT NULL THEN
        RAISE EXCEPTION 'could not import versions that %',
            CASE code WHEN 'exclusion_violation' THEN 'overlap'
                ELSE 'have an invalid key or period' END
            USING ERRCODE = code, DETAIL = format('Key (%s)=%s %s.', key, value, fault),
                HINT = 'Nothing was imported. Correct the source, '
                    'or name the columns that identify a row with key =>.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.import_refuse IS 'internal: called by relata.import()';

-- No two versions of a key may overlap on both axes.  Only periods that chain
-- into one stretch of valid time can, so only those are compared in pairs.
CREATE FUNCTION relata_internal.import_check_timeline(versions text, key text) RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata_internal.import_refuse('exclusion_violation', key, format($query$
        WITH marked AS (
            SELECT dense_rank() OVER (ORDER BY %2$s) AS number, ROW(%2$s)::text AS value,
                valid_from, valid_to, system_from, system_to,
                valid_from >= max(valid_to) OVER (
                    PARTITION BY %2$s ORDER BY valid_from
                    GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS starts
            FROM (%1$s) v
            WHERE num_nulls(%2$s) = 0
        ), stretched AS (
            SELECT *, count(*) FILTER (WHERE starts)
                OVER (PARTITION BY number ORDER BY valid_from) AS stretch
            FROM marked
        ), crowded AS (
            SELECT *, min(valid_from) OVER w < max(valid_from) OVER w AS mixed,
                lag(system_to) OVER (PARTITION BY number, valid_from ORDER BY system_from)
                    > system_from AS repeated
            FROM stretched
            WINDOW w AS (PARTITION BY number, stretch)
        )
        SELECT value, format('is valid twice at %%s, as known at %%s', valid_from, system_from)
        FROM crowded WHERE repeated
        UNION ALL
        SELECT a.value, format('is valid twice at %%s, as known at %%s',
            b.valid_from, greatest(a.system_from, b.system_from))
        FROM crowded a JOIN crowded b USING (number, stretch)
        WHERE a.mixed AND b.mixed AND a.valid_from < b.valid_from AND b.valid_from < a.valid_to
            AND a.system_from < b.system_to AND b.system_from < a.system_to
    $query$, versions, key))
$$;
COMMENT ON FUNCTION relata_internal.import_check_timeline IS 'internal: called by relata.import()';

-- The quoted columns of each primary key and unique constraint, valid_from aside.
CREATE FUNCTION relata_internal.import_keys(target regclass)
RETURNS TABLE (is_primary boolean, is_timeline boolean, columns text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT k.contype = 'p', bool_or(a.attname = 'valid_from'),
        coalesce(array_agg(a.attname::text ORDER BY c.position)
            FILTER (WHERE a.attname <> 'valid_from'), '{}')
    FROM pg_constraint k
    CROSS JOIN unnest(k.conkey) WITH ORDINALITY AS c (attnum, position)
    JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = c.attnum
    WHERE k.conrelid = target AND k.contype IN ('p', 'u')
    GROUP BY k.oid, k.contype
$$;
COMMENT ON FUNCTION relata_internal.import_keys IS 'internal: called by relata.import()';

CREATE FUNCTION relata_internal.import_list(names text[]) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(string_agg(quote_ident(name), ', ' ORDER BY position), 'true')
    FROM unnest(names) WITH ORDINALITY AS n (name, position)
$$;
COMMENT ON FUNCTION relata_internal.import_list IS 'internal: called by relata.import()';

-- Check the source, together with what earlier imports loaded, and return the
-- statement that loads it.
CREATE FUNCTION relata_internal.import_statement(
    target regclass, source regclass, key text[], source_history regclass)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history regclass := (SELECT t.history FROM relata.tables t WHERE t.table_name = target);
    columns text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = history AND attnum > 0 AND NOT attisdropped
            AND attname !~ '^_relata(_live|_[0-9]+)?$' ORDER BY attnum);
    times CONSTANT text[] := '{valid_from, valid_to, system_from, system_to}';
    given text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = relata_internal.import_shape(source) AND attnum > 0);
    has_columns boolean := EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = target AND attname = '_row_id');
    key_given boolean := key IS NOT NULL;
    others text[] := ARRAY(
        SELECT name FROM unnest(columns) AS name WHERE name <> ALL (times || '{_row_id}'));
    by_valid_from boolean := 'valid_from' = ANY (key);
    -- A start that is not given is rounded down to the precision of its column.
    step text := (
        SELECT format('%s microseconds', (10 ^ (6 - coalesce(nullif(atttypmod, -1), 6)))::int)
        FROM pg_attribute WHERE attrelid = history AND attname = 'valid_from');
    -- What is generated from the period is computed anew, as the source's may be of a NULL.
    of_period text[] := ARRAY(
        SELECT a.attname
        FROM pg_attribute a
        JOIN pg_attrdef d ON d.adrelid = target AND d.adnum = a.attnum
        JOIN pg_depend u ON u.refclassid = 'pg_class'::regclass AND u.refobjid = target
            AND u.deptype = 'n'
            AND (u.classid, u.objid, u.objsubid)
                IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, target, a.attnum))
        JOIN pg_attribute p ON p.attrelid = target AND p.attnum = u.refobjsubid
        WHERE a.attrelid = target AND a.attgenerated <> ''
            AND p.attname IN ('valid_from', 'valid_to'));
    written text := relata_internal.import_list(ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = target AND attgenerated = ''
            AND (attname = ANY (times) OR (attname = ANY (others) AND attname = ANY (given)))));
    missing text;
    identity text;
    versions text;
    overlapping text;
    simultaneous boolean := false;
    timeline record;
BEGIN
    IF NOT key_given THEN
        SELECT k.columns, k.is_timeline INTO key, by_valid_from
        FROM relata_internal.import_keys(target) k WHERE k.is_primary;
    END IF;
    IF key IS NULL OR (key = '{}' AND NOT by_valid_from) THEN
        RAISE EXCEPTION 'cannot tell which versions of % belong to one row', target
            USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Give the table a primary key, or name the columns that identify a row with '
                'key =>.';
    END IF;
    key := array_remove(key, 'valid_from');
    missing := (SELECT coalesce(min(name), 'NULL') FROM unnest(key) AS name
        WHERE name IS NULL OR name <> ALL (others) OR name <> ALL (given) HAVING count(*) > 0);
    IF missing IS NOT NULL THEN
        RAISE EXCEPTION 'key column "%" is not in both % and %', missing, target, source
            USING ERRCODE = 'undefined_column',
            HINT = 'Name the columns that identify a row with key =>.';
    END IF;

    versions := format($query$
        SELECT %s
            coalesce(valid_from, date_bin(%L, min(system_from) OVER (PARTITION BY %s), 'epoch'))
                AS valid_from,
            coalesce(valid_to, 'infinity') AS valid_to, system_from,
            coalesce(system_to, 'infinity') AS system_to, _row_id
        FROM (%s %s UNION ALL SELECT %s FROM %s t) s
        $query$, CASE WHEN others <> '{}' THEN relata_internal.import_list(others) || ',' END,
        step, relata_internal.import_list(key),
        relata_internal.import_select(history, source),
        CASE WHEN source_history IS NOT NULL
            THEN 'UNION ALL ' || relata_internal.import_select(history, source_history) END,
        relata_internal.import_list(columns), relata_internal.import_versions(target, true));
    identity := relata_internal.import_list(
        CASE WHEN by_valid_from THEN key || '{valid_from}' ELSE key END);

    PERFORM relata_internal.import_refuse('data_exception', identity, format($query$
        SELECT * FROM (
            SELECT ROW(%2$s)::text, CASE
                WHEN num_nulls(%2$s) > 0 AND system_from IS NOT NULL THEN 'is not complete'
                WHEN system_from IS NULL THEN 'has a version with no system time'
                WHEN system_from >= system_to
                    THEN format('has the system period [%%s, %%s)', system_from, system_to)
                WHEN valid_from >= valid_to
                    THEN format('has the valid period [%%s, %%s)', valid_from, valid_to)
                WHEN greatest(system_from, nullif(system_to, 'infinity')) > clock_timestamp()
                    THEN 'has a system time in the future'
            END AS fault
            FROM (%1$s) v
        ) checked WHERE fault IS NOT NULL
        $query$, versions, identity));

    overlapping := $query$
        SELECT value, format('has two versions at system time %%s', system_from)
        FROM (
            SELECT ROW(%2$s)::text AS value, system_from,
                lag(system_to) OVER (PARTITION BY %2$s ORDER BY system_from) AS before
            FROM (%1$s) v) o
        WHERE before > system_from
        $query$;

    -- A key that has several valid periods at once names a timeline, whose rows are told apart by
    -- their start.
    IF key_given AND NOT by_valid_from AND 'valid_from' = ANY (given) THEN
        EXECUTE format('SELECT EXISTS (%s)', format(overlapping, versions, identity))
            INTO simultaneous;
    END IF;
    IF simultaneous THEN
        PERFORM relata_internal.import_check_timeline(versions, identity);
        identity := identity || ', valid_from';
    END IF;
    PERFORM relata_internal.import_refuse('exclusion_violation', identity,
        format(overlapping, versions, identity));
    FOR timeline IN SELECT * FROM relata_internal.import_keys(target) k WHERE k.is_timeline LOOP
        PERFORM relata_internal.import_check_timeline(versions,
            relata_internal.import_list(timeline.columns));
    END LOOP;

    -- Row ids grow, so the least is the one that an earlier import gave.
    RETURN format($query$
        WITH numbered AS MATERIALIZED (
            SELECT *, coalesce(_row_id, relata_internal.import_row_id()) AS _relata FROM (%1$s) v
        ), identified AS MATERIALIZED (
            SELECT *, pg_catalog.min(_relata) OVER (PARTITION BY %2$s) AS _relata_live FROM numbered
        ), closed AS (
            INSERT INTO %3$s (%4$s, _row_id, _relata_live)
            SELECT %5$s, _relata_live, true FROM identified
            WHERE _row_id IS NULL AND system_to OPERATOR(pg_catalog.<) 'infinity'
            ORDER BY system_to, valid_from
            RETURNING 1
        ), live AS (
            INSERT INTO %6$s (%7$s) OVERRIDING SYSTEM VALUE
            SELECT %7$s FROM (
                SELECT %8$s, %9$s AS _row_id FROM identified
                WHERE _row_id IS NULL AND system_to OPERATOR(pg_catalog.=) 'infinity') v
            RETURNING 1
        )
        SELECT pg_catalog.count(*) FROM (TABLE closed UNION ALL TABLE live) loaded
        $query$, versions, identity, history, relata_internal.import_list(others || times),
        (SELECT string_agg(
                CASE WHEN a.attgenerated <> '' AND (name <> ALL (given) OR name = ANY (of_period))
                    THEN pg_get_expr(d.adbin, target)
                    ELSE quote_ident(name) END,
                ', ' ORDER BY position)
            FROM unnest(others || times) WITH ORDINALITY AS n (name, position)
            LEFT JOIN pg_attribute a ON a.attrelid = target AND a.attname = name
            LEFT JOIN pg_attrdef d ON d.adrelid = target AND d.adnum = a.attnum),
        target, written || CASE WHEN has_columns THEN ', _row_id' ELSE '' END, written,
        CASE WHEN has_columns THEN '_relata_live' ELSE
            'relata_internal.import_version(valid_from, valid_to, system_from, _relata_live)' END);
END
$$;
COMMENT ON FUNCTION relata_internal.import_statement IS 'internal: called by relata.import()';
