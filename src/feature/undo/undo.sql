CREATE FUNCTION relata.revert(
    commits timestamptz[], dry_run boolean DEFAULT false, on_conflict text DEFAULT 'error',
    keep_columns name[] DEFAULT '{}', keep_tables regclass[] DEFAULT '{}')
RETURNS TABLE (table_name regclass, key jsonb, action text, conflict text, columns text[],
    row_id bigint, system_time timestamptz, reverted boolean)
AS 'MODULE_PATHNAME', 'relata_revert' LANGUAGE c;
COMMENT ON FUNCTION relata.revert IS 'undo commits in every table, column by column';

CREATE FUNCTION relata.undrop("table" regclass, name text DEFAULT NULL) RETURNS regclass
AS 'MODULE_PATHNAME', 'relata_undrop' LANGUAGE c;
COMMENT ON FUNCTION relata.undrop
IS 'put a retired table back in service, with its last rows and its past';
