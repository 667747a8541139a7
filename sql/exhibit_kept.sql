-- A result that is stored with its link outlives the erasures that say so, and no others.
CREATE ROLE regress_kept_reader;
CREATE TABLE sale (id int PRIMARY KEY, buyer text, quarter int, cents numeric) USING relata;
INSERT INTO sale VALUES (1, 'Rosa', 1, 1.50), (2, 'Ivan', 1, 20), (3, 'Wendy', 2, 300), (4, 'Omar', 1, 4000), (5, 'Ines', 3, 5);
CREATE FUNCTION forget(id int, keep text[] DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT line
    FROM string_to_table(relata.forget('sale', jsonb_build_object('id', id), 'asked', keep_exhibits => keep), E'\n') line
    WHERE line ~ '^exhibit' $$;
CREATE VIEW statuses AS SELECT exhibit, seq, status, kept_rows IS NOT NULL AS stored
FROM relata.exhibit_links, LATERAL (SELECT status FROM relata.explain_replay(exhibit, seq)) r ORDER BY 1, 2;
SELECT 'SELECT quarter, sum(cents) FROM sale WHERE quarter < 3 GROUP BY 1 ORDER BY 1 DESC' AS totals \gset
SELECT seq FROM relata.exhibit_add('totals', :'totals', keep_result => true);
SELECT seq FROM relata.exhibit_add('totals', :'totals');
SELECT seq FROM relata.exhibit_add('unnamed', :'totals', keep_result => true);
SELECT seq FROM relata.exhibit_add('unstored', 'SELECT 1');
SELECT seq FROM relata.exhibit_add('totals', :'totals', keep_result => NULL);
SELECT substring(relata.exhibit_export('totals') FROM 'link 2.*?\n(?=link 2)') AS exported \gset

SELECT forget(1, '{misspelt}');
SELECT forget(1, '{unstored}');
SELECT relata.forget('sale', '{"id": 1}', 'asked', dry_run => true) ~ 'exhibit "totals" 1' AS would_go;
SELECT forget(1, '{totals}');
TABLE statuses;
SELECT * FROM relata.exhibit_result('totals', 1);
SELECT strpos(relata.exhibit_export('totals'), :'exported') > 0 AS exported_as_before;

-- Reading it takes SELECT on the whole table, and no row security.
GRANT SELECT (quarter, cents) ON sale TO regress_kept_reader;
SET ROLE regress_kept_reader;
SELECT status FROM relata.explain_replay('totals', 1);
RESET ROLE;
GRANT SELECT ON sale TO regress_kept_reader;
SET ROLE regress_kept_reader;
SELECT status FROM relata.explain_replay('totals', 1);
RESET ROLE;
ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
CREATE POLICY first ON sale USING (quarter = 1);
SET ROLE regress_kept_reader;
SELECT * FROM relata.exhibit_result('totals', 1);
RESET ROLE;
ALTER TABLE sale DISABLE ROW LEVEL SECURITY;

-- Each later erasure that changes its replay must name it again.
SELECT forget(5);
SELECT forget(2, '{totals}');
SELECT * FROM relata.exhibit_result('totals', 1);
SELECT fault, detail FROM relata.verify();
SELECT forget(3);
TABLE statuses;

-- A replay that no longer shows a person does not excuse a result that does.
INSERT INTO sale VALUES (6, 'Noor', 4, 6), (7, 'Piet', 4, 7);
SELECT seq FROM relata.exhibit_add('pairs',
    'SELECT a.buyer, b.buyer FROM sale a JOIN sale b USING (quarter) WHERE a.id < b.id', keep_result => true);
SELECT forget(6, '{pairs}');
SELECT forget(7);

-- Erasing a column's past reaches the results that hold it.
SELECT count(relata.exhibit_add(c, format('SELECT %I FROM sale', c), keep_result => true)) FROM unnest('{cents, quarter}'::text[]) c;
UPDATE sale SET cents = 0;
SELECT relata.forget_columns('sale', '{cents}', reason => 'asked') ~ 'exhibit "cents" 1' AS listed;
SELECT * FROM statuses WHERE exhibit IN ('cents', 'quarter');

-- It stands in for a query that can no longer run.  A dropped column is for the table's owner.
SELECT seq FROM relata.exhibit_add('buyers', 'SELECT buyer FROM sale', keep_result => true);
ALTER TABLE sale DROP buyer;
SELECT status, r FROM relata.explain_replay('buyers'), relata.exhibit_result('buyers') r;
SET ROLE regress_kept_reader;
SELECT status FROM relata.explain_replay('buyers');
RESET ROLE;
SELECT relata.purge('sale');
SELECT count(kept_lines) + count(kept_rows) + count(replayed_seal) AS left_over FROM relata.exhibit_links;
SELECT fault, detail FROM relata.verify();
DROP OWNED BY regress_kept_reader;
DROP ROLE regress_kept_reader;
