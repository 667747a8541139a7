-- Write row events into one copy.  "copy" is the object that materialize_describe() makes.
--
-- The functions that write the target do not pin search_path, because its
-- triggers must see the caller's.  They run with the caller's rights alone.

-- The columns of a target that images with these keys fill, and SQL for their values in "e".
CREATE FUNCTION relata_internal.materialize_columns(target regclass, given text[])
RETURNS TABLE (name text, type text, value text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT attname::text, format_type(atttypid, atttypmod),
        format('CASE WHEN e.verbatim ? %1$L THEN (e.verbatim ->> %1$L)::%2$s ELSE r.%1$I END',
            attname, format_type(atttypid, atttypmod))
    FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        AND attname = ANY (given)
    ORDER BY attnum;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_columns
IS 'internal: called by relata.materialize()';

-- The target's row "t" joined to the arrays in "keys.key": a FROM item and a condition.
CREATE FUNCTION relata_internal.materialize_join(copy jsonb, OUT item text, OUT condition text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s(jsonb_build_object(%s)) AS s (%s)',
            CASE WHEN copy -> 'from_feed' = 'true'
                THEN 'relata_internal.image_to_record' ELSE 'jsonb_to_record' END,
            string_agg(
                format('%L, keys.key::jsonb -> %s', name, array_position(key, name) - 1), ', '),
            string_agg(format('%I %s', name, type), ', ')),
        string_agg(format('t.%1$I = s.%1$I', name), ' AND ')
    FROM jsonb_to_record(copy) AS (target oid, key text[]),
        relata_internal.materialize_columns(target, key)
$$;
COMMENT ON FUNCTION relata_internal.materialize_join
IS 'internal: called by relata.materialize()';

-- A query for the rows whose images are in $1, with the columns that those fill.
CREATE FUNCTION relata_internal.materialize_select(copy jsonb, given text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(
        'SELECT %s FROM jsonb_to_recordset($1) AS e (image jsonb, verbatim jsonb), '
            '%s(e.image) AS r (%s)',
        string_agg(format('%s AS %I', value, name), ', '),
        CASE WHEN copy -> 'from_feed' = 'true'
            THEN 'relata_internal.image_to_record' ELSE 'jsonb_to_record' END,
        string_agg(format('%I %s', name, type), ', '))
    FROM relata_internal.materialize_columns((copy ->> 'target')::oid, given)
$$;
COMMENT ON FUNCTION relata_internal.materialize_select
IS 'internal: called by relata.materialize()';

-- A statement that gives the target the rows in $1, and leaves alone those that it has.
CREATE FUNCTION relata_internal.materialize_merge(copy jsonb, given text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        MERGE INTO %s t USING (%s) s ON %s
        %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)
        $query$, (copy ->> 'target')::oid::regclass,
        relata_internal.materialize_select(copy, given),
        (relata_internal.materialize_join(copy)).condition,
        'WHEN MATCHED AND NOT record_image_eq(ROW('
            || string_agg('t.' || quote_ident(name), ', ') || '), ROW('
            || string_agg('s.' || quote_ident(name), ', ') || ')) THEN UPDATE SET '
            || string_agg(format('%1$I = s.%1$I', name), ', ')
                FILTER (WHERE NOT copy -> 'key' ? name),
        string_agg(quote_ident(name), ', '), string_agg('s.' || quote_ident(name), ', '))
    FROM relata_internal.materialize_columns((copy ->> 'target')::oid, given)
$$;
COMMENT ON FUNCTION relata_internal.materialize_merge
IS 'internal: called by relata.materialize()';

-- What row events add up to: each row's last image, and the keys that rows have left.  If two
-- rows end with one key, the earlier is "crowded" out.  It should be about to leave that key, in
-- the part of its transaction to come.
CREATE FUNCTION relata_internal.materialize_net(
    events jsonb[], key text[], OUT touched bigint[], OUT kept jsonb, OUT vacated text[],
    OUT given text[], OUT crowded bigint[])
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
        ARRAY(SELECT row_id FROM latest WHERE is_after EXCEPT SELECT row_id FROM winners),
        EXISTS (SELECT FROM sides WHERE incomplete)
    INTO touched, kept, vacated, given, crowded, keyless;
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
-- Unless "crowded" is null, a row that loses its key to another has [] until its next event.
-- The table grows within a transaction and has no statistics of its keys, so probes are forced.
CREATE FUNCTION relata_internal.materialize_vacate(
    target regclass, name text, touched bigint[], kept jsonb, vacated text[], crowded bigint[])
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
        SELECT *, row_id IN (SELECT unnest(touched)) AS has_event FROM (
            SELECT n.*
            FROM unnest(touched) AS id, LATERAL (SELECT * FROM noted WHERE row_id = id OFFSET 0) n
            WHERE n.key IS NOT NULL
            UNION
            SELECT n.* FROM placed p, LATERAL (SELECT * FROM noted WHERE key = p.key OFFSET 0) n
            EXCEPT
            TABLE placed) moved
    LOOP
        IF displaced.key <> '[]' THEN
            freed := array_append(freed, displaced.key);
        END IF;
        IF crowded IS NOT NULL AND NOT displaced.has_event THEN
            crowded := array_append(crowded, displaced.row_id);
        END IF;
        DELETE FROM relata_internal.stream_rows
        WHERE row_id = displaced.row_id AND table_name = target AND stream = name AND copies = '{}';
        IF NOT FOUND THEN
            UPDATE relata_internal.stream_rows SET key = NULL
            WHERE row_id = displaced.row_id AND table_name = target AND stream = name;
        END IF;
    END LOOP;
    IF crowded <> '{}' THEN
        INSERT INTO relata_internal.stream_rows (table_name, stream, row_id, key)
        SELECT target, name, unnest(crowded), '[]'
        ON CONFLICT (table_name, stream, row_id) DO UPDATE SET key = excluded.key;
    END IF;
    RETURN freed || ARRAY(
        SELECT k FROM unnest(vacated) AS k
        WHERE NOT EXISTS (
            SELECT FROM relata_internal.stream_rows
            WHERE table_name = target AND stream = name AND key = k OFFSET 0));
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_vacate
IS 'internal: called by relata.materialize()';

-- Delete the live rows with these keys, and return their number.  A copy of valid time keeps
-- nothing of them, as the stream says what stays true.
CREATE FUNCTION relata_internal.materialize_delete(copy jsonb, keys text[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    joined record := relata_internal.materialize_join(copy);
    deleted bigint;
BEGIN
    EXECUTE format(
        'DELETE FROM %s t USING jsonb_array_elements_text($1) AS keys (key), %s WHERE %s %s',
        (copy ->> 'target')::oid::regclass, joined.item, joined.condition,
        CASE WHEN relata_internal.materialize_keeps_periods(copy)
            THEN 'AND relata.portion(NULL, NULL) AND relata.is_live(t.*)' END)
    USING to_jsonb(keys);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_delete
IS 'internal: called by relata.materialize()';

-- Take rows out that will be put back with other keys.  That must not take their children along.
CREATE FUNCTION relata_internal.materialize_displace(copy jsonb, keys text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF relata_internal.materialize_delete(copy, keys) > 0 AND copy -> 'cascades' = 'true' THEN
        RAISE EXCEPTION 'could not let rows of % trade keys', (copy ->> 'target')::oid::regclass
            USING ERRCODE = 'foreign_key_violation',
            DETAIL = 'One must be deleted for a moment, and a foreign key would act on that.',
            HINT = 'Make the foreign keys that refer to it NO ACTION, and INITIALLY DEFERRED.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_displace
IS 'internal: called by relata.materialize()';

-- Update rows one at a time, where a unique or foreign key could tell the order.  Those that wait
-- for each other are left to materialize_rows(), which the caller goes on to.
CREATE FUNCTION relata_internal.materialize_moves(copy jsonb, events jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    key_names CONSTANT text[] := ARRAY(SELECT jsonb_array_elements_text(copy -> 'key'));
    joined record := relata_internal.materialize_join(copy);
    e jsonb;
    net record;
    old_key text;
    new_key text;
BEGIN
    FOREACH e IN ARRAY events LOOP
        net := relata_internal.materialize_net(ARRAY[e], key_names);
        new_key := net.kept -> 0 ->> 'key';
        old_key := coalesce(net.vacated[1], new_key);
        CONTINUE WHEN EXISTS (
            SELECT FROM unnest(ARRAY[old_key, new_key]) AS k, LATERAL (
                SELECT row_id FROM relata_internal.stream_rows
                WHERE table_name = target AND stream = copy ->> 'stream' AND key = k OFFSET 0) r
            WHERE r.row_id <> net.touched[1]);
        BEGIN
            EXECUTE format(
                'UPDATE %s t SET (%s) = (%s) FROM (SELECT $2::text) AS keys (key), %s WHERE %s',
                target, (
                    SELECT string_agg(quote_ident(name), ', ')
                    FROM relata_internal.materialize_columns(target, net.given)),
                relata_internal.materialize_select(copy, net.given), joined.item, joined.condition)
            USING net.kept, old_key;
        EXCEPTION WHEN unique_violation OR exclusion_violation THEN
            PERFORM relata_internal.materialize_displace(copy, ARRAY[old_key]);
        END;
        UPDATE relata_internal.stream_rows SET key = new_key
        WHERE row_id = net.touched[1] AND table_name = target AND stream = copy ->> 'stream'
            AND key <> new_key;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_moves
IS 'internal: called by relata.materialize()';

-- Apply the live side of row events whose images have one shape.
CREATE FUNCTION relata_internal.materialize_rows(copy jsonb, events jsonb[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    name CONSTANT text := copy ->> 'stream';
    net record := relata_internal.materialize_net(events,
        ARRAY(SELECT jsonb_array_elements_text(copy -> 'key')));
    freed text[] := relata_internal.materialize_vacate(
        target, name, net.touched, net.kept, net.vacated,
        CASE WHEN copy ? 'reads_source' OR relata_internal.materialize_keeps_periods(copy)
            THEN net.crowded END);
    joined record;
BEGIN
    -- A plain row that others refer to stays, and takes the values of its key's new holder.
    IF freed <> '{}' AND copy @> '{"referred": true, "is_relata": false}' THEN
        freed := ARRAY(SELECT unnest(freed)
            EXCEPT SELECT jsonb_array_elements(net.kept) ->> 'key');
    END IF;
    IF freed <> '{}' AND (net.kept = '[]' OR copy -> 'in_order' = 'false') THEN
        PERFORM relata_internal.materialize_delete(copy, freed);
    ELSIF freed <> '{}' THEN
        PERFORM relata_internal.materialize_displace(copy, freed);
    END IF;
    IF net.kept = '[]' THEN
        RETURN;
    END IF;
    EXECUTE relata_internal.materialize_merge(copy, net.given) USING net.kept;

    INSERT INTO relata_internal.stream_rows AS old (table_name, stream, row_id, key)
    SELECT target, name, row_id, key FROM jsonb_to_recordset(net.kept) AS (row_id bigint, key text)
    WHERE row_id IS NOT NULL
    ON CONFLICT (table_name, stream, row_id) DO UPDATE SET key = excluded.key WHERE old.key IS NULL;
    IF copy -> 'is_relata' = 'true' THEN
        joined := relata_internal.materialize_join(copy);
        EXECUTE format($query$
            INSERT INTO relata_internal.stream_rows AS old (table_name, stream, row_id, copies)
            SELECT $2, $3, keys.row_id, array_agg(relata.row_id(t.*))
            FROM jsonb_to_recordset($1) AS keys (row_id bigint, key text), %s, %s t
            WHERE %s AND keys.row_id IS NOT NULL GROUP BY keys.row_id
            ON CONFLICT (table_name, stream, row_id) DO UPDATE
                SET copies = old.copies || excluded.copies WHERE NOT old.copies @> excluded.copies
            $query$, joined.item, target, joined.condition) USING net.kept, target, name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_rows
IS 'internal: called by relata.materialize()';

-- The row ids, in a relata table, of all that these rows of the stream have put there.
CREATE FUNCTION relata_internal.materialize_copies(copy jsonb, row_ids bigint[]) RETURNS bigint[]
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT unnest(copies) FROM relata_internal.stream_rows
        WHERE row_id = ANY (row_ids) AND table_name = (copy ->> 'target')::oid::regclass
            AND stream = copy ->> 'stream')
$$;
COMMENT ON FUNCTION relata_internal.materialize_copies
IS 'internal: called by relata.materialize()';

-- Take from a copy of valid time the deleted rows that these events correct.
CREATE FUNCTION relata_internal.materialize_outdate(copy jsonb, events jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    outdated CONSTANT bigint[] := relata_internal.materialize_copies(copy,
        ARRAY(SELECT (e ->> 'row_id')::bigint FROM unnest(events) AS e WHERE e ? 'corrected'));
BEGIN
    IF outdated <> '{}' THEN
        EXECUTE format('DELETE FROM %s t WHERE relata.portion(NULL, NULL) '
            'AND relata.row_id(t.*) = ANY ($1) AND NOT relata.is_live(t.*)',
            (copy ->> 'target')::oid::regclass)
        USING outdated;
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_outdate
IS 'internal: called by relata.materialize()';

-- Apply row events to a copy of valid time.  What was true of deleted rows is taken away first
-- and put back last, so that no periods overlap meanwhile.  Call it through copy_periods().
CREATE FUNCTION relata_internal.materialize_periods(copy jsonb, events jsonb[], are_moves boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    ended record;
    inserter text;
    copied bigint;
BEGIN
    PERFORM relata_internal.materialize_outdate(copy, events);
    IF are_moves THEN
        PERFORM relata_internal.materialize_moves(copy, events);
    END IF;
    PERFORM relata_internal.materialize_rows(copy, events);

    -- A "delete" of release 1.0 has only the end of the period.
    FOR ended IN
        SELECT * FROM (
            SELECT DISTINCT ON (row_id) row_id, e -> 'verbatim' AS verbatim,
                coalesce(e -> 'ended', CASE WHEN e ->> 'valid_to' IS NOT NULL
                    THEN e -> 'before' || jsonb_build_object('valid_to', e -> 'valid_to') END)
                AS image, (relata_internal.materialize_until(e) #>> '{}')::timestamptz AS until
            FROM unnest(events) WITH ORDINALITY AS u (e, n),
                CAST(e ->> 'row_id' AS bigint) AS row_id
            ORDER BY row_id, n DESC) latest
        WHERE jsonb_typeof(image) = 'object'
    LOOP
        ended.image := ended.image || jsonb_build_object('_source_row_id', ended.row_id);
        inserter := coalesce(inserter, format(
            'SELECT relata_internal.insert_ended($2, s.*) '
                'FROM (SELECT *, $3 AS _relata_until FROM (%s) s) s',
            relata_internal.materialize_select(copy,
                ARRAY(SELECT jsonb_object_keys(ended.image)))));
        EXECUTE inserter INTO copied USING jsonb_build_array(to_jsonb(ended)), target, ended.until;
        CONTINUE WHEN copied IS NULL;
        INSERT INTO relata_internal.stream_rows AS old (table_name, stream, row_id, copies)
        VALUES (target, copy ->> 'stream', ended.row_id, ARRAY[copied])
        ON CONFLICT (table_name, stream, row_id) DO UPDATE SET copies = old.copies || copied;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_periods
IS 'internal: called by relata.materialize()';

-- Remove what these rows of the stream, or all if NULL, put into the target: its history too.
CREATE FUNCTION relata_internal.materialize_forget(copy jsonb, row_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
    name CONSTANT text := copy ->> 'stream';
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
            PERFORM relata_internal.materialize_delete(copy, keys);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_forget
IS 'internal: called by relata.materialize()';
