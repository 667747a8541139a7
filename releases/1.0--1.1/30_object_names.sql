-- An object that a regclass or the like points to.  It is dumped by name, and always restores.
CREATE TYPE relata.named_object;

CREATE FUNCTION relata.named_object_in(cstring) RETURNS relata.named_object
AS 'MODULE_PATHNAME', 'relata_named_object_in' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.named_object_in IS 'internal: input of a type';

CREATE FUNCTION relata.named_object_out(relata.named_object) RETURNS cstring
AS 'MODULE_PATHNAME', 'relata_named_object_out' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.named_object_out IS 'internal: output of a type';

CREATE FUNCTION relata.named_object_recv(internal) RETURNS relata.named_object
AS 'MODULE_PATHNAME', 'relata_named_object_recv' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.named_object_recv IS 'internal: binary input of a type';

CREATE FUNCTION relata.named_object_send(relata.named_object) RETURNS bytea
AS 'int8send' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION relata.named_object_send IS 'internal: binary output of a type';

CREATE TYPE relata.named_object (
    INPUT = relata.named_object_in, OUTPUT = relata.named_object_out,
    RECEIVE = relata.named_object_recv, SEND = relata.named_object_send, LIKE = bigint);
CREATE CAST (relata.named_object AS bigint) WITHOUT FUNCTION AS IMPLICIT;

-- What each such object was called, for the seals; see object_names.c.  Rows are only added.
CREATE TABLE relata.object_names (
    object relata.named_object NOT NULL,
    since timestamptz NOT NULL,
    name text NOT NULL
) USING heap;
CREATE INDEX object_names_by_object ON relata.object_names (object pg_catalog.int8_ops, since);
SELECT pg_catalog.pg_extension_config_dump('relata.object_names', '');
GRANT SELECT ON relata.object_names TO pg_database_owner;

CREATE FUNCTION relata.sealed_text(
    value anyelement, history regclass, "column" name, system_from timestamptz, tag bytea) RETURNS text
AS 'MODULE_PATHNAME', 'relata_sealed_text' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.sealed_text IS 'internal: what history keeps of a value whose type it lets go';

-- What has been sealed so far was sealed with these names.
CREATE FUNCTION relata.note_stored_names() RETURNS void
AS 'MODULE_PATHNAME', 'relata_note_stored_names' LANGUAGE c;
SELECT relata.note_stored_names();
DROP FUNCTION relata.note_stored_names;

CREATE OR REPLACE FUNCTION relata.publish(publication name, tables regclass[] DEFAULT NULL, history boolean DEFAULT true) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
    its_history regclass;
    members text[];
BEGIN
    IF publication IS NULL OR history IS NULL OR EXISTS (SELECT FROM unnest(tables) AS t WHERE t IS NULL) THEN
        RAISE null_value_not_allowed USING MESSAGE = 'name, tables and history of a publication must not be null';
    END IF;
    IF history AND NOT current_setting('is_superuser')::boolean THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be superuser to publish history',
            DETAIL = 'A mirror gets the commit log, which covers every table of the database.',
            HINT = 'Pass history => false to publish the live rows.';
    END IF;
    FOR member IN SELECT DISTINCT unnest(coalesce(tables, ARRAY(SELECT table_name FROM relata.tables))) ORDER BY 1 LOOP
        SELECT t.history INTO its_history FROM relata.tables t WHERE t.table_name = member;
        IF its_history IS NULL THEN
            RAISE wrong_object_type USING MESSAGE = format('%s is not a relata table', member),
                HINT = 'Name a partition''s root. Put plain tables in a publication of their own.';
        END IF;
        PERFORM relata.give_replica_identity(member, CASE WHEN history THEN its_history END);
        IF history THEN
            members := members || member::text || its_history::text || relata.published_segments(member)::text;
        ELSE
            members := members || concat(member, relata.published_columns(member));
            IF relata.published_columns(member) IS NULL THEN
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
                'commit_log', 'event_log', 'table_log', 'schema_log', 'reshaping', 'horizons', 'removed_rows', 'ledger',
                'ledger_removed', 'held_rows', 'pinned_times', 'exhibit_links', 'receipt_log', 'erasure_log', 'object_names']));
    END IF;
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication) THEN
        EXECUTE format('CREATE PUBLICATION %I WITH (publish_via_partition_root = %s)', publication, (NOT history)::text);
    END IF;
    EXECUTE format('ALTER PUBLICATION %I SET TABLE %s', publication, array_to_string(members, ', '));
END
$$;
