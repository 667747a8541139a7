-- The functions that write the target do not pin search_path, because its
-- triggers must see the caller's.  They run with the caller's rights alone.

-- The columns of a target that images with these keys fill, and SQL for their values in "e".
CREATE FUNCTION relata.materialize_columns(target regclass, given text[]) RETURNS TABLE (name text, type text, value text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT attname, format_type(atttypid, atttypmod),
        format('CASE WHEN e.verbatim ? %1$L THEN (e.verbatim ->> %1$L)::%2$s ELSE r.%1$I END', attname, format_type(atttypid, atttypmod))
    FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attname = ANY (given)
    ORDER BY attnum
$$;
COMMENT ON FUNCTION relata.materialize_columns IS 'internal: called by relata.materialize()';

-- An image's key, as an array, which a rename does not change.
CREATE FUNCTION relata.materialize_key(image jsonb, key text[]) RETURNS jsonb LANGUAGE sql STABLE STRICT
RETURN (SELECT jsonb_agg(image -> name ORDER BY n) FROM unnest(key) WITH ORDINALITY AS k (name, n));
COMMENT ON FUNCTION relata.materialize_key IS 'internal: called by relata.materialize()';

-- The target's row "t" joined to the arrays in "keys.key": a FROM item and a condition.
CREATE FUNCTION relata.materialize_join(target regclass, key text[], OUT item text, OUT condition text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('jsonb_to_record(jsonb_build_object(%s)) AS s (%s)',
            string_agg(format('%L, keys.key::jsonb -> %s', name, array_position(key, name) - 1), ', '), string_agg(format('%I %s', name, type), ', ')),
        string_agg(format('t.%1$I = s.%1$I', name), ' AND ')
    FROM relata.materialize_columns(target, key)
$$;
COMMENT ON FUNCTION relata.materialize_join IS 'internal: called by relata.materialize()';

-- A statement that gives the target the rows in $1, and leaves alone those that it has.
CREATE FUNCTION relata.materialize_merge(target regclass, key text[], given text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        MERGE INTO %s t
        USING (SELECT %s FROM jsonb_to_recordset($1) AS e (image jsonb, verbatim jsonb), jsonb_to_record(e.image) AS r (%s)) s ON %s
        %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)
        $query$, target, string_agg(format('%s AS %I', value, name), ', '), string_agg(format('%I %s', name, type), ', '),
        (relata.materialize_join(target, key)).condition,
        'WHEN MATCHED AND NOT record_image_eq(ROW(' || string_agg('t.' || quote_ident(name), ', ') || '), ROW('
            || string_agg('s.' || quote_ident(name), ', ') || ')) THEN UPDATE SET '
            || string_agg(format('%1$I = s.%1$I', name), ', ') FILTER (WHERE name <> ALL (key)),
        string_agg(quote_ident(name), ', '), string_agg('s.' || quote_ident(name), ', '))
    FROM relata.materialize_columns(target, given)
$$;
COMMENT ON FUNCTION relata.materialize_merge IS 'internal: called by relata.materialize()';

-- What row events add up to: each row's last image, and the keys that rows have left.  If two
-- rows end with one key, the earlier is about to leave it, in the part of its transaction to come.
CREATE FUNCTION relata.materialize_net(events jsonb[], key text[], OUT touched bigint[], OUT kept jsonb, OUT vacated text[], OUT given text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    keyless boolean;
BEGIN
    WITH sides AS MATERIALIZED (
        SELECT n, is_after, (e ->> 'row_id')::bigint AS row_id, image, e -> 'verbatim' AS verbatim, relata.materialize_key(image, materialize_net.key) AS k
        FROM unnest(events) WITH ORDINALITY AS u (e, n), LATERAL (VALUES (false, e -> 'before'), (true, e -> 'after')) AS v (is_after, side),
            LATERAL (SELECT side || jsonb_build_object('_source_row_id', e -> 'row_id') AS image) i
        WHERE jsonb_typeof(side) = 'object'
    ), latest AS (
        SELECT DISTINCT ON (coalesce(to_jsonb(row_id), k)) * FROM sides ORDER BY coalesce(to_jsonb(row_id), k), n DESC, is_after DESC
    ), winners AS MATERIALIZED (
        SELECT DISTINCT ON (k) row_id, k::text AS key, image, verbatim FROM latest WHERE is_after ORDER BY k, n DESC
    )
    SELECT ARRAY(SELECT row_id FROM latest WHERE row_id IS NOT NULL), (SELECT coalesce(jsonb_agg(w), '[]') FROM winners w),
        ARRAY(SELECT k::text FROM sides WHERE NOT is_after EXCEPT SELECT w.key FROM winners w),
        ARRAY(SELECT DISTINCT jsonb_object_keys(image) FROM winners), EXISTS (SELECT FROM sides WHERE k @> '[null]')
    INTO touched, kept, vacated, given, keyless;
    IF keyless THEN
        RAISE EXCEPTION 'an event has no value for the key (%)', array_to_string(key, ', ') USING ERRCODE = 'not_null_violation',
            HINT = 'Give the key columns the names that they have in the events.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize_net IS 'internal: called by relata.materialize()';

-- Apply row events whose images have one shape.  A row of the target only ever
-- holds one row of the stream, so that forgetting one takes nothing of another.
CREATE FUNCTION relata.materialize_rows(target regclass, name text, key_names text[], events jsonb[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    net record := relata.materialize_net(events, key_names);
    joined record := relata.materialize_join(target, key_names);
    taken text[] := ARRAY(SELECT jsonb_array_elements(net.kept) ->> 'key');
    freed text[];
BEGIN
    WITH displaced AS (
        SELECT row_id, key FROM relata.stream_rows WHERE table_name = target AND stream = name AND row_id = ANY (net.touched) AND key IS NOT NULL
        UNION
        SELECT row_id, key FROM relata.stream_rows WHERE table_name = target AND stream = name AND key = ANY (taken)
        EXCEPT
        SELECT * FROM jsonb_to_recordset(net.kept) AS (row_id bigint, key text)
    )
    SELECT coalesce(array_agg(key), '{}'), array_agg(row_id) INTO freed, net.touched FROM displaced;
    UPDATE relata.stream_rows SET key = NULL WHERE table_name = target AND stream = name AND row_id = ANY (net.touched);
    DELETE FROM relata.stream_rows WHERE table_name = target AND stream = name AND row_id = ANY (net.touched) AND copies = '{}';

    freed := freed || ARRAY(
        SELECT unnest(net.vacated)
        EXCEPT SELECT key FROM relata.stream_rows WHERE table_name = target AND stream = name AND key = ANY (net.vacated));
    IF freed <> '{}' THEN
        EXECUTE format('DELETE FROM %s t USING unnest($1) AS keys (key), %s WHERE %s', target, joined.item, joined.condition) USING freed;
    END IF;
    IF net.kept = '[]' THEN
        RETURN;
    END IF;
    EXECUTE relata.materialize_merge(target, key_names, net.given) USING net.kept;

    INSERT INTO relata.stream_rows AS old (table_name, stream, row_id, key)
    SELECT target, name, row_id, key FROM jsonb_to_recordset(net.kept) AS (row_id bigint, key text) WHERE row_id IS NOT NULL
    ON CONFLICT (table_name, stream, row_id) DO UPDATE SET key = excluded.key WHERE old.key IS NULL;
    IF EXISTS (SELECT FROM relata.tables WHERE table_name = target) THEN
        EXECUTE format($query$
            INSERT INTO relata.stream_rows AS old (table_name, stream, row_id, copies)
            SELECT $2, $3, keys.row_id, array_agg(t._row_id) FROM jsonb_to_recordset($1) AS keys (row_id bigint, key text), %s, ONLY %s t
            WHERE %s AND keys.row_id IS NOT NULL GROUP BY keys.row_id
            ON CONFLICT (table_name, stream, row_id) DO UPDATE SET copies = old.copies || excluded.copies WHERE NOT old.copies @> excluded.copies
            $query$, joined.item, target, joined.condition) USING net.kept, target, name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize_rows IS 'internal: called by relata.materialize()';

-- Remove what these rows of the stream, or all if NULL, put into the target: its history too.
CREATE FUNCTION relata.materialize_forget(target regclass, name text, key_names text[], row_ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    joined record := relata.materialize_join(target, key_names);
    keys text[];
    copied bigint[];
BEGIN
    LOOP
        WITH gone AS (
            DELETE FROM relata.stream_rows WHERE table_name = target AND stream = name AND row_id = ANY (coalesce(row_ids,
                ARRAY(SELECT row_id FROM relata.stream_rows WHERE table_name = target AND stream = name LIMIT 100000)))
            RETURNING key, copies
        )
        SELECT ARRAY(SELECT key FROM gone), ARRAY(SELECT unnest(copies) FROM gone) INTO keys, copied;
        EXIT WHEN keys = '{}';
        IF copied <> '{}' THEN
            PERFORM relata.forget(target, row_ids => copied, reason => format('forgotten in stream "%s"', name));
        ELSE
            EXECUTE format('DELETE FROM %s t USING unnest($1) AS keys (key), %s WHERE %s', target, joined.item, joined.condition) USING keys;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata.materialize_forget IS 'internal: called by relata.materialize()';

-- Apply events in order, and return how many concerned rows.
CREATE FUNCTION relata.materialize_events(target regclass, name text, key_names text[], events jsonb[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    applied bigint := 0;
    run record;
BEGIN
    -- A run is a stretch of row events of one shape, or of forget events.
    FOR run IN
        WITH typed AS (
            SELECT e, n, CASE WHEN e ->> 'op' IN ('forget', 'schema') THEN e ->> 'op' ELSE 'row' END AS kind
            FROM unnest(events) WITH ORDINALITY AS u (e, n)
            WHERE e ->> 'op' IN ('snapshot', 'insert', 'update', 'delete', 'forget', 'schema') AND e #> '{version, live}' IS DISTINCT FROM 'false'
        ), numbered AS (
            SELECT *, row_number() OVER (ORDER BY n) - row_number() OVER (PARTITION BY kind ORDER BY n) AS stretch FROM typed
        )
        SELECT kind, array_agg(e ORDER BY n) AS members, array_agg((e ->> 'row_id')::bigint) AS row_ids, bool_or(e ? 'all') AS is_purge
        FROM numbered WHERE kind <> 'schema' GROUP BY kind, stretch ORDER BY min(n)
    LOOP
        IF run.kind = 'row' THEN
            PERFORM relata.materialize_rows(target, name, key_names, run.members);
        ELSE
            PERFORM relata.materialize_forget(target, name, key_names, CASE WHEN run.is_purge THEN NULL ELSE run.row_ids END);
        END IF;
        applied := applied + cardinality(run.members);
    END LOOP;
    RETURN applied;
END
$$;
COMMENT ON FUNCTION relata.materialize_events IS 'internal: called by relata.materialize()';
