-- A watch may be there twice, as after REASSIGN OWNED.
CREATE TABLE relata.watch_list (
    table_id bigint NOT NULL,
    channel text NOT NULL,
    role relata.role_ref NOT NULL,
    since timestamptz NOT NULL
) USING heap;
CREATE INDEX watch_list_by_table ON relata.watch_list (table_id, channel);
ALTER TABLE relata.watch_list REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('relata.watch_list', '');

-- At most one row: the stamp up to which commits have been announced.
CREATE TABLE relata.watch_progress (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    announced timestamptz NOT NULL
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.watch_progress', '');
GRANT SELECT ON relata.watch_list, relata.watch_progress TO pg_database_owner;

CREATE FUNCTION relata.watch("table" regclass, channel text DEFAULT 'relata') RETURNS void
AS 'MODULE_PATHNAME', 'relata_watch' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.watch IS 'send a notification to a channel after the table has changed';

CREATE FUNCTION relata.unwatch("table" regclass, channel text DEFAULT 'relata') RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_unwatch' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.unwatch IS 'end a watch; false if there was none';

CREATE VIEW relata.watches WITH (security_barrier) AS
SELECT DISTINCT t.table_name, w.channel, w.role::text AS role
FROM relata.watch_list w
JOIN relata.tables t USING (table_id)
WHERE w.role::text <> ''
    AND (pg_catalog.pg_has_role(t.owner, 'USAGE') OR pg_catalog.pg_has_role(w.role, 'USAGE'));
COMMENT ON VIEW relata.watches IS 'your watches, and those on your tables';
GRANT SELECT ON relata.watches TO PUBLIC;
