# One session (o_) deletes some equal rows, after another has added one and a rewrite has moved them
# all.  Its snapshot may be older than the new row, and must still find the whole past.

setup
{
	CREATE TABLE visit (page text);
	INSERT INTO visit VALUES ('x'), ('x'), ('x'), ('home'), ('home');
	DO $$ BEGIN PERFORM relata.adopt('visit', columns => false); END $$;
}
setup { CREATE TABLE start AS SELECT relata.last_commit_time() AS stamp; DELETE FROM visit WHERE page = 'x'; }
setup { VACUUM visit; }
teardown { SET client_min_messages = warning; DROP TABLE visit, start; }

session old
step o_begin  { BEGIN; SELECT count(*) FROM start; }
step o_delete { DELETE FROM visit WHERE ctid = (SELECT max(ctid) FROM visit); }
step o_past   { SELECT count(*) FROM visit v WHERE relata.as_of_system(v, (SELECT stamp FROM start)); }
step o_commit { COMMIT; }

session new
step n_insert  { INSERT INTO visit VALUES ('home'); }
step n_rewrite { VACUUM FULL visit; }

permutation o_begin n_insert n_rewrite o_delete o_past o_commit
