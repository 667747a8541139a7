CREATE FUNCTION relata.verify_heapam(
    relation regclass, on_error_stop boolean DEFAULT false, check_toast boolean DEFAULT false,
    skip text DEFAULT 'none', startblock bigint DEFAULT NULL, endblock bigint DEFAULT NULL,
    OUT blkno bigint, OUT offnum integer, OUT attnum integer, OUT msg text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_verify_heapam' LANGUAGE c;
COMMENT ON FUNCTION relata.verify_heapam
IS 'amcheck''s check of a table''s pages, for relata''s relations too';
REVOKE ALL ON FUNCTION relata.verify_heapam FROM PUBLIC;
