-- Follow the source's columns into a copy, by identity.
--
-- copy -> 'columns' has a key for each of the source's columns, by its name at the position.  The
-- value is the "name" and "attnum" of the copy's column that takes it, or null if none does.

-- Does the copy keep what was true of deleted rows?
CREATE FUNCTION relata_internal.materialize_keeps_periods(copy jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN copy @> '{"has_period": true, "from_feed": true}' AND CASE
    WHEN copy -> 'period' <> 'null'
        THEN jsonb_path_query_array(copy, '$.columns.*.name') @> (copy -> 'period')
    ELSE copy @> '{"columns": {
        "valid_from": {"name": "valid_from"}, "valid_to": {"name": "valid_to"}}}' END;
COMMENT ON FUNCTION relata_internal.materialize_keeps_periods
IS 'internal: called by relata.materialize()';

-- The end of what an event leaves of a deleted row, even once its images have been renamed.
CREATE FUNCTION relata_internal.materialize_until(e jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN coalesce(e -> 'valid_to', e #> '{ended, _relata_valid_to}', e #> '{ended, valid_to}');
COMMENT ON FUNCTION relata_internal.materialize_until IS 'internal: called by relata.materialize()';

-- Give each name that the map lacks the copy's column of that name, if it is free.
CREATE FUNCTION relata_internal.materialize_bind(target regclass, map jsonb, names text[])
RETURNS jsonb LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT map || coalesce(jsonb_object_agg(name, (
        SELECT jsonb_build_object('name', attname, 'attnum', attnum) FROM pg_attribute
        WHERE attrelid = target AND attname = name AND attnum > 0 AND attgenerated = ''
            AND NOT EXISTS (SELECT FROM jsonb_each(map) WHERE value ->> 'name' = attname))), '{}')
    FROM unnest(names) AS name WHERE NOT map ? name
$$;
COMMENT ON FUNCTION relata_internal.materialize_bind
IS 'internal: called by relata.materialize()';

-- Bring a saved map up to date with the copy.  A restore keeps its names and can only lower their
-- numbers.  So numbers count if a name has moved up, or has left a column that is still there.
CREATE FUNCTION relata_internal.materialize_rebind(target regclass, map jsonb)
RETURNS jsonb LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH present AS (
        SELECT attname::text AS name, attnum FROM pg_attribute
        WHERE attrelid = target AND attnum > 0 AND NOT attisdropped
    ), saved AS (
        SELECT key, to_jsonb(named) AS by_name, to_jsonb(numbered) AS by_number,
            named.attnum > (value ->> 'attnum')::int
                OR (named.attnum IS NULL AND numbered.attnum IS NOT NULL) AS altered
        FROM jsonb_each(map)
        LEFT JOIN present named ON named.name = value ->> 'name'
        LEFT JOIN present numbered ON numbered.attnum = (value ->> 'attnum')::int
    )
    SELECT coalesce(jsonb_object_agg(key,
        CASE WHEN (SELECT bool_or(altered) FROM saved) THEN by_number ELSE by_name END), '{}')
    FROM saved
$$;
COMMENT ON FUNCTION relata_internal.materialize_rebind
IS 'internal: called by relata.materialize()';

-- The source's columns that have been passed over, though the copy now has a place for them.
CREATE FUNCTION relata_internal.materialize_missed(copy jsonb) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT key FROM jsonb_each(copy -> 'columns')
        WHERE value = 'null' AND relata_internal.materialize_bind(
            (copy ->> 'target')::oid, (copy -> 'columns') - key, ARRAY[key]) -> key <> 'null')
$$;
COMMENT ON FUNCTION relata_internal.materialize_missed
IS 'internal: called by relata.materialize()';

-- An event with the copy's names in its images.  What its transaction closed has the names from
-- before that transaction.
CREATE FUNCTION relata_internal.materialize_rename(copy jsonb, e jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT e || jsonb_build_object('valid_to', relata_internal.materialize_until(e))
        || coalesce(jsonb_object_agg(side, (
        SELECT coalesce(jsonb_object_agg(map -> key ->> 'name', value), '{}')
        FROM jsonb_each(e -> side) WHERE map -> key <> 'null')), '{}')
    FROM unnest('{before, corrected, after, ended, verbatim}'::text[]) AS side,
        LATERAL (SELECT copy -> CASE
            WHEN side IN ('before', 'corrected') AND e -> 'system_time' = copy -> 'reshaped_at'
            THEN 'earlier_columns' ELSE 'columns' END) AS m (map)
    WHERE jsonb_typeof(e -> side) = 'object'
$$;
COMMENT ON FUNCTION relata_internal.materialize_rename
IS 'internal: called by relata.materialize()';

-- Give one column of the stream's rows the value of a text, in deleted rows too.
CREATE FUNCTION relata_internal.materialize_fill(copy jsonb, name text, value text, is_json boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    image CONSTANT jsonb := jsonb_build_object(name, value);
    joined record := relata_internal.materialize_join(copy);
    own CONSTANT text :=
        'FROM relata_internal.stream_rows keys WHERE keys.table_name = $2 AND keys.stream = $3';
BEGIN
    EXECUTE format($query$
        UPDATE %s t SET %2$I = given.%2$I FROM (%s) given
        WHERE NOT record_image_eq(ROW(t.%2$I), ROW(given.%2$I)) %4$s %5$s
        $query$, target, name, relata_internal.materialize_select(copy, ARRAY[name]),
        CASE WHEN relata_internal.materialize_keeps_periods(copy)
            THEN 'AND relata.portion(NULL, NULL)' END,
        CASE WHEN NOT EXISTS (
            SELECT FROM relata.streams WHERE table_name = target AND stream <> copy ->> 'stream')
        THEN ''
        WHEN copy -> 'is_relata' = 'true'
        THEN format('AND relata.row_id(t.*) IN (SELECT unnest(keys.copies) %s)', own)
        ELSE format('AND EXISTS (SELECT FROM (SELECT keys.key %s) keys, %s WHERE %s)', own,
            joined.item, joined.condition) END)
    USING jsonb_build_array(jsonb_build_object(
        'image', image, 'verbatim', CASE WHEN is_json THEN image END)), target, copy ->> 'stream';
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_fill
IS 'internal: called by relata.materialize()';

-- Apply a schema event, and return the copy as it then is.
CREATE FUNCTION relata_internal.materialize_schema(copy jsonb, e jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    old_names CONSTANT text[] :=
        ARRAY(SELECT jsonb_array_elements(e #> '{before, columns}') ->> 'name');
    earlier CONSTANT jsonb :=
        relata_internal.materialize_bind(target, copy -> 'columns', old_names);
    map jsonb := earlier - old_names;
    c record;
BEGIN
    -- The columns that stay come first, so that a new one cannot take the place of any.
    FOR c IN
        SELECT new.*, old.name AS old_name, old.type AS old_type, held.type AS held_type
        FROM jsonb_to_recordset(e #> '{after, columns}')
            AS new (id int, name text, type text, not_null boolean, existing text)
        LEFT JOIN jsonb_to_recordset(e #> '{before, columns}')
            AS old (id int, name text, type text) USING (id)
        LEFT JOIN LATERAL relata_internal.materialize_columns(
            target, ARRAY[earlier -> old.name ->> 'name']) held ON true
        ORDER BY old.name IS NULL
    LOOP
        IF c.old_name IS NULL THEN
            map := relata_internal.materialize_bind(target, map - c.name, ARRAY[c.name]);

            -- Deleted rows show their older values again, which no event tells: they are missed.
            IF e #> '{before, excluded}' @> to_jsonb(c.id)
                AND relata_internal.materialize_keeps_periods(copy)
            THEN
                map := map || jsonb_build_object(c.name, NULL);
            ELSIF map -> c.name <> 'null' AND old_names <> '{}'
                AND (c.existing IS NOT NULL OR NOT c.not_null)
            THEN
                PERFORM relata_internal.materialize_fill(copy, c.name, c.existing,
                    c.type IN ('json', 'jsonb'));
            END IF;
            CONTINUE;
        END IF;
        map := map || jsonb_build_object(c.name, earlier -> c.old_name);

        -- These types refuse a value that they cannot hold.  Others might round it.
        IF c.type <> c.old_type AND c.held_type = c.old_type AND c.held_type
            !~ '^(smallint|integer|bigint|numeric|text|character varying(\(\d+\))?)$'
        THEN
            RAISE EXCEPTION 'column "%" of % has the type that its source has given up',
                earlier -> c.old_name ->> 'name', target USING ERRCODE = 'datatype_mismatch',
                HINT = format('Change its type to %s.', c.type);
        END IF;
    END LOOP;
    RETURN copy || jsonb_build_object('columns', map, 'earlier_columns', earlier,
        'reshaped_at', e -> 'system_time', 'source', e -> 'table');
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_schema
IS 'internal: called by relata.materialize()';

-- Apply a forget_columns event.  A column that the source has dropped goes from live rows too.
CREATE FUNCTION relata_internal.materialize_forget_columns(copy jsonb, e jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    reason CONSTANT text := format('forgotten in stream "%s"', copy ->> 'stream');
    names text[] := '{}';
    c record;
BEGIN
    FOR c IN
        SELECT value ->> 'name' AS name, NOT copy -> 'columns' ? key AS dropped
        FROM jsonb_each(relata_internal.materialize_bind(target, copy -> 'columns',
            ARRAY(SELECT jsonb_array_elements_text(e -> 'columns'))))
        WHERE e -> 'columns' ? key AND value <> 'null'
    LOOP
        names := names || c.name;
        IF c.dropped AND copy -> 'columns' <> '{}' THEN
            PERFORM relata_internal.materialize_fill(copy, c.name, NULL, false);
        END IF;
    END LOOP;
    IF names = '{}' OR copy -> 'is_relata' = 'false' THEN
        RETURN;
    ELSIF e ? 'all' THEN
        PERFORM relata.forget_columns(target, names, reason => reason);
    ELSE
        PERFORM relata.forget_columns(target, names, jsonb_build_object('_relata_row_id', id),
            reason)
        FROM unnest(relata_internal.materialize_copies(copy, ARRAY[(e ->> 'row_id')::bigint])) id;
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_forget_columns
IS 'internal: called by relata.materialize()';
