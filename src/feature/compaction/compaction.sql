CREATE FUNCTION relata.compact("table" regclass, older_than interval DEFAULT '0')
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_compact' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.compact IS 'move closed versions into columnar segments, and count them';

CREATE FUNCTION relata.decompact("table" regclass)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_decompact' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.decompact IS 'move all versions out of segments again, and count them';

CREATE FUNCTION relata.segment_columns("table" regclass)
RETURNS TABLE (segment integer, versions integer, column_name text, encoding text, compression text,
    bytes integer, bloom_bytes integer)
AS 'MODULE_PATHNAME', 'relata_segment_columns' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.segment_columns
IS 'check every segment of a table, and show how each column is stored';

CREATE FUNCTION relata_internal.segment_totals(
    history regclass, OUT segments_relation regclass, OUT segments integer, OUT versions bigint)
AS 'MODULE_PATHNAME', 'relata_segment_totals' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.segment_totals IS 'internal: behind the view relata.storage';

CREATE FUNCTION relata_internal.relation_bytes(relation regclass, with_indexes boolean DEFAULT true)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_relation_bytes' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.relation_bytes IS 'internal: behind the view relata.storage';

CREATE FUNCTION relata_internal.compaction_counters()
RETURNS TABLE (pid integer, history regclass, pages_total bigint, pages_scanned bigint,
    versions_found bigint, versions_written bigint)
AS 'MODULE_PATHNAME', 'relata_compaction_counters' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata_internal.compaction_counters
IS 'internal: behind the view relata.compaction_progress';

CREATE VIEW relata.compaction_progress AS
SELECT c.pid, coalesce(t.table_name, c.history) AS table_name, c.pages_total, c.pages_scanned,
    c.versions_found, c.versions_written
FROM relata_internal.compaction_counters() c
LEFT JOIN relata.tables t ON t.history = c.history;
COMMENT ON VIEW relata.compaction_progress IS 'the compactions that are running in this database';

-- The backlog comes from statistics.  The partial indexes of history count its believed rows.
CREATE VIEW relata.storage AS
SELECT t.table_name, t.retired,
    CASE WHEN t.retired THEN 0 ELSE relata_internal.relation_bytes(t.table_name) END AS live_bytes,
    coalesce(relata_internal.relation_bytes(t.history), 0) AS history_bytes,
    coalesce(relata_internal.relation_bytes(s.segments_relation), 0) AS segment_bytes,
    s.segments, s.versions AS compacted_versions,
    coalesce(relata_internal.relation_bytes(t.history, false) * greatest(h.live - h.believed, 0)
        / nullif(h.live + h.dead, 0), 0)::bigint AS backlog_bytes,
    s.segments_relation, shared.database_log_bytes, shared.database_ledger_bytes
FROM (SELECT table_name, history, false AS retired FROM relata.tables
      UNION ALL SELECT history, history, true FROM relata.retired_tables) t
LEFT JOIN LATERAL relata_internal.segment_totals(t.history) s ON true
CROSS JOIN LATERAL (
    SELECT pg_catalog.pg_stat_get_live_tuples(t.history)::float8 AS live,
        pg_catalog.pg_stat_get_dead_tuples(t.history) AS dead,
        (SELECT greatest(max(c.reltuples), 0)
         FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
         WHERE i.indrelid = t.history AND i.indpred IS NOT NULL) AS believed
) h
CROSS JOIN (
    SELECT sum(bytes) FILTER (WHERE NOT is_ledger)::bigint AS database_log_bytes,
        sum(bytes) FILTER (WHERE is_ledger)::bigint AS database_ledger_bytes
    FROM pg_catalog.pg_class c, relata_internal.relation_bytes(c.oid) bytes,
        pg_catalog.starts_with(c.relname, 'ledger') is_ledger
    WHERE c.oid = ANY (ARRAY(
        SELECT pg_catalog.unnest(extconfig) FROM pg_catalog.pg_extension WHERE extname = 'relata'))
) shared;
COMMENT ON VIEW relata.storage
IS 'where the bytes of each table are, indexes included, and those of the logs and the ledger';

GRANT SELECT ON relata.storage, relata.compaction_progress TO PUBLIC;
