CREATE FUNCTION relata.repair("table" regclass)
RETURNS TABLE (row_id bigint, flaw text, repaired boolean)
AS 'MODULE_PATHNAME', 'relata_repair' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION relata.repair
IS 'mend the rows that relata.verify() says need repair, and list them';
