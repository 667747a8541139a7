-- A "forget" event cannot name the erased key, since no table keeps it.  A consumer that goes by
-- keys has it, and asks which of its own are no row's.  It reads with the caller's rights.
CREATE FUNCTION relata.absent_keys("table" regclass, keys jsonb, system_time timestamptz)
RETURNS SETOF jsonb LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[];
    query text;
BEGIN
    IF jsonb_typeof(keys) <> 'array' OR keys @? 'strict $[*] ? (@.type() != "object")' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keys must be a JSON array of objects',
            HINT = 'For example: ''[{"id": 7}, {"id": 8}]''.';
    END IF;
    IF keys = '[]' THEN
        RETURN;
    END IF;
    names := ARRAY(SELECT DISTINCT jsonb_object_keys(k) FROM jsonb_array_elements(keys) AS k);
    SELECT format($query$
        SELECT k.key FROM jsonb_array_elements($1) AS k (key),
            relata_internal.image_to_record(k.key) AS given (%s)
        WHERE NOT EXISTS (
            SELECT FROM %s t WHERE relata.as_of_system(t.*, $2) AND relata.is_live(t.*) AND %s)
        $query$, string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '),
        "table", string_agg(format('t.%1$I OPERATOR(%2$I.=) given.%1$I', attname,
            coalesce(nspname, 'pg_catalog')), ' AND '))
    INTO query
    FROM pg_attribute LEFT JOIN LATERAL (
        SELECT nspname FROM pg_opclass o JOIN pg_namespace n ON n.oid = opcnamespace
        WHERE opcintype = atttypid AND opcdefault LIMIT 1) AS own_equality ON true
    WHERE attrelid = "table" AND attnum > 0 AND attname = ANY (names)
    HAVING count(*) = cardinality(names) AND count(*) > 0;
    IF query IS NULL OR EXISTS (SELECT FROM jsonb_array_elements(keys) AS k WHERE NOT k ?& names)
    THEN
        RAISE invalid_parameter_value
            USING MESSAGE = format('all keys must name the same columns of table %s', "table"),
            HINT = 'Use the names that the columns have now.';
    END IF;
    RETURN QUERY EXECUTE query USING keys, system_time;
END
$$;
COMMENT ON FUNCTION relata.absent_keys
IS 'those of some keys that no live row had at a system time, as after an erasure';
