-- Erasures and holds belong to a role by identity, and a hold keeps its keys.
ALTER TABLE relata.erasure_log ADD owner relata.role_ref;
ALTER TABLE relata.held_rows ADD key jsonb, ADD owner relata.role_ref;

ALTER TABLE relata.held_rows ALTER hold SET STATISTICS 0, ALTER key SET STATISTICS 0;
ALTER TABLE relata.read_log ALTER purpose SET STATISTICS 0, ALTER statement SET STATISTICS 0;
ALTER TABLE relata.receipt_log ALTER operation_id SET STATISTICS 0;
DELETE FROM pg_catalog.pg_statistic s USING pg_catalog.pg_attribute a
WHERE a.attrelid IN (
        'relata.held_rows'::regclass, 'relata.read_log'::regclass, 'relata.receipt_log'::regclass)
    AND a.attstattarget = 0 AND (s.starelid, s.staattnum) = (a.attrelid, a.attnum);

CREATE INDEX event_log_by_kind ON relata.event_log (kind COLLATE "C");

-- The relations in which erasures left dead tuples; see owed_vacuum.c.  It is not dumped.
CREATE TABLE relata.erased_relations (
    erasure text COLLATE "C",  -- NULL for one that came from a publisher
    relation oid NOT NULL,
    erased_at timestamptz NOT NULL,
    next_xid xid8 NOT NULL,
    owed boolean NOT NULL
) USING heap;
CREATE INDEX erased_relations_by_erasure ON relata.erased_relations (erasure);
ALTER TABLE relata.erased_relations REPLICA IDENTITY FULL;

-- The relations of earlier erasures, by their names of then and by their table's id.  One that has
-- been rewritten since has frozen the erasure's transaction.
INSERT INTO relata.erased_relations
SELECT e.id, r.oid, e.stamp, pg_current_xact_id(),
    e.versions > 0 AND age(r.relfrozenxid) >= age(e.xmin)
FROM relata.erasure_log e, LATERAL (
    SELECT r.oid, r.relfrozenxid FROM pg_catalog.pg_class r
    WHERE r.relkind = 'r' AND coalesce(pg_partition_root(r.oid), r.oid) = ANY (ARRAY(
        SELECT c.oid
        FROM regexp_matches(substr(e.vacuum, length('VACUUM FULL ')), '((?:"[^"]*"|[^ ,"])+)', 'g')
            AS m (name),
            parse_ident(m.name[1]) AS i (parts)
        JOIN pg_catalog.pg_namespace n ON n.nspname = parts[1]::name
        JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = parts[2]::name
        UNION
        SELECT objoid FROM pg_catalog.pg_seclabel
        WHERE provider = 'relata' AND classoid = 'pg_class'::regclass
            AND strpos(label, lpad(to_hex(e.table_id), 16, '0')) > 0))) r;
UPDATE relata.erasure_log SET owner = role::relata.role_ref;
UPDATE relata.held_rows SET owner = role::relata.role_ref;

CREATE FUNCTION relata.forget_draft(
    "table" regclass, key jsonb DEFAULT NULL, reason text DEFAULT NULL,
    row_ids bigint[] DEFAULT NULL, list_derived boolean DEFAULT true, cascade boolean DEFAULT false,
    dry_run boolean DEFAULT false, keep_exhibits text[] DEFAULT NULL, actors text[] DEFAULT NULL)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget' LANGUAGE c SET search_path = pg_catalog, pg_temp;
CALL relata.redefine_function('relata.forget', 'relata.forget_draft');

CREATE FUNCTION relata.erase_draft(table_id bigint, kind text DEFAULT '') RETURNS void
AS 'MODULE_PATHNAME', 'relata_erase_local_copies' LANGUAGE c STRICT;
CALL relata.redefine_function('relata_internal.erase_local_copies', 'relata.erase_draft');
