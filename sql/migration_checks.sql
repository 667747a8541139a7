-- DDL that makes new versions causes no foreign-key check that a plain table would be spared.
SET client_min_messages = warning;
CREATE TABLE team (id int PRIMARY KEY);
INSERT INTO team VALUES (1);
CREATE TABLE coach (team int CONSTRAINT in_team REFERENCES team);
CREATE TABLE fan (team int CONSTRAINT in_team REFERENCES team DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE player (id int, a int, b int, c int, team int) PARTITION BY RANGE (id) USING relata;
CREATE TABLE player_all PARTITION OF player DEFAULT;
ALTER TABLE player ADD CONSTRAINT in_team FOREIGN KEY (team) REFERENCES team DEFERRABLE INITIALLY DEFERRED;
INSERT INTO player VALUES (1, 1, 1, 1, 1);

-- The checks of other tables stay deferred.
BEGIN;
INSERT INTO fan VALUES (2);
ALTER TABLE player DROP a;
UPDATE player SET id = 2;
CREATE INDEX ON player (id);
ALTER TABLE player ADD extra int;
INSERT INTO team VALUES (2);
COMMIT;
SELECT id FROM ONLY player_all;

-- A changed key is checked, and so is a new row that is then updated.
\set VERBOSITY terse
BEGIN;
ALTER TABLE player DROP b;
UPDATE player SET team = 7;
COMMIT;
BEGIN;
ALTER TABLE player DROP b;
INSERT INTO player (id, team) VALUES (3, 7);
UPDATE player SET c = 2;
COMMIT;

-- A key that is not valid tolerates its old rows, after adoption too.
CREATE TABLE veteran (id int, a int, team int);
INSERT INTO veteran VALUES (1, 1, 99);
ALTER TABLE veteran ADD FOREIGN KEY (team) REFERENCES team NOT VALID;
BEGIN;
SELECT relata.adopt('veteran');
UPDATE veteran SET id = 2;
COMMIT;
BEGIN;
ALTER TABLE veteran DROP a;
UPDATE veteran SET id = 3;
COMMIT;
SELECT id, team FROM veteran;
