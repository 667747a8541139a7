-- The regulator asks what a crossing costs. Seal the question and its answer.
SELECT seq, seal FROM relata.exhibit_add('regulator', 'SELECT route, cents FROM fare AS OF CURRENT ORDER BY route');
-- Then the fares are revised.
UPDATE fare SET cents = cents + 100 WHERE valid_to = 'infinity';
SELECT route, cents FROM fare AS OF CURRENT ORDER BY route;
-- The replay gives the same seal and the same rows, in any time zone.
SET TimeZone = 'Pacific/Auckland';
EXPLAIN_REPLAY('regulator', SEQ => 1) \gset
SELECT :'status' AS status, :'replayed_seal' AS replayed_seal;
SELECT * FROM relata.exhibit_result('regulator', 1);
RESET TimeZone;
UPDATE fare SET cents = cents - 100 WHERE valid_to = 'infinity';
-- A passenger asks to be forgotten. Every version goes, and the ledger still verifies.
CREATE TABLE passenger (name text PRIMARY KEY, phone text) USING relata;
INSERT INTO passenger VALUES ('Ines', '555-0101'), ('Omar', '555-0102');
UPDATE passenger SET phone = '555-0199' WHERE name = 'Omar';
SELECT seq FROM relata.exhibit_add('regulator', 'SELECT name, phone FROM passenger');
SELECT relata.checkpoint() \gset
FORGET FROM passenger WHERE name = 'Omar' REASON 'request 17' \gset
SELECT reason, rows, versions FROM relata.erasures;
SELECT name, phone FROM passenger FOR SYSTEM_TIME ALL;
SELECT seq, status FROM relata.explain_replay('regulator');
SELECT count(*) AS faults FROM relata.verify(:'checkpoint');
