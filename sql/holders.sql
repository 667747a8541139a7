-- Every table of the extension is in the list that removers walk: src/erasure/holders.c.
CREATE FUNCTION holder_tables() RETURNS SETOF text
AS '$libdir/relata', 'relata_holder_tables' LANGUAGE c;

SELECT relname AS not_listed, listed AS not_a_table
FROM (SELECT relname::text FROM pg_class
      WHERE relnamespace = 'relata'::regnamespace AND relkind IN ('r', 'p', 'm')) tables
FULL JOIN holder_tables() listed ON listed = relname
WHERE relname IS NULL OR listed IS NULL
ORDER BY 1, 2;
