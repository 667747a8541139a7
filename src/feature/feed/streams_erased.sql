-- Apply events that break a key of the copy as they come.
--
-- An erased row has lost its events, even the one in which it gave up a key or left its parent.  So
-- a copy that is behind may hold it in the way of other rows, until its "forget" arrives, or lack
-- it while others refer to it.  Those rows wait, and skip the states that the copy cannot have.

-- Apply events if they break no constraint.  Otherwise the results are null.
CREATE FUNCTION relata_internal.materialize_try(
    INOUT copies jsonb[], events jsonb[], OUT applied bigint)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT * INTO copies, applied FROM relata_internal.materialize_events(copies, events);
EXCEPTION WHEN integrity_constraint_violation THEN
    copies := NULL;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_try IS 'internal: called by relata.materialize()';

-- Remove ahead of their turn the deleted rows that one transaction corrects, and the rows that are
-- to be forgotten, but not where that would reach other rows.
CREATE FUNCTION relata_internal.materialize_make_way(copies jsonb[], ahead jsonb[], stamp jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    early record;
BEGIN
    FOR early IN
        SELECT copy, e FROM unnest(ahead) WITH ORDINALITY AS u (e, n)
        JOIN unnest(copies) AS copy ON copy ->> 'source' = e ->> 'table' OR cardinality(copies) = 1
        WHERE CASE e ->> 'op'
            WHEN 'forget' THEN e -> 'row_id' <> 'null' AND copy -> 'cascades' = 'false'
            ELSE e -> 'system_time' = stamp AND relata_internal.materialize_keeps_periods(copy) END
        ORDER BY n
    LOOP
        IF early.e ->> 'op' <> 'forget' THEN
            PERFORM relata_internal.materialize_outdate(early.copy, ARRAY[early.e]);
            CONTINUE;
        END IF;
        BEGIN
            PERFORM relata_internal.materialize_forget(early.copy,
                ARRAY[(early.e ->> 'row_id')::bigint]);
        EXCEPTION WHEN foreign_key_violation OR restrict_violation THEN
            NULL;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_make_way
IS 'internal: called by relata.materialize()';

-- Apply the waiting events that can be by now.  If "all" must be, the rest raise their error.
CREATE FUNCTION relata_internal.materialize_settle(
    INOUT copies jsonb[], INOUT waiting jsonb[], "all" boolean)
LANGUAGE plpgsql AS $$
DECLARE
    tried jsonb[] := '{}';
    e jsonb;
    changed jsonb[];
BEGIN
    WHILE cardinality(tried) <> cardinality(waiting) LOOP
        tried := waiting;
        waiting := '{}';
        FOREACH e IN ARRAY tried LOOP
            changed := (relata_internal.materialize_try(copies, ARRAY[e])).copies;
            copies := coalesce(changed, copies);
            IF changed IS NULL THEN
                waiting := array_append(waiting, e);
            END IF;
        END LOOP;
    END LOOP;
    IF "all" AND waiting <> '{}' THEN
        copies := (relata_internal.materialize_events(copies, waiting)).copies;
        waiting := '{}';
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_settle
IS 'internal: called by relata.materialize()';

-- A row event in the shape that a later schema event gives its table.
CREATE FUNCTION relata_internal.materialize_reshape(e jsonb, schema jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH columns AS (
        SELECT new.*, old.name AS old_name
        FROM jsonb_to_recordset(schema #> '{after, columns}')
            AS new (id int, name text, type text, existing text)
        FULL JOIN jsonb_to_recordset(schema #> '{before, columns}') AS old (id int, name text)
            USING (id)
    )
    SELECT e || jsonb_build_object('table', schema -> 'table') || jsonb_object_agg(side,
        (image - ARRAY(SELECT old_name FROM columns)) || (
            SELECT coalesce(jsonb_object_agg(name,
                coalesce(image -> old_name, to_jsonb(existing))), '{}')
            FROM columns
            WHERE name IS NOT NULL AND coalesce(image ? old_name, existing IS NOT NULL
                AND (side <> 'verbatim' OR type IN ('json', 'jsonb')))))
    FROM jsonb_each('{"verbatim": {}}' || e) AS sides (side, image)
    WHERE side IN ('before', 'after', 'ended', 'verbatim') AND jsonb_typeof(image) = 'object'
$$;
COMMENT ON FUNCTION relata_internal.materialize_reshape
IS 'internal: called by relata.materialize()';

-- Apply events one at a time.  One that fails waits, and is joined with its row's next.  None waits
-- past a purge of its table, or an erasure of its columns.
CREATE FUNCTION relata_internal.materialize_singly(
    INOUT copies jsonb[], INOUT waiting jsonb[], events jsonb[], OUT applied bigint)
LANGUAGE plpgsql AS $$
DECLARE
    e jsonb;
    earlier jsonb;
    changed jsonb[];
BEGIN
    applied := 0;
    FOREACH e IN ARRAY events LOOP
        CONTINUE WHEN NOT (e ? 'row_id' OR e ->> 'op' = 'schema')
            OR e #> '{version, live}' = 'false';
        applied := applied + (e ? 'row_id')::integer;
        IF e ->> 'op' = 'schema' THEN
            waiting := ARRAY(
                SELECT CASE WHEN w -> 'table' = e #> '{before, table}'
                    THEN relata_internal.materialize_reshape(w, e) ELSE w END
                FROM unnest(waiting) AS w);
        ELSIF e ->> 'op' = 'forget_columns' OR e ? 'all' THEN
            SELECT * INTO copies, waiting FROM relata_internal.materialize_settle(copies, waiting,
                EXISTS (SELECT FROM unnest(waiting) AS w WHERE w -> 'table' = e -> 'table'));
        END IF;
        IF e ->> 'op' IN ('schema', 'forget_columns') OR e ? 'all' THEN
            copies := (relata_internal.materialize_events(copies, ARRAY[e])).copies;
            CONTINUE;
        END IF;
        SELECT w INTO earlier FROM unnest(waiting) AS w
        WHERE w -> 'row_id' = e -> 'row_id' AND w -> 'table' = e -> 'table';
        IF FOUND THEN
            waiting := array_remove(waiting, earlier);
            e := (earlier - '{after, ended, verbatim, valid_to}'::text[]) || e || CASE
                WHEN earlier -> 'before' <> 'null'
                THEN jsonb_build_object('before', earlier -> 'before') ELSE '{}' END;
        END IF;
        changed := (relata_internal.materialize_try(copies, ARRAY[e])).copies;
        copies := coalesce(changed, copies);
        IF changed IS NULL THEN
            waiting := array_append(waiting, e);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_singly
IS 'internal: called by relata.materialize()';

-- Apply events, which the cursor "next" follows unless it is null.  If they break a key, go a
-- transaction at a time.  Some may be left "waiting" for the next page, unless this is the last.
CREATE FUNCTION relata_internal.materialize_page(
    INOUT copies jsonb[], INOUT waiting jsonb[], events jsonb[], next text, is_last boolean,
    OUT applied bigint)
LANGUAGE plpgsql AS $$
DECLARE
    ahead jsonb[];
    may_wait boolean;
    part jsonb[];
    done record;
BEGIN
    IF waiting = '{}' THEN
        done := relata_internal.materialize_try(copies, events);
        IF done.copies IS NOT NULL THEN
            copies := done.copies;
            applied := done.applied;
            RETURN;
        END IF;
    END IF;
    ahead := ARRAY(
        SELECT e FROM (SELECT unnest(events) UNION ALL
            SELECT event FROM relata.changes(next) WHERE next IS NOT NULL) AS u (e)
        WHERE e ->> 'op' = 'forget' OR e -> 'corrected' <> 'null');

    -- A delete that cascades could reach a row that is waiting to leave its parent.
    may_wait := waiting <> '{}' OR (to_jsonb(ahead) @> '[{"op": "forget"}]'
        AND NOT to_jsonb(copies) @> '[{"cascades": true}]' AND copies[1] -> 'from_feed' = 'true');
    applied := 0;
    FOR part IN
        SELECT array_agg(e ORDER BY n)
        FROM unnest(events) WITH ORDINALITY AS u (e, n)
        GROUP BY CASE WHEN e ->> 'op' <> 'snapshot' THEN e -> 'system_time' END ORDER BY min(n)
    LOOP
        IF EXISTS (
            SELECT FROM unnest(waiting) AS w, unnest(part) AS e
            WHERE w -> 'row_id' = e -> 'row_id' OR e ->> 'op' IN ('schema', 'forget_columns')
                OR e ? 'all')
        THEN
            SELECT NULL::jsonb[] AS copies INTO done;
        ELSE
            done := relata_internal.materialize_try(copies, part);
        END IF;
        IF done.copies IS NULL AND waiting = '{}' THEN
            PERFORM relata_internal.materialize_make_way(copies, ahead, part[1] -> 'system_time');
            done := CASE WHEN may_wait THEN relata_internal.materialize_try(copies, part)
                ELSE relata_internal.materialize_events(copies, part) END;
        END IF;
        IF done.copies IS NULL THEN
            done := relata_internal.materialize_singly(copies, waiting, part);
            waiting := done.waiting;
        END IF;
        copies := done.copies;
        applied := applied + done.applied;
    END LOOP;
    SELECT * INTO copies, waiting FROM relata_internal.materialize_settle(copies, waiting, is_last);
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_page
IS 'internal: called by relata.materialize()';
