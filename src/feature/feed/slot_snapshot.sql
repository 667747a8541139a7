CREATE FUNCTION relata.slot_snapshot("table" regclass, VARIADIC options text[] DEFAULT '{}')
RETURNS SETOF text AS 'MODULE_PATHNAME', 'relata_slot_snapshot' LANGUAGE c;
COMMENT ON FUNCTION relata.slot_snapshot
IS 'the live rows of a table, as messages of the output plugin with these options';
