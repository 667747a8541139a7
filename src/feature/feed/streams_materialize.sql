-- relata.materialize(): which events are new, who may apply them, and the position.

CREATE FUNCTION relata_internal.materialize_refuse(detail text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'events do not continue the stream' USING ERRCODE = 'invalid_parameter_value',
        DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_refuse
IS 'internal: called by relata.materialize()';

-- A position has its tables' ids, and then 24 characters of stamp and checksum.
CREATE FUNCTION relata_internal.materialize_require_source(saved text, other text)
RETURNS void LANGUAGE sql
RETURN (
    SELECT relata_internal.materialize_refuse(
        'They are of another table.', 'Give each table a stream of its own.')
    WHERE left(saved, -24) <> left(other, -24));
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
            relata_internal.position_beside(saved,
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
            THEN jsonb_typeof(coalesce(e -> 'after', e -> 'ended')) = 'object'
        WHEN e ->> 'op' = 'delete'
            THEN jsonb_typeof(e -> 'before') = 'object' AND coalesce(e -> 'after', 'null') = 'null'
        WHEN e ->> 'op' IN ('begin', 'commit', 'snapshot_end')
            THEN e ->> 'position' ~ '^r(1[0-9a-f]{40}|2[0-9a-f]{72,})$'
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
-- call, or at an event of the kind "until".
CREATE FUNCTION relata_internal.materialize_feed(
    INOUT copies jsonb[], next text, until text, OUT applied bigint, OUT saved text)
LANGUAGE plpgsql AS $$
DECLARE
    started CONSTANT timestamptz := clock_timestamp();
    page jsonb[];
    waiting jsonb[] := '{}';
    stop integer;
    done record;
BEGIN
    applied := 0;
    WHILE stop IS NULL LOOP
        SELECT array_agg(event ORDER BY n), (array_agg(cursor ORDER BY n DESC))[1],
            min(n) FILTER (WHERE event ->> 'op' IN ('caught_up', until)
                OR (event ->> 'op' = 'commit'
                    AND (event ->> 'system_time')::timestamptz > started AND n > 500))
        INTO page, next, stop
        FROM relata.changes(next, 1000) WITH ORDINALITY AS c (cursor, event, n);
        done := relata_internal.materialize_page(copies, waiting, page[:coalesce(stop, 1000)], next,
            stop IS NOT NULL);
        copies := done.copies;
        waiting := done.waiting;
        applied := applied + done.applied;
    END LOOP;
    saved := page[stop] ->> 'position';
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_feed
IS 'internal: called by relata.materialize()';

-- Lock a table's row of a stream, beginning one if need be, and return what it has saved.  The lock
-- makes a second consumer wait, and then find the position that the first saved.
CREATE FUNCTION relata_internal.materialize_lock(target regclass, name text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    saved record;
BEGIN
    IF NOT EXISTS (SELECT FROM relata.streams WHERE table_name = target AND stream = name) THEN
        PERFORM relata_internal.streams_tidy();
        INSERT INTO relata.streams VALUES (target, name, NULL, current_user::text::relata.role_ref)
            ON CONFLICT DO NOTHING;
    END IF;
    SELECT s.position, source, columns, owner IS NULL AS unowned INTO saved FROM relata.streams s
    WHERE table_name = target AND stream = name FOR UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'stream "%" of table % belongs to another role', name, target
            USING ERRCODE = 'insufficient_privilege',
            HINT = 'Use a stream of another name, or have the owner of the table change its owner '
                'in relata.streams.';
    ELSIF saved.unowned AND NOT pg_catalog.current_setting('is_superuser')::boolean THEN
        UPDATE relata.streams SET owner = current_user::text::relata.role_ref
        WHERE table_name = target AND stream = name;
    END IF;
    RETURN jsonb_build_object('stream', name, 'position', saved.position, 'source', saved.source,
        'columns', relata_internal.materialize_rebind(target, saved.columns));
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_lock
IS 'internal: called by relata.materialize()';

-- Describe the copies of a stream, and lock them, in an order that does not depend on the caller.
CREATE FUNCTION relata_internal.materialize_begin(
    tables regclass[], name text, key text[], numbered boolean, from_feed boolean) RETURNS jsonb[]
LANGUAGE plpgsql AS $$
DECLARE
    copies jsonb[] := array_fill(NULL::jsonb, ARRAY[cardinality(tables)]);
    t record;
BEGIN
    FOR t IN SELECT * FROM unnest(tables) WITH ORDINALITY AS u (target, n) ORDER BY target LOOP
        IF NOT relata_internal.may_materialize(t.target) THEN
            RAISE EXCEPTION 'permission denied to materialize into table %', t.target
                USING ERRCODE = 'insufficient_privilege',
                DETAIL = 'It takes SELECT, INSERT, UPDATE and DELETE on all of its rows.';
        END IF;
        copies[t.n] := relata_internal.materialize_describe(t.target, tables, key, from_feed);
        copies[t.n] := copies[t.n] || relata_internal.materialize_lock(t.target, name)
            || jsonb_build_object('numbered', numbered);
    END LOOP;
    IF (SELECT count(DISTINCT copy -> 'position') FROM unnest(copies) AS copy) > 1 THEN
        PERFORM relata_internal.materialize_refuse('Its tables are at different positions.',
            'A stream keeps the tables that it began with.');
    END IF;
    IF (copies[1] ->> 'position' LIKE 'r%') = numbered THEN
        PERFORM relata_internal.materialize_refuse(
            'A stream has either numbered batches or the positions of a feed.',
            'Use a stream of another name.');
    END IF;
    RETURN copies;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_begin
IS 'internal: called by relata.materialize()';

-- Fill the columns that the copies have gained, by reading the sources again as of the position.
CREATE FUNCTION relata_internal.materialize_refill(
    INOUT copies jsonb[], saved text, has_sources boolean)
LANGUAGE plpgsql AS $$
DECLARE
    missed text[];
    needed boolean := false;
BEGIN
    FOR n IN 1..cardinality(copies) LOOP
        missed := relata_internal.materialize_missed(copies[n]);
        CONTINUE WHEN missed = '{}';
        IF NOT has_sources THEN
            RAISE EXCEPTION 'column "%" of % has missed earlier events', missed[1],
                (copies[n] ->> 'target')::oid::regclass
                USING ERRCODE = 'object_not_in_prerequisite_state',
                HINT = 'Start the stream again.  Or fill the column, and then set "columns" to '
                    'NULL in relata.streams.';
        END IF;
        copies[n] := jsonb_set(copies[n], '{columns}', (copies[n] -> 'columns') - missed);
        needed := true;
    END LOOP;
    IF needed THEN
        SELECT f.copies INTO copies FROM relata_internal.materialize_feed(copies,
            relata_internal.snapshot_at(saved, to_jsonb(copies) @> '[{"has_period": true}]'),
            'snapshot_end') f;
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_refill
IS 'internal: called by relata.materialize()';

-- Once its transactions are whole, a copy must not lack a row because another has its key.
CREATE FUNCTION relata_internal.materialize_require_rows(copy jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    target CONSTANT regclass := (copy ->> 'target')::oid;
BEGIN
    IF EXISTS (
        SELECT FROM relata_internal.stream_rows
        WHERE table_name = target AND stream = copy ->> 'stream' AND key = '[]')
    THEN
        RAISE EXCEPTION 'two rows of the source have the same key in %', target
            USING ERRCODE = 'unique_violation',
            DETAIL = format('Its rows are matched by %s.', copy -> 'key'),
            HINT = 'Give the copy only keys that all the rows of its source meet.  If one of '
                'the two has been erased, read on to its "forget" in the same call.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_require_rows
IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata_internal.materialize_stream(
    tables regclass[], name text, events jsonb, sources regclass[], batch bigint, key text[],
    OUT applied bigint, OUT reached text)
LANGUAGE plpgsql AS $$
DECLARE
    copies jsonb[] := relata_internal.materialize_begin(tables, name, key, batch IS NOT NULL,
        batch IS NULL OR events @? '$[*] ? (exists (@.row_id) && exists (@.system_time))');
    saved CONSTANT text := copies[1] ->> 'position';
    fresh jsonb[];
BEGIN
    IF sources IS NOT NULL THEN
        copies := ARRAY(SELECT copy || '{"reads_source": true}' FROM unnest(copies) AS copy);
    END IF;
    IF sources IS NULL THEN
        fresh := relata_internal.materialize_unpack(events);
        IF batch IS NULL THEN
            SELECT * INTO reached, fresh FROM relata_internal.materialize_new_events(fresh, saved);
        ELSE
            fresh := CASE WHEN batch <= saved::bigint THEN '{}' ELSE fresh END;
            reached := greatest(batch, saved::bigint);
        END IF;
        SELECT p.copies, p.applied INTO copies, applied
        FROM relata_internal.materialize_page(copies, '{}', fresh, NULL, true) p;
    ELSIF saved IS NULL THEN
        FOR n IN 1..cardinality(copies) LOOP
            copies[n] := copies[n] || jsonb_build_object('source', (
                SELECT event -> 'table' FROM relata.changes(relata.open_tail(sources[n]), 1)));
        END LOOP;
        SELECT * INTO copies, applied, reached FROM relata_internal.materialize_feed(copies,
            relata.open_snapshots(sources, deleted => to_jsonb(copies) @> '[{"has_period": true}]'),
            NULL);
    ELSE
        PERFORM relata_internal.materialize_require_source(saved,
            relata.open_tails(sources, '-infinity'));
        SELECT * INTO copies, applied, reached
        FROM relata_internal.materialize_feed(copies, saved, NULL);
    END IF;
    copies := relata_internal.materialize_refill(copies, reached, sources IS NOT NULL);
    IF reached <> saved OR (saved IS NULL AND reached IS NOT NULL) THEN
        PERFORM relata_internal.materialize_require_rows(copy) FROM unnest(copies) AS copy;
    END IF;

    UPDATE relata.streams s SET ("position", source, columns) = (reached, c.source, c.columns)
    FROM jsonb_to_recordset(to_jsonb(copies)) AS c (target oid, source text, columns jsonb)
    WHERE s.table_name = c.target::regclass AND s.stream = name
        AND (s.position, s.source, s.columns) IS DISTINCT FROM (reached, c.source, c.columns);
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_stream
IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.materialize(
    "table" regclass, stream text, events jsonb DEFAULT NULL, source regclass DEFAULT NULL,
    batch bigint DEFAULT NULL, key text[] DEFAULT NULL, OUT applied bigint, OUT "position" text)
LANGUAGE plpgsql AS $$
BEGIN
    IF "table" IS NULL OR stream IS NULL OR (events IS NULL) = (source IS NULL)
        OR (batch IS NOT NULL AND events IS NULL)
    THEN
        RAISE EXCEPTION
            'relata.materialize() needs a table, a stream, and either events or a source'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT * INTO applied, "position" FROM relata_internal.materialize_stream(ARRAY["table"],
        stream, events, CASE WHEN source IS NOT NULL THEN ARRAY[source] END, batch, key);
END
$$;
COMMENT ON FUNCTION relata.materialize
IS 'apply the events of a stream to a table, and save its position with them';

CREATE FUNCTION relata.materialize_tables(
    tables regclass[], stream text, events jsonb DEFAULT NULL, sources regclass[] DEFAULT NULL,
    OUT applied bigint, OUT "position" text)
LANGUAGE plpgsql AS $$
DECLARE
    count CONSTANT integer := coalesce(cardinality(tables), 0);
BEGIN
    IF count = 0 OR stream IS NULL OR (events IS NULL) = (sources IS NULL)
        OR (SELECT count(DISTINCT t) FROM unnest(tables) AS t) <> count
        OR cardinality(sources) <> count
        OR (SELECT count(DISTINCT t) FROM unnest(coalesce(sources, tables)) AS t) <> count
    THEN
        RAISE EXCEPTION 'relata.materialize_tables() needs different tables, a stream, and either '
            'events or a source for each table' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT * INTO applied, "position" FROM relata_internal.materialize_stream(
        ARRAY(SELECT unnest(tables)), stream, events,
        CASE WHEN sources IS NOT NULL THEN ARRAY(SELECT unnest(sources)) END, NULL, NULL);
END
$$;
COMMENT ON FUNCTION relata.materialize_tables
IS 'apply the events of one stream to several tables, and save its position with them';
