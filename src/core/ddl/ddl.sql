CREATE FUNCTION relata.adopt(
    "table" regclass, use_columns boolean DEFAULT false, valid_from timestamptz DEFAULT NULL,
    reads text DEFAULT 'current',
    columns boolean DEFAULT false, period text[] DEFAULT '{}',
    exclude_columns text[] DEFAULT '{}')
RETURNS void AS 'MODULE_PATHNAME', 'relata_adopt' LANGUAGE c;
COMMENT ON FUNCTION relata.adopt IS 'start to keep the history of an existing table';

CREATE FUNCTION relata.adopt_schema(
    schema regnamespace, use_columns boolean DEFAULT false, reads text DEFAULT 'current',
    new_tables boolean DEFAULT true, columns boolean DEFAULT false, skip text[] DEFAULT '{}')
RETURNS integer AS 'MODULE_PATHNAME', 'relata_adopt_schema' LANGUAGE c;
COMMENT ON FUNCTION relata.adopt_schema
IS 'adopt the tables of a schema, and those created there later';

CREATE PROCEDURE relata.adopt_concurrently(
    "table" regclass, valid_from timestamptz DEFAULT NULL, reads text DEFAULT 'current',
    max_pause interval DEFAULT '50 ms', exclude_columns text[] DEFAULT '{}')
AS 'MODULE_PATHNAME', 'relata_adopt_concurrently' LANGUAGE c;
COMMENT ON PROCEDURE relata.adopt_concurrently
IS 'adopt a table while writers go on, or resume doing so';

CREATE PROCEDURE relata.adopt_schema_concurrently(
    schema regnamespace, reads text DEFAULT 'current', new_tables boolean DEFAULT true,
    skip text[] DEFAULT '{}', max_pause interval DEFAULT '50 ms')
AS 'MODULE_PATHNAME', 'relata_adopt_schema_concurrently' LANGUAGE c;
COMMENT ON PROCEDURE relata.adopt_schema_concurrently
IS 'adopt a schema table by table while writers go on, or resume doing so';

CREATE FUNCTION relata_internal.progress_counters()
RETURNS TABLE (pid integer, table_name regclass, command text, phase text, pages_total bigint,
    pages_done bigint, rows_done bigint)
AS 'MODULE_PATHNAME', 'relata_progress_counters' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata_internal.progress_counters
IS 'internal: behind the view relata.progress';

CREATE VIEW relata.progress AS SELECT * FROM relata_internal.progress_counters();
COMMENT ON VIEW relata.progress IS 'how far the long commands on tables have come';
GRANT SELECT ON relata.progress TO PUBLIC;

CREATE FUNCTION relata.release("table" regclass)
RETURNS void AS 'MODULE_PATHNAME', 'relata_release' LANGUAGE c;
COMMENT ON FUNCTION relata.release IS 'make a table a plain one again, and keep its history';

CREATE FUNCTION relata.configure(
    "table" regclass, reads text DEFAULT NULL, retention interval DEFAULT NULL,
    skip_unchanged boolean DEFAULT NULL, require_purpose boolean DEFAULT NULL,
    expire_deleted boolean DEFAULT NULL, keep_forever boolean DEFAULT NULL,
    columns boolean DEFAULT NULL, period text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'relata_configure' LANGUAGE c;
COMMENT ON FUNCTION relata.configure IS 'change the options of a table';

CREATE FUNCTION relata.fill_defaults("table" regclass) RETURNS integer
AS 'MODULE_PATHNAME', 'relata_fill_defaults' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.fill_defaults
IS 'show the defaults of columns that release 1.0 added in every earlier version';

-- Each OFFSET keeps a lookup to the catalog's indexes, so that one table's row costs the same among
-- any number.  The first also has the label parsed once, and only if it is ours.
CREATE VIEW relata.tables AS
WITH labelled AS NOT MATERIALIZED (
    SELECT c.oid, c.relname, c.relowner, c.relnamespace, parsed.label
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_seclabel l ON l.objoid = c.oid
        AND l.classoid = 'pg_catalog.pg_class'::regclass AND l.provider = 'relata'
    CROSS JOIN LATERAL (SELECT l.label::jsonb AS label OFFSET 0) parsed
)
SELECT t.oid::regclass AS table_name,
    CASE
        WHEN h.oid IS NULL THEN 'history missing'
        WHEN t.label ->> 'companion' IS NOT NULL AND NOT EXISTS (
            SELECT FROM labelled
            WHERE relname = (t.label ->> 'companion')::name
                AND relnamespace = 'relata_history'::regnamespace
                AND label -> 'companion_of' = t.label -> 'id'
            OFFSET 0
        ) THEN 'history missing'
        WHEN t.label ->> 'adopting' IS NOT NULL THEN 'adopting'
        WHEN EXISTS (SELECT FROM relata.loading WHERE relid = t.oid) THEN 'loading'
        ELSE 'versioned'
    END AS state,
    CASE WHEN (t.label -> 'reads_current')::boolean THEN 'current' ELSE 'all' END AS reads,
    coalesce((t.label -> 'skip_unchanged')::boolean, false) AS skip_unchanged,
    coalesce((t.label -> 'require_purpose')::boolean, false) AS require_purpose,
    (t.label ->> 'retention')::interval AS retention,
    coalesce((t.label -> 'expire_deleted')::boolean, false) AS expire_deleted,
    (SELECT system_from FROM relata.horizons
     WHERE table_id = ('x' || (t.label ->> 'id'))::bit(64)::bigint
        AND isfinite(system_from)) AS kept_from,
    ARRAY(
        SELECT k.conname
        FROM pg_catalog.pg_constraint k
        JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
        WHERE k.conrelid = t.oid AND k.contype IN ('p', 'u')
            AND a.attname = coalesce(t.label ->> 'period_from',
                CASE WHEN t.label ->> 'companion' IS NULL THEN 'valid_from' END)
        ORDER BY 1
    ) AS timeline_keys,
    h.oid::regclass AS history,
    t.relowner::regrole AS owner,
    ('x' || (t.label ->> 'id'))::bit(64)::bigint AS table_id,
    nullif(array_remove(ARRAY[t.label ->> 'period_from',
        nullif(t.label ->> 'period_to', t.label ->> 'period_from')], NULL), '{}') AS period,
    ARRAY(SELECT jsonb_array_elements_text(nullif(t.label -> 'exclude_columns', 'null')))
        AS exclude_columns
FROM labelled t
LEFT JOIN LATERAL (
    SELECT oid FROM labelled
    WHERE relname = (t.label ->> 'history')::name AND relnamespace = 'relata_history'::regnamespace
        AND label -> 'id' = t.label -> 'id' AND NOT label ? 'retired'
    OFFSET 0
) h ON true
WHERE t.relnamespace <> 'relata_history'::regnamespace;
COMMENT ON VIEW relata.tables IS 'the tables whose history is being kept';

CREATE VIEW relata.retired_tables AS
SELECT l.label::jsonb ->> 'retired' AS table_name, c.oid::regclass AS history,
    c.relowner::regrole AS owner,
    ('x' || (l.label::jsonb ->> 'id'))::bit(64)::bigint AS table_id
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_seclabel l ON l.objoid = c.oid AND l.classoid = 'pg_catalog.pg_class'::regclass
WHERE CASE WHEN l.provider = 'relata' THEN l.label::jsonb ? 'retired' END;
COMMENT ON VIEW relata.retired_tables IS 'the history of tables that were dropped or released';

GRANT SELECT ON relata.tables, relata.retired_tables TO PUBLIC;
