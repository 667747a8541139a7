# Two transactions extend one exhibit.  The second (b_) waits, follows the first's link,
# and covers every commit before its call, even if its snapshot is older.

setup
{
	CREATE TABLE stock (units int) USING relata;
	INSERT INTO stock VALUES (1);
}
teardown
{
	DELETE FROM relata.exhibit_links;
	DELETE FROM relata.pinned_times;
	DROP TABLE stock;
}

session a
step a_update   { UPDATE stock SET units = 2; }
step a_begin    { BEGIN; }
step a_seal     { SELECT seq FROM relata.exhibit_add('count', 'SELECT units FROM stock'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin  { BEGIN; SELECT 1 AS snapshot; }
step b_seal   { SELECT seq FROM relata.exhibit_add('count', 'SELECT units FROM stock'); }
step b_commit { COMMIT; }
step b_replay { SELECT seq, status, r FROM relata.explain_replay('count'), relata.exhibit_result('count', seq) r ORDER BY seq; }

permutation b_begin a_update a_begin a_seal b_seal a_commit b_commit b_replay
permutation b_begin a_begin a_seal b_seal a_rollback b_commit b_replay
permutation a_begin a_update b_seal a_commit b_replay
