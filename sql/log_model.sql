-- relata.log agrees with what a trigger records on a plain twin, however it is asked.
-- "life" is a row's identity, which the trigger cannot get otherwise.
CREATE TABLE twin (id int, part int, life int, a int, b text, PRIMARY KEY (id, part));
CREATE TABLE with_columns (LIKE twin INCLUDING ALL) USING relata;
CREATE TABLE adopted (LIKE twin INCLUDING ALL);
CREATE TABLE keyless (LIKE twin);
CREATE TABLE parted (LIKE twin INCLUDING ALL) PARTITION BY LIST (part);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE subject AS SELECT unnest('{with_columns, adopted, keyless, parted}'::regclass[]) AS name;
SELECT count(relata.adopt(name)::text) FROM subject WHERE name <> 'with_columns'::regclass;

CREATE TABLE seen (n serial, round int, life int, old jsonb, new jsonb, actor text);
CREATE TABLE stamp (round int, at timestamptz);
CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO seen (round, life, old, new, actor)
    VALUES (current_setting('test.round')::int, coalesce(NEW.life, OLD.life), to_jsonb(OLD), to_jsonb(NEW),
        nullif(current_setting('relata.actor'), ''));
    RETURN NULL;
END $$;
CREATE TRIGGER see AFTER INSERT OR UPDATE OR DELETE ON twin FOR EACH ROW EXECUTE FUNCTION see();

CREATE SEQUENCE lives;
CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE PROCEDURE play(round int) LANGUAGE plpgsql AS $$
DECLARE
    statement text;
    target text;
BEGIN
    PERFORM set_config('test.round', round::text, true);
    FOR step IN 0 .. pick(4) LOOP
        PERFORM set_config('relata.actor', (ARRAY['ann', 'bo', 'cy', ''])[1 + pick(4)], true);
        statement := CASE pick(8)
            WHEN 0 THEN format('DELETE FROM %%s WHERE id = %s', pick(12))
            WHEN 1 THEN format('UPDATE %%s SET id = %s WHERE id = %s', pick(12), pick(12))
            WHEN 2 THEN format('UPDATE %%s SET part = 1 - part WHERE id = %s', pick(12))
            WHEN 3 THEN format('UPDATE %%s SET a = nullif(%s, 0) WHERE id < %s', pick(3), pick(12))
            WHEN 4 THEN format('UPDATE %%s SET b = %L WHERE id = %s', repeat(E'"\n', pick(3)), pick(12))
            ELSE format('INSERT INTO %%s (id, part, life, a) VALUES (%s, %s, %s, 1)', pick(12), pick(2), nextval('lives')) END;
        BEGIN
            FOR target IN SELECT 'twin' UNION ALL SELECT name::text FROM subject LOOP
                EXECUTE format(statement, target);
            END LOOP;
            IF pick(10) = 0 THEN
                RAISE unique_violation;
            END IF;
        EXCEPTION WHEN unique_violation THEN
        END;
    END LOOP;
    COMMIT;
    INSERT INTO stamp VALUES (round, relata.last_commit_time());
END $$;
SELECT setseed(0.19);
SET debug_discard_caches = 0; -- too slow for this loop
SELECT CASE round WHEN 80 THEN 'SELECT count(relata.compact(name)) FROM subject, relata.wait_stable()' ELSE format('CALL play(%s)', round) END
FROM generate_series(1, 140) round
\set ECHO none
\gexec
\set ECHO all
RESET debug_discard_caches;

-- A transaction's net change to each row.
CREATE TABLE expected AS
SELECT at AS system_time, life, CASE WHEN old IS NULL THEN 'insert' WHEN new IS NULL THEN 'delete' ELSE 'update' END AS op,
    coalesce(new, old) - '{life, a, b}'::text[] AS key, changes, actor, old, new
FROM (SELECT round, life, (array_agg(old ORDER BY n))[1] AS old, (array_agg(new ORDER BY n DESC))[1] AS new,
        (array_agg(actor ORDER BY n DESC))[1] AS actor
    FROM seen GROUP BY round, life) net
JOIN stamp USING (round), LATERAL (
    SELECT jsonb_object_agg(c, jsonb_build_object('old', old -> c, 'new', new -> c)) AS changes
    FROM unnest('{id, part, life, a, b}'::text[]) c WHERE old ->> c IS DISTINCT FROM new ->> c) d
WHERE changes IS NOT NULL;
SELECT op, count(*) > 15 AS many FROM expected GROUP BY op ORDER BY op;

CREATE TABLE question AS
SELECT key, since, until, actor
FROM unnest(ARRAY[NULL, '{"id": 3}', '{"id": 7, "part": 1}']::jsonb[]) key,
    unnest(ARRAY[NULL, (SELECT system_time FROM expected ORDER BY 1 OFFSET 40 LIMIT 1)]) since,
    unnest(ARRAY[NULL, (SELECT system_time FROM expected ORDER BY 1 DESC OFFSET 30 LIMIT 1)]) until,
    unnest(ARRAY[NULL, 'bo']) actor;
SET work_mem = '64kB';
SET debug_discard_caches = 0; -- too slow for so many questions
SELECT name, count(*) FILTER (WHERE got IS NOT NULL) AS answered, count(*) FILTER (WHERE got IS DISTINCT FROM wanted) AS wrong,
    bool_and(ordered) AS ordered
FROM subject, question q, LATERAL (
    SELECT array_agg(change ORDER BY change) AS got, array_agg(system_time ORDER BY n) = array_agg(system_time ORDER BY system_time) AS ordered
    FROM (SELECT (system_time, op, key, changes - '{valid_from, valid_to}'::text[], actor)::text AS change, system_time, ordinality AS n
        FROM relata.log(name, q.key, q.since, q.until, q.actor) WITH ORDINALITY) l) got, LATERAL (
    SELECT array_agg(change ORDER BY change) AS wanted
    FROM (SELECT (system_time, op, CASE WHEN name <> 'keyless'::regclass THEN e.key END, changes, e.actor)::text AS change FROM expected e
        WHERE (q.key IS NULL OR life IN (SELECT life FROM expected WHERE new @> q.key))
            AND system_time BETWEEN coalesce(q.since, '-infinity') AND coalesce(q.until, 'infinity')
            AND (q.actor IS NULL OR e.actor = q.actor)) e) wanted
GROUP BY name ORDER BY name::text;

-- With a key, relata.diff gives what it gives without, for the rows that have had that key.
SELECT name, count(*) FILTER (WHERE got IS NOT NULL) > 5 AS answered, count(*) FILTER (WHERE got IS DISTINCT FROM wanted) AS wrong
FROM subject, generate_series(0, 11) id, jsonb_build_object('id', id) k, (SELECT max(since) AS since, max(until) AS until FROM question) q,
    LATERAL (SELECT array_agg(d::text ORDER BY row_id) AS got FROM relata.diff(name, since, until, key => k) d) got,
    LATERAL (SELECT array_agg(d::text ORDER BY row_id) AS wanted FROM relata.diff(name, since, until) d
        WHERE (coalesce(before, after) ->> 'life')::int IN (SELECT life FROM expected WHERE new @> k)) wanted
GROUP BY name ORDER BY name::text;
RESET debug_discard_caches;
