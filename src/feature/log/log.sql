CREATE FUNCTION relata.log(
    "table" regclass, key jsonb DEFAULT NULL, since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL, actor text DEFAULT NULL)
RETURNS TABLE (
    system_time timestamptz, op text, key jsonb, changes jsonb, actor text, role text, reason text,
    context jsonb, method text, row_id bigint, live boolean, erased text[])
AS 'MODULE_PATHNAME', 'relata_log' LANGUAGE c;
COMMENT ON FUNCTION relata.log
IS 'the changes to a table''s rows, oldest first, with old and new values and who made each';
