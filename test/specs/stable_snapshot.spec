# Stable time never covers a commit that the caller's snapshot cannot see, so
# what an old snapshot (r_) reads as of it is what a new one reads later.

setup
{
	CREATE TABLE price (cents int) USING relata;
	INSERT INTO price (cents) VALUES (500);
}
teardown { DROP TABLE price; }

session reader
step r_begin { BEGIN; SELECT cents FROM ONLY price; }
step r_fix   { DO $$ BEGIN PERFORM set_config('test.time', relata.stable_time()::text, false); END $$; }
step r_read  { SELECT cents FROM price p WHERE relata.as_of_system(p, current_setting('test.time')::timestamptz); }
step r_end   { COMMIT; }

session writer
step w_begin  { BEGIN; }
step w_update { UPDATE price SET cents = 650; }
step w_commit { COMMIT; }
step w_wait   { DO $$ BEGIN PERFORM relata.wait_stable(); END $$; }

permutation w_wait r_begin w_update w_wait r_fix r_read r_end r_read
permutation w_wait w_begin w_update r_begin w_commit w_wait r_fix r_read r_end r_read
