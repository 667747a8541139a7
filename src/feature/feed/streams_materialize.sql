-- The columns that identify a row of the target.
CREATE FUNCTION relata_internal.materialize_key_names(target regclass, key text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    key := coalesce(key,
        (SELECT ARRAY[name] FROM relata_internal.materialize_columns(target, '{_source_row_id}')),
        ARRAY(
            SELECT a.attname::text
            FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY AS c (attnum, n), pg_attribute a
            WHERE k.conrelid = target AND k.contype = 'p' AND a.attrelid = target
                AND a.attnum = c.attnum ORDER BY c.n));
    IF key = '{}' OR cardinality(key) <> (
        SELECT count(*) FROM relata_internal.materialize_columns(target, key))
    THEN
        RAISE EXCEPTION 'cannot tell which row of % an event concerns', target
            USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Give it a primary key or a column "_source_row_id bigint", '
                'or name some of its columns with key =>.';
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_key_names
IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata_internal.materialize_refuse(detail text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'events do not continue the stream' USING ERRCODE = 'invalid_parameter_value',
        DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_refuse
IS 'internal: called by relata.materialize()';

-- A position begins with its table's id.
CREATE FUNCTION relata_internal.materialize_require_source(saved text, other text)
RETURNS void LANGUAGE sql
RETURN (
    SELECT relata_internal.materialize_refuse(
        'They are of another table.', 'Give each table a stream of its own.')
    WHERE left(saved, 18) <> left(other, 18));
COMMENT ON FUNCTION relata_internal.materialize_require_source
IS 'internal: called by relata.materialize()';

-- Of a batch from the feed, the snapshot rows and whole transactions that follow a position; and
-- the new position.
CREATE FUNCTION relata_internal.materialize_new_events(
    events jsonb[], INOUT saved text, OUT fresh jsonb[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    resume CONSTANT text := 'Read again from the position in relata.streams.';
    e jsonb;
    op text;
    open_at text;  -- the position of the transaction that has begun
    is_new boolean;
    whole integer := 0;
BEGIN
    fresh := '{}';
    FOREACH e IN ARRAY events LOOP
        op := e ->> 'op';
        IF op IN ('begin', 'commit', 'snapshot_end') THEN
            PERFORM relata_internal.materialize_require_source(saved, e ->> 'position');
            is_new := saved IS NULL OR (e ->> 'position') COLLATE "C" > saved;
        END IF;

        IF op = 'begin' THEN
            IF is_new AND e ->> 'previous' <> saved THEN
                PERFORM relata_internal.materialize_refuse(
                    'Transactions are missing before the one of ' || (e ->> 'system_time') || '.',
                    resume);
            END IF;
            fresh := CASE WHEN open_at IS NULL THEN fresh ELSE fresh[:whole] END;
            open_at := e ->> 'position';
        ELSIF op = 'commit' AND open_at = e ->> 'position' THEN
            saved := CASE WHEN is_new THEN open_at ELSE saved END;
            whole := cardinality(fresh);
            open_at := NULL;
        ELSIF op = 'snapshot_end' THEN
            IF is_new AND saved IS NOT NULL THEN
                PERFORM relata_internal.materialize_refuse('They are of a later snapshot.',
                    'Empty the table, and delete its row in relata.streams.');
            END IF;
            saved := coalesce(saved, e ->> 'position');
        ELSIF op = 'snapshot' AND saved IS NULL THEN
            fresh := array_append(fresh, e);
            whole := cardinality(fresh);
        ELSIF open_at IS NOT NULL AND op NOT IN ('commit', 'caught_up') THEN
            IF is_new THEN
                fresh := array_append(fresh, e);
            END IF;
        ELSIF op NOT IN ('snapshot', 'caught_up') AND NOT coalesce(
            relata.position(('x' || substr(saved, 3, 16))::bit(64)::bigint,
                (e ->> 'system_time')::timestamptz) COLLATE "C" <= saved, false)
        THEN
            PERFORM relata_internal.materialize_refuse('A transaction lacks its begin event.',
                resume || ' For events of your own, give batch =>.');
        END IF;
    END LOOP;
    IF open_at IS NOT NULL AND is_new AND NOT EXISTS (
        SELECT FROM unnest(events) AS u (x) WHERE x ->> 'op' IN ('commit', 'snapshot_end'))
    THEN
        PERFORM relata_internal.materialize_refuse('They are only the start of a transaction.',
            'Pass a larger batch, or use source => for any size.');
    END IF;
    fresh := fresh[:whole];
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_new_events
IS 'internal: called by relata.materialize()';

-- The elements of an array of events, which must be well formed.
CREATE FUNCTION relata_internal.materialize_unpack(events jsonb) RETURNS jsonb[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    faulty bigint;
BEGIN
    IF jsonb_typeof(events) <> 'array' THEN
        RAISE EXCEPTION 'events must be a JSON array' USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Collect them with jsonb_agg().';
    END IF;
    SELECT min(n) INTO faulty FROM jsonb_array_elements(events) WITH ORDINALITY AS u (e, n)
    WHERE CASE
        WHEN e ->> 'op' IN ('snapshot', 'insert', 'update')
            THEN jsonb_typeof(e -> 'after') = 'object'
        WHEN e ->> 'op' = 'delete'
            THEN jsonb_typeof(e -> 'before') = 'object' AND coalesce(e -> 'after', 'null') = 'null'
        WHEN e ->> 'op' IN ('begin', 'commit', 'snapshot_end')
            THEN e ->> 'position' ~ '^r1[0-9a-f]{40}$'
        WHEN e ->> 'op' = 'forget'
            THEN jsonb_typeof(e -> 'row_id') = 'number' OR e -> 'all' = 'true'
        ELSE e ->> 'op' IN ('schema', 'correct', 'forget_columns', 'drop', 'caught_up')
    END IS NOT TRUE;
    IF faulty IS NOT NULL THEN
        RAISE EXCEPTION 'event % of the batch is malformed', faulty
            USING ERRCODE = 'invalid_parameter_value',
            HINT = 'It needs a known "op", and the "before", "after", '
                '"position" or "row_id" that goes with it.';
    END IF;
    RETURN ARRAY(SELECT jsonb_array_elements(events));
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_unpack
IS 'internal: called by relata.materialize()';

-- Apply the feed from a cursor on, a page at a time.  It stops at a commit that is later than the
-- call.
CREATE FUNCTION relata_internal.materialize_feed(
    target regclass, name text, key_names text[], next text, OUT applied bigint, OUT saved text)
LANGUAGE plpgsql AS $$
DECLARE
    started CONSTANT timestamptz := clock_timestamp();
    page jsonb[];
    stop integer;
BEGIN
    applied := 0;
    WHILE stop IS NULL LOOP
        SELECT array_agg(event ORDER BY n), (array_agg(cursor ORDER BY n DESC))[1],
            min(n) FILTER (WHERE event ->> 'op' = 'caught_up' OR (event ->> 'op' = 'commit'
                AND (event ->> 'system_time')::timestamptz > started AND n > 500))
        INTO page, next, stop
        FROM relata.changes(next, 1000) WITH ORDINALITY AS c (cursor, event, n);
        applied := applied + relata_internal.materialize_events(target, name, key_names,
            page[:coalesce(stop, 1000)]);
    END LOOP;
    saved := page[stop] ->> 'position';
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_feed IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.materialize(
    "table" regclass, stream text, events jsonb DEFAULT NULL, source regclass DEFAULT NULL,
    batch bigint DEFAULT NULL, key text[] DEFAULT NULL, OUT applied bigint, OUT "position" text)
LANGUAGE plpgsql AS $$
DECLARE
    name CONSTANT text := stream;
    key_names text[];
    saved text;
    unowned boolean;
    fresh jsonb[];
BEGIN
    IF "table" IS NULL OR name IS NULL OR (events IS NULL) = (source IS NULL)
        OR (batch IS NOT NULL AND events IS NULL)
    THEN
        RAISE EXCEPTION
            'relata.materialize() needs a table, a stream, and either events or a source'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NOT relata_internal.may_materialize("table") THEN
        RAISE EXCEPTION 'permission denied to materialize into table %', "table"
            USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'It takes SELECT, INSERT, UPDATE and DELETE on all of its rows.';
    END IF;
    key_names := relata_internal.materialize_key_names("table", key);

    -- The lock makes a second consumer wait, and then find the position that the first saved.
    IF NOT EXISTS (SELECT FROM relata.streams s WHERE s.table_name = "table" AND s.stream = name)
    THEN
        PERFORM relata_internal.streams_tidy();
        INSERT INTO relata.streams VALUES ("table", name, NULL, current_user::text::relata.role_ref)
            ON CONFLICT DO NOTHING;
    END IF;
    SELECT s.position, s.owner IS NULL INTO saved, unowned FROM relata.streams s
    WHERE s.table_name = "table" AND s.stream = name FOR UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'stream "%" of table % belongs to another role', name, "table"
            USING ERRCODE = 'insufficient_privilege',
            HINT = 'Use a stream of another name, or have the owner of the table change its owner '
                'in relata.streams.';
    ELSIF unowned AND NOT pg_catalog.current_setting('is_superuser')::boolean THEN
        UPDATE relata.streams s SET owner = current_user::text::relata.role_ref
        WHERE s.table_name = "table" AND s.stream = name;
    END IF;
    IF (saved LIKE 'r%') = (batch IS NOT NULL) THEN
        PERFORM relata_internal.materialize_refuse(
            'A stream has either numbered batches or the positions of a feed.',
            'Use a stream of another name.');
    END IF;

    IF source IS NOT NULL THEN
        PERFORM relata_internal.materialize_require_source(saved,
            relata.open_tail(source, '-infinity'));
        SELECT * INTO applied, "position"
        FROM relata_internal.materialize_feed("table", name, key_names,
            coalesce(saved, relata.open_snapshot(source)));
    ELSE
        fresh := relata_internal.materialize_unpack(events);
        IF batch IS NULL THEN
            SELECT * INTO "position", fresh
            FROM relata_internal.materialize_new_events(fresh, saved);
        ELSE
            fresh := CASE WHEN batch <= saved::bigint THEN '{}' ELSE fresh END;
            "position" := greatest(batch, saved::bigint);
        END IF;
        applied := relata_internal.materialize_events("table", name, key_names, fresh);
    END IF;
    IF materialize.position IS DISTINCT FROM saved THEN
        UPDATE relata.streams s SET "position" = materialize.position
        WHERE s.table_name = "table" AND s.stream = name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize
IS 'apply the events of a stream to a table, and save its position with them';
