# An erasure (f_) updates old rows of the commit log.  Neither while it is open, nor for
# a snapshot from before it (r_), does that move the stable time back.  A session that
# starts its clock meanwhile (n_) does not take those rows for commits under way.

setup
{
	CREATE TABLE person (id int PRIMARY KEY, visits int) USING relata;
	CREATE TABLE note (id int) USING relata;
	INSERT INTO person (id, visits) VALUES (1, 0);
	CREATE PROCEDURE visit() LANGUAGE plpgsql AS $$
	BEGIN
		SET relata.source = 'door';
		FOR i IN 1..400 LOOP
			UPDATE person SET visits = visits + 1;
			COMMIT;
		END LOOP;
	END $$;
}
teardown { SET client_min_messages = warning; DROP TABLE person, note; DROP PROCEDURE visit; }

# While this is prepared, no commit vouches for the one before it.
session prepared
step p_prepare { BEGIN; INSERT INTO note (id) VALUES (1); PREPARE TRANSACTION 'erasure_clock'; }
step p_finish  { COMMIT PREPARED 'erasure_clock'; }

session visitor
step v_visit { CALL visit(); }

session forgetter
step f_forget { BEGIN; SELECT substring(relata.forget('person', jsonb_build_object('id', 1), 'asked') FROM 'provenance_records \d+') AS erased; }
step f_commit { COMMIT; }

session reader
step r_fix    { DO $$ BEGIN PERFORM set_config('test.time', relata.wait_stable()::text, false); END $$; }
step r_begin  { BEGIN; }
step r_check  { SELECT relata.stable_time() >= current_setting('test.time')::timestamptz AS kept; }
step r_commit { COMMIT; }

session newcomer
step n_check { SELECT relata.stable_time() >= max(system_from) AS kept FROM person; }

permutation p_prepare v_visit p_finish r_fix r_begin r_check f_forget n_check r_check f_commit r_check r_commit
