CREATE FUNCTION relata.upsert(
    "table" regclass, source regclass, delete_missing boolean DEFAULT false, key name DEFAULT NULL,
    valid_from timestamptz DEFAULT NULL,
    OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'relata_upsert' LANGUAGE c;
COMMENT ON FUNCTION relata.upsert
IS 'give keys the values of another relation, for its periods, writing only what differs';
