CREATE FUNCTION relata.position(table_id bigint, stamp timestamptz) RETURNS text
AS 'MODULE_PATHNAME', 'relata_position' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.position IS 'the cursor that follows a commit in the changes of a table';

CREATE FUNCTION relata_internal.position_beside(cursor text, stamp timestamptz) RETURNS text
AS 'MODULE_PATHNAME', 'relata_position_beside' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.position_beside
IS 'internal: the cursor that follows a commit, for the tables of another cursor';

CREATE FUNCTION relata.open_snapshot("table" regclass, history boolean DEFAULT false) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_snapshot' LANGUAGE c;
COMMENT ON FUNCTION relata.open_snapshot
IS 'a cursor for the rows of a table as they are now, and then its changes';

CREATE FUNCTION relata.open_tail("table" regclass, since timestamptz DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_tail' LANGUAGE c;
COMMENT ON FUNCTION relata.open_tail
IS 'a cursor for the commits to a table after a time, by default now';

CREATE FUNCTION relata.open_snapshots(
    tables regclass[], history boolean DEFAULT false, deleted boolean DEFAULT false) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_snapshots' LANGUAGE c;
COMMENT ON FUNCTION relata.open_snapshots
IS 'one cursor for the rows of several tables as they are now, and then their changes';

CREATE FUNCTION relata_internal.snapshot_at(cursor text, deleted boolean) RETURNS text
AS 'MODULE_PATHNAME', 'relata_snapshot_at' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.snapshot_at
IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.open_tails(tables regclass[], since timestamptz DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_tails' LANGUAGE c;
COMMENT ON FUNCTION relata.open_tails
IS 'one cursor for the commits to several tables after a time, by default now';

CREATE FUNCTION relata.changes(
    cursor text, max_events bigint DEFAULT NULL, exclude_columns text[] DEFAULT NULL)
RETURNS TABLE (cursor text, event jsonb)
AS 'MODULE_PATHNAME', 'relata_changes' LANGUAGE c;
COMMENT ON FUNCTION relata.changes
IS 'the events that follow a cursor, each with the cursor that follows it';
