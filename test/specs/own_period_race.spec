# A table with a companion has its timeline key in its own columns.  Of two
# periods that overlap, only one is stored, and a portion waits for another.

setup
{
	CREATE TABLE lease (unit int, rent int, starts_on date, ends_on date, UNIQUE (unit, starts_on));
	INSERT INTO lease VALUES (1, 500, '2020-01-01', NULL);
	SELECT FROM relata.adopt('lease', period => ARRAY['starts_on', 'ends_on']);
	CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN coalesce(NEW, OLD); END';
	CREATE TRIGGER pass BEFORE UPDATE OR DELETE ON lease FOR EACH ROW EXECUTE FUNCTION pass();
}
teardown { DROP TABLE lease; DROP FUNCTION pass; }

session a
setup { BEGIN; }
step a_insert  { INSERT INTO lease VALUES (2, 1, NULL, '2021-01-01'); }
step a_portion { UPDATE lease SET rent = rent + 1 WHERE relata.portion('2021-01-01', '2022-01-01'); }
step a_update  { UPDATE lease SET rent = rent + 1; }
step a_commit  { COMMIT; }

session b
setup { BEGIN; SET datestyle = ISO; }
step b_insert  { INSERT INTO lease VALUES (2, 2, '2020-01-01', NULL); }
step b_update  { UPDATE lease SET rent = rent + 10; }
step b_recheck { UPDATE lease SET rent = rent + 10 WHERE random() < 2; }
step b_delete  { DELETE FROM lease l WHERE relata.row_id(l) > 0 AND random() < 2; }
step b_commit  { COMMIT; }
step b_look    { SELECT * FROM lease ORDER BY unit, ends_on; }

permutation a_insert b_insert a_commit b_commit b_look
permutation a_portion b_update a_commit b_commit b_look

# A BEFORE trigger's lock leads to the recheck, which reads the companion.
permutation a_update b_recheck a_commit b_commit b_look
permutation a_update b_delete a_commit b_commit b_look
