-- A long scan of the past tests live rows against a set of keys.  It gives what lookups would.
CREATE TABLE by_number (id int PRIMARY KEY, code text, n int);
CREATE TABLE by_text (id int, code text, n int, PRIMARY KEY (code, id)) PARTITION BY HASH (code);
CREATE TABLE by_text_0 PARTITION OF by_text FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE by_text_1 PARTITION OF by_text FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE keyless (id int, code text, n int);
CREATE TABLE state (name text, stamp timestamptz, total bigint);

-- Each round changes rows of a table, and notes its sum.  Some keyless rows stay equal.
CREATE PROCEDURE play(name text, ids text) LANGUAGE plpgsql AS $$
DECLARE
    total bigint;
BEGIN
    EXECUTE format('INSERT INTO %I SELECT %2$s, %2$s, 1 FROM generate_series(1, 3000) i', name, ids);
    PERFORM relata.adopt(name, columns => false);
    FOR round IN 0 .. 4 LOOP
        EXECUTE format('UPDATE %I t SET n = n + id %% 2 WHERE relata.row_id(t) %% 10 < %s', name,
            round * 2);
        EXECUTE format('SELECT sum(n * id) FROM %I', name) INTO total;
        COMMIT;
        INSERT INTO state VALUES (name, relata.last_commit_time(), total);
    END LOOP;
    EXECUTE format('UPDATE %I t SET n = 0 WHERE relata.row_id(t) %% 10 = 8', name);
END
$$;
SET debug_discard_caches = 0; -- too slow for so many rows
CALL play('by_number', 'i');
CALL play('by_text', 'i');
CALL play('keyless', '(i / 3)');
RESET debug_discard_caches;

CREATE FUNCTION past_sum(name text, stamp timestamptz, OUT total bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT sum(n * id) FROM %I t WHERE relata.as_of(t, now(), $1)', name)
    INTO total USING stamp;
END
$$;
CREATE VIEW agreement AS
    SELECT name, count(*) FILTER (WHERE past_sum(name, stamp) = total) AS right_sums
    FROM state GROUP BY 1 ORDER BY 1;
TABLE agreement;

-- So it does when the keys do not fit in memory, after a rewrite, and beside new rows of its own.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
TABLE agreement;
RESET ALL;
VACUUM FULL keyless;
BEGIN;
UPDATE by_number SET n = 7 WHERE id < 5;
INSERT INTO keyless SELECT * FROM keyless WHERE id < 5;
TABLE agreement;
ROLLBACK;

-- Comparisons that the user writes are treated alike, and most rows are expected to have begun.
SELECT max(stamp) AS last FROM state WHERE name = 'by_number' \gset
SELECT count(*) FROM by_number t WHERE relata.system_from(t) > :'last';
SELECT count(*) FROM by_number t WHERE relata.system_from(t) >= :'last';
SELECT count(*) FROM by_number t WHERE relata.system_from(t) < :'last';
ANALYZE by_number;
CREATE FUNCTION first_node(query text, OUT node json) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO node;
    node := node -> 0 -> 'Plan';
END
$$;
SELECT node ->> 'Plan Rows' AS expected, node ->> 'Filter' ~ 'companion_compare' AS filtered
FROM first_node('SELECT * FROM by_number t WHERE relata.as_of_current(t)');

-- A row is found by its id without a scan of the table.
SELECT node ->> 'Node Type' AS scan
FROM first_node('SELECT * FROM by_number t WHERE relata.row_id(t) = 7');
SELECT id FROM by_number t WHERE 7 = relata.row_id(t);
SELECT count(*) FROM by_number t WHERE relata.row_id(t) = 8 AND relata.all_versions(t);
SELECT relata.row_id(t) FROM by_text t WHERE relata.row_id(t) IN (1, 3001, 3002, NULL, 6000) ORDER BY 1;
UPDATE keyless t SET n = n WHERE relata.row_id(t) = 6010;
SELECT relata.row_id(t), id FROM keyless t WHERE relata.row_id(t) = ANY ('{6009, 6010, 6011}'::int[])
ORDER BY 1;
