-- An erased row has lost its events, even the one in which it gave up a key or left its parent.  So
-- a copy that is behind may hold it in the way of other rows, until its "forget" arrives.

-- Apply "forget" events ahead of their turn, but not where that would reach other rows.
CREATE FUNCTION relata_internal.materialize_forget_early(copies jsonb[], erasures jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    erased record;
BEGIN
    FOR erased IN
        SELECT copy, (e ->> 'row_id')::bigint AS row_id
        FROM unnest(erasures) WITH ORDINALITY AS u (e, n)
        JOIN unnest(copies) AS copy ON copy ->> 'source' = e ->> 'table' OR cardinality(copies) = 1
        WHERE e -> 'row_id' <> 'null' AND copy -> 'cascades' = 'false' ORDER BY n
    LOOP
        BEGIN
            PERFORM relata_internal.materialize_forget(erased.copy, ARRAY[erased.row_id]);
        EXCEPTION WHEN foreign_key_violation OR restrict_violation THEN
            NULL;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_forget_early
IS 'internal: called by relata.materialize()';

-- Apply events, which the cursor "next" follows unless it is null.  If they break a key and rows
-- are yet to be forgotten, go a transaction at a time, and forget those before one that fails.
CREATE FUNCTION relata_internal.materialize_page(
    INOUT copies jsonb[], events jsonb[], next text, OUT applied bigint)
LANGUAGE plpgsql AS $$
DECLARE
    erasures jsonb[];
    part jsonb[];
    done record;
BEGIN
    BEGIN
        SELECT * INTO copies, applied FROM relata_internal.materialize_events(copies, events);
        RETURN;
    EXCEPTION WHEN integrity_constraint_violation THEN
        erasures := ARRAY(SELECT e FROM unnest(events) AS e WHERE e ->> 'op' = 'forget');
        IF next IS NOT NULL THEN
            erasures := erasures
                || ARRAY(SELECT event FROM relata.changes(next) WHERE event ->> 'op' = 'forget');
        END IF;
        IF erasures = '{}' THEN
            RAISE;
        END IF;
    END;
    applied := 0;
    FOR part IN
        SELECT array_agg(e ORDER BY n)
        FROM unnest(events) WITH ORDINALITY AS u (e, n)
        GROUP BY CASE WHEN e ->> 'op' <> 'snapshot' THEN e -> 'system_time' END ORDER BY min(n)
    LOOP
        BEGIN
            done := relata_internal.materialize_events(copies, part);
        EXCEPTION WHEN integrity_constraint_violation THEN
            PERFORM relata_internal.materialize_forget_early(copies, erasures);
            done := relata_internal.materialize_events(copies, part);
        END;
        copies := done.copies;
        applied := applied + done.applied;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata_internal.materialize_page
IS 'internal: called by relata.materialize()';
