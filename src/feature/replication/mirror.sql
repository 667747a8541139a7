-- DROP and DETACH close rows without deleting them, so no delete reaches a mirror.
CREATE FUNCTION relata_internal.follow_publisher() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := (
        SELECT table_name FROM relata.tables WHERE table_id = NEW.table_id AND state = 'loading');
    emptied regclass := root;
BEGIN
    IF NEW.kind = 'detach' THEN
        emptied := (SELECT relid FROM pg_partition_tree(root) WHERE relid::text = NEW.detail);
    END IF;
    IF emptied IS NOT NULL THEN
        PERFORM relata_internal.empty_mirror(emptied, NEW.stamp);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata_internal.follow_publisher IS 'internal: called by a subscription';

CREATE FUNCTION relata_internal.empty_mirror("table" regclass, before timestamptz) RETURNS void
AS 'MODULE_PATHNAME', 'relata_empty_mirror' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.empty_mirror IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata_internal.follow_publisher, relata_internal.empty_mirror FROM PUBLIC;

CREATE TRIGGER follow_publisher AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('drop', 'release', 'detach'))
EXECUTE FUNCTION relata_internal.follow_publisher();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_publisher;

-- An ALTER of columns may write versions in the old shape and then in the new, so a mirror
-- must change its shape between the two.  A row that comes and goes here marks that point.
CREATE TABLE relata.reshaping (
    table_id bigint PRIMARY KEY
) USING heap;

-- What a mirror is to run at those points, in order.
CREATE TABLE relata.staged_alters (
    table_id bigint,
    staged_at timestamptz DEFAULT clock_timestamp(),
    statement text NOT NULL,
    search_path text NOT NULL,
    PRIMARY KEY (table_id, staged_at)
) USING heap;

-- It has no search_path of its own, since it must note the caller's.
CREATE FUNCTION relata.alter_mirror("table" regclass, statement text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO relata.staged_alters (table_id, statement, search_path)
    SELECT table_id, alter_mirror.statement, pg_catalog.current_setting('search_path')
    FROM relata.tables
    WHERE table_name OPERATOR(pg_catalog.=) "table"
        AND history OPERATOR(pg_catalog.=) ANY (SELECT srrelid FROM pg_catalog.pg_subscription_rel);
    IF NOT FOUND THEN
        RAISE wrong_object_type USING MESSAGE = pg_catalog.format('%s is not a mirror', "table"),
            HINT = 'Run the statement itself.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata.alter_mirror
IS 'have a subscription run an ALTER TABLE at the point where the publisher did';

CREATE FUNCTION relata_internal.run_staged_alter() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mirror regclass := (
        SELECT table_name FROM relata.tables WHERE table_id = NEW.table_id AND state = 'loading');
    staged relata.staged_alters;
BEGIN
    IF mirror IS NULL OR NOT EXISTS (
        SELECT FROM relata.tables, pg_subscription_rel
        WHERE table_name = mirror AND history = srrelid)
    THEN
        RETURN NULL;
    END IF;
    DELETE FROM relata.staged_alters
    WHERE table_id = NEW.table_id AND staged_at = (
        SELECT min(staged_at) FROM relata.staged_alters WHERE table_id = NEW.table_id)
    RETURNING * INTO staged;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = format('the publisher has changed the columns of table %s', mirror),
            HINT = format(
                'Pass its ALTER TABLE statement to relata.alter_mirror(%L, ...).', mirror);
    END IF;
    PERFORM set_config('search_path', staged.search_path, true);
    EXECUTE staged.statement;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata_internal.run_staged_alter IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata.alter_mirror, relata_internal.run_staged_alter FROM PUBLIC;

CREATE TRIGGER run_staged_alter AFTER INSERT ON relata.reshaping
FOR EACH ROW EXECUTE FUNCTION relata_internal.run_staged_alter();
ALTER TABLE relata.reshaping ENABLE REPLICA TRIGGER run_staged_alter;
