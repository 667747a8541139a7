# A mere reader (r_) cannot hold up an erasure (f_), by an open transaction or by a lock that its
# link needs.  Nor can its link slip past one.

setup
{
	CREATE ROLE regress_link_reader;
	CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
	INSERT INTO person VALUES (1, 'Rosa'), (2, 'Ivo');
	CREATE TABLE own (id int) USING relata;
	ALTER TABLE own OWNER TO regress_link_reader;
	GRANT SELECT ON person TO regress_link_reader;
}
teardown
{
	DELETE FROM relata.exhibit_links;
	DELETE FROM relata.pinned_times;
	DROP TABLE person, own;
	SELECT count(relata.purge(history)) > 0 AS purged FROM relata.retired_tables;
	DROP ROLE regress_link_reader;
}

session forgetter
setup         { SET client_min_messages = error; SET lock_timeout = '20s'; }
step f_limit  { SET relata.erasure_replay_limit = '100ms'; }
step f_begin  { BEGIN; }
step f_forget { SELECT relata.forget('person', jsonb_build_object('id', 1), 'asked', list_derived => false) ~ 'exhibit "names"' AS link_erased; }
step f_commit { COMMIT; }
step f_done   { }
teardown      { RESET relata.erasure_replay_limit; }

session reader
setup         { SET ROLE regress_link_reader; }
step r_begin  { BEGIN; }
step r_seal   { SELECT seq FROM relata.exhibit_add('names', 'SELECT name FROM person LEFT JOIN own USING (id)'); }
step r_lock   { LOCK own; }
step r_commit { COMMIT; }
step r_result { SELECT * FROM relata.exhibit_result('names'); }
teardown      { RESET ROLE; }

permutation r_begin r_seal f_forget r_commit
permutation r_begin r_seal f_begin f_forget r_commit f_commit
permutation f_begin f_forget r_seal f_commit r_result
permutation r_seal r_begin r_lock f_limit f_forget(*) f_done r_commit
