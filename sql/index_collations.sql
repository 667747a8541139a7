-- History's index promises one version for each key only under a collation that keeps the key unique.
CREATE TABLE person (id int PRIMARY KEY, name text COLLATE "C") USING relata;
CREATE VIEW mirrored AS
SELECT regexp_replace(pg_get_indexdef(indexrelid), '.*btree | WITH.*', '', 'g') AS definition
FROM pg_index WHERE indrelid = 'relata_history.person_history'::regclass AND pg_get_indexdef(indexrelid) ~ '\(name' ORDER BY indexrelid;
CREATE UNIQUE INDEX by_posix ON person (name COLLATE "POSIX");
CREATE UNIQUE INDEX by_own ON person (name);
TABLE mirrored;
DROP INDEX by_posix;
TABLE mirrored;

-- The type's collation is not the column's.
CREATE UNIQUE INDEX by_default ON person (name COLLATE "default");
DROP INDEX by_own;
TABLE mirrored;
