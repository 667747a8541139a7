# A reader (r_) fixes a stable time while a writer (w_) is under way and a third
# session (o_) commits.  However the writer ends, the reader gets the same rows
# again, without the writer's.

setup
{
	CREATE TABLE event (name text) USING relata;
	INSERT INTO event (name) VALUES ('first');
}
teardown { DROP TABLE event; }

session writer
step w_insert  { BEGIN; INSERT INTO event (name) VALUES ('writer'); }
step w_commit  { COMMIT; }
step w_prepare { PREPARE TRANSACTION 'stable_past'; }
step w_finish  { COMMIT PREPARED 'stable_past'; }

session other
step o_insert { INSERT INTO event (name) VALUES ('other'); }

session reader
step r_wait { DO $$ BEGIN PERFORM set_config('test.time', relata.wait_stable()::text, false); END $$; }
step r_fix  { DO $$ BEGIN PERFORM set_config('test.time', relata.stable_time()::text, false); END $$; }
step r_read
{
	SELECT name FROM event e WHERE relata.as_of_system(e, current_setting('test.time')::timestamptz) ORDER BY name;
}

# An open transaction has no stamp yet, and holds nothing back.
permutation w_insert o_insert r_wait r_read w_commit r_read r_wait r_read

# A prepared one has, and stable time stays before it.
permutation r_wait w_insert w_prepare o_insert r_fix r_read w_finish r_read r_wait r_read
