-- An erasure finds its values in all of relata's free text, and its receipt names what stays.
SET client_min_messages = warning;
CREATE FUNCTION lines(receipt text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(line, ' \d{4}-\S+$', '') FROM string_to_table(receipt, E'\n') line
    WHERE line ~ '^(provenance|operation|event|derived|copies|unsearched|materialized)' $$;
CREATE DOMAIN street AS text;
CREATE TYPE address AS (street street, floor int);
CREATE TABLE person (id int PRIMARY KEY, name text, contact json, odd json, card jsonb, home address, born date) USING relata;
CREATE TABLE other (n int, body text) USING relata;
INSERT INTO person VALUES
    (10001, U&'\00C9mile \039F\0394\039F\03A3', '{"mail": "gone\u0040a.test"}', '["\u0000", "odd one"]', '{"number": 4111222233334444}',
        ('Elm "Row", 5', 1), '1990-02-03'),
    (10002, 'second', NULL, NULL, NULL, NULL, NULL);

-- Each reason is that of a write to another row, or to another table.
SELECT format('SET relata.reason = %L', reason), format('UPDATE person SET born = NULL WHERE id = 10002')
FROM unnest(ARRAY[U&'go: \00E9MILE \03BF\03B4\03BF\03C2', 'go: GONE@a.test', 'go: odd one', 'go: 4111222233334444', 'go: Elm "Row", 5',
    'go: merged 10001', 'stay: undergone@a.test', 'stay: second', 'stay: mail']) reason \gexec
SELECT format('SET relata.reason = %L', reason), 'INSERT INTO other VALUES (0)'
FROM unnest(ARRAY['go: to gone@a.test', 'stay: ticket 10001', 'stay: on 1990-02-03']) reason \gexec
RESET relata.reason;
SET relata.purpose = 'asked by gone@a.test';
SELECT count(*) FROM other;
RESET relata.purpose;
SELECT changed FROM relata.apply('welcome:gone@a.test', 'INSERT INTO other VALUES (1)');
SELECT relata.submit_job($$SELECT 'gone@a.test'$$) AS job \gset
SELECT relata.hold('claim of gone@a.test', 'person', '{"id": 10002}');
-- Copies that have no origin.
CREATE TABLE letter (body text) USING relata;
INSERT INTO letter SELECT 'Dear ' || p.name FROM ONLY other o JOIN ONLY person p ON o.n = 1;
CREATE VIEW names AS SELECT name FROM person;
CREATE MATERIALIZED VIEW all_names AS TABLE names;

BEGIN;
SET LOCAL relata.reason = 'go: about to erase gone@a.test';
INSERT INTO other VALUES (2);
SELECT lines(relata.forget('person', '{"id": 10001}', 'request 1'));
COMMIT;
SELECT DISTINCT coalesce(reason, purpose) COLLATE "C" FROM relata.audit_log WHERE coalesce(reason, purpose) IS NOT NULL ORDER BY 1;
SELECT state, query FROM relata.job_log;
-- The operation is still known by its id, and is not applied again.
SELECT count(*) FROM relata.receipt_log WHERE operation_id LIKE '%gone%';
SELECT operation_id, changed FROM relata.apply('welcome:gone@a.test', 'INSERT INTO other VALUES (1)');
SELECT count(*) FROM other WHERE n = 1;

-- The vacuum is owed until it has run, whatever the table is called by then.
ALTER TABLE person RENAME TO "a, ""party""";
VACUUM relata.commit_log;
SELECT vacuum_owed = vacuum AS all_owed, vacuum_owed_since < now() AS since FROM relata.status, relata.erasures;
SELECT vacuum_owed AS statement FROM relata.status \gset
SELECT :'statement' LIKE '%public."a, ""party"""%' AS follows_rename;
ALTER TABLE "a, ""party""" RENAME TO person;

-- A role takes nothing from the records of a table that it could not erase from, and learns nothing of its rows.
CREATE ROLE regress_mentions_officer;
GRANT EXECUTE ON FUNCTION relata.forget TO regress_mentions_officer;
GRANT SELECT, DELETE ON person TO regress_mentions_officer;
INSERT INTO person (id, name) VALUES (3, 'ticket');
INSERT INTO letter VALUES ('ticket');
SET ROLE regress_mentions_officer;
SELECT lines(relata.forget('person', '{"id": 3}', 'request 2'));
RESET ROLE;
SELECT reason FROM relata.audit_log WHERE reason LIKE '%ticket%';

-- An erasure belongs to a role, and not to its name.
SELECT id FROM relata.erasures WHERE reason = 'request 2' \gset
ALTER ROLE regress_mentions_officer RENAME TO regress_mentions_renamed;
CREATE ROLE regress_mentions_officer;
SET ROLE regress_mentions_renamed;
SELECT role, reason FROM relata.erasures;
SET ROLE regress_mentions_officer;
SELECT role, reason FROM relata.erasures;
SELECT relata.erasure_receipt(:'id');
RESET ROLE;
DROP OWNED BY regress_mentions_renamed;
DROP ROLE regress_mentions_officer, regress_mentions_renamed;
