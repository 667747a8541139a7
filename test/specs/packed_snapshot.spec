# A snapshot (r_) from before its commits were packed (w_) finds each of them once, and no later
# one.  That holds too once its own erasure has rewritten a pack that it does not see, or one that
# another erasure has rewritten since.

setup
{
	CREATE TABLE person (id int PRIMARY KEY, visits int) USING relata;
	INSERT INTO person (id, visits) VALUES (1, 0), (2, 0), (3, 0);
	CREATE PROCEDURE visit(who int, times int) LANGUAGE plpgsql AS $$
	BEGIN
		SET relata.source = 'door';
		FOR i IN 1..times LOOP
			UPDATE person SET visits = visits + 1 WHERE id = who;
			COMMIT;
		END LOOP;
	END $$;
	CREATE TABLE began AS SELECT clock_timestamp() AS at;
	CREATE VIEW logged AS
	SELECT count(*) FILTER (WHERE c.updated = 1) AS commits, (SELECT sum(visits) FROM ONLY person WHERE id = 1) AS visits
	FROM relata.commit_log l, relata.commit_changes(l.changes) c WHERE l.stamp > (SELECT at FROM began);
}
teardown { SET client_min_messages = warning; DROP VIEW logged; DROP TABLE person, began; DROP PROCEDURE visit; }

session writer
setup { SET default_transaction_isolation = 'read committed'; }
step w_first  { CALL visit(1, 300); }
step w_second { CALL visit(2, 3); }
step w_third  { CALL visit(3, 3); }
step w_forget { SELECT substring(relata.forget('person', jsonb_build_object('id', 3), 'asked') FROM 'provenance_records \d+') AS erased; }
step w_more   { CALL visit(1, 600); }
step w_pack   { DO $$ BEGIN PERFORM relata.pack_commits(); END $$; }

session reader
step r_begin  { BEGIN; }
step r_count  { SELECT commits, visits FROM logged; }
step r_forget { SELECT substring(relata.forget('person', jsonb_build_object('id', 2), 'asked') FROM 'provenance_records \d+') AS erased; }
step r_commit { COMMIT; }

permutation w_first w_second r_begin r_count w_more w_pack r_count r_forget r_count r_commit r_count
permutation w_second w_third w_second w_third w_more w_pack r_begin r_count w_forget r_forget r_count r_commit
