-- The ticket machines keep a copy of the timetable. They take a cursor, which holds nothing open.
CREATE TABLE sailing (route text PRIMARY KEY, departs time) USING relata;
INSERT INTO sailing VALUES ('island', '09:00'), ('lighthouse', '11:30');
SELECT relata.open_snapshot('sailing') AS cursor \gset
BEGIN;
UPDATE sailing SET departs = '09:20' WHERE route = 'island';
DELETE FROM sailing WHERE route = 'lighthouse';
COMMIT;
-- It gives the table as it was, and then each commit since.
SELECT event ->> 'op' AS op, coalesce(event #>> '{after, route}', event #>> '{before, route}') AS route,
       event #>> '{before, departs}' AS before, event #>> '{after, departs}' AS after
FROM relata.changes(:'cursor');
