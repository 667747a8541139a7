-- SQL that shows the valid times in a list as the table's period would, if that has no zone.
CREATE FUNCTION relata_internal.import_shown(list text, clock regtype) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN clock IS NULL THEN list ELSE regexp_replace(list,
        '_relata_valid_(from|to)', format('(\& AT TIME ZONE ''UTC'')::%s', clock), 'g') END
$$;
COMMENT ON FUNCTION relata_internal.import_shown IS 'internal: called by relata.import()';

-- Raise an error if a query, which returns a key and what is wrong with it, returns a row.
CREATE FUNCTION relata_internal.import_refuse(
    code text, message text, key text, hint text, query text)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value text;
    fault text;
BEGIN
    EXECUTE query || ' LIMIT 1' INTO value, fault;
    IF fault IS NOT NULL THEN
        RAISE EXCEPTION '%', message
            USING ERRCODE = code, HINT = hint,
                DETAIL = format('Key (%s)=%s %s.', replace(key, '_relata_own_', ''), value, fault);
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.import_refuse IS 'internal: called by relata.import()';

-- Check each version of the source by itself.  "period" names the columns of valid time.
CREATE FUNCTION relata_internal.import_check_versions(
    versions text, key text[], by_start boolean, period text[], clock regtype)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    list text := relata_internal.import_list(key);
    bad record;
BEGIN
    EXECUTE format($query$
        SELECT * FROM (
            SELECT ROW(%2$s)::text AS value, system_from, system_to,
                _relata_valid_from AS valid_from, _relata_valid_to AS valid_to,
                %4$s AS shown_from, %5$s AS shown_to,
                ($1)[array_position(ARRAY[%3$s]::boolean[], true)] AS lacks
            FROM (%1$s) v WHERE _row_id IS NULL
        ) v
        WHERE lacks IS NOT NULL OR system_from IS NULL OR system_from >= system_to
            OR valid_from >= valid_to
            OR greatest(system_from, nullif(system_to, 'infinity')) > clock_timestamp()
        LIMIT 1
        $query$, versions, list,
        (SELECT string_agg(format('num_nulls(%I) > 0', name), ', ') FROM unnest(key) AS name),
        relata_internal.import_shown('_relata_valid_from', clock),
        relata_internal.import_shown('_relata_valid_to', clock))
    INTO bad USING key;
    IF bad.value IS NULL THEN
        RETURN;
    END IF;
    RAISE EXCEPTION 'could not import versions that have an invalid key or period'
        USING ERRCODE = 'data_exception',
        DETAIL = format('Key (%s)=%s%s has %s.', replace(list, '_relata_own_', ''), bad.value,
            CASE WHEN by_start THEN ', valid from ' || bad.shown_from || ',' END, CASE
            WHEN bad.lacks IS NOT NULL
                THEN format('NULL in column "%s"', replace(bad.lacks, '_relata_own_', ''))
            WHEN bad.system_from IS NULL THEN 'NULL in column "system_from"'
            WHEN bad.system_from > clock_timestamp()
                THEN format('%s in column "system_from", which is in the future', bad.system_from)
            WHEN bad.system_from >= bad.system_to
                THEN format('%s in column "system_to", which is before %s', bad.system_to,
                    bad.system_from)
            WHEN bad.valid_from >= bad.valid_to
                THEN format('%s in column "%s", which is not after %s', bad.shown_to, period[2],
                    bad.shown_from)
            ELSE format('%s in column "system_to", which is in the future', bad.system_to) END),
        HINT = CASE
            WHEN bad.lacks IS NOT NULL
                THEN 'Fill it in, or name other columns that identify a row with key =>.'
            WHEN bad.system_from IS NULL THEN 'Fill in when the version became known.'
            WHEN bad.system_from > clock_timestamp() THEN 'Check DateStyle and TimeZone.'
            WHEN bad.system_from >= bad.system_to OR bad.valid_from >= bad.valid_to
                THEN 'A period includes its start, and not its end.'
            ELSE 'Give NULL for a version that is still current.' END;
END
$$;
COMMENT ON FUNCTION relata_internal.import_check_versions IS 'internal: called by relata.import()';

-- Has some key two rows at once?  A later publication of the same period does not count.
CREATE FUNCTION relata_internal.import_is_timeline(versions text, key text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer boolean;
BEGIN
    EXECUTE format($query$
        SELECT bool_or(twice) FROM (
            SELECT lag(system_to) OVER side > system_from
                OR (lag(system_to) OVER w > system_from
                    AND (lag(_relata_valid_to) OVER w <= _relata_valid_from
                        OR lag(_relata_valid_from) OVER w >= _relata_valid_to)) AS twice
            FROM (%1$s) v
            WINDOW w AS (PARTITION BY %2$s ORDER BY system_from),
                side AS (PARTITION BY %2$s, _row_id IS NULL ORDER BY system_from)) o
        $query$, versions, key) INTO answer;
    RETURN answer IS TRUE;
END
$$;
COMMENT ON FUNCTION relata_internal.import_is_timeline IS 'internal: called by relata.import()';

-- No two versions of a row may overlap in system time.  In this and the next two functions,
-- "start" is the user's name for _relata_valid_from.
CREATE FUNCTION relata_internal.import_check_rows(
    versions text, identity text, start text, clock regtype)
RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata_internal.import_refuse('exclusion_violation',
        'could not import versions that overlap', replace(identity, '_relata_valid_from', start),
        'Close each version where the next begins, and import publications in order. '
            'If these are two rows, name the columns that tell them apart with key =>.',
        format($query$
            SELECT value, format('has two versions at system time %%s', system_from)
            FROM (
                SELECT ROW(%3$s)::text AS value, system_from, system_to,
                    lag(system_to) OVER (PARTITION BY %2$s ORDER BY system_from) AS before
                FROM (%1$s) v) o
            WHERE before > system_from OR system_from >= system_to
            $query$, versions, identity, relata_internal.import_shown(identity, clock)))
$$;
COMMENT ON FUNCTION relata_internal.import_check_rows IS 'internal: called by relata.import()';

-- Refuse a source that has been imported before.  "versions" is from import_append().
CREATE FUNCTION relata_internal.import_check_news(
    versions text, identity text, start text, clock regtype)
RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata_internal.import_refuse('exclusion_violation',
        'could not import versions that overlap', replace(identity, '_relata_valid_from', start),
        'The table has all versions of this source already.',
        format($query$
            SELECT ROW(%2$s)::text, format('has two versions at system time %%s', system_from)
            FROM (
                SELECT *, bool_and(_relata_known AND system_from = _relata_from
                    AND system_to = _relata_to) OVER () AS _relata_repeats
                FROM (%1$s) v WHERE _row_id IS NULL) o
            WHERE _relata_repeats
            $query$, versions, relata_internal.import_shown(identity, clock)))
$$;
COMMENT ON FUNCTION relata_internal.import_check_news IS 'internal: called by relata.import()';

-- Under a table that has been written to, every version must end before relata's own record.
CREATE FUNCTION relata_internal.import_check_older(
    target regclass, versions text, identity text, start text, clock regtype,
    recorded_from timestamptz)
RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata_internal.import_refuse('object_not_in_prerequisite_state',
        format('cannot import into table "%s", which has been written to',
            (SELECT relname FROM pg_class WHERE oid = target)),
        replace(identity, '_relata_valid_from', start),
        format('It takes only older history: versions that had ended by %s.', bound),
        format($query$
            SELECT ROW(%2$s)::text, format('has a version from %%s with %%s in column "system_to"',
                system_from, CASE system_to WHEN 'infinity' THEN 'no end' ELSE system_to::text END)
            FROM (%1$s) v WHERE _row_id IS NULL AND system_to > %3$s
            $query$, versions, relata_internal.import_shown(identity, clock),
            relata_internal.import_time(bound)))
    FROM least(recorded_from, clock_timestamp()) AS bound
$$;
COMMENT ON FUNCTION relata_internal.import_check_older IS 'internal: called by relata.import()';

-- No two versions of a key may overlap on both axes.  Only periods that chain
-- into one stretch of valid time can, so only those are compared in pairs.
CREATE FUNCTION relata_internal.import_check_timeline(versions text, key text, clock regtype)
RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata_internal.import_refuse('exclusion_violation',
        'could not import versions that overlap', key,
        'Close the earlier version where the later begins, or publish all of its period again.',
        format($query$
        WITH marked AS (
            SELECT dense_rank() OVER (ORDER BY %2$s) AS number, ROW(%2$s)::text AS value,
                _relata_valid_from AS valid_from, _relata_valid_to AS valid_to,
                system_from, system_to, %3$s AS shown,
                _relata_valid_from >= max(_relata_valid_to) OVER (
                    PARTITION BY %2$s ORDER BY _relata_valid_from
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
        SELECT value, format('is valid twice at %%s, as known at %%s', shown, system_from)
        FROM crowded WHERE repeated
        UNION ALL
        SELECT a.value, format('is valid twice at %%s, as known at %%s',
            b.shown, greatest(a.system_from, b.system_from))
        FROM crowded a JOIN crowded b USING (number, stretch)
        WHERE a.mixed AND b.mixed AND a.valid_from < b.valid_from AND b.valid_from < a.valid_to
            AND a.system_from < b.system_to AND b.system_from < a.system_to
    $query$, versions, key, relata_internal.import_shown('_relata_valid_from', clock)))
$$;
COMMENT ON FUNCTION relata_internal.import_check_timeline IS 'internal: called by relata.import()';
