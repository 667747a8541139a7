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
