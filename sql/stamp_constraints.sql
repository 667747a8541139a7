-- A constraint on a system column holds for the stamp, which comes only with the commit.
\set VERBOSITY terse
CREATE TABLE entry (id int, valid_from timestamptz, CONSTRAINT not_ahead CHECK (valid_from <= system_from)) USING relata;
INSERT INTO entry VALUES (1, '2020-01-01');
INSERT INTO entry VALUES (2, '3000-01-01');
BEGIN;
INSERT INTO entry VALUES (3, '3000-01-01');
UPDATE entry SET valid_from = '2020-01-01' WHERE id = 3;
COMMIT;
SELECT id FROM ONLY entry ORDER BY id;

-- The provisional time is not held against a row.  The other system columns are checked too.
CREATE TABLE early (id int, CHECK (system_from < '3000-01-01'), CONSTRAINT open CHECK (id > 0 OR system_to < 'infinity')) USING relata;
INSERT INTO early VALUES (1);
INSERT INTO early VALUES (0);

-- A row may refer to a version that has its stamp, but not to one that is yet to get it.
CREATE TABLE draft (id int PRIMARY KEY, body text, note text, UNIQUE (id, system_from)) USING relata;
CREATE TABLE review (id int, version timestamptz, FOREIGN KEY (id, version) REFERENCES draft (id, system_from));
INSERT INTO draft VALUES (1, 'one', 'x');
INSERT INTO review SELECT id, system_from FROM ONLY draft;
BEGIN;
INSERT INTO draft VALUES (2, 'two');
INSERT INTO review SELECT id, system_from FROM ONLY draft WHERE id = 2;
COMMIT;

-- Neither an UPDATE nor an ALTER that makes new versions takes that version away.
UPDATE draft SET body = 'uno';
ALTER TABLE draft DROP note;
SELECT count(*) AS reviews, count(d.id) AS drafts FROM review r LEFT JOIN ONLY draft d ON (d.id, d.system_from) = (r.id, r.version);

-- A key from system_from is checked with the stamp.
CREATE TABLE moment (at timestamptz PRIMARY KEY);
INSERT INTO moment VALUES ('9999-01-01 UTC');
CREATE TABLE event (id int, FOREIGN KEY (system_from) REFERENCES moment) USING relata;
INSERT INTO event VALUES (1);

-- So is a unique or exclusion constraint, even one that is deferred.
CREATE TABLE vote (voter int) USING relata;
CREATE UNIQUE INDEX vote_once ON vote (voter) WHERE system_from < '3000-01-01';
INSERT INTO vote VALUES (1);
INSERT INTO vote VALUES (1);
CREATE TABLE turn (
    id int,
    CONSTRAINT turn_once EXCLUDE (id WITH =) WHERE (system_from < '3000-01-01') DEFERRABLE INITIALLY DEFERRED
) USING relata;
INSERT INTO turn VALUES (1);
INSERT INTO turn VALUES (1);
INSERT INTO turn VALUES (2);

-- A partition has the constraints of its table.
CREATE TABLE post (id int, valid_from timestamptz, CONSTRAINT not_ahead CHECK (valid_from <= system_from)) PARTITION BY LIST (id) USING relata;
CREATE TABLE post_1 PARTITION OF post DEFAULT;
INSERT INTO post VALUES (1, '3000-01-01');

SELECT * FROM relata.verify();
