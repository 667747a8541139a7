-- The digest is of the salt and the statement, whose text is not kept.  Each role has its own
-- operation ids, and seq tells apart the receipts that have the same one.
CREATE TABLE relata.receipt_log (
    operation_id text COLLATE "C" NOT NULL,
    role relata.role_ref NOT NULL,
    salt bytea,
    digest bytea,
    table_id bigint NOT NULL,
    matched bigint NOT NULL,
    changed bigint NOT NULL,
    stamp timestamptz NOT NULL,
    seq integer NOT NULL DEFAULT 0,
    PRIMARY KEY (operation_id, seq)
) USING heap;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.receipt_log ALTER salt SET STATISTICS 0, ALTER digest SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.receipt_log', '');
GRANT SELECT ON relata.receipt_log TO pg_database_owner;

CREATE TYPE relata.operation_receipt AS (
    operation_id text,
    matched bigint,
    changed bigint,
    "position" text,
    system_time timestamptz
);

-- These run the caller's own statement, so they leave search_path as it is.
CREATE FUNCTION relata.apply(operation_id text, statement text) RETURNS relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_apply' LANGUAGE c;
COMMENT ON FUNCTION relata.apply(text, text)
IS 'run a statement at most once, and return its receipt';

CREATE FUNCTION relata.apply(operation_id text, statement text, VARIADIC parameters "any")
RETURNS relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_apply' LANGUAGE c;
COMMENT ON FUNCTION relata.apply(text, text, "any")
IS 'run a statement at most once, with values for $1, $2 and so on';

CREATE FUNCTION relata.receipt(operation_id text, role regrole DEFAULT NULL)
RETURNS SETOF relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_receipt' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata.receipt IS 'the receipt of an operation, if it was applied';
