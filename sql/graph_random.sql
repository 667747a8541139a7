-- On random graphs, paths equal those of a recursive query.
SELECT setseed(0.25);
CREATE TABLE one_way (graph int, a int, b int, valid_from timestamptz, valid_to timestamptz) USING relata;
CREATE TABLE two_way (graph int, a text, b text) USING relata;
SELECT relata.register_edges('one_way', 'a', 'b'), relata.register_edges('two_way', 'a', 'b', directed => false);

-- Graph g has nodes 100g to 100g + 11, and is denser than the one before.  It has
-- loops, parallel edges, and edges that have ended, moved or been deleted.
INSERT INTO one_way SELECT g, 100 * g + floor(random() * 12), 100 * g + floor(random() * 12), '2000-01-01',
	CASE WHEN random() < 0.2 THEN timestamptz '2001-01-01' END
FROM generate_series(1, 12) g, generate_series(1, 3 * g);
INSERT INTO two_way SELECT g, 100 * g + floor(random() * 12), 100 * g + floor(random() * 12)
FROM generate_series(1, 12) g, generate_series(1, g / 2);
UPDATE one_way SET b = 100 * graph + (b + 5) % 100 % 12 WHERE (a + b) % 7 = 0;
DELETE FROM one_way WHERE (a + 2 * b) % 11 = 0;

CREATE TABLE arc AS
SELECT a::text, b::text, 'one_way'::regclass AS source, _row_id FROM ONLY one_way WHERE valid_to = 'infinity'
UNION ALL SELECT a, b, 'two_way', _row_id FROM ONLY two_way
UNION ALL SELECT b, a, 'two_way', _row_id FROM ONLY two_way;

CREATE TABLE expected AS
WITH RECURSIVE path (hop_count, node_ids, edge_tables, edge_row_ids) AS (
	SELECT 1, ARRAY[a, b], ARRAY[source], ARRAY[_row_id] FROM arc WHERE a <> b AND a::int % 100 < 3
	UNION ALL
	SELECT hop_count + 1, node_ids || b, edge_tables || source, edge_row_ids || _row_id
	FROM path JOIN arc ON a = node_ids[hop_count + 1] WHERE b <> ALL (node_ids) AND hop_count < 6)
TABLE path;

CREATE TABLE question AS
SELECT (100 * g + f)::text AS from_id, coalesce((100 * g + nullif(t, 12))::text, '?') AS to_id, max_hops
FROM generate_series(1, 12) g, generate_series(0, 2) f, generate_series(0, 12) t, generate_series(1, 6) max_hops;

SET debug_discard_caches = 0; -- too slow for so many searches
WITH got AS (SELECT q.*, p.* FROM question q, relata.paths_between(from_id, to_id, max_hops) p),
wanted AS (SELECT q.*, e.* FROM question q JOIN expected e
	ON node_ids[1] = from_id AND to_id IN ('?', node_ids[hop_count + 1]) AND hop_count <= max_hops)
SELECT (SELECT count(*) > 5000 FROM wanted) AS plenty,
	(SELECT count(*) FROM (TABLE wanted EXCEPT ALL TABLE got) d) AS missing,
	(SELECT count(*) FROM (TABLE got EXCEPT ALL TABLE wanted) d) AS extra;
RESET debug_discard_caches;
