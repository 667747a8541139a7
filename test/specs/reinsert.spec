# One session (d_) deletes a key, and another (i_), which began earlier, inserts
# it again, naming no timestamp.  The two rows do not overlap in valid time.

setup
{
	CREATE TABLE tenant (flat int PRIMARY KEY, name text) USING relata;
	INSERT INTO tenant (flat, name) VALUES (1, 'old');
}
teardown { DROP TABLE tenant; }

session inserter
step i_begin  { BEGIN; }
step i_insert { INSERT INTO tenant (flat, name) VALUES (1, 'new'); }
step i_slow   { INSERT INTO tenant (flat, name) SELECT 1, 'new' FROM pg_advisory_xact_lock(1); }
step i_commit { COMMIT; }

session deleter
step d_begin  { BEGIN; }
step d_hold   { DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
step d_delete { DELETE FROM tenant; }
step d_commit { COMMIT; }
step d_verify
{
	SELECT name, relata.is_live(t) AS live, valid_to <= lead(valid_from, 1, 'infinity') OVER (ORDER BY valid_from) AS apart
	FROM tenant t WHERE system_to = 'infinity' ORDER BY valid_from;
}

permutation i_begin d_delete i_insert i_commit d_verify

# The INSERT waits for the deleter to commit.
permutation i_begin d_begin d_delete i_insert d_commit i_commit d_verify

# Its statement clock, and its snapshot, are older than the DELETE.
permutation i_begin d_begin d_hold i_slow d_delete d_commit i_commit d_verify
