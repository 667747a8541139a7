-- Let a subscriber find the rows that are updated or deleted.
CREATE FUNCTION relata_internal.give_replica_identity("table" regclass, history regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
BEGIN
    FOR member IN
        SELECT c.oid FROM pg_class c
        WHERE c.oid = ANY ("table" || ARRAY(SELECT relid FROM pg_partition_tree("table")))
            AND c.relreplident <> 'f'
            AND NOT EXISTS (
                SELECT FROM pg_index
                WHERE indrelid = c.oid AND indimmediate
                    AND CASE c.relreplident
                        WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', member);
    END LOOP;
    IF history IS NOT NULL
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = history AND indisreplident)
    THEN
        EXECUTE format('ALTER TABLE %1$s ALTER %3$s SET NOT NULL, ALTER %2$s SET NOT NULL; '
                'CREATE UNIQUE INDEX ON %1$s (%3$s, %2$s)',
            history, coalesce((SELECT attname FROM pg_attribute
                WHERE attrelid = history AND attname = '_relata_system_from'), 'system_from'),
            relata_internal.row_id_name(history));
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', history,
            (SELECT min(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                WHERE indrelid = history AND indisunique));
    END IF;
END
$$;
COMMENT ON FUNCTION relata_internal.give_replica_identity IS 'internal: called by relata.publish';

CREATE FUNCTION relata_internal.prepare_segments("table" regclass) RETURNS regclass
AS 'MODULE_PATHNAME', 'relata_prepare_segments' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.prepare_segments IS 'internal: called by relata.publish';

-- Segments reach a mirror as the rows that they are.
CREATE FUNCTION relata_internal.published_segments("table" regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    segments regclass := relata_internal.prepare_segments("table");
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = segments AND indisreplident) THEN
        EXECUTE format('ALTER TABLE %s ALTER segment SET NOT NULL', segments);
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', segments,
            (SELECT min(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                WHERE indrelid = segments AND indisunique));
    END IF;
    RETURN segments;
END
$$;
COMMENT ON FUNCTION relata_internal.published_segments IS 'internal: called by relata.publish';
REVOKE ALL ON FUNCTION relata_internal.prepare_segments, relata_internal.published_segments
    FROM PUBLIC;

-- The companion of a table, ready to be published; NULL if the table has relata's columns.
CREATE FUNCTION relata_internal.published_companion("table" regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    companion regclass := (
        SELECT to_regclass('relata_history.' || quote_ident(label::jsonb ->> 'companion'))
        FROM pg_seclabel
        WHERE objoid = "table" AND classoid = 'pg_class'::regclass AND provider = 'relata');
BEGIN
    IF companion IS NOT NULL
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = companion AND indisreplident)
    THEN
        EXECUTE format('ALTER TABLE %1$s ALTER %2$s SET NOT NULL; '
            'CREATE UNIQUE INDEX ON %1$s (%2$s)',
            companion, relata_internal.row_id_name(companion));
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', companion,
            (SELECT min(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                WHERE indrelid = companion AND indisunique));
    END IF;
    RETURN companion;
END
$$;
COMMENT ON FUNCTION relata_internal.published_companion IS 'internal: called by relata.publish';
REVOKE ALL ON FUNCTION relata_internal.published_companion FROM PUBLIC;

-- The column list that leaves out what relata added.  It has both ends of the period or neither.
-- PostgreSQL allows none with REPLICA IDENTITY FULL.
CREATE FUNCTION relata_internal.published_columns("table" regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH columns AS (
        SELECT a.attname, a.attnum, a.attgenerated,
            a.attname IN ('valid_from', 'valid_to') AS is_end,
            a.attname !~ '^(_relata_)?((valid|system)_(from|to)|_row_id|_relata)$'
            OR EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = a.attrelid AND attname = '_relata_' || a.attname)
            OR (l.label::jsonb -> ('declares_' || a.attname))::boolean
            OR EXISTS (
                SELECT FROM pg_index WHERE indrelid = a.attrelid
                    AND (indisprimary OR indisreplident) AND a.attnum = ANY (indkey)) AS is_needed
        FROM pg_attribute a
        JOIN pg_seclabel l ON l.objoid = a.attrelid AND l.classoid = 'pg_class'::regclass
            AND l.provider = 'relata'
        WHERE a.attrelid = "table" AND a.attnum > 0 AND NOT a.attisdropped
    )
    SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
    FROM columns
    WHERE attgenerated = ''
        AND (is_needed OR is_end AND EXISTS (SELECT FROM columns WHERE is_end AND is_needed))
        AND NOT EXISTS (
            SELECT FROM pg_class
            WHERE (oid = "table" OR oid IN (SELECT relid FROM pg_partition_tree("table")))
                AND relreplident = 'f')
$$;
COMMENT ON FUNCTION relata_internal.published_columns IS 'internal: called by relata.publish';

CREATE FUNCTION relata_internal.mark_publication(publication name) RETURNS void
AS 'MODULE_PATHNAME', 'relata_mark_publication' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.mark_publication IS 'internal: called by relata.publish';

CREATE FUNCTION relata.publish(
    publication name, tables regclass[] DEFAULT NULL, history boolean DEFAULT true)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
    its_history regclass;
    members text[];
BEGIN
    IF publication IS NULL OR history IS NULL
        OR EXISTS (SELECT FROM unnest(tables) AS t WHERE t IS NULL)
    THEN
        RAISE null_value_not_allowed
            USING MESSAGE = 'name, tables and history of a publication must not be null';
    END IF;
    IF history AND NOT current_setting('is_superuser')::boolean THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be superuser to publish history',
            DETAIL = 'A mirror gets the commit log, which covers every table of the database.',
            HINT = 'Pass history => false to publish the live rows.';
    END IF;
    FOR member IN
        SELECT DISTINCT unnest(coalesce(tables, ARRAY(SELECT table_name FROM relata.tables)))
        ORDER BY 1
    LOOP
        SELECT t.history INTO its_history FROM relata.tables t WHERE t.table_name = member;
        IF its_history IS NULL THEN
            RAISE wrong_object_type USING MESSAGE = format('%s is not a relata table', member),
                HINT = 'Name a partition''s root. Put plain tables in a publication of their own.';
        END IF;
        PERFORM relata_internal.give_replica_identity(member,
            CASE WHEN history THEN its_history END);
        IF history THEN
            members := members || member::text || its_history::text
                || relata_internal.published_segments(member)::text
                || relata_internal.published_companion(member)::text;
        ELSIF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = member AND attname = '_relata')
        THEN
            members := members || member::text;
        ELSE
            members := members || concat(member, relata_internal.published_columns(member));
            IF relata_internal.published_columns(member) IS NULL THEN
                RAISE NOTICE 'publishing all columns of %, which has no key', member
                    USING HINT = 'Give the subscriber''s table relata''s six columns too.';
            END IF;
        END IF;
    END LOOP;
    IF members IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'there is no relata table to publish',
            HINT = 'Create a table USING relata, or call relata.adopt().';
    END IF;
    IF history THEN
        members := members || ARRAY(
            SELECT 'relata.' || unnest(ARRAY[
                'commit_log', 'event_log', 'table_runs', 'schema_log', 'reshaping', 'horizons',
                'removed_rows', 'ledger', 'ledger_removed', 'held_rows', 'pinned_times',
                'exhibit_links', 'receipt_log', 'erasure_log', 'object_names',
                'kin_log', 'commit_packs']));
    END IF;
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication) THEN
        EXECUTE format('CREATE PUBLICATION %I WITH (publish_via_partition_root = %s)', publication,
            (NOT history)::text);
    END IF;
    EXECUTE format('ALTER PUBLICATION %I SET TABLE %s', publication,
        array_to_string(members, ', '));
    IF NOT history THEN
        PERFORM relata_internal.mark_publication(publication);
    END IF;
END
$$;
COMMENT ON FUNCTION relata.publish
IS 'create or update a publication of relata tables, with their history or without';
