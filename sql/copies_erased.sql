-- A copy that is behind applies an erasure, though the erased row has lost its other events.
CREATE TABLE person (id int PRIMARY KEY, email text UNIQUE) USING relata;
CREATE TABLE visit (id int PRIMARY KEY, person int REFERENCES person) USING relata_adopted;
CREATE SCHEMA copy
    CREATE TABLE person (id int PRIMARY KEY, email text UNIQUE)
    CREATE TABLE visit (id int PRIMARY KEY, person int REFERENCES person);
CREATE VIEW follow AS
SELECT applied > 0 AS applied FROM relata.materialize_tables('{copy.person, copy.visit}', 's', sources => '{person, visit}');
INSERT INTO person VALUES (1, 'ann'), (2, 'bo'), (3, 'cy');
INSERT INTO visit VALUES (1, 2), (2, 3);
TABLE follow;

-- One row gives up a unique value, another leaves its parent, and both are then forgotten.
DELETE FROM person WHERE id = 1;
INSERT INTO person VALUES (4, 'ann');
DELETE FROM visit WHERE id = 1;
DELETE FROM person WHERE id = 2;
SELECT FROM relata.forget('person', '{"id": 1}', 'asked') a, relata.forget('visit', '{"id": 1}', 'asked') b;
TABLE follow;
SELECT * FROM copy.person p FULL JOIN copy.visit v ON v.person = p.id ORDER BY 1;

-- A value is forgotten and used again in one transaction.
BEGIN;
SELECT FROM relata.forget('person', '{"id": 4}', 'asked');
INSERT INTO person VALUES (5, 'ann');
COMMIT;
TABLE follow;
TABLE copy.person ORDER BY 1;

-- A conflict with a row of the copy's own still stops it.
INSERT INTO copy.person VALUES (9, 'di');
INSERT INTO person VALUES (6, 'di');
SELECT FROM relata.forget('person', '{"id": 5}', 'asked');
SELECT relata.last_commit_time() AS erased \gset
\set VERBOSITY terse
TABLE follow;

-- A consumer that goes by keys asks which of its own no row had then.
INSERT INTO person VALUES (5, 'later');
DELETE FROM person WHERE id = 6;
SELECT relata.absent_keys('person', '[{"id": 2}, {"id": 3}, {"id": 5}, {"id": 6}]', :'erased');
SELECT relata.absent_keys('visit', '[{"id": 1}, {"id": 2}]', :'erased');
SELECT relata.absent_keys('visit', '[]', :'erased');
SELECT relata.absent_keys('visit', '[1]', :'erased');
SELECT relata.absent_keys('visit', '[{}]', :'erased');
SELECT relata.absent_keys('visit', '[{"number": 1}]', :'erased');
SELECT relata.absent_keys('visit', '[{"id": 1}, {"person": 1}]', :'erased');
