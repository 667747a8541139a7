-- Retention drops the hashes of expired commits from the ledger, and its tree stays the same.
CREATE TABLE account (id int PRIMARY KEY, balance int) USING relata;
CREATE TABLE note (id int PRIMARY KEY) USING relata;
INSERT INTO account SELECT g, 0 FROM generate_series(0, 10) g;
CREATE PROCEDURE pay(times int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..times LOOP
        PERFORM set_config('relata.reason', 'rent', true);
        UPDATE account SET balance = balance + 1 WHERE id = 1 + i % 10;
        COMMIT;
    END LOOP;
END $$;
SET synchronous_commit = off;
SET debug_discard_caches = 0; -- too slow for this loop
CALL pay(300);
RESET debug_discard_caches;
SELECT relata.checkpoint() AS early \gset

-- These commits have versions that stay.
INSERT INTO note VALUES (1);
UPDATE account SET balance = 1 WHERE id = 0;

-- This one is large, and keeps its hash.
BEGIN;
SET LOCAL relata.reason = 'bulk';
INSERT INTO account SELECT g, 0 FROM generate_series(100, 199) g;
COMMIT;
UPDATE account SET balance = 1 WHERE id >= 100;
SET debug_discard_caches = 0; -- too slow for this loop
CALL pay(750);
RESET debug_discard_caches;
RESET synchronous_commit;
SELECT relata.pack_commits(), relata.compact('account'), relata.checkpoint() AS late \gset
CREATE VIEW sizes AS
SELECT (SELECT sum(length(content)) FROM relata.ledger WHERE block < 32) AS leaves,
    (SELECT sum(length(traces)) FROM relata.ledger_removed) AS traces;
CREATE FUNCTION proofs(early text, late text) RETURNS text[] LANGUAGE sql AS $$
SELECT ARRAY[
    relata.prove_consistency(early, late),
    (SELECT relata.prove(relata.provenance() -> 0 ->> 'ref', late) FROM note),
    (SELECT relata.prove(relata.provenance() -> 0 ->> 'ref', late) FROM ONLY account WHERE id = 0)]
$$;
SELECT leaves, proofs(:'early', :'late') FROM sizes \gset
CREATE FUNCTION tamper(statement text, query text, OUT result text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    EXECUTE format('SELECT array_agg(DISTINCT r::text) FROM (%s) q (r)', query) INTO result;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    WHEN data_corrupted THEN result := ARRAY[SQLERRM];
END $$;
SELECT format('SELECT fault FROM relata.verify(%L)', :'late') AS faults,
    $$SELECT relata.configure('account', retention => '1 microsecond'); SELECT relata.expire('account');$$ AS expire,
    $$UPDATE relata.commit_packs SET content = overlay(content PLACING 'lent' FROM position('rent' IN content))
    WHERE position('rent' IN content) > 0;$$ AS forge \gset

-- Retention goes on beside damage, and hides none.
SELECT tamper(:'forge' || :'expire', :'faults');
SELECT tamper('UPDATE relata.ledger SET content = substr(content, 1, 999) WHERE block = 15;' || :'expire',
    'SELECT count(*) FROM account a WHERE relata.all_versions(a)');

BEGIN;
SELECT relata.configure('account', retention => '1 microsecond'), relata.expire('account') \gset
COMMIT;
SELECT (:leaves - leaves) / 1024 >= 34 AS saved, traces / :expire <= 40 AS added FROM sizes;
SELECT * FROM relata.verify(:'early') UNION ALL SELECT * FROM relata.verify(:'late');
SELECT proofs(:'early', :'late') = :'proofs' AS same_proofs;

-- A change to an expired commit is found, and nothing is proved over it.
SELECT tamper(:'forge', :'faults');
SELECT tamper(:'forge', format('SELECT proofs(%L, %L)', :'early', :'late'));
SELECT tamper(replace(:'forge', 'rent', 'bulk'), :'faults') AS large;
SELECT tamper('DELETE FROM relata.ledger_removed', :'faults') @> '{checkpoint mismatch,commit changed,removals changed}' AS no_traces;
SELECT tamper($$UPDATE relata.ledger_removed SET traces = overlay(traces PLACING 'forged' FROM 20)$$, :'faults')
    @> '{removals changed}' AS other_traces;

-- The traces outlive their table.
DROP TABLE account;
SELECT relata.purge(history) FROM relata.retired_tables;
SELECT * FROM relata.verify(:'early');
SELECT relata.prove_consistency(:'early', :'late') = (:'proofs'::text[])[1] AS same_proof;
