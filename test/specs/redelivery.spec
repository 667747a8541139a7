# Two consumers (a_, b_) are handed the same batch.  The second waits for the
# first, and applies it only if the first rolled back.
setup
{
	CREATE TABLE stock (sku text PRIMARY KEY, n int) USING relata;
	CREATE FUNCTION deliver(number int) RETURNS bigint LANGUAGE sql
	RETURN (relata.materialize('stock', 'depot', batch => number,
		events => jsonb_build_array(jsonb_build_object('op', 'update', 'after', jsonb_build_object('sku', 'a', 'n', number))))).applied;
}
setup { SELECT deliver(1); }
teardown { SET client_min_messages = warning; DROP FUNCTION deliver; DROP TABLE stock; }

session a
step a_deliver  { BEGIN; SELECT deliver(2); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_deliver { BEGIN; SELECT deliver(2); }
step b_commit  { COMMIT; }
step b_verify  { SELECT n FROM stock ORDER BY system_from; }

permutation a_deliver b_deliver a_commit b_commit b_verify
permutation a_deliver b_deliver a_rollback b_commit b_verify
