-- Provenance gives away nothing that a policy or a column right hides.
CREATE ROLE regress_trail_guest;
GRANT CREATE ON SCHEMA public TO regress_trail_guest;
CREATE TABLE ticket (id int, reader name, state text) PARTITION BY LIST (state) USING relata;
CREATE TABLE ticket_open PARTITION OF ticket FOR VALUES IN ('open');
CREATE TABLE ticket_rest PARTITION OF ticket DEFAULT;
ALTER TABLE ticket ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON ticket USING (reader = current_user AND (id <> 4 OR valid_to = 'infinity'));
GRANT SELECT ON ticket, ticket_open TO regress_trail_guest;
INSERT INTO ticket SELECT id, 'regress_trail_guest', 'open' FROM generate_series(1, 4) id;
SELECT relata.wait_stable() AS was \gset
SELECT relata.open_tail('ticket') AS cursor \gset
SET relata.reason = 'to legal';
UPDATE ticket SET reader = 'legal' WHERE id = 1;
SET relata.reason = 'closed';
UPDATE ticket SET state = 'closed' WHERE id = 2;
SET relata.reason = 'done';
DELETE FROM ticket WHERE id > 2;
RESET relata.reason;
SELECT relata.wait_stable() IS NOT NULL AS stable;

-- An ending is shown to those who can see the version that came next.
SET ROLE regress_trail_guest;
SELECT id, p -> 'ended' ->> 'reason' AS reason, p -> 'ended' ? 'at' AS has_time,
    (SELECT ended ->> 'reason' FROM relata.lineage(p ->> 'ref')) AS in_lineage
FROM (SELECT id, relata.provenance() -> 0 AS p FROM ticket t WHERE relata.as_of_system(t, :'was')) s ORDER BY id;
SELECT jsonb_path_query_array(relata.provenance(), '$[*].ended.reason') AS merged, count(*)
FROM ticket t WHERE relata.as_of_system(t, :'was');
SELECT id, relata.provenance() -> 0 -> 'ended' ->> 'reason' AS reason
FROM ticket_open t WHERE relata.as_of_system(t, :'was') ORDER BY id;
SELECT event -> 'before' ->> 'id' AS id, event -> 'provenance' ->> 'reason' AS reason
FROM relata.changes(:'cursor') WHERE event ? 'before';

-- A copy names its source only if the writer may know that version's ref.
RESET ROLE;
CREATE TABLE ballot (choice text) USING relata;
INSERT INTO ballot VALUES ('yes');
CREATE VIEW choices AS SELECT choice FROM ballot;
GRANT SELECT ON choices TO regress_trail_guest;
GRANT SELECT (choice, _row_id) ON ballot TO regress_trail_guest;
SET ROLE regress_trail_guest;
CREATE TABLE mine (route text, choice text) USING relata;
PREPARE copy AS INSERT INTO mine SELECT $1::text, choice FROM ballot;
EXECUTE copy('1 columns');
INSERT INTO mine SELECT '2 view', choice FROM choices;
RESET ROLE;
GRANT SELECT (system_from) ON ballot TO regress_trail_guest;
SET ROLE regress_trail_guest;
EXECUTE copy('3 with the right');
INSERT INTO mine SELECT '4 view, with the right', choice FROM choices;
RESET ROLE;
ALTER TABLE ballot ENABLE ROW LEVEL SECURITY;
SET ROLE regress_trail_guest;
INSERT INTO mine SELECT '5 view, past a policy', choice FROM choices;
SELECT route, relata.provenance() -> 0 ->> 'derived_from' IS NOT NULL AS derived FROM mine ORDER BY 1;
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_trail_guest;
DROP ROLE regress_trail_guest;
