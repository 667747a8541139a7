CREATE FUNCTION relata.check_child()
RETURNS trigger AS 'MODULE_PATHNAME', 'relata_check_child' LANGUAGE c;
COMMENT ON FUNCTION relata.check_child
IS 'internal: the trigger of a temporal foreign key on the referencing table';

CREATE FUNCTION relata.check_parent()
RETURNS trigger AS 'MODULE_PATHNAME', 'relata_check_parent' LANGUAGE c;
COMMENT ON FUNCTION relata.check_parent
IS 'internal: the trigger of a temporal foreign key on the referenced table';

CREATE FUNCTION relata.add_foreign_key(
    "table" regclass, columns text[], parent regclass, parent_columns text[] DEFAULT NULL,
    on_delete text DEFAULT 'no action', on_update text DEFAULT 'no action', name name DEFAULT NULL,
    deferred boolean DEFAULT false)
RETURNS text AS 'MODULE_PATHNAME', 'relata_add_foreign_key' LANGUAGE c;
COMMENT ON FUNCTION relata.add_foreign_key
IS 'require that a parent covers the valid period of each row';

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
            FROM pg_catalog.regexp_matches(t.tgqual::text, ':varattno ([0-9]+)', 'g')
                WITH ORDINALITY AS v (attnum, position)
            JOIN pg_catalog.pg_attribute a
                ON a.attrelid = t.tgrelid AND a.attnum = v.attnum[1]::smallint
            ORDER BY v.position
        ) AS columns
    FROM pg_catalog.pg_trigger t
    WHERE t.tgfoid IN ('relata.check_child'::regproc, 'relata.check_parent'::regproc)
        AND t.tgparentid = 0
)
SELECT DISTINCT c.tgrelid::regclass AS table_name,
    pg_catalog.convert_from(substring(c.args FROM 3 FOR length(c.args) - 3),
        pg_catalog.getdatabaseencoding()) AS name,
    c.columns,
    p.tgrelid::regclass AS parent,
    p.columns AS parent_columns,
    split_part(actions, E'\\000', 1) AS on_delete,
    split_part(actions, E'\\000', 2) AS on_update,
    c.tginitdeferred AS deferred
FROM side c
JOIN side p ON p.tgrelid = c.tgconstrrelid AND p.tgconstrrelid = c.tgrelid
    AND substring(p.args FOR length(c.args)) = c.args
CROSS JOIN LATERAL pg_catalog.encode(substring(p.args FROM length(c.args) + 1), 'escape') AS actions
WHERE c.tgfoid = 'relata.check_child'::regproc AND p.tgfoid = 'relata.check_parent'::regproc;
COMMENT ON VIEW relata.foreign_keys IS 'temporal foreign keys';
GRANT SELECT ON relata.foreign_keys TO PUBLIC;
