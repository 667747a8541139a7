CREATE TABLE relata.watch_list (
    table_id bigint,
    channel text,
    role text,
    since timestamptz NOT NULL,
    PRIMARY KEY (table_id, channel, role)
) USING heap;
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
SELECT t.table_name, w.channel, w.role
FROM relata.watch_list w
JOIN relata.tables t USING (table_id)
WHERE pg_catalog.pg_has_role(t.owner, 'USAGE')
    OR EXISTS (SELECT FROM pg_catalog.pg_roles r WHERE r.rolname = w.role AND pg_catalog.pg_has_role(r.oid, 'USAGE'));
COMMENT ON VIEW relata.watches IS 'your watches, and those on your tables';
GRANT SELECT ON relata.watches TO PUBLIC;
