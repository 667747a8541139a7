-- relata.diff takes a key.
CREATE FUNCTION relata.draft(
    "table" regclass, from_time timestamptz, to_time timestamptz, axis text DEFAULT 'system',
    with_ended boolean DEFAULT false, key jsonb DEFAULT NULL)
RETURNS TABLE (row_id bigint, key jsonb, change text, changed_columns text[], before jsonb,
    after jsonb)
AS 'MODULE_PATHNAME', 'relata_diff' LANGUAGE c;
CALL relata.redefine_function('relata.diff', 'relata.draft');
