-- Which predicates show the version that says a row was deleted, and relata.all_versions().
CREATE TABLE book (id int PRIMARY KEY, title text) USING relata;
CREATE TABLE loan (id int, title text) PARTITION BY LIST (id);
CREATE TABLE loan_1 PARTITION OF loan FOR VALUES IN (1);
CREATE TABLE loan_2 PARTITION OF loan FOR VALUES IN (2);
SELECT relata.adopt('loan', columns => true) IS NOT NULL AS adopted;
INSERT INTO book VALUES (1, 'a'), (2, 'b');
INSERT INTO loan VALUES (1, 'a'), (2, 'b');
SELECT clock_timestamp() AS earlier \gset
UPDATE book SET title = 'A' WHERE id = 1;
UPDATE loan SET title = 'A' WHERE id = 1;
DELETE FROM book WHERE id = 2;
DELETE FROM loan WHERE id = 2;
SELECT relata.wait_stable() AS later \gset
CREATE VIEW loans AS SELECT id, title FROM loan;

CREATE FUNCTION titles(source text, predicate text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT string_agg(title, '''' ORDER BY title COLLATE "C") FROM %s t WHERE %s', source, predicate) INTO result;
    RETURN result;
END $$;
CREATE TABLE question (n serial, name text, predicate text);
INSERT INTO question (name, predicate) VALUES
    ('none', 'true'),
    ('all_versions', 'relata.all_versions(t)'),
    ('as_of_system', format('relata.as_of_system(t, %L)', :'later')),
    ('system_between', $$relata.system_between(t, '-infinity', 'infinity')$$),
    ('both axes', format('relata.as_of(t, %L, %L)', :'earlier', :'later'));
CREATE VIEW answers AS
SELECT name, titles('book', predicate) AS reads_all, titles('loan', predicate) AS reads_current, titles('loan_2', predicate) AS partition,
    titles('loans', predicate) AS view, titles('(TABLE loans UNION ALL SELECT id, title FROM book)', predicate) AS subquery
FROM question ORDER BY n;
TABLE answers;

-- Compaction changes nothing.
CREATE TABLE uncompacted AS TABLE answers;
SELECT relata.compact('book') IS NOT NULL AND relata.compact('loan') IS NOT NULL AS compacted;
TABLE answers EXCEPT TABLE uncompacted;

-- A system time alone shows the rows that were live.  No setting moves all_versions().
SET relata.system_time = :'later';
TABLE answers;
SET relata.valid_time = :'earlier';
TABLE answers;
RESET ALL;

-- In the dialect, ALL is a predicate on system time.  FORGET reaches deleted rows.
SELECT relata.query('SELECT (SELECT count(*) FROM book FOR SYSTEM_TIME ALL) AS book, (SELECT count(*) FROM loan FOR SYSTEM_TIME ALL) AS loan');
BEGIN;
SELECT count(*) FROM relata.query($$ FORGET FROM loan WHERE id = 2 AND valid_to < 'infinity' REASON 'asked' $$);
SELECT titles('loan', 'relata.all_versions(t)');
ROLLBACK;

-- It holds in a statement that writes, but not for the table that is written.
CREATE TABLE total (n bigint);
INSERT INTO total SELECT count(*) FROM loan WHERE relata.all_versions(loan) RETURNING n;
UPDATE total SET n = (SELECT count(*) FROM book WHERE relata.all_versions(book)) RETURNING n;
MERGE INTO total USING loan l ON relata.all_versions(l) AND false WHEN NOT MATCHED THEN INSERT VALUES (0);
SELECT count(*) FROM total WHERE n = 0;
SELECT count(*) FROM book b LEFT JOIN total ON relata.all_versions(b) AND false;
DELETE FROM book WHERE relata.all_versions(book);
SELECT FROM book WHERE relata.all_versions(book) FOR UPDATE;
SELECT FROM total WHERE relata.all_versions(total);

-- Only a live version has a ctid that names a row.
CREATE TABLE task (id int, state text) USING relata;
INSERT INTO task VALUES (1, 'kept'), (2, 'old');
UPDATE task SET state = 'new' WHERE id = 2;
SELECT state, ctid = '(0,0)' AS nowhere, (SELECT state FROM ONLY task live WHERE live.ctid = t.ctid) AS names FROM task t ORDER BY 1;
SELECT state FROM task WHERE ctid = '(0,1)';

-- Each custom scan compares the timestamps with times that no timestamptz can hold.
UPDATE book SET title = 'B' WHERE id = 1;
SET TimeZone = 'America/New_York';
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT count(*) FROM book WHERE system_from > date '5000000-01-01';
SELECT count(*) FROM book WHERE system_from > timestamp '294276-12-31 23:00';
SELECT count(*) FROM book WHERE system_to > date '5000000-01-01';
SELECT count(*) FROM book WHERE system_to = date '5000000-01-01';
SELECT count(*) FROM book WHERE system_to < ANY ('{5000000-01-01}'::date[]);
SELECT count(*) FROM book WHERE id = 1 AND system_from <= date '5000000-01-01' AND system_to > date '2000-01-01';
SELECT count(*) FROM book WHERE id = 2 AND system_from <= date '5000000-01-01' AND system_to > date '5000000-01-01';
SET TimeZone = 'Asia/Tokyo';
SELECT count(*) FROM book WHERE system_from > date '4714-11-24 BC';
