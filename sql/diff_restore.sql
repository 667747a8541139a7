-- relata.diff() and relata.restore().
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\pset format unaligned
\pset tuples_only
CREATE TABLE person (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, doc json, size int GENERATED ALWAYS AS (length(name)) STORED) USING relata;
CREATE TABLE pet (owner int REFERENCES person ON DELETE CASCADE, name text);
INSERT INTO person (name, doc) VALUES ('ann', '{}'), ('bob', '{}'), ('cat', '{}'), ('dan', '{}');
INSERT INTO pet VALUES (1, 'rex');
SELECT relata.wait_stable() AS first \gset
UPDATE person SET name = 'anna', doc = '{ }' WHERE id = 1;
DELETE FROM person WHERE id = 2;
UPDATE person SET name = name WHERE id = 3;
INSERT INTO person (name) VALUES ('eve'), ('fay');
DELETE FROM person WHERE name = 'fay';
SELECT relata.wait_stable() AS second \gset
SELECT key, change, changed_columns, before -> 'name', after -> 'name' FROM relata.diff('person', :'first', :'second');
SELECT key, change, changed_columns, before -> 'name', after -> 'name' FROM relata.diff('person', :'second', :'first');
SELECT key, change, changed_columns FROM relata.diff('person', :'first', :'second', with_ended => true);
SELECT count(*) FROM relata.diff('person', :'first', :'first');

-- One key.  The row keeps its id and its children, and derives from the old version.
SELECT * FROM relata.restore('person', '{"id": 1}', :'first');
SELECT name, size, relata.provenance() -> 0 ->> 'method', (SELECT count(*) FROM pet),
    relata.provenance() -> 0 ->> 'derived_from' = (SELECT relata.provenance() -> 0 ->> 'ref' FROM person o WHERE id = 1 AND relata.as_of_system(o, :'first'))
FROM ONLY person WHERE id = 1;
SHOW relata.method;

-- The whole table; again, which writes nothing; and back.
SELECT * FROM relata.restore('person', system_time => :'first');
SELECT id, name, valid_to FROM person WHERE system_to = 'infinity' ORDER BY id;
SELECT depth, method FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM ONLY person WHERE id = 2));
SELECT * FROM relata.restore('person', system_time => :'first');
SELECT * FROM relata.restore('person', system_time => :'second');
SELECT id, name, relata.is_live(p) FROM person p WHERE system_to = 'infinity' ORDER BY id;

-- Across valid time, rows are matched by their key.
CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate VALUES (1, 10, '2020-01-01', '2020-06-01'), (1, 11, '2020-06-01', NULL), (2, 20, '2020-01-01', '2020-06-01'),
    (2, 20, '2020-06-01', NULL), (3, 30, '2020-01-01', '2020-03-01'), (4, 40, '2020-07-01', NULL), (5, 50, '2020-01-01', NULL);
SELECT key, change, changed_columns, before -> 'cents', after -> 'cents' FROM relata.diff('rate', '2020-02-01', '2020-08-01', 'valid') ORDER BY 1;

-- A restore that joins a parent's pieces again leaves its children covered.
CREATE TABLE sale (sku int, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.add_foreign_key('sale', '{sku}', 'rate', on_delete => 'cascade');
INSERT INTO sale VALUES (5, '2020-01-15', '2020-12-01');
SELECT relata.wait_stable() AS whole \gset
UPDATE rate SET cents = 55 WHERE sku = 5 AND relata.portion('2020-03-01', '2020-05-01');
SELECT * FROM relata.restore('rate', '{"sku": 5}', :'whole');
SELECT cents, valid_from, valid_to FROM ONLY rate WHERE sku = 5;
SELECT valid_from, valid_to FROM ONLY sale;

-- Random writes, and restores to random earlier times, each of which must bring back exactly what was believed.
CREATE TABLE line (k int, v int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (k, valid_from)) PARTITION BY HASH (k) USING relata;
CREATE TABLE line_0 PARTITION OF line FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE line_1 PARTITION OF line FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT relata.open_tail('line') AS tail \gset
CREATE FUNCTION believed(at timestamptz, key int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg((k, v, valid_from, valid_to, relata.is_live(l))::text, '' ORDER BY k, valid_from)
    FROM line l WHERE relata.as_of_system(l, at) AND k = coalesce(key, k)
$$;
SET debug_discard_caches = 0; -- too slow for this loop
DO $$
DECLARE
    times timestamptz[] := '{}';
    restores int := 0;
    since timestamptz;
    until timestamptz;
    target timestamptz;
    key int;
BEGIN
    PERFORM setseed(0.5);
    INSERT INTO line SELECT k, 0, '2020-01-01', '2020-02-01' FROM generate_series(1, 4) k;
    COMMIT;
    FOR i IN 1 .. 300 LOOP
        times := times || relata.last_commit_time();
        key := 1 + floor(random() * 4);
        since := timestamptz '2020-01-01' + floor(random() * 30) * interval '1 day';
        until := since + (1 + floor(random() * 9)) * interval '1 day';
        target := times[greatest(1, i - floor(random() * 25))];
        CASE floor(random() * 10)
            WHEN 0 THEN DELETE FROM line WHERE k = key AND valid_from < since;
            WHEN 1 THEN DELETE FROM line WHERE k = key AND relata.portion(since, until);
            WHEN 2 THEN UPDATE line SET v = i WHERE k = key;
            WHEN 3, 4 THEN
                key := CASE WHEN random() < 0.7 THEN key END;
                PERFORM relata.restore('line', CASE WHEN key > 0 THEN jsonb_build_object('k', key) END, target);
                COMMIT;
                ASSERT believed(target, key) IS NOT DISTINCT FROM believed(relata.last_commit_time(), key), 'step ' || i;
                restores := restores + 1;
            ELSE UPDATE line SET v = i WHERE k = key AND relata.portion(since, until);
        END CASE;
        COMMIT;
    END LOOP;
    ASSERT restores > 30;
END $$;
RESET debug_discard_caches;
SELECT count(*) FROM relata.verify(relata.checkpoint());
SELECT count(*) FILTER (WHERE event ->> 'op' = 'insert') - count(*) FILTER (WHERE event ->> 'op' = 'delete')
    = (SELECT count(*) FROM line l WHERE system_to = 'infinity' AND relata.is_live(l))
FROM relata.changes(:'tail', 100000);

-- Retention keeps what an upsert needs, and a restore is refused what it has removed.
CREATE TABLE brief (k int, v int, PRIMARY KEY (k, valid_from)) USING relata;
CREATE TABLE fix AS SELECT 1 AS k, 3 AS v;
INSERT INTO brief VALUES (1, 1);
SELECT relata.wait_stable() AS early \gset
UPDATE brief SET v = 2;
SELECT relata.configure('brief', retention => '0');
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.expire('brief') >= 0;
SELECT * FROM relata.upsert('brief', 'fix');
\set VERBOSITY sqlstate
SELECT * FROM relata.restore('brief', NULL, :'early');
SELECT * FROM relata.diff('brief', :'early', now());

\set VERBOSITY terse
SELECT * FROM relata.diff('pet', now(), now());
SELECT * FROM relata.diff('person', NULL, now());
SELECT * FROM relata.diff('person', now(), now(), 'sideways');
SELECT * FROM relata.restore('person', '{"id": 1}');
SELECT * FROM relata.restore('person', '{}', now());
SELECT * FROM relata.restore('person', '{"shoe": 1}', now());
SELECT * FROM relata.restore('person', '{"id": "1; DROP TABLE pet"}', now());
CREATE ROLE regress_restorer;
GRANT SELECT, UPDATE ON person TO regress_restorer;
SET ROLE regress_restorer;
SELECT * FROM relata.restore('person', NULL, :'first');
RESET ROLE;
DROP OWNED BY regress_restorer;
DROP ROLE regress_restorer;

-- An identity that cannot be set back is not passed over.
\set VERBOSITY terse
CREATE TABLE badge (holder text PRIMARY KEY, number int GENERATED ALWAYS AS IDENTITY) USING relata;
INSERT INTO badge VALUES ('ann');
SELECT relata.wait_stable() AS issued \gset
UPDATE badge SET number = DEFAULT;
SELECT * FROM relata.restore('badge', NULL, :'issued');
ALTER TABLE badge ALTER number SET GENERATED BY DEFAULT;
SELECT * FROM relata.restore('badge', NULL, :'issued');
SELECT holder, number FROM ONLY badge;
