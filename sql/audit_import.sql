-- The audit log counts an import's rows as the feed gives them.
CREATE TABLE past (id int, n int, system_from timestamptz, system_to timestamptz);
INSERT INTO past VALUES (1, 1, '2020-01-01', '2021-01-01'), (1, 2, '2021-01-01', NULL), (2, 1, '2020-01-01', '2022-01-01'),
    (3, 1, '2020-01-01', NULL);
CREATE TABLE item (id int PRIMARY KEY, n int) USING relata;
SELECT relata.import('item', 'past');
TRUNCATE past;
INSERT INTO past VALUES (4, 1, '2020-01-01', NULL);
SELECT relata.import('item', 'past');
SELECT action, inserted, detail FROM relata.audit(object_type => 'item') WHERE action <> 'create';
SELECT count(*) FROM relata.changes(relata.open_tail('item', '-infinity')) WHERE event ->> 'op' = 'insert'
GROUP BY event -> 'system_time' ORDER BY 1 DESC;
