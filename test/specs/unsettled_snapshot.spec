# A snapshot (r_) that has missed a commit (w_) cannot read its table at any later
# instant.  It can read earlier instants, other tables, and its own past.

setup
{
	CREATE TABLE entry (id int) USING relata;
	CREATE TABLE other (id int) USING relata;
	INSERT INTO entry VALUES (1);
}
teardown { DROP TABLE entry, other; }

session writer
step w_insert { INSERT INTO entry VALUES (2); }

session reader
step r_begin  { BEGIN; SELECT count(*) FROM entry; }
step r_mark   { DO $$ BEGIN PERFORM set_config('test.time', clock_timestamp()::text, false); END $$; }
step r_entry  { SELECT count(*) FROM entry e WHERE relata.as_of_system(e, current_setting('test.time')::timestamptz); }
step r_other  { SELECT count(*) FROM other o WHERE relata.as_of_system(o, current_setting('test.time')::timestamptz); }
step r_cursor { DECLARE c CURSOR FOR SELECT count(*) FROM entry e WHERE relata.as_of_system(e, clock_timestamp()); }
step r_fetch  { FETCH c; }
step r_end    { ROLLBACK; }

permutation r_begin r_mark w_insert r_entry r_end
permutation r_begin w_insert r_mark r_other r_entry r_end

# A time after the cursor's own start is not held to be final.
permutation r_begin r_cursor w_insert r_fetch r_end
