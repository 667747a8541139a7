-- Packing changes nothing that the commit log says.
CREATE TABLE account (id int PRIMARY KEY, holder text, balance int) USING relata;
CREATE TABLE note (id int PRIMARY KEY, body text) USING relata;
INSERT INTO account SELECT g, 'holder ' || g, 0 FROM generate_series(1, 300) g;
SELECT relata.open_tail('account') AS tail, relata.checkpoint() AS early \gset

-- Each row is copied right after its commit, while it is the last and so cannot be packed.
CREATE TABLE written (LIKE relata.commit_log);
CREATE PROCEDURE copy_last() LANGUAGE sql AS $$
INSERT INTO written SELECT * FROM ONLY relata.commit_log WHERE stamp = relata.last_commit_time()
$$;
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
BEGIN
    FOR i IN 1..700 LOOP
        PERFORM set_config('relata.reason', (ARRAY['', 'rent', 'request ' || md5(i::text)])[1 + i % 3], true);
        UPDATE account SET balance = balance + 1 WHERE id = 1 + i * 7 % 299;
        IF i % 5 = 0 THEN
            INSERT INTO note VALUES (i, 'note');
        END IF;
        IF i IN (100, 101, 400) THEN
            PERFORM set_config('relata.reason', 'asked by holder 300', true);
            UPDATE account SET balance = -i WHERE id = 300;
        END IF;
        -- This one has several parts, which are too large for one pack.
        FOR j IN 1..CASE i WHEN 200 THEN 1500 ELSE 0 END LOOP
            PERFORM set_config('relata.source', repeat(md5(j::text), 4), true);
            INSERT INTO note VALUES (-j, 'note');
        END LOOP;
        COMMIT;
        CALL copy_last();
        COMMIT;
    END LOOP;
END $$;
RESET debug_discard_caches;
SELECT relata.pack_commits() \gset
SELECT relata.pack_commits(), relata.checkpoint() AS late \gset
SELECT :pack_commits AS packed_again, count(DISTINCT stamp) AS commits, max(part) > 0 AS has_parts,
    (SELECT count(*) FROM ONLY relata.commit_log) AS loose, (SELECT count(*) FROM relata.ledger) AS blocks
FROM relata.commit_log;
SELECT min(stamp) AS first, max(stamp) FILTER (WHERE part > 0) AS large FROM written \gset

-- Every range gives the same rows, in either order.
CREATE TABLE edge AS
SELECT stamp + shift AS at
FROM (SELECT stamp FROM relata.commit_packs UNION SELECT min(stamp) FROM ONLY relata.commit_log UNION SELECT max(stamp) FROM written) s,
    unnest('{-1 us, 0, 1 us}'::interval[]) shift;
SET enable_sort = off;
SELECT count(*) > 50 AS ranges,
    bool_and(ARRAY(SELECT l::text FROM relata.commit_log l WHERE stamp > a.at AND stamp <= b.at ORDER BY stamp, part)
        = ARRAY(SELECT l::text FROM written l WHERE stamp > a.at AND stamp <= b.at ORDER BY stamp, part)) AS forward,
    bool_and(ARRAY(SELECT (stamp, part) FROM relata.commit_log WHERE stamp >= a.at AND stamp < b.at ORDER BY stamp DESC, part DESC)
        = ARRAY(SELECT (stamp, part) FROM written WHERE stamp >= a.at AND stamp < b.at ORDER BY stamp DESC, part DESC)) AS backward
FROM edge a JOIN edge b ON a.at <= b.at;
RESET enable_sort;
SELECT count(*) FROM (TABLE written EXCEPT ALL TABLE relata.commit_log) lost;
SELECT bool_and(w::text = (SELECT l::text FROM relata.commit_log l WHERE l.stamp = w.stamp AND l.part = w.part)) AS looked_up FROM written w;
SELECT count(DISTINCT stamp) FROM relata.commit_log WHERE stamp = ANY (ARRAY[:'large', NULL, :'first', :'large', 'infinity']::timestamptz[]);

-- A lookup reads one pack.
CREATE FUNCTION pages_read(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) ' || query INTO plan;
    RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::bigint + (plan #>> '{0,Plan,Shared Read Blocks}')::bigint;
END $$;
SET debug_discard_caches = 0;
SELECT pages_read(format('SELECT * FROM relata.commit_log WHERE stamp = %L', (SELECT max(stamp) FROM relata.commit_packs))) < 12 AS one_commit,
    pages_read('SELECT max(stamp) FROM relata.commit_log') < 12 AS the_last;
RESET debug_discard_caches;

-- What reads the log finds the packed commits.
SELECT count(*) AS changes FROM relata.changes(:'tail', 5000) c WHERE c::text LIKE '%request %';
SELECT count(*) AS versions FROM (SELECT relata.provenance() FROM account a WHERE relata.all_versions(a)) v
WHERE provenance::text LIKE '%rent%';
SELECT relata.prove(relata.provenance() -> 0 ->> 'ref', :'late') LIKE '%ledger 7 %' AS proved FROM note n WHERE id = 5;
SELECT relata.prove_consistency(:'early', :'late') LIKE '%path %' AS extends;
SELECT * FROM relata.verify(:'early') UNION ALL SELECT * FROM relata.verify(:'late');

-- Erasure reaches into the packs.
CREATE VIEW mentions AS
SELECT (SELECT count(*) FROM relata.commit_log, relata.commit_records(provenance) r WHERE r.reason ~ 'holder') AS records,
    EXISTS (SELECT FROM relata.commit_packs WHERE position('holder 300' IN content) > 0) AS stored;
TABLE mentions;
SELECT relata.forget('account', '{"id": 300}', 'request 1') AS receipt \gset
TABLE mentions;
SELECT count(*) FROM (TABLE written EXCEPT ALL TABLE relata.commit_log) changed;
SELECT * FROM relata.verify(:'late');

-- A change to what is packed is found.
CREATE FUNCTION tamper(statement text, checkpoint text, OUT faults text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    faults := ARRAY(SELECT DISTINCT fault FROM relata.verify(checkpoint) ORDER BY 1);
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
END $$;
SELECT tamper($$UPDATE relata.commit_packs SET content = overlay(content PLACING 'lent' FROM position('rent' IN content)) WHERE position('rent' IN content) > 0$$, :'late');
SELECT tamper($$UPDATE relata.commit_packs SET content = substr(content, 1, 99)$$, :'late');
SELECT tamper($$DELETE FROM relata.commit_packs WHERE stamp = (SELECT min(stamp) FROM relata.commit_packs)$$, :'late');
SELECT tamper($$INSERT INTO relata.commit_log SELECT * FROM relata.commit_log ORDER BY stamp LIMIT 1$$, :'late');
SELECT tamper($$UPDATE relata.ledger SET content = set_byte(content, length(content) - 40, 1 # get_byte(content, length(content) - 40)) WHERE block = 7$$, :'late');
SELECT tamper($$UPDATE relata.ledger SET content = substr(content, 1, 999) WHERE block = 7$$, NULL);

-- A pack with any byte changed is read, or refused as damaged.
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
DECLARE
    pack relata.commit_packs := (SELECT p FROM relata.commit_packs p ORDER BY stamp LIMIT 1);
BEGIN
    FOR i IN 0..400 LOOP
        BEGIN
            UPDATE relata.commit_packs SET content = set_byte(content, i, (get_byte(content, i) + 1 + i * 37 % 255) % 256)
            WHERE (stamp, part) = (pack.stamp, pack.part);
            PERFORM FROM relata.commit_log WHERE stamp < pack.stamp;
            RAISE data_corrupted;
        EXCEPTION WHEN data_corrupted THEN
        END;
    END LOOP;
END $$;
RESET debug_discard_caches;

SELECT DISTINCT database_log_bytes > pg_total_relation_size('relata.commit_packs') AS logs,
    database_ledger_bytes > pg_total_relation_size('relata.ledger') AS ledger
FROM relata.storage;

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT relata.pack_commits();
ROLLBACK;
SET ROLE pg_read_all_data;
SELECT relata.pack_commits();
RESET ROLE;
