-- The functions that write the target do not pin search_path, because its
-- triggers must see the caller's.  They run with the caller's rights alone.

-- The columns of a target that images with these keys fill, and SQL for their values in "e".
CREATE FUNCTION relata_internal.materialize_columns(target regclass, given text[])
RETURNS TABLE (name text, type text, value text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT attname, format_type(atttypid, atttypmod),
        format('CASE WHEN e.verbatim ? %1$L THEN (e.verbatim ->> %1$L)::%2$s ELSE r.%1$I END',
            attname, format_type(atttypid, atttypmod))
    FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        AND attname = ANY (given)
    ORDER BY attnum
$$;
COMMENT ON FUNCTION relata_internal.materialize_columns
IS 'internal: called by relata.materialize()';

-- The target's row "t" joined to the arrays in "keys.key": a FROM item and a condition.
CREATE FUNCTION relata_internal.materialize_join(
    target regclass, key text[], OUT item text, OUT condition text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('jsonb_to_record(jsonb_build_object(%s)) AS s (%s)',
            string_agg(
                format('%L, keys.key::jsonb -> %s', name, array_position(key, name) - 1), ', '),
            string_agg(format('%I %s', name, type), ', ')),
        string_agg(format('t.%1$I = s.%1$I', name), ' AND ')
    FROM relata_internal.materialize_columns(target, key)
$$;
COMMENT ON FUNCTION relata_internal.materialize_join IS 'internal: called by relata.materialize()';

-- A statement that gives the target the rows in $1, and leaves alone those that it has.
CREATE FUNCTION relata_internal.materialize_merge(target regclass, key text[], given text[])
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        MERGE INTO %s t
        USING (SELECT %s FROM jsonb_to_recordset($1) AS e (image jsonb, verbatim jsonb),
            jsonb_to_record(e.image) AS r (%s)) s ON %s
        %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)
        $query$, target, string_agg(format('%s AS %I', value, name), ', '),
        string_agg(format('%I %s', name, type), ', '),
        (relata_internal.materialize_join(target, key)).condition,
        'WHEN MATCHED AND NOT record_image_eq(ROW('
            || string_agg('t.' || quote_ident(name), ', ') || '), ROW('
            || string_agg('s.' || quote_ident(name), ', ') || ')) THEN UPDATE SET '
            || string_agg(format('%1$I = s.%1$I', name), ', ') FILTER (WHERE name <> ALL (key)),
        string_agg(quote_ident(name), ', '), string_agg('s.' || quote_ident(name), ', '))
    FROM relata_internal.materialize_columns(target, given)
$$;
COMMENT ON FUNCTION relata_internal.materialize_merge IS 'internal: called by relata.materialize()';

-- What row events add up to: each row's last image, and the keys that rows have left.  If two
-- rows end with one key, the earlier is about to leave it, in the part of its transaction to come.
CREATE FUNCTION relata_internal.materialize_net(
    events jsonb[], key text[], OUT touched bigint[], OUT kept jsonb, OUT vacated text[],
    OUT given text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    keyless boolean;
BEGIN
    -- A key is an array, which a rename does not change.
    WITH images AS MATERIALIZED (
        SELECT n, side = 'after' AS is_after, (e ->> 'row_id')::bigint AS row_id,
            e -> 'verbatim' AS verbatim,
            CASE WHEN '_source_row_id' = ANY (key)
                THEN (e -> side) || jsonb_build_object('_source_row_id', e -> 'row_id')
                ELSE e -> side END AS image
        FROM unnest(events) WITH ORDINALITY AS u (e, n), unnest('{before, after}'::text[]) AS side
        WHERE jsonb_typeof(e -> side) = 'object'
    ), sides AS MATERIALIZED (
        SELECT i.*, k.key COLLATE "C", k.incomplete
        FROM images i, LATERAL (
            SELECT jsonb_agg(image -> name)::text AS key,
                bool_or(image ->> name IS NULL) AS incomplete
            FROM unnest(materialize_net.key) AS name) k
    ), latest AS (
        SELECT DISTINCT ON (coalesce(row_id::text, s.key)) *
        FROM sides s ORDER BY coalesce(row_id::text, s.key), n DESC, is_after DESC
    ), winners AS MATERIALIZED (
        SELECT DISTINCT ON (l.key) row_id, l.key, image, verbatim FROM latest l WHERE is_after
        ORDER BY l.key, n DESC
    )
    SELECT ARRAY(SELECT row_id FROM latest WHERE row_id IS NOT NULL),
        (SELECT coalesce(jsonb_agg(w), '[]') FROM winners w),
        ARRAY(SELECT s.key FROM sides s WHERE NOT is_after EXCEPT SELECT w.key FROM winners w),
        ARRAY(SELECT DISTINCT jsonb_object_keys(image) FROM winners),
        EXISTS (SELECT FROM sides WHERE incomplete)
    INTO touched, kept, vacated, given, keyless;
    IF keyless THEN
        RAISE EXCEPTION 'an event has no value for the key (%)', array_to_string(key, ', ')
            USING ERRCODE = 'not_null_violation',
            HINT = 'Give the key columns the names that they have in the events.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_net IS 'internal: called by relata.materialize()';

-- Note which rows lose their keys, and return the keys that the target must give up.  A row of the
-- target only ever holds one row of the stream, so that forgetting one takes nothing of another.
-- The table grows within a transaction and has no statistics of its keys, so probes are forced.
CREATE FUNCTION relata_internal.materialize_vacate(
    target regclass, name text, touched bigint[], kept jsonb, vacated text[])
RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    displaced record;
    freed text[] := '{}';
BEGIN
    FOR displaced IN
        WITH placed AS (
            SELECT * FROM jsonb_to_recordset(kept) AS (row_id bigint, key text)
        ), noted AS NOT MATERIALIZED (
            SELECT row_id, key FROM relata_internal.stream_rows
            WHERE table_name = target AND stream = name
        )
        SELECT n.*
        FROM unnest(touched) AS id, LATERAL (SELECT * FROM noted WHERE row_id = id OFFSET 0) n
        WHERE n.key IS NOT NULL
        UNION
        SELECT n.* FROM placed p, LATERAL (SELECT * FROM noted WHERE key = p.key OFFSET 0) n
        EXCEPT
        TABLE placed
    LOOP
        freed := array_append(freed, displaced.key);
        DELETE FROM relata_internal.stream_rows
        WHERE row_id = displaced.row_id AND table_name = target AND stream = name AND copies = '{}';
        IF NOT FOUND THEN
            UPDATE relata_internal.stream_rows SET key = NULL
            WHERE row_id = displaced.row_id AND table_name = target AND stream = name;
        END IF;
    END LOOP;
    RETURN freed || ARRAY(
        SELECT k FROM unnest(vacated) AS k
        WHERE NOT EXISTS (
            SELECT FROM relata_internal.stream_rows
            WHERE table_name = target AND stream = name AND key = k OFFSET 0));
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_vacate
IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata_internal.materialize_delete(target regclass, key_names text[], keys text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    joined record := relata_internal.materialize_join(target, key_names);
BEGIN
    EXECUTE format(
        'DELETE FROM %s t USING jsonb_array_elements_text($1) AS keys (key), %s WHERE %s', target,
        joined.item, joined.condition)
    USING to_jsonb(keys);
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_delete
IS 'internal: called by relata.materialize()';

-- Apply row events whose images have one shape.
CREATE FUNCTION relata_internal.materialize_rows(
    target regclass, name text, key_names text[], events jsonb[])
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    net record := relata_internal.materialize_net(events, key_names);
    joined record := relata_internal.materialize_join(target, key_names);
    freed text[] :=
        relata_internal.materialize_vacate(target, name, net.touched, net.kept, net.vacated);
BEGIN
    IF freed <> '{}' THEN
        PERFORM relata_internal.materialize_delete(target, key_names, freed);
    END IF;
    IF net.kept = '[]' THEN
        RETURN;
    END IF;
    EXECUTE relata_internal.materialize_merge(target, key_names, net.given) USING net.kept;

    INSERT INTO relata_internal.stream_rows AS old (table_name, stream, row_id, key)
    SELECT target, name, row_id, key FROM jsonb_to_recordset(net.kept) AS (row_id bigint, key text)
    WHERE row_id IS NOT NULL
    ON CONFLICT (table_name, stream, row_id) DO UPDATE SET key = excluded.key WHERE old.key IS NULL;
    IF EXISTS (SELECT FROM relata.tables WHERE table_name = target) THEN
        EXECUTE format($query$
            INSERT INTO relata_internal.stream_rows AS old (table_name, stream, row_id, copies)
            SELECT $2, $3, keys.row_id, array_agg(t._row_id)
            FROM jsonb_to_recordset($1) AS keys (row_id bigint, key text), %s, ONLY %s t
            WHERE %s AND keys.row_id IS NOT NULL GROUP BY keys.row_id
            ON CONFLICT (table_name, stream, row_id) DO UPDATE
                SET copies = old.copies || excluded.copies WHERE NOT old.copies @> excluded.copies
            $query$, joined.item, target, joined.condition) USING net.kept, target, name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_rows IS 'internal: called by relata.materialize()';

-- Remove what these rows of the stream, or all if NULL, put into the target: its history too.
CREATE FUNCTION relata_internal.materialize_forget(
    target regclass, name text, key_names text[], row_ids bigint[])
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    keys text[];
    copied bigint[];
BEGIN
    LOOP
        WITH gone AS (
            DELETE FROM relata_internal.stream_rows
            WHERE table_name = target AND stream = name AND row_id = ANY (coalesce(row_ids,
                ARRAY(SELECT row_id FROM relata_internal.stream_rows
                    WHERE table_name = target AND stream = name LIMIT 100000)))
            RETURNING key, copies
        )
        SELECT ARRAY(SELECT key FROM gone), ARRAY(SELECT unnest(copies) FROM gone)
            INTO keys, copied;
        EXIT WHEN keys = '{}';
        IF copied <> '{}' THEN
            PERFORM relata.forget(target, row_ids => copied,
                reason => format('forgotten in stream "%s"', name));
        ELSE
            PERFORM relata_internal.materialize_delete(target, key_names, keys);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_forget
IS 'internal: called by relata.materialize()';

-- Apply events in order, and return how many concerned rows.
CREATE FUNCTION relata_internal.materialize_events(
    target regclass, name text, key_names text[], events jsonb[])
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    applied bigint := 0;
    run record;
BEGIN
    -- A run is a stretch of row events of one shape, or of forget events.
    FOR run IN
        WITH typed AS (
            SELECT e, n,
                CASE WHEN e ->> 'op' IN ('forget', 'schema') THEN e ->> 'op' ELSE 'row' END AS kind
            FROM unnest(events) WITH ORDINALITY AS u (e, n)
            WHERE e ->> 'op' IN ('snapshot', 'insert', 'update', 'delete', 'forget', 'schema')
                AND e #> '{version, live}' IS DISTINCT FROM 'false'
        ), numbered AS (
            SELECT *, row_number() OVER (ORDER BY n)
                - row_number() OVER (PARTITION BY kind ORDER BY n) AS stretch
            FROM typed
        )
        SELECT kind, array_agg(e ORDER BY n) AS members,
            array_agg((e ->> 'row_id')::bigint) AS row_ids, bool_or(e ? 'all') AS is_purge
        FROM numbered WHERE kind <> 'schema' GROUP BY kind, stretch ORDER BY min(n)
    LOOP
        IF run.kind = 'row' THEN
            PERFORM relata_internal.materialize_rows(target, name, key_names, run.members);
        ELSE
            PERFORM relata_internal.materialize_forget(target, name, key_names,
                CASE WHEN run.is_purge THEN NULL ELSE run.row_ids END);
        END IF;
        applied := applied + cardinality(run.members);
    END LOOP;
    RETURN applied;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_events
IS 'internal: called by relata.materialize()';
