-- A stream belongs to a role.
ALTER TABLE relata.stream_log ADD owner relata.role_ref;

CREATE OR REPLACE VIEW relata.streams WITH (security_barrier) AS
SELECT * FROM relata.stream_log
WHERE relata.may_materialize(table_name)
    AND (owner IS NULL OR pg_catalog.pg_has_role(owner, 'USAGE')
         OR pg_catalog.pg_has_role((SELECT relowner FROM pg_catalog.pg_class WHERE oid = table_name), 'USAGE'))
WITH CHECK OPTION;
GRANT UPDATE (owner) ON relata.streams TO PUBLIC;

CREATE OR REPLACE VIEW relata.stream_rows WITH (security_barrier) AS
SELECT * FROM relata.stream_row_log
WHERE (table_name, stream) IN (SELECT table_name, stream FROM relata.streams) IS TRUE WITH CHECK OPTION;

CREATE OR REPLACE FUNCTION relata.streams_tidy() RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    DELETE FROM relata.stream_log WHERE (table_name, stream) IN (
        SELECT table_name, stream FROM relata.stream_log WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name)
        FOR UPDATE SKIP LOCKED);
END;

CREATE OR REPLACE FUNCTION relata.materialize(
    "table" regclass, stream text, events jsonb DEFAULT NULL, source regclass DEFAULT NULL, batch bigint DEFAULT NULL,
    key text[] DEFAULT NULL, OUT applied bigint, OUT "position" text)
LANGUAGE plpgsql AS $$
DECLARE
    name CONSTANT text := stream;
    key_names text[];
    saved text;
    unowned boolean;
    fresh jsonb[];
BEGIN
    IF "table" IS NULL OR name IS NULL OR (events IS NULL) = (source IS NULL) OR (batch IS NOT NULL AND events IS NULL) THEN
        RAISE EXCEPTION 'relata.materialize() needs a table, a stream, and either events or a source' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NOT relata.may_materialize("table") THEN
        RAISE EXCEPTION 'permission denied to materialize into table %', "table" USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'It takes SELECT, INSERT, UPDATE and DELETE on all of its rows.';
    END IF;
    key_names := relata.materialize_key_names("table", key);

    -- The lock makes a second consumer wait, and then find the position that the first saved.
    IF NOT EXISTS (SELECT FROM relata.streams s WHERE s.table_name = "table" AND s.stream = name) THEN
        PERFORM relata.streams_tidy();
        INSERT INTO relata.streams VALUES ("table", name, NULL, current_user::text::relata.role_ref) ON CONFLICT DO NOTHING;
    END IF;
    SELECT s.position, s.owner IS NULL INTO saved, unowned FROM relata.streams s WHERE s.table_name = "table" AND s.stream = name FOR UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'stream "%" of table % belongs to another role', name, "table" USING ERRCODE = 'insufficient_privilege',
            HINT = 'Use a stream of another name, or have the owner of the table change its owner in relata.streams.';
    ELSIF unowned AND NOT pg_catalog.current_setting('is_superuser')::boolean THEN
        UPDATE relata.streams s SET owner = current_user::text::relata.role_ref WHERE s.table_name = "table" AND s.stream = name;
    END IF;
    IF (saved LIKE 'r%') = (batch IS NOT NULL) THEN
        PERFORM relata.materialize_refuse('A stream has either numbered batches or the positions of a feed.', 'Use a stream of another name.');
    END IF;

    IF source IS NOT NULL THEN
        PERFORM relata.materialize_require_source(saved, relata.open_tail(source, '-infinity'));
        SELECT * INTO applied, "position" FROM relata.materialize_feed("table", name, key_names, coalesce(saved, relata.open_snapshot(source)));
    ELSE
        fresh := relata.materialize_unpack(events);
        IF batch IS NULL THEN
            SELECT * INTO "position", fresh FROM relata.materialize_new_events(fresh, saved);
        ELSE
            fresh := CASE WHEN batch <= saved::bigint THEN '{}' ELSE fresh END;
            "position" := greatest(batch, saved::bigint);
        END IF;
        applied := relata.materialize_events("table", name, key_names, fresh);
    END IF;
    IF materialize.position IS DISTINCT FROM saved THEN
        UPDATE relata.streams s SET "position" = materialize.position WHERE s.table_name = "table" AND s.stream = name;
    END IF;
END
$$;
