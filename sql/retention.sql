-- Retention removes old versions, and then refuses to answer for their time.
ALTER DATABASE contrib_regression SET relata.disabled_tasks = 'retention';
SET TimeZone = 'UTC';
SET DateStyle = ISO;
CREATE TEMP TABLE source (id int, cents int, valid_from timestamptz, valid_to timestamptz, system_from timestamptz, system_to timestamptz);
INSERT INTO source VALUES
    (1, 10, '1990-01-01', NULL, '1990-01-01', '1995-01-01'),
    (1, 11, '1990-01-01', NULL, '1995-01-01', '2000-01-01'),
    (1, 12, '1990-01-01', NULL, '2000-01-01', now() - interval '1 day'),
    (1, 13, '1990-01-01', NULL, now() - interval '1 day', NULL),
    (2, 20, '1990-01-01', NULL, '1990-01-01', NULL);
CREATE TABLE price (id int PRIMARY KEY, cents int) USING relata;
SELECT relata.import('price', 'source');

SELECT relata.checkpoint() AS checkpoint \gset

-- It is unlimited unless set, and counts from system_to.
SELECT relata.expire('price');
SELECT relata.configure('price', retention => '1 year');
PREPARE known(timestamptz) AS SELECT cents FROM price WHERE id = 1 AND relata.as_of_system(price, $1);
EXECUTE known('1996-01-01');
SELECT relata.run_task('retention');
SELECT cents FROM price ORDER BY 1;
SELECT retention, kept_from FROM relata.tables;

EXECUTE known('1996-01-01');
EXECUTE known('2000-01-01');
\set VERBOSITY terse
SELECT cents FROM price WHERE id = 99 AND relata.as_of(price, now(), '1996-01-01');
SELECT cents FROM price WHERE relata.system_between(price, '1999-01-01', '2001-01-01');
SELECT count(*) FROM price WHERE relata.system_between(price, '-infinity', 'infinity');
SELECT p.cents FROM source s LEFT JOIN price p ON p.id = s.id AND relata.as_of_system(p, s.system_from);
SELECT p.cents FROM source s LEFT JOIN price p ON p.id = s.id AND relata.as_of_system(p, s.system_from) WHERE s.cents IN (12, 13) ORDER BY 1;
SET relata.system_time = '1996-01-01';
SELECT count(*) FROM price;
RESET relata.system_time;

-- Ending retention brings nothing back.
SELECT relata.configure('price', keep_forever => true);
EXECUTE known('1996-01-01');
SELECT relata.configure('price', retention => '1 day', keep_forever => true);
SELECT relata.configure('price', retention => '100000 years');

-- What is still believed stays, and a deleted row too unless told.
CREATE TABLE member (id int PRIMARY KEY, name text) USING relata;
SELECT relata.configure('member', retention => '0');
INSERT INTO member (id, name, valid_from) VALUES (1, 'a', '2020-01-01'), (2, 'b', '2020-01-01'), (3, 'c', '2020-01-01');
UPDATE member SET name = upper(name);
DELETE FROM member WHERE id = 2;
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.expire('member');
SELECT id, name FROM member WHERE relata.as_of(member, '2021-01-01') ORDER BY 1;
SELECT relata.configure('member', expire_deleted => true);
SELECT relata.expire('member');
SELECT id FROM member WHERE relata.as_of(member, '2021-01-01');
SELECT id FROM member WHERE relata.as_of(member, now()) ORDER BY 1;

-- An exhibit keeps the versions behind it, and still replays.
SELECT seq FROM relata.exhibit_add('roll', 'SELECT id, name FROM member WHERE relata.as_of_current(member)');
SELECT relata.wait_stable() AS sealed \gset
UPDATE member SET name = 'later';
UPDATE member SET name = 'latest';
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.expire('member');
SELECT name FROM member ORDER BY name COLLATE "C";
SELECT status FROM relata.explain_replay('roll', seq => 1);
SELECT count(*) FROM relata.event_log WHERE kind = 'retention';
SELECT * FROM relata.verify(:'checkpoint');
SELECT * FROM relata.verify(relata.checkpoint());
