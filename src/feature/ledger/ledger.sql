-- A leaf for each commit, in blocks; see block.c.
CREATE TABLE relata.ledger (
    block bigint PRIMARY KEY,
    content bytea NOT NULL
) USING heap WITH (toast_tuple_target = 4000);
ALTER TABLE relata.ledger ALTER content SET STORAGE EXTERNAL, ALTER content SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.ledger', '');

-- What is kept of the versions that a commit removed; see removal.c.
CREATE TABLE relata.ledger_removed (
    table_id bigint NOT NULL,
    stamp timestamptz NOT NULL,
    batch bigint NOT NULL, -- random; replication needs a key
    traces bytea NOT NULL,
    PRIMARY KEY (table_id, stamp, batch)
) USING heap;
ALTER TABLE relata.ledger_removed ALTER traces SET STORAGE EXTERNAL, ALTER traces SET STATISTICS 0;
CREATE INDEX ledger_removed_by_stamp ON relata.ledger_removed (stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.ledger_removed', '');

-- The owner of a database must be able to dump it.
GRANT SELECT ON relata.ledger, relata.ledger_removed TO pg_database_owner;

CREATE FUNCTION relata.checkpoint() RETURNS text
AS 'MODULE_PATHNAME', 'relata_checkpoint' LANGUAGE c;
COMMENT ON FUNCTION relata.checkpoint
IS 'signed text that commits to all history so far; keep it outside the database';

CREATE FUNCTION relata.verify(checkpoint text DEFAULT NULL)
RETURNS TABLE (table_name text, commit_time timestamptz, fault text, detail text, table_id bigint)
AS 'MODULE_PATHNAME', 'relata_verify' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION relata.verify
IS 'a row for each way in which the database differs from its ledger, or from a checkpoint';

-- It reads every table, and names those that have faults.
REVOKE EXECUTE ON FUNCTION relata.verify FROM PUBLIC;
GRANT EXECUTE ON FUNCTION relata.verify TO pg_database_owner WITH GRANT OPTION;

CREATE FUNCTION relata.prove(ref text, checkpoint text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_prove' LANGUAGE c;
COMMENT ON FUNCTION relata.prove
IS 'a file that shows a version to be in the ledger, for "relata verify"';

CREATE FUNCTION relata.prove_consistency(earlier text, later text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_prove_consistency' LANGUAGE c;
COMMENT ON FUNCTION relata.prove_consistency
IS 'a file that shows one checkpoint to extend another, for "relata verify"';

CREATE FUNCTION relata.ledger_status(
    OUT sealed_commits bigint, OUT sealed_until timestamptz, OUT pending_commits bigint,
    OUT oldest_pending timestamptz, OUT lag interval)
AS 'MODULE_PATHNAME', 'relata_ledger_status' LANGUAGE c;
COMMENT ON FUNCTION relata.ledger_status IS 'how far the ledger is behind the commits';

CREATE FUNCTION relata.pack_commits() RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_pack_commits' LANGUAGE c;
COMMENT ON FUNCTION relata.pack_commits
IS 'seal and pack commits now, as the worker would, and return how many were packed';

CREATE FUNCTION relata_internal.sealed_text(
    value anyelement, history regclass, "column" name, system_from timestamptz, tag bytea)
RETURNS text
AS 'MODULE_PATHNAME', 'relata_sealed_text' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.sealed_text
IS 'internal: what history keeps of a value whose type it lets go';
