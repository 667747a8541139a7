CREATE FUNCTION relata.import(
    "table" regclass, source regclass, key text[] DEFAULT NULL, history regclass DEFAULT NULL,
    system_time timestamptz DEFAULT NULL, delete_missing boolean DEFAULT false)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_import' LANGUAGE c;
COMMENT ON FUNCTION relata.import IS 'load versions with their original times; returns how many';

CREATE FUNCTION relata_internal.import_row_id() RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_import_row_id' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.import_row_id IS 'internal: called by relata.import()';

CREATE FUNCTION relata_internal.import_version(
    valid_from timestamptz, valid_to timestamptz, system_from timestamptz, row_id bigint)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_import_version' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.import_version IS 'internal: called by relata.import()';

CREATE FUNCTION relata_internal.import_replace(
    row_id bigint, old_from timestamptz, old_to timestamptz,
    valid_from timestamptz, valid_to timestamptz, system_from timestamptz)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_import_replace' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.import_replace IS 'internal: called by relata.import()';

-- The columns of each primary key and unique constraint, the period's start aside.
CREATE FUNCTION relata_internal.import_keys(target regclass, start text)
RETURNS TABLE (is_primary boolean, is_timeline boolean, columns text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT k.contype = 'p', bool_or(a.attname = start),
        coalesce(array_agg(a.attname::text ORDER BY c.position)
            FILTER (WHERE a.attname <> start), '{}')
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

-- A literal for a time, which no setting makes ambiguous.
CREATE FUNCTION relata_internal.import_time(instant timestamptz) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%L::pg_catalog.timestamptz', to_json(instant) #>> '{}')
$$;
COMMENT ON FUNCTION relata_internal.import_time IS 'internal: called by relata.import()';

-- SQL for the versions as they will be once a later publication is added to earlier imports.  A
-- version that the table has already is there once, with its row id.  _relata_ends marks the live
-- ones that are to be closed, and system_to says when.
--
-- "compared" lists the values of a version.  If the rows of a key have periods of their own,
-- "timeline" lists that key.  "missing" is SQL for the end of rows that the source lacks.
CREATE FUNCTION relata_internal.import_append(
    versions text, identity text, compared text, timeline text, missing text)
RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        WITH paired AS (
            SELECT *, pg_catalog.lag(system_from) OVER w AS _relata_from,
                pg_catalog.lag(system_to) OVER w AS _relata_to,
                _row_id IS NULL AND pg_catalog.lag(_row_id) OVER w IS NOT NULL
                    AND pg_catalog.record_image_eq(ROW(%3$s), pg_catalog.lag(ROW(%3$s)) OVER w)
                    AS _relata_same
            FROM (%1$s) v
            WINDOW w AS (PARTITION BY %2$s ORDER BY system_from, _row_id)
        ), compared AS (
            SELECT *, _relata_same AND CASE
                    WHEN system_from = _relata_from THEN _relata_to IN (system_to, 'infinity')
                    ELSE _relata_to = 'infinity' AND system_to = 'infinity'
                END AS _relata_known
            FROM paired
        ), followed AS (
            SELECT *, CASE
                    WHEN pg_catalog.lead(_relata_known) OVER w
                        THEN pg_catalog.lead(system_to) OVER w
                    WHEN pg_catalog.lead(system_from) OVER w = system_from THEN 'infinity'
                    ELSE pg_catalog.lead(system_from) OVER w
                END AS _relata_until,
                pg_catalog.min(system_from) FILTER (WHERE _row_id IS NULL AND NOT _relata_known)
                    OVER (PARTITION BY %4$s) AS _relata_next
            FROM compared
            WINDOW w AS (PARTITION BY %2$s ORDER BY system_from, _row_id)
        ), ended AS (
            SELECT *, CASE WHEN _row_id IS NOT NULL AND system_to = 'infinity'
                THEN coalesce(_relata_until, %5$s, %6$s) END AS _relata_end
            FROM followed
        )
        SELECT *, (_relata_end < 'infinity') IS TRUE AS _relata_ends FROM ended
        $query$, versions, identity, compared, coalesce(timeline, identity),
        CASE WHEN timeline IS NULL THEN 'NULL' ELSE format($query$
            CASE WHEN _relata_next > system_from AND %1$s OPERATOR(pg_catalog.<@)
                pg_catalog.range_agg(%1$s)
                    FILTER (WHERE _row_id IS NULL AND system_from = _relata_next)
                    OVER (PARTITION BY %2$s)
            THEN _relata_next END
            $query$, 'pg_catalog.tstzrange(_relata_valid_from, _relata_valid_to)', timeline) END,
        missing)
$$;
COMMENT ON FUNCTION relata_internal.import_append IS 'internal: called by relata.import()';

-- The statement that stores the versions which "versions" gives with no row id, closes those that
-- it marks with _relata_ends, and counts the former.  It runs on the caller's search_path.
CREATE FUNCTION relata_internal.import_writes(
    target regclass, history regclass, versions text, identity text, others text[], given text[],
    replaces boolean)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    valid text[] := relata_internal.import_period(history, 'valid');
    own text[] := valid || relata_internal.import_period(history, 'system')
        || relata_internal.row_id_name(history);
    own_values CONSTANT text[] :=
        '{_relata_valid_from, _relata_valid_to, system_from, system_to, _relata_live}';
    has_columns boolean := EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = target AND attname = '_relata');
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
        WHERE a.attrelid = target AND a.attgenerated <> '' AND p.attname = ANY (valid));
    excluded text[] := (SELECT exclude_columns FROM relata.tables WHERE table_name = target);
    named text;
    closed text;
    inserted text;
    assigned text;
    fixed text; -- what no UPDATE can change must be the same
BEGIN
    SELECT string_agg(format('%I AS %I', value, name), ', ' ORDER BY position),
        string_agg(
            CASE WHEN name = ANY (excluded) THEN 'NULL'
                WHEN a.attgenerated <> '' AND (name <> ALL (given) OR name = ANY (of_period))
                THEN pg_get_expr(d.adbin, target) ELSE quote_ident(name) END,
            ', ' ORDER BY position),
        string_agg(quote_ident(name), ', ')
            FILTER (WHERE a.attgenerated = '' AND name = ANY (given || own)),
        string_agg(format('%1$I = r.%1$I', name), ', ') FILTER (
            WHERE a.attgenerated = '' AND a.attidentity <> 'a' AND name <> ALL (own[3:])
                AND name = ANY (given || array_remove(array_remove(valid,
                    '_relata_valid_from'), '_relata_valid_to'))),
        string_agg(format(' AND t.%1$I = r.%1$I', name), '')
            FILTER (WHERE a.attidentity = 'a' AND name = ANY (given))
    INTO named, closed, inserted, assigned, fixed
    FROM unnest(others || own, relata_internal.import_aliases(others) || own_values)
        WITH ORDINALITY AS n (name, value, position)
    LEFT JOIN pg_attribute a ON a.attrelid = target AND a.attname = name
    LEFT JOIN pg_attrdef d ON d.adrelid = target AND d.adnum = a.attnum;

    -- Row ids grow, so the least is the one that the table has already.
    RETURN format($query$
        WITH numbered AS MATERIALIZED (
            SELECT *, coalesce(_row_id, relata_internal.import_row_id()) AS _relata,
                _row_id IS NULL AND system_to = 'infinity' AS _relata_opens
            FROM (%1$s) v
        ), identified AS MATERIALIZED (
            SELECT *, pg_catalog.min(_relata) OVER w AS _relata_live,
                pg_catalog.bool_or(_relata_opens) OVER w AS _relata_goes_on,
                pg_catalog.max(_row_id) FILTER (WHERE _relata_ends) OVER w AS _relata_old,
                pg_catalog.max(system_from) FILTER (WHERE _relata_ends) OVER w AS _relata_from,
                pg_catalog.max(system_to) FILTER (WHERE _relata_ends) OVER w AS _relata_to
            FROM numbered WINDOW w AS (PARTITION BY %2$s)
        ), closed AS (
            INSERT INTO %3$s (%4$s, _relata_live)
            SELECT %5$s, true FROM (
                SELECT %6$s FROM identified WHERE _row_id IS NULL AND NOT _relata_opens
                ORDER BY system_to, _relata_valid_from) v
            RETURNING 1
        ), %7$s, live AS (
            INSERT INTO %8$s (%9$s) OVERRIDING SYSTEM VALUE
            SELECT %9$s FROM (
                SELECT %6$s%10$s FROM identified WHERE _relata_opens AND _relata_old IS NULL) v
            WHERE (SELECT pg_catalog.count(*) FROM changed) >= 0
            RETURNING 1
        )
        SELECT pg_catalog.count(*)
        FROM (TABLE closed UNION ALL TABLE changed UNION ALL TABLE live) v
        $query$, versions, identity, history, relata_internal.import_list(others || own), closed,
        named,
        CASE WHEN NOT replaces THEN 'changed AS (SELECT 1 WHERE false)' ELSE format($query$
            replaced AS MATERIALIZED (
                SELECT %2$s, _relata_opens, relata_internal.import_replace(_relata_old,
                    _relata_from, _relata_to, _relata_valid_from, _relata_valid_to, system_from)
                    AS _relata_old
                FROM identified
                WHERE CASE WHEN _relata_goes_on THEN _relata_opens ELSE _relata_ends END
            ), gone AS (
                DELETE FROM %1$s t USING replaced r
                WHERE relata.row_id(t.*) = r._relata_old AND NOT r._relata_opens RETURNING 1
            ), changed AS (%3$s)
            $query$, target, named, CASE WHEN assigned IS NULL
                THEN 'SELECT 1 FROM gone WHERE false' ELSE format($query$
                UPDATE %s t SET %s FROM replaced r
                WHERE relata.row_id(t.*) = r._relata_old AND r._relata_opens%s
                    AND (SELECT pg_catalog.count(*) FROM gone) >= 0
                RETURNING 1
                $query$, target, assigned, fixed) END) END,
        target, inserted,
        CASE WHEN NOT has_columns THEN ', relata_internal.import_version(_relata_valid_from, '
            '_relata_valid_to, system_from, _relata_live) AS _relata' END);
END
$$;
COMMENT ON FUNCTION relata_internal.import_writes IS 'internal: called by relata.import()';

-- Narrow "stored", SQL for a table's versions, to those on which a later publication can bear.
-- Of those that had ended before it begins, only a row's first does: it has the row id, and says
-- when the row was first known.  Other keys than the source's matter only if "all_keys".
CREATE FUNCTION relata_internal.import_concerned(
    history regclass, stored text, loaded text, key text[], all_keys boolean)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    since timestamptz;
BEGIN
    EXECUTE format('SELECT min(system_from) FROM (%s) s', loaded) INTO since;

    -- Only for these types is the operator sure to be the equality by which versions are grouped.
    IF NOT all_keys AND key <> '{}' AND cardinality(key) = (
        SELECT count(*) FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = history AND attname = ANY (key) AND typcategory <> 'A'
            AND typnamespace = 'pg_catalog'::regnamespace)
    THEN
        stored := format(
            'SELECT * FROM (%s) v '
            'WHERE (%2$s) OPERATOR(pg_catalog.=) ANY (SELECT %2$s FROM (%3$s) s)',
            stored, relata_internal.import_list(key), loaded);
    END IF;
    RETURN format($query$
        SELECT * FROM (%1$s) v WHERE system_to >= %2$s
        UNION ALL
        SELECT * FROM (%1$s) v WHERE (_row_id, system_from) IN (
            SELECT _row_id, pg_catalog.min(system_from) FROM (%1$s) v WHERE system_to < %2$s
            GROUP BY _row_id, _relata_valid_from)
        $query$, stored, relata_internal.import_time(coalesce(since, 'infinity')));
END
$$;
COMMENT ON FUNCTION relata_internal.import_concerned IS 'internal: called by relata.import()';

-- Check the source, together with the table's versions, and return the statement that loads it.
-- "recorded_from" is when relata's own record of the table begins, or NULL if all was imported.
--
-- In the queries here, a row of the source has no _row_id, and the valid period is in
-- _relata_valid_from and _relata_valid_to whatever the table calls it.
CREATE FUNCTION relata_internal.import_statement(
    target regclass, source regclass, key text[], source_history regclass,
    system_time timestamptz, delete_missing boolean, recorded_from timestamptz)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Not to_jsonb() of the view's row, which loses its keys if the caches are flushed meanwhile.
    entry jsonb := (
        SELECT jsonb_build_object('history', t.history, 'period', t.period,
            'exclude_columns', t.exclude_columns)
        FROM relata.tables t WHERE t.table_name = target);
    history regclass := entry ->> 'history';
    period text[] :=
        nullif(ARRAY[entry #>> '{period, 0}', entry #>> '{period, -1}'], '{NULL, NULL}');
    valid text[] := relata_internal.import_period(history, 'valid');
    start text := coalesce(period[1], valid[1]);
    given text[] := relata_internal.import_names(source);
    others text[] := ARRAY(
        SELECT name FROM unnest(relata_internal.import_names(target)) AS name
        WHERE name <> ALL (valid || relata_internal.import_period(history, 'system')));
    listed text := CASE WHEN others <> '{}'
        THEN relata_internal.import_list(relata_internal.import_aliases(others)) || ',' END;
    key_given boolean := key IS NOT NULL;
    by_start boolean := start = ANY (key);
    -- A start that is not given is rounded down to the precision of its column.
    step text := (
        SELECT format('%s microseconds', (10 ^ (6 - coalesce(nullif(atttypmod, -1), 6)))::int)
        FROM pg_attribute WHERE attrelid = history AND attname = valid[1]);
    clock regtype := (
        SELECT CASE WHEN atttypid IN ('date'::regtype, 'daterange'::regtype) THEN 'date'
            WHEN atttypid IN ('timestamp'::regtype, 'tsrange'::regtype) THEN 'timestamp' END
        FROM pg_attribute WHERE attrelid = history AND attname = period[1]);
    missing text;
    identity text;
    loaded text;
    stored text;
    versions text;
    replaces boolean;
    may_be_timeline boolean;
    timeline record;
BEGIN
    IF NOT key_given THEN
        SELECT k.columns, k.is_timeline INTO key, by_start
        FROM relata_internal.import_keys(target, start) k WHERE k.is_primary;
    END IF;
    IF key IS NULL OR (key = '{}' AND NOT by_start) THEN
        RAISE EXCEPTION 'cannot tell which versions of % belong to one row', target
            USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Give the table a primary key, or name the columns that identify a row with '
                'key =>.';
    END IF;
    key := array_remove(key, start);
    missing := (SELECT coalesce(min(name), 'NULL') FROM unnest(key) AS name
        WHERE name IS NULL OR name <> ALL (others) OR name <> ALL (given) HAVING count(*) > 0);
    IF missing IS NOT NULL THEN
        RAISE EXCEPTION 'key column "%" is not in both % and %', missing, target, source
            USING ERRCODE = 'undefined_column',
            HINT = 'Name the columns that identify a row with key =>.';
    END IF;
    IF entry -> 'exclude_columns' ?| key THEN
        RAISE EXCEPTION 'cannot tell the rows of % apart by an excluded column', target
            USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Name columns that history keeps with key =>.';
    END IF;

    loaded := relata_internal.import_select(history, source, key, system_time);
    IF source_history IS NOT NULL THEN
        loaded := loaded || ' UNION ALL '
            || relata_internal.import_select(history, source_history, key, NULL);
    END IF;
    key := relata_internal.import_aliases(key);
    IF period[1] = period[2] THEN
        PERFORM relata_internal.import_refuse('data_exception',
            'could not import versions that have an invalid key or period',
            relata_internal.import_list(key), 'A period includes its start, and not its end.',
            format($query$
                SELECT ROW(%2$s)::text, format('has %%s in column "%%s"', %3$I, %4$L) FROM (%1$s) s
                WHERE NOT (lower_inc(%3$I) OR lower_inf(%3$I)) OR upper_inc(%3$I)
                $query$, loaded, relata_internal.import_list(key),
                (relata_internal.import_aliases(period))[1], start));
    END IF;
    stored := format($query$
        SELECT %s relata.valid_from(t.*) AS _relata_valid_from,
            relata.valid_to(t.*) AS _relata_valid_to, relata.system_from(t.*) AS system_from,
            relata.system_to(t.*) AS system_to, relata.row_id(t.*) AS _row_id%%s
        FROM %s t WHERE relata.all_versions(t.*)
        $query$,
        (SELECT replace(string_agg(format('%I AS %I,', name, alias), ' '), '%', '%%')
            FROM unnest(others, relata_internal.import_aliases(others)) AS n (name, alias)),
        replace(target::text, '%', '%%'));

    -- What a row became in relata's own record, such as a row of another key, is left out.
    stored := CASE WHEN recorded_from IS NULL THEN format(stored, '') ELSE format($query$
        SELECT %s _relata_valid_from, _relata_valid_to, system_from, system_to, _row_id
        FROM (%s AND relata.system_from(t.*) <= %s) v WHERE _relata_first
        $query$, listed, format(stored, ', relata.is_imported(relata_internal.tag(t.*)) OR '
            'relata.system_from(t.*) = pg_catalog.min(relata.system_from(t.*)) '
            'OVER (PARTITION BY relata.row_id(t.*)) AS _relata_first'),
        relata_internal.import_time(recorded_from)) END;

    EXECUTE format('SELECT EXISTS (SELECT FROM (%s) s)', stored) INTO replaces;
    replaces := replaces AND recorded_from IS NULL;
    may_be_timeline := key_given AND NOT by_start AND start = ANY (given);
    IF replaces AND NOT may_be_timeline THEN
        stored := relata_internal.import_concerned(history, stored, loaded, key,
            delete_missing OR EXISTS (
                SELECT FROM relata_internal.import_keys(target, start) k
                WHERE k.is_timeline AND NOT k.columns @> key));
    END IF;

    versions := format($query$
        SELECT %s %s AS _relata_valid_from, %s AS _relata_valid_to, system_from,
            coalesce(system_to, 'infinity') AS system_to, _row_id
        FROM (SELECT %1$s _relata_valid_from, _relata_valid_to, system_from, system_to,
                NULL::pg_catalog.int8 AS _row_id
            FROM (%4$s) s UNION ALL %5$s) s
        $query$, listed,
        CASE WHEN period IS NOT NULL THEN format('relata_internal.period_bound(%I, false)',
                (relata_internal.import_aliases(period))[1])
            ELSE format('coalesce(_relata_valid_from, pg_catalog.date_bin(%L, '
                'pg_catalog.min(system_from) OVER (PARTITION BY %s), ''epoch''))',
                step, relata_internal.import_list(key)) END,
        CASE WHEN period IS NOT NULL THEN format('relata_internal.period_bound(%I, true)',
                (relata_internal.import_aliases(period))[2])
            ELSE 'coalesce(_relata_valid_to, ''infinity'')' END,
        loaded, stored);
    PERFORM relata_internal.import_check_versions(versions, key, by_start, coalesce(period, valid),
        clock);

    -- A key that has several valid periods at once names a timeline, whose rows are told apart by
    -- their start.
    IF may_be_timeline THEN
        by_start := relata_internal.import_is_timeline(versions, relata_internal.import_list(key));
    END IF;
    identity := relata_internal.import_list(
        CASE WHEN by_start THEN key || '{_relata_valid_from}' ELSE key END);

    IF replaces THEN
        versions := relata_internal.import_append(versions, identity,
            concat_ws(', ', '_relata_valid_to',
                CASE WHEN start = ANY (given) THEN '_relata_valid_from' END,
                (SELECT string_agg(
                        format('%I::%s', (relata_internal.import_aliases(ARRAY[attname]))[1],
                            format_type(atttypid, atttypmod)), ', ')
                    FROM pg_attribute
                    WHERE attrelid = history AND attname = ANY (others) AND attname = ANY (given)
                        AND NOT entry -> 'exclude_columns' ? attname)),
            CASE WHEN by_start THEN relata_internal.import_list(key) END,
            CASE WHEN NOT delete_missing THEN 'NULL'
                WHEN system_time IS NOT NULL THEN relata_internal.import_time(system_time)
                ELSE 'pg_catalog.max(greatest(system_from, nullif(system_to, ''infinity''))) '
                    'FILTER (WHERE _row_id IS NULL) OVER ()' END);
        IF NOT delete_missing THEN
            PERFORM relata_internal.import_check_news(versions, identity, start, clock);
        END IF;
        versions := format($query$
            SELECT %s _relata_valid_from, _relata_valid_to, system_from,
                coalesce(_relata_end, system_to) AS system_to, _row_id, _relata_ends
            FROM (%s) v WHERE NOT _relata_known
            $query$, listed, versions);
    ELSIF recorded_from IS NOT NULL THEN
        -- What the other system still has as current lasted until relata's first version.
        versions := format($query$
            SELECT %s _relata_valid_from, _relata_valid_to, system_from,
                CASE WHEN _row_id IS NULL AND system_to = 'infinity'
                        AND pg_catalog.lead(_row_id) OVER w IS NOT NULL
                    THEN pg_catalog.lead(system_from) OVER w ELSE system_to END AS system_to,
                _row_id, false AS _relata_ends
            FROM (%s) v WINDOW w AS (PARTITION BY %s ORDER BY system_from, _row_id)
            $query$, listed, versions, identity);
        PERFORM relata_internal.import_check_older(target, versions, identity, start, clock,
            recorded_from);
    ELSE
        versions := format('SELECT *, false AS _relata_ends FROM (%s) v', versions);
    END IF;

    PERFORM relata_internal.import_check_rows(versions, identity, start, clock);
    FOR timeline IN
        SELECT relata_internal.import_aliases(k.columns) AS columns
        FROM relata_internal.import_keys(target, start) k WHERE k.is_timeline
        UNION SELECT key WHERE by_start AND key_given
    LOOP
        PERFORM relata_internal.import_check_timeline(versions,
            relata_internal.import_list(timeline.columns), clock);
    END LOOP;
    RETURN relata_internal.import_writes(target, history, versions, identity, others, given,
        replaces);
END
$$;
COMMENT ON FUNCTION relata_internal.import_statement IS 'internal: called by relata.import()';
