# A reader (r_) asks for an instant after the stamp of a writer (w_) that is not
# yet visible.  It waits if it can then take a new snapshot, and fails otherwise.
# It never gives rows that the commit would change.

setup
{
	CREATE TABLE entry (id int) USING relata;
	CREATE TABLE other (id int) USING relata;
	CREATE TABLE mark (name text, at timestamptz);
	CREATE FUNCTION at(text) RETURNS timestamptz STABLE RETURN current_setting('test.' || $1)::timestamptz;
	CREATE FUNCTION stable_count() RETURNS bigint STABLE LANGUAGE plpgsql AS
		$$ BEGIN RETURN (SELECT count(*) FROM entry e WHERE relata.as_of_system(e, at('after'))); END $$;
	CREATE FUNCTION volatile_count(t timestamptz) RETURNS bigint LANGUAGE plpgsql AS
		$$ BEGIN RETURN (SELECT count(*) FROM entry e WHERE relata.as_of_system(e, t)); END $$;
	CREATE PROCEDURE mark(text) LANGUAGE sql AS
		$$ INSERT INTO mark VALUES ($1, set_config('test.' || $1, clock_timestamp()::text, false)::timestamptz) $$;
}
teardown
{
	DROP TABLE entry, other, mark;
	DROP ROUTINE stable_count, volatile_count, at, mark;
}

session locker
step l_lock   { BEGIN; LOCK relata.commit_log IN SHARE MODE; }
step l_unlock { COMMIT; }

session writer
step w_insert   { INSERT INTO entry VALUES (1); }
step w_prepare  { BEGIN; INSERT INTO entry VALUES (1); PREPARE TRANSACTION 'unsettled'; }
step w_commit   { COMMIT PREPARED 'unsettled'; }
step w_rollback { ROLLBACK PREPARED 'unsettled'; }

session reader
setup           { DEALLOCATE ALL; RESET lock_timeout; }
step r_impatient { SET lock_timeout = 10; }
step r_before   { CALL mark('before'); }
step r_after    { CALL mark('after'); }
step r_read     { SELECT count(*) FROM entry e WHERE relata.as_of_system(e, at('after')); }
step r_both     { SELECT count(*) FROM entry e WHERE relata.as_of(e, now(), at('after')); }
step r_between  { SELECT count(*) FROM entry e WHERE relata.system_between(e, '-infinity', at('after')); }
step r_set      { SELECT FROM set_config('relata.system_time', at('after')::text, false); }
step r_plain    { SELECT count(*) FROM entry; }
step r_reset    { RESET relata.system_time; }
step r_execute  { PREPARE q AS SELECT count(*) FROM entry e WHERE relata.as_of_system(e, $1); EXECUTE q(at('after')); }
step r_volatile { SELECT volatile_count(at('after')); }
step r_insert   { INSERT INTO mark (name) SELECT id FROM entry e WHERE relata.as_of_system(e, at('after')) RETURNING name; }
step r_diff     { SELECT change FROM relata.diff('entry', '-infinity', at('after')); }
step r_log      { SELECT op FROM relata.log('entry', until => at('after')); }
step r_stable   { SELECT stable_count(); }
step r_cursor   { DECLARE c CURSOR WITH HOLD FOR SELECT id FROM entry e WHERE relata.as_of_system(e, at('after')); }
step r_select   { SELECT id FROM entry e WHERE relata.as_of_system(e, (SELECT max(at) FROM mark)); }
step r_join     { SELECT name, id FROM mark m LEFT JOIN entry e ON relata.as_of_system(e, m.at); }
step r_anti     { SELECT name FROM mark m WHERE NOT EXISTS (SELECT FROM entry e WHERE relata.as_of_system(e, m.at)); }
step r_unharmed
{
	SELECT (SELECT count(*) FROM entry e WHERE relata.as_of_system(e, at('before'))) AS earlier,
		(SELECT count(*) FROM other o WHERE relata.as_of_system(o, at('after'))) AS other_table,
		(SELECT count(*) FROM entry e WHERE relata.as_of_system(e, now())) AS present,
		(SELECT count(*) FROM entry e WHERE relata.as_of_system(e, clock_timestamp())) AS later,
		(SELECT count(id) FROM mark m LEFT JOIN entry e ON relata.as_of_system(e, m.at) WHERE name = 'before') AS from_column;
}

# The writer stops between its stamp and its row of the commit log.
permutation l_lock r_before w_insert r_after r_unharmed r_read l_unlock
permutation l_lock w_insert r_after r_both l_unlock
permutation l_lock w_insert r_after r_between l_unlock
permutation l_lock w_insert r_after r_set r_plain l_unlock r_reset
permutation l_lock w_insert r_after r_execute l_unlock
permutation l_lock w_insert r_after r_volatile l_unlock
permutation l_lock w_insert r_after r_insert l_unlock
permutation l_lock w_insert r_after r_diff l_unlock
permutation l_lock w_insert r_after r_log l_unlock

# These never get a new snapshot.
permutation l_lock w_insert r_after r_stable r_cursor r_select r_join r_anti l_unlock r_stable r_join

# The tester cannot see a wait for a prepared transaction, so that one is left to time out.
permutation r_before w_prepare r_after r_unharmed r_impatient r_read r_join w_commit r_read
permutation w_prepare r_after r_stable w_rollback r_stable
