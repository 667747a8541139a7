-- The commit log also counts the corrections of deleted rows.
CREATE FUNCTION relata.draft(changes bytea)
RETURNS TABLE (
    table_id bigint, loaded boolean, inserted bigint, updated bigint, closed bigint,
    ended_inserted bigint, ended_updated bigint, returned bigint)
AS 'MODULE_PATHNAME', 'relata_commit_changes' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
CALL relata.redefine_function('relata.commit_changes', 'relata.draft');

-- The feed can leave columns out.
CREATE FUNCTION relata.draft(
    cursor text, max_events bigint DEFAULT NULL, exclude_columns text[] DEFAULT NULL)
RETURNS TABLE (cursor text, event jsonb) AS 'MODULE_PATHNAME', 'relata_changes' LANGUAGE c;
CALL relata.redefine_function('relata.changes', 'relata.draft');
