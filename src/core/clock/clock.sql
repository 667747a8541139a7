CREATE TABLE relata.commit_log (
    stamp timestamptz NOT NULL,
    watermark timestamptz NOT NULL,
    predecessor timestamptz NOT NULL,
    next_row_id bigint NOT NULL,
    part integer NOT NULL,
    changes bytea NOT NULL,
    provenance bytea,
    PRIMARY KEY (stamp, part)
) USING heap;
ALTER TABLE relata.commit_log
    ALTER changes SET STORAGE EXTERNAL, ALTER provenance SET STORAGE EXTERNAL;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.commit_log ALTER provenance SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.commit_log', '');

-- The older rows of the commit log, under the key of each pack's last; see commit_pack.c.
CREATE TABLE relata.commit_packs (
    stamp timestamptz NOT NULL,
    part integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (stamp, part)
) USING heap;
ALTER TABLE relata.commit_packs ALTER content SET STORAGE EXTERNAL, ALTER content SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.commit_packs', '');
GRANT SELECT ON relata.commit_packs TO pg_database_owner;

CREATE TABLE relata.event_log (
    stamp timestamptz NOT NULL,
    seq integer NOT NULL,
    table_id bigint NOT NULL,
    table_name text NOT NULL,
    kind text NOT NULL,
    role text NOT NULL,
    detail text,
    PRIMARY KEY (stamp, seq)
) USING heap;
CREATE INDEX event_log_by_kind ON relata.event_log (kind COLLATE "C");
CREATE INDEX event_log_by_table ON relata.event_log (table_id, stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.event_log', '');

-- The owner of a database must be able to dump it.
GRANT SELECT ON relata.commit_log, relata.event_log TO pg_database_owner;

CREATE FUNCTION relata.commit_changes(changes bytea)
RETURNS TABLE (
    table_id bigint, loaded boolean, inserted bigint, updated bigint, closed bigint,
    ended_inserted bigint, ended_updated bigint, returned bigint)
AS 'MODULE_PATHNAME', 'relata_commit_changes' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
COMMENT ON FUNCTION relata.commit_changes IS 'decode the changes column of relata.commit_log';

CREATE FUNCTION relata.stable_time() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_stable_time' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION relata.stable_time
IS 'the latest time up to which every commit is durable and visible';

CREATE FUNCTION relata.wait_stable() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_wait_stable' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION relata.wait_stable
IS 'wait until the stable time covers all commits so far, and return it';

CREATE FUNCTION relata.last_commit_time() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_last_commit_time' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION relata.last_commit_time
IS 'the stamp of the last transaction of this session that had one';
