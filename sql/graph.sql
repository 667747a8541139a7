-- Paths over tables that are registered as edges.
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on

SELECT * FROM relata.paths_between('a', '?');

CREATE TABLE road (origin text, destination text, valid_from timestamptz DEFAULT '2020-01-01', valid_to timestamptz) USING relata;
INSERT INTO road VALUES ('a', 'b'), ('b', 'c'), ('a', 'c'), ('c', 'a'), ('c', 'd'), ('d', 'd'), ('d', NULL), (NULL, 'a');
INSERT INTO road VALUES ('a', 'old', '2010-01-01', '2011-01-01');
SELECT relata.register_edges('road', 'origin', 'destination');
SELECT pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indrelid = 'road'::regclass AND indkey[0] <= 2 ORDER BY 1;
CREATE FUNCTION paths(from_id text, to_id text, max_hops int DEFAULT 3) RETURNS text LANGUAGE sql
AS $$SELECT string_agg(array_to_string(node_ids, '-'), ' ' ORDER BY hop_count, node_ids) FROM relata.paths_between($1, $2, $3)$$;

-- Paths are simple, and come shortest first.
SELECT hop_count, node_ids, edge_tables FROM relata.paths_between('a', 'd');
SELECT paths('a', '?'), paths('a', '?', 1), paths('a', 'd', 2), paths('a', '?', 1000);
SELECT paths('a', 'a'), paths('d', 'a'), paths('nowhere', '?'), paths('a', '?', 0), paths(NULL, '?');

-- The edges used lead back to their rows.
SELECT n, origin, destination FROM relata.paths_between('b', 'd'), unnest(edge_row_ids) WITH ORDINALITY AS e (id, n)
JOIN road ON _row_id = id ORDER BY n;

-- Edges are those valid and known now, or at the times that are set.
SELECT relata.wait_stable() AS before \gset
DELETE FROM road WHERE (origin, destination) = ('a', 'c');
UPDATE road SET destination = 'e' WHERE (origin, destination) = ('c', 'd');
SELECT paths('a', '?');
SET relata.system_time = :'before';
SELECT paths('a', '?'), paths('a', 'd');
RESET relata.system_time;
SET relata.valid_time = '2021-01-01';
SELECT paths('a', '?');
SET relata.valid_time = '2010-06-01';
SELECT paths('a', '?');
RESET relata.valid_time;

-- Tables with different types of id make one graph, and may be undirected.
CREATE DOMAIN pier AS int;
CREATE TABLE ferry ("One End" char(3), other pier) USING relata;
CREATE TABLE cable (low numeric(6, 2), high uuid) USING relata;
INSERT INTO ferry VALUES ('e', 7), ('f', 7);
INSERT INTO cable VALUES (7, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
SELECT relata.register_edges('ferry', 'One End', 'other', directed => false), relata.register_edges('cable', 'low', 'high');
SELECT node_ids, edge_tables FROM relata.paths_between('c', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
SELECT paths('f', 'e'), paths('07', '?'), paths('99999999999999999999', '?'), paths('', '?'), paths('e ', '?');
SELECT node_ids FROM relata.paths_between(7, '?', via => '{ferry,ferry}') ORDER BY 1;
SELECT count(*) FROM relata.paths_between(7, 8);
SELECT relata.register_edges('ferry', 'One End', 'other');
SELECT paths('f', 'e') IS NULL AS now_directed;

-- Limits.
SELECT count(*) FROM relata.paths_between('a', 'c', max_paths => 1);
SELECT count(*) FROM relata.paths_between('a', '?', max_paths => 2);
SELECT count(*) FROM relata.paths_between('a', '?', 1001);
CREATE TABLE star (hub int, spoke int) USING relata;
INSERT INTO star SELECT 0, n FROM generate_series(100, 5099) n;
SELECT relata.register_edges('star', 'hub', 'spoke');
SET work_mem = '64kB';
SELECT count(*) FROM relata.paths_between(0, '?');
SELECT node_ids FROM relata.paths_between(0, 4000, 1);
RESET work_mem;

-- A search goes by index, now and in the past.
SET debug_discard_caches = 0; -- too slow for so many rows
UPDATE star SET hub = spoke - 1;
ANALYZE;
RESET debug_discard_caches;
SELECT relata.wait_stable() AS after \gset
CREATE VIEW rows_scanned AS SELECT sum(seq_tup_read) FROM pg_stat_xact_all_tables WHERE relname LIKE 'star%';
BEGIN;
TABLE rows_scanned \gset
SELECT paths('200', '203');
SET LOCAL relata.system_time = :'after';
SELECT paths('200', '203');
SELECT sum - :sum AS rows_scanned FROM rows_scanned;
COMMIT;

-- The caller's rights apply: tables, columns and rows.
CREATE ROLE regress_graph_reader;
GRANT SELECT (origin, destination) ON road TO regress_graph_reader;
ALTER TABLE road ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_roads ON road USING (destination <> 'a');
SELECT paths('c', '?', 2);
SET ROLE regress_graph_reader;
SELECT node_ids, edge_row_ids FROM relata.paths_between('c', '?');
SELECT * FROM relata.paths_between('e', '?', via => '{ferry}');
SELECT relata.register_edges('road', 'origin', 'destination');
SELECT relata.unregister_edges('road');
DELETE FROM relata.edge_tables;
RESET ROLE;
DROP OWNED BY regress_graph_reader;
DROP ROLE regress_graph_reader;

-- What cannot be registered.
CREATE TABLE plain (a text, b text);
SELECT relata.register_edges('plain', 'a', 'b');
SELECT relata.register_edges('road', 'origin', 'nope');
SELECT relata.register_edges('road', 'origin', 'origin');
SELECT relata.register_edges('road', 'origin', 'valid_from');
SELECT relata.register_edges('road', 'destination', 'origin');
SELECT relata.unregister_edges('plain');

-- Registration follows renames, and ends with the table.
ALTER TABLE road RENAME origin TO start;
ALTER TABLE road RENAME TO lane;
SELECT paths('a', 'c');
DROP TABLE star;
SELECT relata.unregister_edges('cable');
SELECT table_name, from_column, to_column, directed FROM relata.edge_tables ORDER BY table_name::text;
