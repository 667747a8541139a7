\echo Use "CREATE EXTENSION relata" to load this file. \quit

-- Refuses unless the library is preloaded.
LOAD 'MODULE_PATHNAME';

GRANT USAGE ON SCHEMA relata TO PUBLIC;
-- Each table's history is a relation here, so that it stays out of users'
-- schemas and their GRANT ... ON ALL TABLES.  Owners need USAGE to dump it.
CREATE SCHEMA relata_history;
GRANT USAGE ON SCHEMA relata_history TO PUBLIC;

-- Relations that a restore is filling.  Never dumped, so it may hold OIDs.
CREATE TABLE relata.loading (
    relid oid PRIMARY KEY
) USING heap;

CREATE FUNCTION relata.viewpoint_bound(bound integer, reads_current boolean) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_viewpoint_bound' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.viewpoint_bound IS 'internal: called by plans';

CREATE FUNCTION relata.viewpoint_shows_all(reads_current boolean) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_viewpoint_shows_all' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.viewpoint_shows_all IS 'internal: called by plans';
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
ALTER TABLE relata.commit_log ALTER changes SET STORAGE EXTERNAL, ALTER provenance SET STORAGE EXTERNAL;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.commit_log ALTER provenance SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.commit_log', '');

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
SELECT pg_catalog.pg_extension_config_dump('relata.event_log', '');

-- The owner of a database must be able to dump it.
GRANT SELECT ON relata.commit_log, relata.event_log TO pg_database_owner;

CREATE FUNCTION relata.commit_changes(changes bytea)
RETURNS TABLE (table_id bigint, loaded boolean, inserted bigint, updated bigint, closed bigint)
AS 'MODULE_PATHNAME', 'relata_commit_changes' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
COMMENT ON FUNCTION relata.commit_changes IS 'decode the changes column of relata.commit_log';

CREATE FUNCTION relata.stable_time() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_stable_time' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION relata.stable_time IS 'the latest time up to which every commit is durable and visible';

CREATE FUNCTION relata.wait_stable() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_wait_stable' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION relata.wait_stable IS 'wait until the stable time covers all commits so far, and return it';

CREATE FUNCTION relata.last_commit_time() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_last_commit_time' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION relata.last_commit_time IS 'the stamp of the last transaction of this session that had one';
-- See table_log.c.  An entry may be repeated.
CREATE TABLE relata.table_log (
    table_id bigint NOT NULL,
    stamp timestamptz NOT NULL
) USING heap;
CREATE INDEX table_log_index ON relata.table_log (table_id, stamp);
SELECT pg_catalog.pg_extension_config_dump('relata.table_log', '');
GRANT SELECT ON relata.table_log TO pg_database_owner;
-- Rows are added outside any transaction, so this table can have no index.
CREATE TABLE relata.read_log (
    read_at timestamptz NOT NULL,
    table_id bigint NOT NULL,
    table_name text NOT NULL,
    role text NOT NULL,
    login text,
    purpose text NOT NULL,
    statement text
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.read_log', '');
GRANT SELECT ON relata.read_log TO pg_database_owner;

CREATE FUNCTION relata.purpose() RETURNS text
AS 'MODULE_PATHNAME', 'relata_current_purpose' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.purpose IS 'the purpose of the running statement, from its comment or the setting';
CREATE TABLE relata.schema_log (
    table_id bigint NOT NULL,
    revision integer NOT NULL,
    stamp timestamptz NOT NULL,
    schema_name text NOT NULL,
    table_name text NOT NULL,
    definition text NOT NULL,
    PRIMARY KEY (table_id, revision)
) USING heap WITH (user_catalog_table = true);
SELECT pg_catalog.pg_extension_config_dump('relata.schema_log', '');
GRANT SELECT ON relata.schema_log TO pg_database_owner;

CREATE FUNCTION relata.table_handler(internal) RETURNS table_am_handler
AS 'MODULE_PATHNAME', 'relata_table_handler' LANGUAGE c;

CREATE ACCESS METHOD relata TYPE TABLE HANDLER relata.table_handler;
COMMENT ON ACCESS METHOD relata IS 'bi-temporal table';

CREATE ACCESS METHOD relata_history TYPE TABLE HANDLER relata.table_handler;
COMMENT ON ACCESS METHOD relata_history IS 'history of a bi-temporal table';

CREATE FUNCTION relata.is_live(version record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_is_live' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.is_live IS 'false for the successor that DELETE leaves, true for other versions';

CREATE FUNCTION relata.is_imported(tag bytea) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_tag_is_imported' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.is_imported IS 'given the _relata column: did this version bring its own system time?';

CREATE FUNCTION relata.derivation(table_id bigint, row_id bigint, system_from timestamptz) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_derivation' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.derivation IS 'internal: called by plans';
CREATE FUNCTION relata.is_sampled(row_id bigint, system_from timestamptz, percent real, seed double precision)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (pg_catalog.hashint8extended(row_id, pg_catalog.timestamp_hash(system_from AT TIME ZONE 'UTC') # pg_catalog.hashfloat8(seed)) & 1048575)
    < percent * 10485.76;
COMMENT ON FUNCTION relata.is_sampled IS 'internal: called by plans';
-- The rows under each legal hold.  A whole table is the range of all row ids.
CREATE TABLE relata.held_rows (
    table_id bigint NOT NULL,
    hold text COLLATE "C" NOT NULL,
    first_row_id bigint NOT NULL,
    last_row_id bigint NOT NULL,
    role text NOT NULL,
    placed_at timestamptz NOT NULL,
    PRIMARY KEY (table_id, hold, first_row_id, last_row_id)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.held_rows', '');

-- The system times, inclusive, at which each link of an exhibit reads a table.
CREATE TABLE relata.pinned_times (
    table_id bigint NOT NULL,
    exhibit text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    from_time timestamptz NOT NULL,
    to_time timestamptz NOT NULL,
    PRIMARY KEY (table_id, exhibit, seq)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.pinned_times', '');

GRANT SELECT ON relata.held_rows, relata.pinned_times TO pg_database_owner;

-- What retention has left of each table.  A query may ask for any system time in
-- whole_times, and for any valid time from valid_from on.
CREATE TABLE relata.horizons (
    table_id bigint PRIMARY KEY,
    system_from timestamptz NOT NULL,
    whole_times tstzmultirange NOT NULL,
    valid_from timestamptz NOT NULL,
    times_with_deleted_rows tstzmultirange NOT NULL,
    checked_at timestamptz NOT NULL
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.horizons', '');
GRANT SELECT ON relata.horizons TO pg_database_owner;

CREATE FUNCTION relata.kept_time("table" regclass, question integer, "time" timestamptz) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_kept_time' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.kept_time IS 'internal: called by plans';

-- The rows that each commit erased, for the change feed.  Ranges are inclusive.
CREATE TABLE relata.removed_rows (
    stamp timestamptz NOT NULL,
    table_id bigint NOT NULL,
    first_row_id bigint NOT NULL,
    last_row_id bigint NOT NULL,
    PRIMARY KEY (stamp, table_id, first_row_id)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.removed_rows', '');
GRANT SELECT ON relata.removed_rows TO pg_database_owner;


-- The dialect with no gateway.

CREATE FUNCTION relata.translate(statement text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_translate' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.translate(text) IS 'rewrite the AS OF dialect as native SQL';

-- These run the caller's own statement, so they leave search_path as it is.
CREATE FUNCTION relata.query(statement text) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_query' LANGUAGE C;
COMMENT ON FUNCTION relata.query(text) IS 'run a statement in the AS OF dialect';

CREATE FUNCTION relata.query(statement text, VARIADIC parameters "any") RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_query' LANGUAGE C;
COMMENT ON FUNCTION relata.query(text, "any") IS 'run a statement in the AS OF dialect, with values for $1, $2 and so on';
-- The planner hook replaces every call of these five.
CREATE FUNCTION relata.as_of(t record, valid_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of(record, timestamptz) IS 'versions valid at a time, as known now';

CREATE FUNCTION relata.as_of(t record, valid_time timestamptz, system_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of(record, timestamptz, timestamptz) IS 'versions valid at one time, as known at another';

CREATE FUNCTION relata.as_of_system(t record, system_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of_system IS 'versions known at a time';

CREATE FUNCTION relata.as_of_current(t record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.as_of_current IS 'versions valid now, as known now';

CREATE FUNCTION relata.system_between(t record, from_time timestamptz, to_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_time_predicate' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.system_between IS 'versions known at some time in a half-open period';

CREATE FUNCTION relata.shard_versions(system_from timestamptz, valid_time timestamptz, system_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_shard_versions' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.shard_versions IS 'internal: sent to a foreign server with a time predicate';

CREATE FUNCTION relata.open_end(bigint) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_open_end' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.open_end IS 'infinity, given the largest bigint';

-- Comparisons with that integer.  The operators are in pg_catalog, the only
-- schema on every search_path; their functions are inlined, so indexes apply.
DO $$
DECLARE
    comparison record;
BEGIN
    FOR comparison IN
        SELECT * FROM (VALUES ('=', 'eq'), ('<>', 'ne'), ('<', 'lt'), ('<=', 'le'), ('>', 'gt'), ('>=', 'ge')) AS c (operator, name),
            (VALUES ('timestamptz', 'bigint', '$1', 'relata.open_end($2)'),
                    ('bigint', 'timestamptz', 'relata.open_end($1)', '$2')) AS s (left_type, right_type, left_value, right_value)
    LOOP
        EXECUTE format('CREATE FUNCTION relata.open_end_%s(%s, %s) RETURNS boolean LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN %s %s %s',
            comparison.name, comparison.left_type, comparison.right_type, comparison.left_value, comparison.operator, comparison.right_value);
        EXECUTE format('CREATE OPERATOR pg_catalog.%s (FUNCTION = relata.open_end_%s, LEFTARG = %s, RIGHTARG = %s)',
            comparison.operator, comparison.name, comparison.left_type, comparison.right_type);
    END LOOP;
END
$$;
CREATE FUNCTION relata.adopt(
    "table" regclass, use_columns boolean DEFAULT false, valid_from timestamptz DEFAULT NULL, reads text DEFAULT 'current')
RETURNS void AS 'MODULE_PATHNAME', 'relata_adopt' LANGUAGE c;
COMMENT ON FUNCTION relata.adopt IS 'start to keep the history of an existing table';

CREATE FUNCTION relata.adopt_schema(
    schema regnamespace, use_columns boolean DEFAULT false, reads text DEFAULT 'current', new_tables boolean DEFAULT true)
RETURNS integer AS 'MODULE_PATHNAME', 'relata_adopt_schema' LANGUAGE c;
COMMENT ON FUNCTION relata.adopt_schema IS 'adopt the tables of a schema, and those created there later';

CREATE FUNCTION relata.release("table" regclass)
RETURNS void AS 'MODULE_PATHNAME', 'relata_release' LANGUAGE c;
COMMENT ON FUNCTION relata.release IS 'make a table a plain one again, and keep its history';

CREATE FUNCTION relata.configure(
    "table" regclass, reads text DEFAULT NULL, retention interval DEFAULT NULL, skip_unchanged boolean DEFAULT NULL,
    require_purpose boolean DEFAULT NULL, expire_deleted boolean DEFAULT NULL, keep_forever boolean DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'relata_configure' LANGUAGE c;
COMMENT ON FUNCTION relata.configure IS 'change the options of a table';

CREATE VIEW relata.tables AS
WITH labelled AS (
    SELECT c.oid, c.relname, c.relowner, c.relnamespace = 'relata_history'::regnamespace AS is_history, l.label::jsonb AS label
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_seclabel l ON l.objoid = c.oid AND l.classoid = 'pg_catalog.pg_class'::regclass AND l.provider = 'relata'
)
SELECT t.oid::regclass AS table_name,
    CASE
        WHEN h.oid IS NULL THEN 'history missing'
        WHEN EXISTS (SELECT FROM relata.loading WHERE relid = t.oid) THEN 'loading'
        ELSE 'versioned'
    END AS state,
    CASE WHEN (t.label -> 'reads_current')::boolean THEN 'current' ELSE 'all' END AS reads,
    coalesce((t.label -> 'skip_unchanged')::boolean, false) AS skip_unchanged,
    coalesce((t.label -> 'require_purpose')::boolean, false) AS require_purpose,
    (t.label ->> 'retention')::interval AS retention,
    coalesce((t.label -> 'expire_deleted')::boolean, false) AS expire_deleted,
    (SELECT system_from FROM relata.horizons WHERE table_id = ('x' || (t.label ->> 'id'))::bit(64)::bigint AND isfinite(system_from)) AS kept_from,
    ARRAY(
        SELECT k.conname
        FROM pg_catalog.pg_constraint k
        JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
        WHERE k.conrelid = t.oid AND k.contype IN ('p', 'u') AND a.attname = 'valid_from'
        ORDER BY 1
    ) AS timeline_keys,
    h.oid::regclass AS history,
    t.relowner::regrole AS owner,
    ('x' || (t.label ->> 'id'))::bit(64)::bigint AS table_id
FROM labelled t
LEFT JOIN labelled h
    ON h.is_history AND h.relname = t.label ->> 'history' AND h.label -> 'id' = t.label -> 'id' AND NOT h.label ? 'retired'
WHERE NOT t.is_history;
COMMENT ON VIEW relata.tables IS 'the tables whose history is being kept';

CREATE VIEW relata.retired_tables AS
SELECT l.label::jsonb ->> 'retired' AS table_name, c.oid::regclass AS history, c.relowner::regrole AS owner,
    ('x' || (l.label::jsonb ->> 'id'))::bit(64)::bigint AS table_id
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_seclabel l ON l.objoid = c.oid AND l.classoid = 'pg_catalog.pg_class'::regclass
WHERE CASE WHEN l.provider = 'relata' THEN l.label::jsonb ? 'retired' END;
COMMENT ON VIEW relata.retired_tables IS 'the history of tables that were dropped or released';

GRANT SELECT ON relata.tables, relata.retired_tables TO PUBLIC;
CREATE TABLE relata.registered_dependencies (
    table_id bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    dependent_table_id bigint,
    blocking boolean NOT NULL,
    role text NOT NULL,
    PRIMARY KEY (table_id, name)
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.registered_dependencies', '');
GRANT SELECT ON relata.registered_dependencies TO pg_database_owner;

CREATE FUNCTION relata.add_dependency(
    "table" regclass, name text, dependent_table regclass DEFAULT NULL, blocking boolean DEFAULT true)
RETURNS void AS 'MODULE_PATHNAME', 'relata_add_dependency' LANGUAGE c;
COMMENT ON FUNCTION relata.add_dependency IS 'record that something needs a table, and keep that from being dropped';

CREATE FUNCTION relata.drop_dependency("table" regclass, name text)
RETURNS void AS 'MODULE_PATHNAME', 'relata_drop_dependency' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.drop_dependency IS 'remove a registered dependency';

CREATE FUNCTION relata.import("table" regclass, source regclass, key text[] DEFAULT NULL, history regclass DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_import' LANGUAGE c;
COMMENT ON FUNCTION relata.import IS 'load versions with their original times; returns how many';

CREATE FUNCTION relata.import_row_id() RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_import_row_id' LANGUAGE c;
COMMENT ON FUNCTION relata.import_row_id IS 'internal: called by relata.import()';

-- A SELECT that gives the source the columns of a history relation, with no
-- row id.  Casts leave lengths to the INSERT, which refuses where they would cut.
CREATE FUNCTION relata.import_select(history regclass, source regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = source AND attnum > 0 AND NOT attisdropped ORDER BY attnum);
    period text[];
    ignored text[];
BEGIN
    period := CASE
        WHEN 'system_from' = ANY (names) THEN '{system_from, system_to}'
        WHEN 'system_time_start' = ANY (names) THEN '{system_time_start, system_time_end}'
        WHEN 'sys_period' = ANY (names) THEN '{sys_period, sys_period}'
    END;
    IF period IS NULL THEN
        RAISE EXCEPTION 'source % has no system time', source USING ERRCODE = 'undefined_column',
            HINT = 'It needs system_from and system_to, system_time_start and system_time_end, or sys_period.';
    END IF;
    ignored := ARRAY(
        SELECT name FROM unnest(names) AS name
        WHERE name <> ALL (period) AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = history AND attname = name));
    IF ignored <> '{}' THEN
        RAISE NOTICE 'ignoring columns of % that the table does not have: %', source, array_to_string(ignored, ', ');
    END IF;

    RETURN (
        SELECT format('SELECT %s FROM %s s%s',
            string_agg(format('%s::%s AS %I',
                CASE
                    WHEN s.attname IS NULL THEN 'NULL'
                    WHEN s.attname = 'sys_period' AND h.attname = 'system_from' THEN 'lower(s.sys_period::tstzrange)'
                    WHEN s.attname = 'sys_period' AND h.attname = 'system_to' THEN 'upper(s.sys_period::tstzrange)'
                    -- A file loaded as text may have empty strings where it has no value.
                    WHEN st.typcategory = 'S' AND ht.typcategory <> 'S' THEN format('nullif(btrim(s.%I), '''')', s.attname)
                    ELSE format('s.%I', s.attname)
                END, format_type(h.atttypid, -1), h.attname), ', ' ORDER BY h.attnum),
            source,
            CASE WHEN source IN (SELECT table_name FROM relata.tables)
                THEN ' WHERE relata.system_between(s.*, ''-infinity'', ''infinity'') AND relata.is_live(s.*)' END)
        FROM pg_attribute h
        JOIN pg_type ht ON ht.oid = h.atttypid
        LEFT JOIN pg_attribute s ON s.attrelid = source AND s.attnum > 0 AND s.attname = CASE h.attname
            WHEN 'system_from' THEN period[1] WHEN 'system_to' THEN period[2] WHEN '_row_id' THEN NULL ELSE h.attname END
        LEFT JOIN pg_type st ON st.oid = s.atttypid
        WHERE h.attrelid = history AND h.attnum > 0 AND NOT h.attisdropped AND h.attname !~ '^_relata(_live|_[0-9]+)?$');
END
$$;
COMMENT ON FUNCTION relata.import_select IS 'internal: called by relata.import()';

-- Raise an error if a query, which returns a key and what is wrong with it, returns a row.
CREATE FUNCTION relata.import_refuse(code text, key text, query text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value text;
    fault text;
BEGIN
    EXECUTE query || ' LIMIT 1' INTO value, fault;
    IF fault IS NOT NULL THEN
        RAISE EXCEPTION 'could not import versions that %',
            CASE code WHEN 'exclusion_violation' THEN 'overlap' ELSE 'have an invalid key or period' END
            USING ERRCODE = code, DETAIL = format('Key (%s)=%s %s.', key, value, fault),
                HINT = 'Nothing was imported. Correct the source, or name the columns that identify a row with key =>.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata.import_refuse IS 'internal: called by relata.import()';

-- No two versions of a key may overlap on both axes.  Only periods that chain
-- into one stretch of valid time can, so only those are compared in pairs.
CREATE FUNCTION relata.import_check_timeline(versions text, key text) RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relata.import_refuse('exclusion_violation', key, format($query$
        WITH marked AS (
            SELECT dense_rank() OVER (ORDER BY %2$s) AS number, ROW(%2$s)::text AS value, valid_from, valid_to, system_from, system_to,
                valid_from >= max(valid_to) OVER (
                    PARTITION BY %2$s ORDER BY valid_from GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS starts
            FROM (%1$s) v
            WHERE num_nulls(%2$s) = 0
        ), stretched AS (
            SELECT *, count(*) FILTER (WHERE starts) OVER (PARTITION BY number ORDER BY valid_from) AS stretch FROM marked
        ), crowded AS (
            SELECT *, min(valid_from) OVER w < max(valid_from) OVER w AS mixed,
                lag(system_to) OVER (PARTITION BY number, valid_from ORDER BY system_from) > system_from AS repeated
            FROM stretched
            WINDOW w AS (PARTITION BY number, stretch)
        )
        SELECT value, format('is valid twice at %%s, as known at %%s', valid_from, system_from) FROM crowded WHERE repeated
        UNION ALL
        SELECT a.value, format('is valid twice at %%s, as known at %%s', b.valid_from, greatest(a.system_from, b.system_from))
        FROM crowded a JOIN crowded b USING (number, stretch)
        WHERE a.mixed AND b.mixed AND a.valid_from < b.valid_from AND b.valid_from < a.valid_to
            AND a.system_from < b.system_to AND b.system_from < a.system_to
    $query$, versions, key))
$$;
COMMENT ON FUNCTION relata.import_check_timeline IS 'internal: called by relata.import()';

-- The quoted columns of each primary key and unique constraint, valid_from aside.
CREATE FUNCTION relata.import_keys(target regclass) RETURNS TABLE (is_primary boolean, is_timeline boolean, columns text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT k.contype = 'p', bool_or(a.attname = 'valid_from'),
        coalesce(array_agg(a.attname::text ORDER BY c.position) FILTER (WHERE a.attname <> 'valid_from'), '{}')
    FROM pg_constraint k
    CROSS JOIN unnest(k.conkey) WITH ORDINALITY AS c (attnum, position)
    JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = c.attnum
    WHERE k.conrelid = target AND k.contype IN ('p', 'u')
    GROUP BY k.oid, k.contype
$$;
COMMENT ON FUNCTION relata.import_keys IS 'internal: called by relata.import()';

CREATE FUNCTION relata.import_list(names text[]) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(string_agg(quote_ident(name), ', ' ORDER BY position), 'true') FROM unnest(names) WITH ORDINALITY AS n (name, position)
$$;
COMMENT ON FUNCTION relata.import_list IS 'internal: called by relata.import()';

-- Check the source, together with what earlier imports loaded, and return the
-- statement that loads it.
CREATE FUNCTION relata.import_statement(target regclass, source regclass, key text[], source_history regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history regclass := (SELECT t.history FROM relata.tables t WHERE t.table_name = target);
    columns text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = history AND attnum > 0 AND NOT attisdropped AND attname !~ '^_relata(_live|_[0-9]+)?$' ORDER BY attnum);
    times CONSTANT text[] := '{valid_from, valid_to, system_from, system_to}';
    given text[] := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = source AND attnum > 0);
    key_given boolean := key IS NOT NULL;
    others text[] := ARRAY(SELECT name FROM unnest(columns) AS name WHERE name <> ALL (times || '{_row_id}'));
    by_valid_from boolean := 'valid_from' = ANY (key);
    missing text;
    identity text;
    versions text;
    overlapping text;
    simultaneous boolean := false;
    timeline record;
BEGIN
    IF NOT key_given THEN
        SELECT k.columns, k.is_timeline INTO key, by_valid_from FROM relata.import_keys(target) k WHERE k.is_primary;
    END IF;
    IF key IS NULL OR (key = '{}' AND NOT by_valid_from) THEN
        RAISE EXCEPTION 'cannot tell which versions of % belong to one row', target USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Give the table a primary key, or name the columns that identify a row with key =>.';
    END IF;
    key := array_remove(key, 'valid_from');
    missing := (SELECT coalesce(min(name), 'NULL') FROM unnest(key) AS name
        WHERE name IS NULL OR name <> ALL (others) OR name <> ALL (given) HAVING count(*) > 0);
    IF missing IS NOT NULL THEN
        RAISE EXCEPTION 'key column "%" is not in both % and %', missing, target, source USING ERRCODE = 'undefined_column',
            HINT = 'Name the columns that identify a row with key =>.';
    END IF;

    versions := format($query$
        SELECT %s coalesce(valid_from, min(system_from) OVER (PARTITION BY %s)) AS valid_from, coalesce(valid_to, 'infinity') AS valid_to,
            system_from, coalesce(system_to, 'infinity') AS system_to, _row_id
        FROM (%s %s UNION ALL SELECT %s FROM %s t WHERE relata.system_between(t.*, '-infinity', 'infinity')) s
        $query$, CASE WHEN others <> '{}' THEN relata.import_list(others) || ',' END, relata.import_list(key),
        relata.import_select(history, source),
        CASE WHEN source_history IS NOT NULL THEN 'UNION ALL ' || relata.import_select(history, source_history) END,
        relata.import_list(columns), target);
    identity := relata.import_list(CASE WHEN by_valid_from THEN key || '{valid_from}' ELSE key END);

    PERFORM relata.import_refuse('data_exception', identity, format($query$
        SELECT * FROM (
            SELECT ROW(%2$s)::text, CASE
                WHEN num_nulls(%2$s) > 0 AND system_from IS NOT NULL THEN 'is not complete'
                WHEN system_from IS NULL THEN 'has a version with no system time'
                WHEN system_from >= system_to THEN format('has the system period [%%s, %%s)', system_from, system_to)
                WHEN valid_from >= valid_to THEN format('has the valid period [%%s, %%s)', valid_from, valid_to)
                WHEN greatest(system_from, nullif(system_to, 'infinity')) > clock_timestamp() THEN 'has a system time in the future'
            END AS fault
            FROM (%1$s) v
        ) checked WHERE fault IS NOT NULL
        $query$, versions, identity));

    overlapping := $query$
        SELECT value, format('has two versions at system time %%s', system_from)
        FROM (SELECT ROW(%2$s)::text AS value, system_from, lag(system_to) OVER (PARTITION BY %2$s ORDER BY system_from) AS before FROM (%1$s) v) o
        WHERE before > system_from
        $query$;

    -- A key that has several valid periods at once names a timeline, whose rows are told apart by their start.
    IF key_given AND NOT by_valid_from AND 'valid_from' = ANY (given) THEN
        EXECUTE format('SELECT EXISTS (%s)', format(overlapping, versions, identity)) INTO simultaneous;
    END IF;
    IF simultaneous THEN
        PERFORM relata.import_check_timeline(versions, identity);
        identity := identity || ', valid_from';
    END IF;
    PERFORM relata.import_refuse('exclusion_violation', identity, format(overlapping, versions, identity));
    FOR timeline IN SELECT * FROM relata.import_keys(target) k WHERE k.is_timeline LOOP
        PERFORM relata.import_check_timeline(versions, relata.import_list(timeline.columns));
    END LOOP;

    -- Row ids grow, so the least is the one that an earlier import gave.
    RETURN format($query$
        WITH numbered AS MATERIALIZED (
            SELECT *, coalesce(_row_id, relata.import_row_id()) AS _relata FROM (%1$s) v
        ), identified AS MATERIALIZED (
            SELECT *, pg_catalog.min(_relata) OVER (PARTITION BY %2$s) AS _relata_live FROM numbered
        ), closed AS (
            INSERT INTO %3$s (%4$s, _row_id, _relata_live)
            SELECT %5$s, _relata_live, true FROM identified WHERE _row_id IS NULL AND system_to OPERATOR(pg_catalog.<) 'infinity'
            ORDER BY system_to, valid_from
            RETURNING 1
        ), live AS (
            INSERT INTO %6$s (%7$s, _row_id) OVERRIDING SYSTEM VALUE
            SELECT %7$s, _relata_live FROM identified WHERE _row_id IS NULL AND system_to OPERATOR(pg_catalog.=) 'infinity'
            RETURNING 1
        )
        SELECT pg_catalog.count(*) FROM (TABLE closed UNION ALL TABLE live) loaded
        $query$, versions, identity, history, relata.import_list(others || times),
        (SELECT string_agg(
                CASE WHEN a.attgenerated <> '' AND name <> ALL (given) THEN pg_get_expr(d.adbin, target) ELSE quote_ident(name) END,
                ', ' ORDER BY position)
            FROM unnest(others || times) WITH ORDINALITY AS n (name, position)
            JOIN pg_attribute a ON a.attrelid = target AND a.attname = name
            LEFT JOIN pg_attrdef d ON d.adrelid = target AND d.adnum = a.attnum),
        target,
        relata.import_list(ARRAY(
            SELECT attname::text FROM pg_attribute
            WHERE attrelid = target AND attgenerated = '' AND (attname = ANY (times) OR (attname = ANY (others) AND attname = ANY (given))))));
END
$$;
COMMENT ON FUNCTION relata.import_statement IS 'internal: called by relata.import()';
CREATE FUNCTION relata.task_states()
RETURNS TABLE (task text, state text, pid integer, next_run timestamptz, runs bigint, last_success timestamptz,
               failures integer, last_failure timestamptz, last_error text)
AS 'MODULE_PATHNAME', 'relata_task_states' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION relata.task_states IS 'internal: behind the view relata.tasks';

CREATE VIEW relata.tasks AS SELECT * FROM relata.task_states();
COMMENT ON VIEW relata.tasks IS 'the background tasks of this database, since the server started';

-- An error can quote the data that it is about.
REVOKE ALL ON FUNCTION relata.task_states FROM PUBLIC;
GRANT EXECUTE ON FUNCTION relata.task_states TO pg_monitor;
GRANT SELECT ON relata.tasks TO pg_monitor;

CREATE FUNCTION relata.run_task(task text) RETURNS void
AS 'MODULE_PATHNAME', 'relata_run_task' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.run_task IS 'run a background task once, now, and wait for it';
REVOKE ALL ON FUNCTION relata.run_task FROM PUBLIC;
CREATE FUNCTION relata.compact("table" regclass, older_than interval DEFAULT '0')
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_compact' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.compact IS 'move closed versions into columnar segments, and count them';

CREATE FUNCTION relata.decompact("table" regclass)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_decompact' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.decompact IS 'move all versions out of segments again, and count them';

CREATE FUNCTION relata.segment_columns("table" regclass)
RETURNS TABLE (segment integer, versions integer, column_name text, encoding text, compression text, bytes integer, bloom_bytes integer)
AS 'MODULE_PATHNAME', 'relata_segment_columns' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.segment_columns IS 'check every segment of a table, and show how each column is stored';

CREATE FUNCTION relata.segment_totals(history regclass, OUT segments_relation regclass, OUT segments integer, OUT versions bigint)
AS 'MODULE_PATHNAME', 'relata_segment_totals' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.segment_totals IS 'internal: behind the view relata.storage';

CREATE FUNCTION relata.compaction_counters()
RETURNS TABLE (pid integer, history regclass, pages_total bigint, pages_scanned bigint, versions_found bigint, versions_written bigint)
AS 'MODULE_PATHNAME', 'relata_compaction_counters' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata.compaction_counters IS 'internal: behind the view relata.compaction_progress';

CREATE VIEW relata.compaction_progress AS
SELECT c.pid, coalesce(t.table_name, c.history) AS table_name, c.pages_total, c.pages_scanned, c.versions_found, c.versions_written
FROM relata.compaction_counters() c
LEFT JOIN relata.tables t ON t.history = c.history;
COMMENT ON VIEW relata.compaction_progress IS 'the compactions that are running in this database';

-- The backlog comes from statistics.  The partial indexes of history count its believed rows.
CREATE VIEW relata.storage AS
SELECT t.table_name, t.retired,
    CASE WHEN t.retired THEN 0 ELSE
        coalesce((SELECT sum(pg_catalog.pg_total_relation_size(relid)) FROM pg_catalog.pg_partition_tree(t.table_name)),
                 pg_catalog.pg_total_relation_size(t.table_name))
    END::bigint AS live_bytes,
    coalesce(pg_catalog.pg_total_relation_size(t.history), 0) AS history_bytes,
    coalesce(pg_catalog.pg_total_relation_size(s.segments_relation), 0) AS segment_bytes,
    s.segments, s.versions AS compacted_versions,
    coalesce(pg_catalog.pg_table_size(t.history) * greatest(h.live - h.believed, 0) / nullif(h.live + h.dead, 0), 0)::bigint AS backlog_bytes,
    s.segments_relation
FROM (SELECT table_name, history, false AS retired FROM relata.tables
      UNION ALL SELECT history, history, true FROM relata.retired_tables) t
LEFT JOIN LATERAL relata.segment_totals(t.history) s ON true
CROSS JOIN LATERAL (
    SELECT pg_catalog.pg_stat_get_live_tuples(t.history)::float8 AS live, pg_catalog.pg_stat_get_dead_tuples(t.history) AS dead,
        (SELECT greatest(max(c.reltuples), 0) FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
         WHERE i.indrelid = t.history AND i.indpred IS NOT NULL) AS believed
) h;
COMMENT ON VIEW relata.storage IS 'where the bytes of each table are, indexes included';

GRANT SELECT ON relata.storage, relata.compaction_progress TO PUBLIC;
CREATE FUNCTION relata.set_encoding("table" regclass, "column" name, encoding text DEFAULT NULL, "collation" text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'relata_set_encoding' LANGUAGE c;
COMMENT ON FUNCTION relata.set_encoding IS 'choose how segments store a column, and declare its sort order';

CREATE FUNCTION relata.sort_key(value text, "collation" text)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_sort_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.sort_key IS 'bytes that sort as the value does under a collation descriptor';

CREATE FUNCTION relata.to_comp3(value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_comp3' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_comp3 IS 'write a packed decimal field';

CREATE FUNCTION relata.from_comp3(field bytea, scale integer DEFAULT 0)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_comp3' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_comp3 IS 'read a packed decimal field';

CREATE FUNCTION relata.to_zoned(value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_zoned' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_zoned IS 'write a zoned decimal field';

CREATE FUNCTION relata.from_zoned(field bytea, scale integer DEFAULT 0)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_zoned' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_zoned IS 'read a zoned decimal field';

CREATE FUNCTION relata.to_comp(value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_comp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_comp IS 'write a big-endian binary field';

CREATE FUNCTION relata.from_comp(field bytea, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_comp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_comp IS 'read a big-endian binary field';

CREATE FUNCTION relata.to_ibm_hfp(value double precision, size integer DEFAULT 8, round boolean DEFAULT false)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_ibm_hfp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_ibm_hfp IS 'write an IBM hexadecimal floating-point field';

CREATE FUNCTION relata.from_ibm_hfp(field bytea, round boolean DEFAULT false)
RETURNS double precision AS 'MODULE_PATHNAME', 'relata_from_ibm_hfp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_ibm_hfp IS 'read an IBM hexadecimal floating-point field';

CREATE FUNCTION relata.to_ebcdic(value text)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_ebcdic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_ebcdic IS 'write text in EBCDIC code page 037';

CREATE FUNCTION relata.from_ebcdic(field bytea)
RETURNS text AS 'MODULE_PATHNAME', 'relata_from_ebcdic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_ebcdic IS 'read text in EBCDIC code page 037';
CREATE FUNCTION relata.commit_records(provenance bytea)
RETURNS TABLE (
    number bigint, erased boolean, confidence double precision, role text, login text, source text, method text, reason text,
    purpose text)
AS 'MODULE_PATHNAME', 'relata_commit_records' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION relata.commit_records IS 'decode the provenance column of relata.commit_log';

-- A view, because it reads the logs with its owner's rights and yet knows who asks.
CREATE VIEW relata.audit_log WITH (security_barrier) AS
WITH known AS (
    SELECT t.table_id, format('%I.%I', n.nspname, c.relname) AS table_name, t.owner
    FROM relata.tables t
    JOIN pg_catalog.pg_class c ON c.oid = t.table_name
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    UNION ALL
    SELECT table_id, table_name, owner FROM relata.retired_tables
), committed AS (
    SELECT l.stamp, NULL::integer AS seq, 'write' AS action, c.table_id, NULL AS table_name, NULL AS role,
        sum(c.inserted)::bigint AS inserted, sum(c.updated)::bigint AS updated,
        greatest(sum(c.closed) - sum(c.updated), 0)::bigint AS deleted, NULL AS detail
    FROM relata.commit_log l, relata.commit_changes(l.changes) c
    GROUP BY l.stamp, c.table_id
    HAVING sum(c.inserted + c.updated + c.closed) > 0
    UNION ALL
    SELECT stamp, seq, kind, table_id, table_name, role, NULL, NULL, NULL, detail FROM relata.event_log
), entries AS (
    SELECT c.stamp AS at, c.seq, c.action, c.table_id, c.table_name, coalesce(c.role, r.role) AS role, r.login, r.purpose,
        r.reason, r.source, c.inserted, c.updated, c.deleted, c.detail
    FROM committed c, LATERAL (
        SELECT string_agg(DISTINCT r.role, '; ' ORDER BY r.role) AS role,
            string_agg(DISTINCT r.login, '; ' ORDER BY r.login) AS login,
            string_agg(DISTINCT r.purpose, '; ' ORDER BY r.purpose) AS purpose,
            string_agg(DISTINCT r.reason, '; ' ORDER BY r.reason) AS reason,
            string_agg(DISTINCT r.source, '; ' ORDER BY r.source) AS source
        FROM (SELECT r.* FROM relata.commit_log l, relata.commit_records(l.provenance) r WHERE l.stamp = c.stamp LIMIT 1000) r
    ) r
    UNION ALL
    SELECT read_at, NULL, 'read', table_id, table_name, role, coalesce(login, role), purpose, NULL, NULL, NULL, NULL, NULL, statement
    FROM relata.read_log
)
SELECT e.at, e.action,
    coalesce(e.table_name, (
        SELECT format('%I.%I', s.schema_name, s.table_name) FROM relata.schema_log s
        WHERE s.table_id = e.table_id AND s.stamp <= e.at ORDER BY s.revision DESC LIMIT 1),
        (SELECT k.table_name FROM known k WHERE k.table_id = e.table_id LIMIT 1)) AS table_name,
    e.role, e.login, e.purpose, e.reason, e.source, e.inserted, e.updated, e.deleted, e.detail, e.table_id, e.seq
FROM entries e
WHERE (SELECT has_table_privilege('relata.event_log'::regclass, 'SELECT'))
    OR e.table_id IN (SELECT k.table_id FROM known k WHERE pg_has_role(k.owner, 'USAGE'));
COMMENT ON VIEW relata.audit_log IS 'writes, changes to tables and reads under a purpose: of one''s own tables, or of all';
GRANT SELECT ON relata.audit_log TO PUBLIC;

CREATE FUNCTION relata.audit(since interval DEFAULT NULL, object_type regclass DEFAULT NULL)
RETURNS SETOF relata.audit_log
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
DECLARE
    wanted record;
BEGIN
    SELECT table_id, owner INTO wanted
    FROM (SELECT table_name AS relid, table_id, owner FROM relata.tables
          UNION ALL
          SELECT history, table_id, owner FROM relata.retired_tables) t
    WHERE relid = coalesce(pg_partition_root(object_type), object_type);
    IF object_type IS NOT NULL AND NOT FOUND THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a relata table', object_type),
            HINT = 'For a table that was dropped, name its history, as relata.retired_tables shows it.';
    END IF;
    IF NOT (pg_has_role(wanted.owner, 'USAGE') OR has_table_privilege('relata.event_log'::regclass, 'SELECT')) THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for the audit log of table %s', object_type),
            HINT = 'It is open to the table''s owner, and to those with SELECT on relata.event_log.';
    END IF;
    RETURN QUERY
        SELECT * FROM relata.audit_log a
        WHERE a.at >= coalesce(statement_timestamp() - since, '-infinity') AND (wanted.table_id IS NULL OR a.table_id = wanted.table_id)
        ORDER BY a.at, a.seq, a.table_name;
END
$$;
COMMENT ON FUNCTION relata.audit IS 'what was done to relata tables, and who read them under a purpose, oldest first';
-- The planner hook replaces every call of this with those below.
CREATE FUNCTION relata.provenance() RETURNS jsonb
AS 'MODULE_PATHNAME', 'relata_provenance' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.provenance IS 'where the versions behind a result row came from';

CREATE FUNCTION relata.trail(
    internal, "table" oid, asker oid, reader oid, mention integer,
    system_from timestamptz, system_to timestamptz, row_id bigint, tag bytea)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_trail' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.trail IS 'internal: called by plans';

CREATE FUNCTION relata.trail_join(bytea, bytea) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_trail_join' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION relata.trail_join IS 'internal: called by plans';

CREATE FUNCTION relata.trail_merge_step(internal, bytea) RETURNS internal
AS 'MODULE_PATHNAME', 'relata_trail_merge_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION relata.trail_merge_final(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_trail_merge_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE relata.trail_merge(bytea) (
    SFUNC = relata.trail_merge_step, STYPE = internal, FINALFUNC = relata.trail_merge_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE relata.trail_merge(bytea) IS 'internal: called by plans';

-- Only the leader knows the records of its own transaction.  The cost puts it after a LIMIT.
CREATE FUNCTION relata.trail_provenance(internal, bytea) RETURNS jsonb
AS 'MODULE_PATHNAME', 'relata_trail_provenance' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION relata.trail_provenance IS 'internal: called by plans';

CREATE FUNCTION relata.lineage_entries(ref text) RETURNS TABLE (depth bigint, ref text, entry jsonb)
AS 'MODULE_PATHNAME', 'relata_lineage_entries' LANGUAGE c STABLE STRICT ROWS 10;
COMMENT ON FUNCTION relata.lineage_entries IS 'relata.lineage(), with entries like those of relata.provenance()';

CREATE FUNCTION relata.lineage(ref text)
RETURNS TABLE (
    depth bigint, ref text, available boolean, table_name text, row_id bigint, source text, method text,
    confidence double precision, recorded_at timestamptz, derived_from text, role text, purpose text, reason text, ended jsonb)
LANGUAGE sql STABLE STRICT ROWS 10
BEGIN ATOMIC
    SELECT l.depth, l.ref, l.entry IS NOT NULL, e.*
    FROM relata.lineage_entries($1) l
    LEFT JOIN jsonb_to_record(l.entry) AS e (
        "table" text, row_id bigint, source text, method text, confidence double precision, recorded_at timestamptz,
        derived_from text, role text, purpose text, reason text, ended jsonb) ON true
    ORDER BY l.depth;
END;
COMMENT ON FUNCTION relata.lineage IS 'the chain of versions from one back to its genesis';
CREATE FUNCTION relata.check_child() RETURNS trigger AS 'MODULE_PATHNAME', 'relata_check_child' LANGUAGE c;
COMMENT ON FUNCTION relata.check_child IS 'internal: the trigger of a temporal foreign key on the referencing table';

CREATE FUNCTION relata.check_parent() RETURNS trigger AS 'MODULE_PATHNAME', 'relata_check_parent' LANGUAGE c;
COMMENT ON FUNCTION relata.check_parent IS 'internal: the trigger of a temporal foreign key on the referenced table';

CREATE FUNCTION relata.add_foreign_key(
    "table" regclass, columns text[], parent regclass, parent_columns text[] DEFAULT NULL, on_delete text DEFAULT 'no action',
    on_update text DEFAULT 'no action', name name DEFAULT NULL, deferred boolean DEFAULT false)
RETURNS text AS 'MODULE_PATHNAME', 'relata_add_foreign_key' LANGUAGE c;
COMMENT ON FUNCTION relata.add_foreign_key IS 'require that a parent covers the valid period of each row';

CREATE FUNCTION relata.drop_foreign_key("table" regclass, name name)
RETURNS void AS 'MODULE_PATHNAME', 'relata_drop_foreign_key' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.drop_foreign_key IS 'drop a temporal foreign key';

-- The columns are those of each trigger's WHEN clause, in order.
CREATE VIEW relata.foreign_keys AS
WITH side AS (
    SELECT t.tgrelid, t.tgconstrrelid, t.tgfoid, t.tginitdeferred,
        t.tgargs AS args,
        ARRAY(
            SELECT a.attname::text
            FROM pg_catalog.regexp_matches(t.tgqual::text, ':varattno ([0-9]+)', 'g') WITH ORDINALITY AS v (attnum, position)
            JOIN pg_catalog.pg_attribute a ON a.attrelid = t.tgrelid AND a.attnum = v.attnum[1]::smallint
            ORDER BY v.position
        ) AS columns
    FROM pg_catalog.pg_trigger t
    WHERE t.tgfoid IN ('relata.check_child'::regproc, 'relata.check_parent'::regproc) AND t.tgparentid = 0
)
SELECT DISTINCT c.tgrelid::regclass AS table_name,
    pg_catalog.convert_from(substring(c.args FROM 3 FOR length(c.args) - 3), pg_catalog.getdatabaseencoding()) AS name,
    c.columns,
    p.tgrelid::regclass AS parent,
    p.columns AS parent_columns,
    split_part(actions, E'\\000', 1) AS on_delete,
    split_part(actions, E'\\000', 2) AS on_update,
    c.tginitdeferred AS deferred
FROM side c
JOIN side p ON p.tgrelid = c.tgconstrrelid AND p.tgconstrrelid = c.tgrelid AND substring(p.args FOR length(c.args)) = c.args
CROSS JOIN LATERAL pg_catalog.encode(substring(p.args FROM length(c.args) + 1), 'escape') AS actions
WHERE c.tgfoid = 'relata.check_child'::regproc AND p.tgfoid = 'relata.check_parent'::regproc;
COMMENT ON VIEW relata.foreign_keys IS 'temporal foreign keys';
GRANT SELECT ON relata.foreign_keys TO PUBLIC;
-- The planner hook replaces every call that is in its place.
CREATE FUNCTION relata.portion(from_time timestamptz, to_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_portion' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.portion IS 'in the WHERE of an UPDATE or DELETE: write only this part of valid time';

CREATE FUNCTION relata.require_portion(from_time timestamptz, to_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_require_portion' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.require_portion IS 'internal: called by plans';
CREATE FUNCTION relata.upsert(
    "table" regclass, source regclass, delete_missing boolean DEFAULT false, key name DEFAULT NULL,
    OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'relata_upsert' LANGUAGE c;
COMMENT ON FUNCTION relata.upsert IS 'give keys the values of another relation, for its periods, writing only what differs';
CREATE FUNCTION relata.diff("table" regclass, from_time timestamptz, to_time timestamptz, axis text DEFAULT 'system', with_ended boolean DEFAULT false)
RETURNS TABLE (row_id bigint, key jsonb, change text, changed_columns text[], before jsonb, after jsonb)
AS 'MODULE_PATHNAME', 'relata_diff' LANGUAGE c;
COMMENT ON FUNCTION relata.diff IS 'the rows that differ between two times';

CREATE FUNCTION relata.restore(
    "table" regclass, key jsonb DEFAULT NULL, system_time timestamptz DEFAULT NULL,
    OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'relata_restore' LANGUAGE c;
COMMENT ON FUNCTION relata.restore IS 'bring back what a key, or a whole table, held at an earlier system time';

CREATE FUNCTION relata.plot(
    "table" regclass, key jsonb, format text DEFAULT 'text', since timestamptz DEFAULT '-infinity', until timestamptz DEFAULT 'infinity')
RETURNS text AS 'MODULE_PATHNAME', 'relata_plot' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.plot IS 'draw the versions of a key on the two axes, as text or SVG';

CREATE FUNCTION relata.coalesce_periods(query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_coalesce_periods' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.coalesce_periods IS 'merge the periods of equal rows that meet or overlap';

CREATE FUNCTION relata.gaps(query text, from_time timestamptz DEFAULT NULL, to_time timestamptz DEFAULT NULL)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_gaps' LANGUAGE c;
COMMENT ON FUNCTION relata.gaps IS 'the periods that no row of a group covers';

CREATE FUNCTION relata.count_over_time(query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_count_over_time' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.count_over_time IS 'the number of rows in each group, as a step function of time';

CREATE FUNCTION relata.sum_over_time(query text, "column" name)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_sum_over_time' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.sum_over_time IS 'the sum of a column in each group, as a step function of time';

CREATE FUNCTION relata.overlap_join(left_query text, right_query text, keys name[])
RETURNS SETOF record AS 'MODULE_PATHNAME', 'relata_overlap_join' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.overlap_join IS 'pairs of rows with equal keys and overlapping periods, and the period that they share';

CREATE FUNCTION relata.refuse_inverted(timestamptz, timestamptz)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_refuse_inverted' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.refuse_inverted IS 'internal: called by the functions over periods';

CREATE FUNCTION relata.require_finite(numeric)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_require_finite' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.require_finite IS 'internal: called by relata.sum_over_time()';

CREATE FUNCTION relata.piece_derivation(table_id bigint, row_id bigint, system_from timestamptz)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_piece_derivation' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.piece_derivation IS 'internal: called by relata.restore()';

CREATE FUNCTION relata.is_piece(tag bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_is_piece' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.is_piece IS 'internal: called by relata.restore()';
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
COMMENT ON FUNCTION relata.checkpoint IS 'signed text that commits to all history so far; keep it outside the database';

CREATE FUNCTION relata.verify(checkpoint text DEFAULT NULL)
RETURNS TABLE (table_name text, commit_time timestamptz, fault text, detail text, table_id bigint)
AS 'MODULE_PATHNAME', 'relata_verify' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION relata.verify IS 'a row for each way in which the database differs from its ledger, or from a checkpoint';

-- It reads every table, and names those that have faults.
REVOKE EXECUTE ON FUNCTION relata.verify FROM PUBLIC;
GRANT EXECUTE ON FUNCTION relata.verify TO pg_database_owner WITH GRANT OPTION;

CREATE FUNCTION relata.prove(ref text, checkpoint text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_prove' LANGUAGE c;
COMMENT ON FUNCTION relata.prove IS 'a file that shows a version to be in the ledger, for "relata verify"';

CREATE FUNCTION relata.prove_consistency(earlier text, later text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_prove_consistency' LANGUAGE c;
COMMENT ON FUNCTION relata.prove_consistency IS 'a file that shows one checkpoint to extend another, for "relata verify"';

CREATE FUNCTION relata.ledger_status(
    OUT sealed_commits bigint, OUT sealed_until timestamptz, OUT pending_commits bigint, OUT oldest_pending timestamptz, OUT lag interval)
AS 'MODULE_PATHNAME', 'relata_ledger_status' LANGUAGE c;
COMMENT ON FUNCTION relata.ledger_status IS 'how far the ledger is behind the commits';
CREATE FUNCTION relata.signing_keys() RETURNS TABLE (key text, active boolean)
AS 'MODULE_PATHNAME', 'relata_signing_keys' LANGUAGE c ROWS 2;
COMMENT ON FUNCTION relata.signing_keys IS 'the public keys that check this server''s signatures, oldest first';

CREATE FUNCTION relata.rotate_signing_key() RETURNS text
AS 'MODULE_PATHNAME', 'relata_rotate_signing_key' LANGUAGE c;
COMMENT ON FUNCTION relata.rotate_signing_key IS 'destroy the signing key, make another, and return its public key';
CREATE TABLE relata.exhibit_links (
    exhibit text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    format smallint NOT NULL,
    system_time timestamptz NOT NULL,
    stable_time timestamptz NOT NULL,
    added_at timestamptz NOT NULL,
    role text NOT NULL,
    previous text,
    terms_digest text NOT NULL,
    result_digest text NOT NULL,
    seal text NOT NULL,
    salt text,
    terms text,
    PRIMARY KEY (exhibit, seq)
) USING heap;
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.exhibit_links ALTER salt SET STATISTICS 0, ALTER terms SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.exhibit_links', '');
GRANT SELECT ON relata.exhibit_links TO pg_database_owner;

-- A query's text may hold values of rows, so it is not for everyone.
CREATE VIEW relata.exhibits WITH (security_barrier) AS
SELECT l.exhibit, l.seq, l.seal, l.previous, l.system_time, l.added_at, l.role,
    t.terms ->> 'query' AS query, nullif(t.terms ->> 'purpose', '') AS purpose, l.terms IS NULL AS erased
FROM relata.exhibit_links l
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = l.role,
LATERAL (
    SELECT CASE WHEN pg_catalog.pg_has_role(r.oid, 'USAGE') OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE')
        THEN l.terms::jsonb END
) AS t (terms);
GRANT SELECT ON relata.exhibits TO PUBLIC;
COMMENT ON VIEW relata.exhibits IS 'the links of every exhibit';

-- It reads the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.exhibit_add(exhibit text, query text, at_system_time timestamptz DEFAULT NULL,
                                   OUT seq integer, OUT seal text, OUT system_time timestamptz)
AS 'MODULE_PATHNAME', 'relata_exhibit_add' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_add IS 'seal a query and its result as the next link of an exhibit';

CREATE FUNCTION relata.explain_replay(exhibit text, INOUT seq integer DEFAULT NULL, OUT seal text, OUT replayed_seal text,
                                      OUT status text, OUT detail text, OUT system_time timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'relata_explain_replay' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION relata.explain_replay IS 'run a link of an exhibit again, or all of them, and derive its seal';

CREATE FUNCTION relata.exhibit_result(exhibit text, seq integer DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_exhibit_result' LANGUAGE c;
COMMENT ON FUNCTION relata.exhibit_result IS 'the rows that a link sealed; by default, the last link';

CREATE FUNCTION relata.exhibit_export(exhibit text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_exhibit_export' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.exhibit_export IS 'an exhibit as one signed file, which "relata verify" checks with no database';

CREATE FUNCTION relata.position(table_id bigint, stamp timestamptz) RETURNS text
AS 'MODULE_PATHNAME', 'relata_position' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.position IS 'the cursor that follows a commit in the changes of a table';

CREATE FUNCTION relata.open_snapshot("table" regclass, history boolean DEFAULT false) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_snapshot' LANGUAGE c;
COMMENT ON FUNCTION relata.open_snapshot IS 'a cursor for the rows of a table as they are now, and then its changes';

CREATE FUNCTION relata.open_tail("table" regclass, since timestamptz DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_open_tail' LANGUAGE c;
COMMENT ON FUNCTION relata.open_tail IS 'a cursor for the commits to a table after a time, by default now';

CREATE FUNCTION relata.changes(cursor text, max_events bigint DEFAULT NULL) RETURNS TABLE (cursor text, event jsonb)
AS 'MODULE_PATHNAME', 'relata_changes' LANGUAGE c;
COMMENT ON FUNCTION relata.changes IS 'the events that follow a cursor, each with the cursor that follows it';
-- How far relata.materialize() has brought each table.
CREATE TABLE relata.stream_log (
    table_name regclass NOT NULL,
    stream text NOT NULL,
    "position" text,
    PRIMARY KEY (table_name, stream)
) USING heap;

-- Where each row of a stream went, since a forget event has only its row id.
CREATE TABLE relata.stream_row_log (
    table_name regclass NOT NULL,
    stream text NOT NULL,
    row_id bigint NOT NULL,
    key text COLLATE "C",                   -- a JSON array; NULL while the table lacks the row
    copies bigint[] NOT NULL DEFAULT '{}',  -- its row ids, if the table is a relata table
    PRIMARY KEY (row_id, table_name, stream),
    FOREIGN KEY (table_name, stream) REFERENCES relata.stream_log ON DELETE CASCADE
) USING heap;
-- Text, because only a leakproof comparison reaches an index through the view.
CREATE INDEX ON relata.stream_row_log USING hash (key);
-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.stream_row_log ALTER key SET STATISTICS 0;

SELECT pg_catalog.pg_extension_config_dump('relata.stream_log',
    $$WHERE table_name::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);
SELECT pg_catalog.pg_extension_config_dump('relata.stream_row_log',
    $$WHERE table_name::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);
GRANT SELECT ON relata.stream_log, relata.stream_row_log TO pg_database_owner;

CREATE FUNCTION relata.may_materialize(target regclass) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(has_table_privilege(target, 'SELECT') AND has_table_privilege(target, 'INSERT')
    AND has_table_privilege(target, 'UPDATE') AND has_table_privilege(target, 'DELETE') AND NOT row_security_active(target)
    AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = target), false);
COMMENT ON FUNCTION relata.may_materialize IS 'internal: may the current user read and write all of a table?';

CREATE VIEW relata.streams WITH (security_barrier) AS
SELECT * FROM relata.stream_log WHERE relata.may_materialize(table_name) WITH CHECK OPTION;
COMMENT ON VIEW relata.streams IS 'the position of each stream that is materialized; delete a row to start it again';

CREATE VIEW relata.stream_rows WITH (security_barrier) AS
SELECT * FROM relata.stream_row_log WHERE relata.may_materialize(table_name) WITH CHECK OPTION;
COMMENT ON VIEW relata.stream_rows IS 'internal: used by relata.materialize()';

GRANT SELECT, INSERT, UPDATE, DELETE ON relata.streams, relata.stream_rows TO PUBLIC;

CREATE FUNCTION relata.streams_tidy() RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    DELETE FROM relata.stream_log WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name);
END;
COMMENT ON FUNCTION relata.streams_tidy IS 'internal: removes the streams of dropped tables';
-- The functions that write the target do not pin search_path, because its
-- triggers must see the caller's.  They run with the caller's rights alone.

-- The columns of a target that images with these keys fill, and SQL for their values in "e".
CREATE FUNCTION relata.materialize_columns(target regclass, given text[]) RETURNS TABLE (name text, type text, value text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT attname, format_type(atttypid, atttypmod),
        format('CASE WHEN e.verbatim ? %1$L THEN (e.verbatim ->> %1$L)::%2$s ELSE r.%1$I END', attname, format_type(atttypid, atttypmod))
    FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attname = ANY (given)
    ORDER BY attnum
$$;
COMMENT ON FUNCTION relata.materialize_columns IS 'internal: called by relata.materialize()';

-- The target's row "t" joined to the arrays in "keys.key": a FROM item and a condition.
CREATE FUNCTION relata.materialize_join(target regclass, key text[], OUT item text, OUT condition text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('jsonb_to_record(jsonb_build_object(%s)) AS s (%s)',
            string_agg(format('%L, keys.key::jsonb -> %s', name, array_position(key, name) - 1), ', '), string_agg(format('%I %s', name, type), ', ')),
        string_agg(format('t.%1$I = s.%1$I', name), ' AND ')
    FROM relata.materialize_columns(target, key)
$$;
COMMENT ON FUNCTION relata.materialize_join IS 'internal: called by relata.materialize()';

-- A statement that gives the target the rows in $1, and leaves alone those that it has.
CREATE FUNCTION relata.materialize_merge(target regclass, key text[], given text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        MERGE INTO %s t
        USING (SELECT %s FROM jsonb_to_recordset($1) AS e (image jsonb, verbatim jsonb), jsonb_to_record(e.image) AS r (%s)) s ON %s
        %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)
        $query$, target, string_agg(format('%s AS %I', value, name), ', '), string_agg(format('%I %s', name, type), ', '),
        (relata.materialize_join(target, key)).condition,
        'WHEN MATCHED AND NOT record_image_eq(ROW(' || string_agg('t.' || quote_ident(name), ', ') || '), ROW('
            || string_agg('s.' || quote_ident(name), ', ') || ')) THEN UPDATE SET '
            || string_agg(format('%1$I = s.%1$I', name), ', ') FILTER (WHERE name <> ALL (key)),
        string_agg(quote_ident(name), ', '), string_agg('s.' || quote_ident(name), ', '))
    FROM relata.materialize_columns(target, given)
$$;
COMMENT ON FUNCTION relata.materialize_merge IS 'internal: called by relata.materialize()';

-- What row events add up to: each row's last image, and the keys that rows have left.  If two
-- rows end with one key, the earlier is about to leave it, in the part of its transaction to come.
CREATE FUNCTION relata.materialize_net(events jsonb[], key text[], OUT touched bigint[], OUT kept jsonb, OUT vacated text[], OUT given text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    keyless boolean;
BEGIN
    -- A key is an array, which a rename does not change.
    WITH images AS MATERIALIZED (
        SELECT n, side = 'after' AS is_after, (e ->> 'row_id')::bigint AS row_id, e -> 'verbatim' AS verbatim,
            CASE WHEN '_source_row_id' = ANY (key) THEN (e -> side) || jsonb_build_object('_source_row_id', e -> 'row_id') ELSE e -> side END AS image
        FROM unnest(events) WITH ORDINALITY AS u (e, n), unnest('{before, after}'::text[]) AS side
        WHERE jsonb_typeof(e -> side) = 'object'
    ), sides AS MATERIALIZED (
        SELECT i.*, k.key COLLATE "C", k.incomplete
        FROM images i, LATERAL (
            SELECT jsonb_agg(image -> name)::text AS key, bool_or(image ->> name IS NULL) AS incomplete FROM unnest(materialize_net.key) AS name) k
    ), latest AS (
        SELECT DISTINCT ON (coalesce(row_id::text, s.key)) * FROM sides s ORDER BY coalesce(row_id::text, s.key), n DESC, is_after DESC
    ), winners AS MATERIALIZED (
        SELECT DISTINCT ON (l.key) row_id, l.key, image, verbatim FROM latest l WHERE is_after ORDER BY l.key, n DESC
    )
    SELECT ARRAY(SELECT row_id FROM latest WHERE row_id IS NOT NULL), (SELECT coalesce(jsonb_agg(w), '[]') FROM winners w),
        ARRAY(SELECT s.key FROM sides s WHERE NOT is_after EXCEPT SELECT w.key FROM winners w),
        ARRAY(SELECT DISTINCT jsonb_object_keys(image) FROM winners), EXISTS (SELECT FROM sides WHERE incomplete)
    INTO touched, kept, vacated, given, keyless;
    IF keyless THEN
        RAISE EXCEPTION 'an event has no value for the key (%)', array_to_string(key, ', ') USING ERRCODE = 'not_null_violation',
            HINT = 'Give the key columns the names that they have in the events.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize_net IS 'internal: called by relata.materialize()';

-- Note which rows lose their keys, and return the keys that the target must give up.  A row of the
-- target only ever holds one row of the stream, so that forgetting one takes nothing of another.
-- The table grows within a transaction and has no statistics of its keys, so probes are forced.
CREATE FUNCTION relata.materialize_vacate(target regclass, name text, touched bigint[], kept jsonb, vacated text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    displaced record;
    freed text[] := '{}';
BEGIN
    FOR displaced IN
        WITH placed AS (
            SELECT * FROM jsonb_to_recordset(kept) AS (row_id bigint, key text)
        ), noted AS NOT MATERIALIZED (
            SELECT row_id, key FROM relata.stream_rows WHERE table_name = target AND stream = name
        )
        SELECT n.* FROM unnest(touched) AS id, LATERAL (SELECT * FROM noted WHERE row_id = id OFFSET 0) n WHERE n.key IS NOT NULL
        UNION
        SELECT n.* FROM placed p, LATERAL (SELECT * FROM noted WHERE key = p.key OFFSET 0) n
        EXCEPT
        TABLE placed
    LOOP
        freed := array_append(freed, displaced.key);
        DELETE FROM relata.stream_rows WHERE row_id = displaced.row_id AND table_name = target AND stream = name AND copies = '{}';
        IF NOT FOUND THEN
            UPDATE relata.stream_rows SET key = NULL WHERE row_id = displaced.row_id AND table_name = target AND stream = name;
        END IF;
    END LOOP;
    RETURN freed || ARRAY(
        SELECT k FROM unnest(vacated) AS k
        WHERE NOT EXISTS (SELECT FROM relata.stream_rows WHERE table_name = target AND stream = name AND key = k OFFSET 0));
END
$$;
COMMENT ON FUNCTION relata.materialize_vacate IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.materialize_delete(target regclass, key_names text[], keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    joined record := relata.materialize_join(target, key_names);
BEGIN
    EXECUTE format('DELETE FROM %s t USING jsonb_array_elements_text($1) AS keys (key), %s WHERE %s', target, joined.item, joined.condition)
    USING to_jsonb(keys);
END
$$;
COMMENT ON FUNCTION relata.materialize_delete IS 'internal: called by relata.materialize()';

-- Apply row events whose images have one shape.
CREATE FUNCTION relata.materialize_rows(target regclass, name text, key_names text[], events jsonb[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    net record := relata.materialize_net(events, key_names);
    joined record := relata.materialize_join(target, key_names);
    freed text[] := relata.materialize_vacate(target, name, net.touched, net.kept, net.vacated);
BEGIN
    IF freed <> '{}' THEN
        PERFORM relata.materialize_delete(target, key_names, freed);
    END IF;
    IF net.kept = '[]' THEN
        RETURN;
    END IF;
    EXECUTE relata.materialize_merge(target, key_names, net.given) USING net.kept;

    INSERT INTO relata.stream_rows AS old (table_name, stream, row_id, key)
    SELECT target, name, row_id, key FROM jsonb_to_recordset(net.kept) AS (row_id bigint, key text) WHERE row_id IS NOT NULL
    ON CONFLICT (table_name, stream, row_id) DO UPDATE SET key = excluded.key WHERE old.key IS NULL;
    IF EXISTS (SELECT FROM relata.tables WHERE table_name = target) THEN
        EXECUTE format($query$
            INSERT INTO relata.stream_rows AS old (table_name, stream, row_id, copies)
            SELECT $2, $3, keys.row_id, array_agg(t._row_id) FROM jsonb_to_recordset($1) AS keys (row_id bigint, key text), %s, ONLY %s t
            WHERE %s AND keys.row_id IS NOT NULL GROUP BY keys.row_id
            ON CONFLICT (table_name, stream, row_id) DO UPDATE SET copies = old.copies || excluded.copies WHERE NOT old.copies @> excluded.copies
            $query$, joined.item, target, joined.condition) USING net.kept, target, name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize_rows IS 'internal: called by relata.materialize()';

-- Remove what these rows of the stream, or all if NULL, put into the target: its history too.
CREATE FUNCTION relata.materialize_forget(target regclass, name text, key_names text[], row_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    keys text[];
    copied bigint[];
BEGIN
    LOOP
        WITH gone AS (
            DELETE FROM relata.stream_rows WHERE table_name = target AND stream = name AND row_id = ANY (coalesce(row_ids,
                ARRAY(SELECT row_id FROM relata.stream_rows WHERE table_name = target AND stream = name LIMIT 100000)))
            RETURNING key, copies
        )
        SELECT ARRAY(SELECT key FROM gone), ARRAY(SELECT unnest(copies) FROM gone) INTO keys, copied;
        EXIT WHEN keys = '{}';
        IF copied <> '{}' THEN
            PERFORM relata.forget(target, row_ids => copied, reason => format('forgotten in stream "%s"', name));
        ELSE
            PERFORM relata.materialize_delete(target, key_names, keys);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION relata.materialize_forget IS 'internal: called by relata.materialize()';

-- Apply events in order, and return how many concerned rows.
CREATE FUNCTION relata.materialize_events(target regclass, name text, key_names text[], events jsonb[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    applied bigint := 0;
    run record;
BEGIN
    -- A run is a stretch of row events of one shape, or of forget events.
    FOR run IN
        WITH typed AS (
            SELECT e, n, CASE WHEN e ->> 'op' IN ('forget', 'schema') THEN e ->> 'op' ELSE 'row' END AS kind
            FROM unnest(events) WITH ORDINALITY AS u (e, n)
            WHERE e ->> 'op' IN ('snapshot', 'insert', 'update', 'delete', 'forget', 'schema') AND e #> '{version, live}' IS DISTINCT FROM 'false'
        ), numbered AS (
            SELECT *, row_number() OVER (ORDER BY n) - row_number() OVER (PARTITION BY kind ORDER BY n) AS stretch FROM typed
        )
        SELECT kind, array_agg(e ORDER BY n) AS members, array_agg((e ->> 'row_id')::bigint) AS row_ids, bool_or(e ? 'all') AS is_purge
        FROM numbered WHERE kind <> 'schema' GROUP BY kind, stretch ORDER BY min(n)
    LOOP
        IF run.kind = 'row' THEN
            PERFORM relata.materialize_rows(target, name, key_names, run.members);
        ELSE
            PERFORM relata.materialize_forget(target, name, key_names, CASE WHEN run.is_purge THEN NULL ELSE run.row_ids END);
        END IF;
        applied := applied + cardinality(run.members);
    END LOOP;
    RETURN applied;
END
$$;
COMMENT ON FUNCTION relata.materialize_events IS 'internal: called by relata.materialize()';
-- The columns that identify a row of the target.
CREATE FUNCTION relata.materialize_key_names(target regclass, key text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    key := coalesce(key, (SELECT ARRAY[name] FROM relata.materialize_columns(target, '{_source_row_id}')), ARRAY(
        SELECT a.attname::text FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY AS c (attnum, n), pg_attribute a
        WHERE k.conrelid = target AND k.contype = 'p' AND a.attrelid = target AND a.attnum = c.attnum ORDER BY c.n));
    IF key = '{}' OR cardinality(key) <> (SELECT count(*) FROM relata.materialize_columns(target, key)) THEN
        RAISE EXCEPTION 'cannot tell which row of % an event concerns', target USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Give it a primary key or a column "_source_row_id bigint", or name some of its columns with key =>.';
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION relata.materialize_key_names IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.materialize_refuse(detail text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'events do not continue the stream' USING ERRCODE = 'invalid_parameter_value', DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION relata.materialize_refuse IS 'internal: called by relata.materialize()';

-- A position begins with its table's id.
CREATE FUNCTION relata.materialize_require_source(saved text, other text) RETURNS void LANGUAGE sql
RETURN (SELECT relata.materialize_refuse('They are of another table.', 'Give each table a stream of its own.') WHERE left(saved, 18) <> left(other, 18));
COMMENT ON FUNCTION relata.materialize_require_source IS 'internal: called by relata.materialize()';

-- Of a batch from the feed, the snapshot rows and whole transactions that follow a position; and the new position.
CREATE FUNCTION relata.materialize_new_events(events jsonb[], INOUT saved text, OUT fresh jsonb[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    resume CONSTANT text := 'Read again from the position in relata.streams.';
    e jsonb;
    op text;
    open_at text;  -- the position of the transaction that has begun
    is_new boolean;
    whole integer := 0;
BEGIN
    fresh := '{}';
    FOREACH e IN ARRAY events LOOP
        op := e ->> 'op';
        IF op IN ('begin', 'commit', 'snapshot_end') THEN
            PERFORM relata.materialize_require_source(saved, e ->> 'position');
            is_new := saved IS NULL OR (e ->> 'position') COLLATE "C" > saved;
        END IF;

        IF op = 'begin' THEN
            IF is_new AND e ->> 'previous' <> saved THEN
                PERFORM relata.materialize_refuse('Transactions are missing before the one of ' || (e ->> 'system_time') || '.', resume);
            END IF;
            fresh := CASE WHEN open_at IS NULL THEN fresh ELSE fresh[:whole] END;
            open_at := e ->> 'position';
        ELSIF op = 'commit' AND open_at = e ->> 'position' THEN
            saved := CASE WHEN is_new THEN open_at ELSE saved END;
            whole := cardinality(fresh);
            open_at := NULL;
        ELSIF op = 'snapshot_end' THEN
            IF is_new AND saved IS NOT NULL THEN
                PERFORM relata.materialize_refuse('They are of a later snapshot.', 'Empty the table, and delete its row in relata.streams.');
            END IF;
            saved := coalesce(saved, e ->> 'position');
        ELSIF op = 'snapshot' AND saved IS NULL THEN
            fresh := array_append(fresh, e);
            whole := cardinality(fresh);
        ELSIF open_at IS NOT NULL AND op NOT IN ('commit', 'caught_up') THEN
            IF is_new THEN
                fresh := array_append(fresh, e);
            END IF;
        ELSIF op NOT IN ('snapshot', 'caught_up') AND NOT coalesce(
            relata.position(('x' || substr(saved, 3, 16))::bit(64)::bigint, (e ->> 'system_time')::timestamptz) COLLATE "C" <= saved, false)
        THEN
            PERFORM relata.materialize_refuse('A transaction lacks its begin event.', resume || ' For events of your own, give batch =>.');
        END IF;
    END LOOP;
    IF open_at IS NOT NULL AND is_new AND NOT EXISTS (SELECT FROM unnest(events) AS u (x) WHERE x ->> 'op' IN ('commit', 'snapshot_end')) THEN
        PERFORM relata.materialize_refuse('They are only the start of a transaction.', 'Pass a larger batch, or use source => for any size.');
    END IF;
    fresh := fresh[:whole];
END
$$;
COMMENT ON FUNCTION relata.materialize_new_events IS 'internal: called by relata.materialize()';

-- The elements of an array of events, which must be well formed.
CREATE FUNCTION relata.materialize_unpack(events jsonb) RETURNS jsonb[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    faulty bigint;
BEGIN
    IF jsonb_typeof(events) <> 'array' THEN
        RAISE EXCEPTION 'events must be a JSON array' USING ERRCODE = 'invalid_parameter_value', HINT = 'Collect them with jsonb_agg().';
    END IF;
    SELECT min(n) INTO faulty FROM jsonb_array_elements(events) WITH ORDINALITY AS u (e, n)
    WHERE CASE
        WHEN e ->> 'op' IN ('snapshot', 'insert', 'update') THEN jsonb_typeof(e -> 'after') = 'object'
        WHEN e ->> 'op' = 'delete' THEN jsonb_typeof(e -> 'before') = 'object' AND coalesce(e -> 'after', 'null') = 'null'
        WHEN e ->> 'op' IN ('begin', 'commit', 'snapshot_end') THEN e ->> 'position' ~ '^r1[0-9a-f]{40}$'
        WHEN e ->> 'op' = 'forget' THEN jsonb_typeof(e -> 'row_id') = 'number' OR e -> 'all' = 'true'
        ELSE e ->> 'op' IN ('schema', 'drop', 'caught_up')
    END IS NOT TRUE;
    IF faulty IS NOT NULL THEN
        RAISE EXCEPTION 'event % of the batch is malformed', faulty USING ERRCODE = 'invalid_parameter_value',
            HINT = 'It needs a known "op", and the "before", "after", "position" or "row_id" that goes with it.';
    END IF;
    RETURN ARRAY(SELECT jsonb_array_elements(events));
END
$$;
COMMENT ON FUNCTION relata.materialize_unpack IS 'internal: called by relata.materialize()';

-- Apply the feed from a cursor on, a page at a time.  It stops at a commit that is later than the call.
CREATE FUNCTION relata.materialize_feed(target regclass, name text, key_names text[], next text, OUT applied bigint, OUT saved text)
LANGUAGE plpgsql AS $$
DECLARE
    started CONSTANT timestamptz := clock_timestamp();
    page jsonb[];
    stop integer;
BEGIN
    applied := 0;
    WHILE stop IS NULL LOOP
        SELECT array_agg(event ORDER BY n), (array_agg(cursor ORDER BY n DESC))[1],
            min(n) FILTER (WHERE event ->> 'op' = 'caught_up' OR (event ->> 'op' = 'commit' AND (event ->> 'system_time')::timestamptz > started AND n > 500))
        INTO page, next, stop
        FROM relata.changes(next, 1000) WITH ORDINALITY AS c (cursor, event, n);
        applied := applied + relata.materialize_events(target, name, key_names, page[:coalesce(stop, 1000)]);
    END LOOP;
    saved := page[stop] ->> 'position';
END
$$;
COMMENT ON FUNCTION relata.materialize_feed IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata.materialize(
    "table" regclass, stream text, events jsonb DEFAULT NULL, source regclass DEFAULT NULL, batch bigint DEFAULT NULL,
    key text[] DEFAULT NULL, OUT applied bigint, OUT "position" text)
LANGUAGE plpgsql AS $$
DECLARE
    name CONSTANT text := stream;
    key_names text[];
    saved text;
    fresh jsonb[];
BEGIN
    IF "table" IS NULL OR name IS NULL OR (events IS NULL) = (source IS NULL) OR (batch IS NOT NULL AND events IS NULL) THEN
        RAISE EXCEPTION 'relata.materialize() needs a table, a stream, and either events or a source' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NOT relata.may_materialize("table") THEN
        RAISE EXCEPTION 'permission denied to materialize into table %', "table" USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'It takes SELECT, INSERT, UPDATE and DELETE on all of its rows.';
    END IF;
    key_names := relata.materialize_key_names("table", key);

    -- The lock makes a second consumer wait, and then find the position that the first saved.
    IF NOT EXISTS (SELECT FROM relata.streams s WHERE s.table_name = "table" AND s.stream = name) THEN
        PERFORM relata.streams_tidy();
        INSERT INTO relata.streams VALUES ("table", name) ON CONFLICT DO NOTHING;
    END IF;
    SELECT s.position INTO saved FROM relata.streams s WHERE s.table_name = "table" AND s.stream = name FOR UPDATE;
    IF (saved LIKE 'r%') = (batch IS NOT NULL) THEN
        PERFORM relata.materialize_refuse('A stream has either numbered batches or the positions of a feed.', 'Use a stream of another name.');
    END IF;

    IF source IS NOT NULL THEN
        PERFORM relata.materialize_require_source(saved, relata.open_tail(source, '-infinity'));
        SELECT * INTO applied, "position" FROM relata.materialize_feed("table", name, key_names, coalesce(saved, relata.open_snapshot(source)));
    ELSE
        fresh := relata.materialize_unpack(events);
        IF batch IS NULL THEN
            SELECT * INTO "position", fresh FROM relata.materialize_new_events(fresh, saved);
        ELSE
            fresh := CASE WHEN batch <= saved::bigint THEN '{}' ELSE fresh END;
            "position" := greatest(batch, saved::bigint);
        END IF;
        applied := relata.materialize_events("table", name, key_names, fresh);
    END IF;
    IF materialize.position IS DISTINCT FROM saved THEN
        UPDATE relata.streams s SET "position" = materialize.position WHERE s.table_name = "table" AND s.stream = name;
    END IF;
END
$$;
COMMENT ON FUNCTION relata.materialize IS 'apply the events of a stream to a table, and save its position with them';
-- DROP and DETACH close rows without deleting them, so no delete reaches a mirror.
CREATE FUNCTION relata.follow_publisher() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := (SELECT table_name FROM relata.tables WHERE table_id = NEW.table_id AND state = 'loading');
    emptied regclass := root;
BEGIN
    IF NEW.kind = 'detach' THEN
        emptied := (SELECT relid FROM pg_partition_tree(root) WHERE relid::text = NEW.detail);
    END IF;
    IF emptied IS NOT NULL THEN
        PERFORM relata.empty_mirror(emptied, NEW.stamp);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata.follow_publisher IS 'internal: called by a subscription';

CREATE FUNCTION relata.empty_mirror("table" regclass, before timestamptz) RETURNS void
AS 'MODULE_PATHNAME', 'relata_empty_mirror' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.empty_mirror IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata.follow_publisher, relata.empty_mirror FROM PUBLIC;

CREATE TRIGGER follow_publisher AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('drop', 'release', 'detach')) EXECUTE FUNCTION relata.follow_publisher();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_publisher;

-- An ALTER of columns may write versions in the old shape and then in the new, so a mirror
-- must change its shape between the two.  A row that comes and goes here marks that point.
CREATE TABLE relata.reshaping (
    table_id bigint PRIMARY KEY
) USING heap;

-- What a mirror is to run at those points, in order.
CREATE TABLE relata.staged_alters (
    table_id bigint,
    staged_at timestamptz DEFAULT clock_timestamp(),
    statement text NOT NULL,
    search_path text NOT NULL,
    PRIMARY KEY (table_id, staged_at)
) USING heap;

-- It has no search_path of its own, since it must note the caller's.
CREATE FUNCTION relata.alter_mirror("table" regclass, statement text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO relata.staged_alters (table_id, statement, search_path)
    SELECT table_id, alter_mirror.statement, pg_catalog.current_setting('search_path') FROM relata.tables
    WHERE table_name OPERATOR(pg_catalog.=) "table"
        AND history OPERATOR(pg_catalog.=) ANY (SELECT srrelid FROM pg_catalog.pg_subscription_rel);
    IF NOT FOUND THEN
        RAISE wrong_object_type USING MESSAGE = pg_catalog.format('%s is not a mirror', "table"),
            HINT = 'Run the statement itself.';
    END IF;
END
$$;
COMMENT ON FUNCTION relata.alter_mirror IS 'have a subscription run an ALTER TABLE at the point where the publisher did';

CREATE FUNCTION relata.run_staged_alter() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mirror regclass := (SELECT table_name FROM relata.tables WHERE table_id = NEW.table_id AND state = 'loading');
    staged relata.staged_alters;
BEGIN
    IF mirror IS NULL OR NOT EXISTS (SELECT FROM relata.tables, pg_subscription_rel WHERE table_name = mirror AND history = srrelid) THEN
        RETURN NULL;
    END IF;
    DELETE FROM relata.staged_alters
    WHERE table_id = NEW.table_id AND staged_at = (SELECT min(staged_at) FROM relata.staged_alters WHERE table_id = NEW.table_id)
    RETURNING * INTO staged;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the publisher has changed the columns of table %s', mirror),
            HINT = format('Pass its ALTER TABLE statement to relata.alter_mirror(%L, ...).', mirror);
    END IF;
    PERFORM set_config('search_path', staged.search_path, true);
    EXECUTE staged.statement;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata.run_staged_alter IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata.alter_mirror, relata.run_staged_alter FROM PUBLIC;

CREATE TRIGGER run_staged_alter AFTER INSERT ON relata.reshaping
FOR EACH ROW EXECUTE FUNCTION relata.run_staged_alter();
ALTER TABLE relata.reshaping ENABLE REPLICA TRIGGER run_staged_alter;
-- Let a subscriber find the rows that are updated or deleted.
CREATE FUNCTION relata.give_replica_identity("table" regclass, history regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
BEGIN
    FOR member IN
        SELECT c.oid FROM pg_class c
        WHERE (c.oid = "table" OR c.oid IN (SELECT relid FROM pg_partition_tree("table"))) AND c.relreplident <> 'f'
            AND NOT EXISTS (
                SELECT FROM pg_index
                WHERE indrelid = c.oid AND indimmediate
                    AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', member);
    END LOOP;
    IF history IS NOT NULL AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = history AND indisreplident) THEN
        EXECUTE format('ALTER TABLE %s ALTER _row_id SET NOT NULL, ALTER system_from SET NOT NULL', history);
        EXECUTE format('CREATE UNIQUE INDEX ON %s (_row_id, system_from)', history);
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', history,
            (SELECT min(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = history AND indisunique));
    END IF;
END
$$;
COMMENT ON FUNCTION relata.give_replica_identity IS 'internal: called by relata.publish';

CREATE FUNCTION relata.prepare_segments("table" regclass) RETURNS regclass
AS 'MODULE_PATHNAME', 'relata_prepare_segments' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.prepare_segments IS 'internal: called by relata.publish';

-- Segments reach a mirror as the rows that they are.
CREATE FUNCTION relata.published_segments("table" regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    segments regclass := relata.prepare_segments("table");
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = segments AND indisreplident) THEN
        EXECUTE format('ALTER TABLE %s ALTER segment SET NOT NULL', segments);
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', segments,
            (SELECT min(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = segments AND indisunique));
    END IF;
    RETURN segments;
END
$$;
COMMENT ON FUNCTION relata.published_segments IS 'internal: called by relata.publish';
REVOKE ALL ON FUNCTION relata.prepare_segments, relata.published_segments FROM PUBLIC;

-- The column list that leaves out what relata added.  PostgreSQL allows none with REPLICA IDENTITY FULL.
CREATE FUNCTION relata.published_columns("table" regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ' (' || string_agg(quote_ident(a.attname), ', ' ORDER BY a.attnum) || ')'
    FROM pg_attribute a
    JOIN pg_seclabel l ON l.objoid = a.attrelid AND l.classoid = 'pg_class'::regclass AND l.provider = 'relata'
    WHERE a.attrelid = "table" AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
        AND (a.attname NOT IN ('valid_from', 'valid_to', 'system_from', 'system_to', '_row_id', '_relata')
            OR (l.label::jsonb -> ('declares_' || a.attname))::boolean
            OR EXISTS (SELECT FROM pg_index WHERE indrelid = a.attrelid AND (indisprimary OR indisreplident) AND a.attnum = ANY (indkey)))
        AND NOT EXISTS (
            SELECT FROM pg_class
            WHERE (oid = "table" OR oid IN (SELECT relid FROM pg_partition_tree("table"))) AND relreplident = 'f')
$$;
COMMENT ON FUNCTION relata.published_columns IS 'internal: called by relata.publish';

CREATE FUNCTION relata.publish(publication name, tables regclass[] DEFAULT NULL, history boolean DEFAULT true) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
    its_history regclass;
    members text[];
BEGIN
    IF publication IS NULL OR history IS NULL OR EXISTS (SELECT FROM unnest(tables) AS t WHERE t IS NULL) THEN
        RAISE null_value_not_allowed USING MESSAGE = 'name, tables and history of a publication must not be null';
    END IF;
    IF history AND NOT current_setting('is_superuser')::boolean THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be superuser to publish history',
            DETAIL = 'A mirror gets the commit log, which covers every table of the database.',
            HINT = 'Pass history => false to publish the live rows.';
    END IF;
    FOR member IN SELECT DISTINCT unnest(coalesce(tables, ARRAY(SELECT table_name FROM relata.tables))) ORDER BY 1 LOOP
        SELECT t.history INTO its_history FROM relata.tables t WHERE t.table_name = member;
        IF its_history IS NULL THEN
            RAISE wrong_object_type USING MESSAGE = format('%s is not a relata table', member),
                HINT = 'Name a partition''s root. Put plain tables in a publication of their own.';
        END IF;
        PERFORM relata.give_replica_identity(member, CASE WHEN history THEN its_history END);
        IF history THEN
            members := members || member::text || its_history::text || relata.published_segments(member)::text;
        ELSE
            members := members || concat(member, relata.published_columns(member));
            IF relata.published_columns(member) IS NULL THEN
                RAISE NOTICE 'publishing all columns of %, which has no key', member
                    USING HINT = 'Give the subscriber''s table relata''s six columns too.';
            END IF;
        END IF;
    END LOOP;
    IF members IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'there is no relata table to publish',
            HINT = 'Create a table USING relata, or call relata.adopt().';
    END IF;
    IF history THEN
        members := members || ARRAY(
            SELECT 'relata.' || unnest(ARRAY[
                'commit_log', 'event_log', 'table_log', 'schema_log', 'reshaping', 'horizons', 'removed_rows', 'ledger',
                'ledger_removed', 'held_rows', 'pinned_times', 'exhibit_links', 'receipt_log', 'erasure_log']));
    END IF;
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication) THEN
        EXECUTE format('CREATE PUBLICATION %I WITH (publish_via_partition_root = %s)', publication, (NOT history)::text);
    END IF;
    EXECUTE format('ALTER PUBLICATION %I SET TABLE %s', publication, array_to_string(members, ', '));
END
$$;
COMMENT ON FUNCTION relata.publish IS 'create or update a publication of relata tables, with their history or without';
-- Jobs hold results that can be computed again, so a dump leaves them out, and
-- they may name roles and relations by OID.
CREATE TABLE relata.job_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    role oid NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled', 'erased')),
    query text,
    settings text[],
    system_time timestamptz NOT NULL,
    page_rows integer NOT NULL,
    keep interval NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    submitted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    started_at timestamptz,
    ended_at timestamptz,
    stable_time timestamptz,
    format integer,
    rows bigint,
    pages integer,
    sqlstate text,
    error text
) USING heap;

-- The rights that a job used.  A role of 0 is the submitter.
CREATE TABLE relata.job_reads (
    job bigint NOT NULL,
    is_function boolean NOT NULL,
    object oid NOT NULL,
    role oid NOT NULL,
    columns smallint[] NOT NULL,
    table_id bigint,
    visible_rows bigint,
    in_usable_schema boolean NOT NULL,
    PRIMARY KEY (job, is_function, object, role)
) USING heap;

CREATE TABLE relata.job_pages (
    job bigint,
    page integer,
    rows integer NOT NULL,
    checksum bytea NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (job, page)
) USING heap;

-- Statistics would keep a copy of what erasure removes.
ALTER TABLE relata.job_log ALTER query SET STATISTICS 0, ALTER settings SET STATISTICS 0, ALTER error SET STATISTICS 0;
ALTER TABLE relata.job_pages ALTER checksum SET STATISTICS 0, ALTER body SET STATISTICS 0;

-- It prepares the caller's own query, so it leaves search_path as it is.
CREATE FUNCTION relata.submit_job(
    query text, system_time timestamptz DEFAULT NULL, page_rows integer DEFAULT 1000, keep interval DEFAULT '7 days')
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_submit_job' LANGUAGE c;
COMMENT ON FUNCTION relata.submit_job IS 'run a query in the background, as of a system time, and store its result';

CREATE FUNCTION relata.wait_job(job bigint) RETURNS text
AS 'MODULE_PATHNAME', 'relata_wait_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.wait_job IS 'wait until a job has ended, and return its state';

CREATE FUNCTION relata.cancel_job(job bigint) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_cancel_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.cancel_job IS 'stop a job; false if it had already ended';

CREATE FUNCTION relata.drop_job(job bigint) RETURNS void
AS 'MODULE_PATHNAME', 'relata_drop_job' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.drop_job IS 'remove a job and its result';

CREATE FUNCTION relata.job_result(job bigint, page integer DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_job_result' LANGUAGE c;
COMMENT ON FUNCTION relata.job_result IS 'the rows of a job''s result, or of one page of it';

CREATE FUNCTION relata.job_page(job bigint, page integer DEFAULT NULL)
RETURNS TABLE (number integer, rows integer, checksum text, body text)
AS 'MODULE_PATHNAME', 'relata_job_page' LANGUAGE c;
COMMENT ON FUNCTION relata.job_page IS 'one page of a job''s result, or all, as JSON lines with their SHA-256';

CREATE FUNCTION relata.job_progress(job bigint, OUT pid integer, OUT rows bigint)
AS 'MODULE_PATHNAME', 'relata_job_progress' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.job_progress IS 'internal: behind the view relata.jobs';

CREATE VIEW relata.jobs WITH (security_barrier) AS
SELECT j.id, j.role::regrole AS role, j.state, j.query, j.system_time, coalesce(j.rows, p.rows) AS rows, j.pages, p.pid, j.attempts,
    j.submitted_at, j.started_at, j.ended_at, j.ended_at + j.keep AS expires_at, j.sqlstate, j.error
FROM relata.job_log j
LEFT JOIN LATERAL relata.job_progress(CASE WHEN j.state = 'running' THEN j.id END) p ON true
WHERE pg_catalog.pg_has_role(j.role, 'USAGE');
COMMENT ON VIEW relata.jobs IS 'your query jobs';
GRANT SELECT ON relata.jobs TO PUBLIC;
-- The digest is of the salt and the statement, whose text is not kept.
CREATE TABLE relata.receipt_log (
    operation_id text COLLATE "C" PRIMARY KEY,
    role text NOT NULL,
    salt bytea,
    digest bytea,
    table_id bigint NOT NULL,
    matched bigint NOT NULL,
    changed bigint NOT NULL,
    stamp timestamptz NOT NULL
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
COMMENT ON FUNCTION relata.apply(text, text) IS 'run a statement at most once, and return its receipt';

CREATE FUNCTION relata.apply(operation_id text, statement text, VARIADIC parameters "any") RETURNS relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_apply' LANGUAGE c;
COMMENT ON FUNCTION relata.apply(text, text, "any") IS 'run a statement at most once, with values for $1, $2 and so on';

CREATE FUNCTION relata.receipt(operation_id text) RETURNS SETOF relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_receipt' LANGUAGE c STRICT ROWS 1;
COMMENT ON FUNCTION relata.receipt IS 'the receipt of an operation, if it was applied';
CREATE VIEW relata.status AS
SELECT l.pending_commits AS ledger_pending, coalesce(l.lag, '0') AS ledger_lag,
    s.stable_time,
    coalesce(pg_catalog.clock_timestamp() - (SELECT min(c.stamp) FROM relata.commit_log c WHERE c.stamp > s.stable_time), '0') AS stable_lag,
    (SELECT coalesce(sum(backlog_bytes), 0)::bigint FROM relata.storage) AS compaction_backlog_bytes,
    j.jobs_queued, j.jobs_running, t.failing_tasks, t.disabled_tasks, t.task_errors
FROM relata.ledger_status() l,
    relata.stable_time() s (stable_time),
    (SELECT count(*) FILTER (WHERE state = 'queued') AS jobs_queued, count(*) FILTER (WHERE state = 'running') AS jobs_running
     FROM relata.job_log) j,
    (SELECT count(*) FILTER (WHERE failures > 0) AS failing_tasks, count(*) FILTER (WHERE state = 'disabled') AS disabled_tasks,
         string_agg(task || ': ' || last_error, E'\n' ORDER BY task) FILTER (WHERE failures > 0) AS task_errors
     FROM relata.tasks) t;
COMMENT ON VIEW relata.status IS 'one row of figures to monitor';
GRANT SELECT ON relata.status TO pg_monitor;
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

-- The tables whose rows are edges.  Names, unlike numbers, survive a restore;
-- the event triggers below keep them up to date.
CREATE TABLE relata.edge_tables (
    table_name regclass PRIMARY KEY,
    from_column name NOT NULL,
    to_column name NOT NULL,
    directed boolean NOT NULL
) USING heap;
SELECT pg_catalog.pg_extension_config_dump('relata.edge_tables', '');
GRANT SELECT ON relata.edge_tables TO PUBLIC;
COMMENT ON TABLE relata.edge_tables IS 'tables registered with relata.register_edges()';

CREATE FUNCTION relata.register_edges("table" regclass, from_column text, to_column text, directed boolean DEFAULT true)
RETURNS void
AS 'MODULE_PATHNAME', 'relata_register_edges' LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.register_edges IS 'make each row of a relata table an edge of the graph';

CREATE FUNCTION relata.unregister_edges("table" regclass) RETURNS void
AS 'MODULE_PATHNAME', 'relata_unregister_edges' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.unregister_edges IS 'take the rows of a table out of the graph';

CREATE FUNCTION relata.follow_edge_tables() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'relata_follow_edge_tables' LANGUAGE c;
COMMENT ON FUNCTION relata.follow_edge_tables IS 'internal: called by event triggers';

CREATE EVENT TRIGGER relata_edges_renamed ON ddl_command_end EXECUTE FUNCTION relata.follow_edge_tables();
CREATE EVENT TRIGGER relata_edges_dropped ON sql_drop EXECUTE FUNCTION relata.follow_edge_tables();
ALTER EVENT TRIGGER relata_edges_renamed ENABLE ALWAYS;
ALTER EVENT TRIGGER relata_edges_dropped ENABLE ALWAYS;

-- Its queries qualify every name, so policies run on the caller's search_path.
CREATE FUNCTION relata.paths_between(from_id text, to_id text, max_hops integer DEFAULT 3,
                                     max_paths integer DEFAULT 100000, via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
AS 'MODULE_PATHNAME', 'relata_paths_between' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.paths_between(text, text, integer, integer, regclass[])
IS 'simple paths between two nodes, shortest first; ''?'' is any target';

CREATE FUNCTION relata.paths_between(from_id bigint, to_id text, max_hops integer DEFAULT 3,
                                     max_paths integer DEFAULT 100000, via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM relata.paths_between(from_id::text, to_id, max_hops, max_paths, via);
END;
COMMENT ON FUNCTION relata.paths_between(bigint, text, integer, integer, regclass[])
IS 'simple paths from a numbered node';

CREATE FUNCTION relata.paths_between(from_id bigint, to_id bigint, max_hops integer DEFAULT 3,
                                     max_paths integer DEFAULT 100000, via regclass[] DEFAULT NULL)
RETURNS TABLE (hop_count integer, node_ids text[], edge_tables regclass[], edge_row_ids bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM relata.paths_between(from_id::text, to_id::text, max_hops, max_paths, via);
END;
COMMENT ON FUNCTION relata.paths_between(bigint, bigint, integer, integer, regclass[])
IS 'simple paths between numbered nodes';
CREATE TABLE relata.erasure_log (
    id text COLLATE "C" PRIMARY KEY,
    format smallint NOT NULL,
    stamp timestamptz NOT NULL,
    table_id bigint NOT NULL,
    table_name text NOT NULL,
    role text NOT NULL,
    reason text NOT NULL,
    rows bigint NOT NULL,
    versions bigint NOT NULL,
    vacuum text NOT NULL,
    findings text NOT NULL
) USING heap;
-- Statistics would keep a copy of what a later erasure removes.
ALTER TABLE relata.erasure_log ALTER reason SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('relata.erasure_log', '');
GRANT SELECT ON relata.erasure_log TO pg_database_owner;

CREATE FUNCTION relata.forget("table" regclass, key jsonb DEFAULT NULL, reason text DEFAULT NULL,
                              row_ids bigint[] DEFAULT NULL, list_derived boolean DEFAULT true)
RETURNS text AS 'MODULE_PATHNAME', 'relata_forget' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.forget IS 'erase every version of some rows, and return a signed receipt';

CREATE FUNCTION relata.hold(hold text, "table" regclass, key jsonb DEFAULT NULL, row_ids bigint[] DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_hold' LANGUAGE c SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION relata.hold IS 'put rows, or a whole table, under a legal hold';

CREATE FUNCTION relata.release_hold(hold text, "table" regclass)
RETURNS void AS 'MODULE_PATHNAME', 'relata_release_hold' LANGUAGE c;
COMMENT ON FUNCTION relata.release_hold IS 'lift a legal hold from a table';

REVOKE EXECUTE ON FUNCTION relata.forget, relata.hold, relata.release_hold FROM PUBLIC;

CREATE FUNCTION relata.erasure_receipt(id text) RETURNS text
AS 'MODULE_PATHNAME', 'relata_erasure_receipt' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.erasure_receipt IS 'the signed receipt of an erasure that has committed';

CREATE VIEW relata.erasures WITH (security_barrier) AS
SELECT e.id, e.stamp AS system_time, e.table_name, e.role, e.reason, e.rows, e.versions, e.vacuum
FROM relata.erasure_log e
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = e.role
WHERE pg_catalog.pg_has_role(r.oid, 'USAGE') OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE');
COMMENT ON VIEW relata.erasures IS 'the erasures that the user made; for the owner of the database, all';

CREATE VIEW relata.holds WITH (security_barrier) AS
SELECT h.hold, t.table_name, h.role, h.placed_at,
    CASE WHEN pg_catalog.max(h.last_row_id) < 9223372036854775807
        THEN pg_catalog.range_agg(pg_catalog.int8range(h.first_row_id, least(h.last_row_id, 9223372036854775806), '[]')) END AS row_ids
FROM relata.held_rows h
JOIN (SELECT table_id, table_name FROM relata.tables UNION ALL SELECT table_id, history FROM relata.retired_tables) t USING (table_id)
WHERE pg_catalog.has_table_privilege(t.table_name, 'SELECT')
    AND (pg_catalog.has_function_privilege('relata.hold(text, regclass, jsonb, bigint[])', 'EXECUTE')
         OR pg_catalog.has_function_privilege('relata.forget(regclass, jsonb, text, bigint[], boolean)', 'EXECUTE')
         OR pg_catalog.pg_has_role('pg_database_owner', 'USAGE'))
GROUP BY 1, 2, 3, 4;
COMMENT ON VIEW relata.holds IS 'the legal holds in force; row_ids is null for a whole table';

GRANT SELECT ON relata.erasures, relata.holds TO PUBLIC;

CREATE FUNCTION relata.erase_local_copies(table_id bigint) RETURNS void
AS 'MODULE_PATHNAME', 'relata_erase_local_copies' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.erase_local_copies IS 'internal: called by a subscription';

CREATE FUNCTION relata.follow_erasure() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM relata.erase_local_copies(NEW.table_id);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION relata.follow_erasure IS 'internal: called by a subscription';
REVOKE ALL ON FUNCTION relata.erase_local_copies, relata.follow_erasure FROM PUBLIC;

CREATE TRIGGER follow_erasure AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('forget', 'purge')) EXECUTE FUNCTION relata.follow_erasure();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_erasure;
-- Each table that has versions, live or retired, if the user owns it or has a right on it.
CREATE VIEW relata.known_tables AS
SELECT table_id, relation
FROM (SELECT table_id, table_name FROM relata.tables UNION ALL SELECT table_id, history FROM relata.retired_tables) t (table_id, relation)
JOIN pg_catalog.pg_class c ON c.oid = relation
WHERE pg_catalog.pg_has_role(c.relowner, 'USAGE')
    OR pg_catalog.has_any_column_privilege(relation, 'SELECT, INSERT, UPDATE, REFERENCES')
    OR pg_catalog.has_table_privilege(relation, 'DELETE, TRUNCATE, TRIGGER');
COMMENT ON VIEW relata.known_tables IS 'internal: the tables whose metadata the user may see';

CREATE VIEW relata.schema_revisions WITH (security_barrier) AS
SELECT k.relation AS table_name, l.revision, l.stamp AS system_from,
    lead(l.stamp, 1, 'infinity') OVER (PARTITION BY l.table_id, k.relation ORDER BY l.revision) AS system_to,
    pg_catalog.format('%I.%I', l.schema_name, l.table_name) AS name,
    l.definition::jsonb AS columns,
    pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(l.definition, 'UTF8')), 'hex') AS fingerprint,
    l.table_id
FROM relata.schema_log l JOIN relata.known_tables k USING (table_id);
COMMENT ON VIEW relata.schema_revisions IS 'each shape that a table has had';

CREATE VIEW relata.dependencies WITH (security_barrier) AS
SELECT t.table_name, d.name, dependent.table_name AS dependent_table, d.blocking, d.role
FROM relata.registered_dependencies d
JOIN relata.tables t USING (table_id)
LEFT JOIN relata.tables dependent ON dependent.table_id = d.dependent_table_id
WHERE (d.dependent_table_id IS NULL OR dependent.table_id IS NOT NULL)
    AND EXISTS (SELECT FROM relata.known_tables k WHERE k.table_id IN (d.table_id, d.dependent_table_id));
COMMENT ON VIEW relata.dependencies IS 'what applications have registered as depending on each table';

CREATE VIEW relata.policy_references AS
SELECT DISTINCT t.table_name, p.polname AS policy, p.polrelid::regclass AS policy_table
FROM relata.tables t
JOIN pg_catalog.pg_depend d
    ON d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = t.table_name AND d.classid = 'pg_catalog.pg_policy'::regclass
JOIN pg_catalog.pg_policy p ON p.oid = d.objid;
COMMENT ON VIEW relata.policy_references IS 'the policies that are on each table, or read it';

GRANT SELECT ON relata.schema_revisions, relata.dependencies, relata.policy_references TO PUBLIC;

-- The name is looked up on the caller's search_path, so this cannot pin its own.
CREATE FUNCTION relata.find(name text) RETURNS regclass
AS 'MODULE_PATHNAME', 'relata_find' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata.find IS 'the table of this name, or else the history of the retired table that had it';

CREATE FUNCTION relata.lifecycle("table" regclass DEFAULT NULL, table_id bigint DEFAULT NULL) RETURNS text
LANGUAGE sql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (
    WITH live AS (
        SELECT t.*,
            ARRAY(SELECT l.pid FROM pg_locks l
                  WHERE l.locktype = 'relation' AND l.relation = t.table_name AND l.mode = 'AccessExclusiveLock' AND l.granted
                      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS changers
        FROM relata.tables t WHERE t.table_name = "table" OR t.table_id = lifecycle.table_id
    )
    SELECT coalesce(
        (SELECT CASE
            WHEN history IS NULL THEN 'unavailable'
            WHEN cardinality(changers) = 0 THEN 'published'
            WHEN EXISTS (SELECT FROM relata.schema_log l WHERE l.table_id = live.table_id) THEN 'pending'
            ELSE 'defined'
         END FROM live LIMIT 1),
        (SELECT 'complete' FROM relata.retired_tables r WHERE r.history = "table" OR r.table_id = lifecycle.table_id LIMIT 1),
        'unavailable')
);
CREATE FUNCTION relata.lifecycle("table" text) RETURNS text
LANGUAGE sql VOLATILE RETURN relata.lifecycle(relata.find("table"));
COMMENT ON FUNCTION relata.lifecycle(regclass, bigint) IS 'defined, published, pending, complete or unavailable';

CREATE FUNCTION relata.versions("table" regclass, row_id bigint DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_versions' LANGUAGE c STABLE;
CREATE FUNCTION relata.versions("table" text, row_id bigint DEFAULT NULL) RETURNS SETOF jsonb
AS 'MODULE_PATHNAME', 'relata_versions' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.versions(regclass, bigint) IS 'every version of a table, live or retired, in its own shape';

CREATE FUNCTION relata.purge("table" regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge' LANGUAGE c STRICT;
CREATE FUNCTION relata.purge("table" text) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge' LANGUAGE c STRICT;
CREATE FUNCTION relata.purge(tables regclass[]) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_purge_all' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.purge(regclass) IS 'empty a live or retired table, past and all';

CREATE FUNCTION relata.expire("table" regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_expire' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.expire IS 'remove now the versions that are past the table''s retention';

CREATE FUNCTION relata.preview(
    statement text, OUT allowed boolean, OUT table_name text, OUT revision integer, OUT target_revision integer,
    OUT work text, OUT sqlstate text, OUT blocked_by text)
AS 'MODULE_PATHNAME', 'relata_preview' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata.preview IS 'say what a statement would do, and change nothing';

