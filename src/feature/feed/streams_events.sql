-- Deal a stream's events out to its copies, in runs that one statement can apply.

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

-- What applying events needs to know of a copy.  "watched" are the columns of its immediate unique
-- indexes.  It is "linked" if a foreign key joins it to one of "tables", and needs its events
-- "in_order" if more than its key can tell in which they came.  "depth" is the longest chain of
-- its parents among them, or null if that meets a cycle.  A partition's keys count as its table's.
CREATE FUNCTION relata_internal.materialize_describe(
    target regclass, tables regclass[], key text[], from_feed boolean)
RETURNS jsonb LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
    WITH RECURSIVE members (member, whole) AS (
        SELECT t::oid, t::oid FROM unnest(tables) AS t
        UNION
        SELECT relid, t FROM unnest(tables) AS t, pg_partition_tree(t)
    ), foreign_keys AS (
        SELECT child.whole AS child, parent.whole AS parent, confdeltype FROM pg_constraint
        LEFT JOIN members child ON child.member = conrelid
        LEFT JOIN members parent ON parent.member = confrelid
        -- No index has a key's parent, but both its tables have its triggers.
        WHERE contype = 'f' AND oid = ANY (ARRAY(
            SELECT tgconstraint FROM pg_trigger
            WHERE tgrelid = ANY (ARRAY(SELECT member FROM members))))
    ), ancestors (relid, depth) AS (
        SELECT target::oid, 0
        UNION
        SELECT parent, depth + 1 FROM ancestors JOIN foreign_keys ON child = relid
        WHERE parent <> relid AND depth < cardinality(tables)
    ), key_names AS MATERIALIZED (
        SELECT relata_internal.materialize_key_names(target, key) AS names
    ), watched AS (
        SELECT DISTINCT attname::text FROM members, pg_attribute a,
            LATERAL (SELECT * FROM pg_index WHERE indrelid = member OFFSET 0) i
        WHERE whole = target AND (indisunique OR indisexclusion)
            AND indimmediate AND attrelid = member AND (attnum = ANY (indkey) OR EXISTS (
                SELECT FROM pg_depend
                WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                    AND refclassid = classid AND refobjid = member AND refobjsubid = attnum
                OFFSET 0))
    ), kind AS (
        SELECT is_relata, period, period IS NOT NULL OR (is_relata AND EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = target AND attname = '_relata')) AS has_period
        FROM (SELECT count(*) > 0, min(period) FROM relata.tables WHERE table_name = target)
            AS t (is_relata, period)
    ), links AS (
        SELECT count(*) FILTER (WHERE parent = target) > 0 AS referred,
            count(*) FILTER (WHERE parent = target AND confdeltype NOT IN ('a', 'r')) > 0
                AS cascades,
            count(*) FILTER (WHERE (child, parent) IS NOT NULL) > 0 OR EXISTS (
                SELECT FROM pg_trigger WHERE tgrelid = target AND tgconstrrelid = ANY (tables))
                AS linked
        FROM foreign_keys WHERE target IN (child, parent)
    )
    SELECT to_jsonb(kind) || to_jsonb(links) || jsonb_build_object(
        'target', target::oid, 'key', names, 'from_feed', from_feed,
        'depth', nullif((SELECT max(depth) FROM ancestors), cardinality(tables)),
        'watched', names || ARRAY(TABLE watched),
        'in_order', from_feed AND (referred OR NOT names @> ARRAY(TABLE watched))
            AND (referred OR NOT has_period OR coalesce(period[1], 'valid_from') <> ALL (names)))
    FROM key_names, kind, links
$$;
COMMENT ON FUNCTION relata_internal.materialize_describe
IS 'internal: called by relata.materialize()';

-- The number of the copy that takes a table's events.  One whose source is not yet known takes
-- the table of its own name, or any if it is the only one.
CREATE FUNCTION relata_internal.materialize_route(copies jsonb[], source text) RETURNS integer
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found integer[];
BEGIN
    SELECT coalesce(array_agg(n) FILTER (WHERE copy ->> 'source' = source), array_agg(n))
    INTO found
    FROM unnest(copies) WITH ORDINALITY AS u (copy, n)
    WHERE copy ->> 'source' = source OR copy -> 'numbered' = 'true' OR (copy ->> 'source' IS NULL
        AND (cardinality(copies) = 1 OR (parse_ident(source))[2] = (
            SELECT relname FROM pg_class WHERE oid = (copy ->> 'target')::oid)));
    IF cardinality(found) IS DISTINCT FROM 1 THEN
        PERFORM relata_internal.materialize_refuse(
            format('It is not clear which table is the copy of %s.', source),
            'Give each table of the events one copy, which at first has the same name.');
    END IF;
    RETURN found[1];
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_route
IS 'internal: called by relata.materialize()';

-- Apply events among which no table changes its shape.
CREATE FUNCTION relata_internal.materialize_stretch(INOUT copies jsonb[], events jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
    routes jsonb := '{}';
    renames boolean[];
    acyclic CONSTANT boolean := NOT to_jsonb(copies) @> '[{"depth": null}]';
    route integer;
    copy jsonb;
    seen record;
    run record;
BEGIN
    FOR seen IN
        SELECT coalesce(e ->> 'table', '') AS source, (array_agg(image
            ORDER BY e -> 'after' = 'null' NULLS LAST) FILTER (
                WHERE jsonb_typeof(image) = 'object'))[1] AS image
        FROM unnest(events) AS e,
            coalesce(nullif(e -> 'after', 'null'), nullif(e -> 'ended', 'null'),
                CASE WHEN coalesce(e -> 'before', e -> 'corrected') ?& '{valid_from, valid_to}'
                    THEN '{"valid_from": null, "valid_to": null}'::jsonb END) AS image
        GROUP BY 1 ORDER BY 1
    LOOP
        route := relata_internal.materialize_route(copies, seen.source);
        routes := routes || jsonb_build_object(seen.source, route);
        copy := copies[route];
        CONTINUE WHEN copy -> 'from_feed' = 'false';
        copies[route] := copy || jsonb_build_object('source', seen.source, 'columns',
            relata_internal.materialize_bind((copy ->> 'target')::oid, copy -> 'columns',
                ARRAY(SELECT jsonb_object_keys(seen.image))));
        renames[route] := EXISTS (
            SELECT FROM unnest('{columns, earlier_columns}'::text[]) AS map,
                jsonb_each(copies[route] -> map)
            WHERE value ->> 'name' <> key);
    END LOOP;

    -- Copies that are linked share a lane, and a run is a stretch of a lane with one kind of event.
    -- Where nothing that is referred to goes or changes, it can mix tables: parents come first.
    FOR run IN
        WITH routed AS MATERIALIZED (
            SELECT n, r, CASE WHEN renames[r]
                THEN relata_internal.materialize_rename(copies[r], e) ELSE e END AS e
            FROM unnest(events) WITH ORDINALITY AS u (e, n),
                CAST(routes ->> coalesce(e ->> 'table', '') AS integer) AS r
        ), typed AS (
            SELECT *, CASE WHEN copies[r] -> 'linked' = 'true' THEN 0 ELSE r END AS lane, CASE
                WHEN e ->> 'op' IN ('forget', 'forget_columns') THEN e ->> 'op'
                WHEN copies[r] -> 'in_order' = 'false' THEN 'row'
                WHEN e ->> 'op' = 'delete' THEN 'delete'
                WHEN e ->> 'op' = 'update' AND EXISTS (
                    SELECT FROM jsonb_array_elements_text(copies[r] -> 'watched') AS name
                    WHERE e -> 'before' -> name IS DISTINCT FROM e -> 'after' -> name) THEN 'move'
                ELSE 'row' END AS kind
            FROM routed
        ), numbered AS (
            SELECT *, row_number() OVER (PARTITION BY lane ORDER BY n)
                - row_number() OVER (PARTITION BY lane, kind, part ORDER BY n) AS stretch
            FROM typed, coalesce(CASE WHEN kind = 'row' AND acyclic THEN 0 END, r) AS part
        )
        SELECT r, kind, array_agg(e ORDER BY n) AS members,
            array_agg((e ->> 'row_id')::bigint) AS row_ids, bool_or(e ? 'all') AS is_purge
        FROM numbered GROUP BY lane, kind, part, stretch, r
        ORDER BY min(min(n)) OVER (PARTITION BY lane, kind, part, stretch), copies[r] -> 'depth'
    LOOP
        copy := copies[run.r];
        IF run.kind = 'forget' THEN
            PERFORM relata_internal.materialize_forget(copy,
                CASE WHEN run.is_purge THEN NULL ELSE run.row_ids END);
        ELSIF run.kind = 'forget_columns' THEN
            PERFORM relata_internal.materialize_forget_columns(copy, e) FROM unnest(run.members) e;
        ELSIF relata_internal.materialize_keeps_periods(copy) THEN
            PERFORM relata_internal.copy_periods((copy ->> 'target')::oid, copy, run.members,
                run.kind = 'move');
        ELSE
            IF run.kind = 'move' THEN
                PERFORM relata_internal.materialize_moves(copy, run.members);
            END IF;
            PERFORM relata_internal.materialize_rows(copy, run.members);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_stretch
IS 'internal: called by relata.materialize()';

-- Apply events in order.  "applied" is how many concerned rows.
CREATE FUNCTION relata_internal.materialize_events(
    INOUT copies jsonb[], events jsonb[], OUT applied bigint)
LANGUAGE plpgsql AS $$
DECLARE
    stretch record;
    route integer;
BEGIN
    applied := 0;
    FOR stretch IN
        SELECT (array_agg(e) FILTER (WHERE is_schema))[1] AS schema,
            array_agg(e ORDER BY n) FILTER (WHERE NOT is_schema) AS members
        FROM (
            SELECT e, n, e ->> 'op' = 'schema' AS is_schema,
                count(*) FILTER (WHERE e ->> 'op' = 'schema') OVER (ORDER BY n) AS number
            FROM unnest(events) WITH ORDINALITY AS u (e, n)
            WHERE e ->> 'op' NOT IN ('begin', 'commit', 'snapshot_end', 'drop', 'caught_up')
                AND e #> '{version, live}' IS DISTINCT FROM 'false') numbered
        GROUP BY number ORDER BY number
    LOOP
        -- Two tables can trade names in a transaction, so each copy is reshaped once in it.
        IF stretch.schema ? 'after' AND copies[1] -> 'from_feed' = 'true' THEN
            route := relata_internal.materialize_route(
                ARRAY(SELECT CASE WHEN copy -> 'reshaped_at' = stretch.schema -> 'system_time'
                    THEN copy || '{"source": ""}' ELSE copy END FROM unnest(copies) AS copy),
                coalesce(stretch.schema #>> '{before, table}', stretch.schema ->> 'table'));
            copies[route] := relata_internal.materialize_schema(copies[route], stretch.schema);
        END IF;
        IF stretch.members IS NOT NULL THEN
            copies := relata_internal.materialize_stretch(copies, stretch.members);
            applied := applied + cardinality(stretch.members);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_events
IS 'internal: called by relata.materialize()';
