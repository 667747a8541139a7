# Two sessions (a_, b_) each change one of some equal rows, which a rewrite has moved.  Neither
# waits for the other, and they close different versions.

setup
{
	CREATE TABLE visit (page text);
	INSERT INTO visit VALUES ('x'), ('x'), ('x'), ('home'), ('home'), ('home');
	DO $$ BEGIN PERFORM relata.adopt('visit', columns => false); END $$;
}
setup { DELETE FROM visit WHERE page = 'x'; }
setup { VACUUM FULL visit; }
teardown { SET client_min_messages = warning; DROP TABLE visit; }

session a
step a_update   { BEGIN; UPDATE visit SET page = 'shop' WHERE ctid = (SELECT min(ctid) FROM ONLY visit WHERE page = 'home'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }
step a_verify
{
	SELECT array_agg(page || CASE WHEN relata.is_live(v) THEN '' ELSE ' deleted' END ORDER BY relata.system_from(v)) AS life
	FROM visit v WHERE relata.all_versions(v) AND page <> 'x' GROUP BY relata.row_id(v) ORDER BY 1;
}

session b
step b_delete { BEGIN ISOLATION LEVEL READ COMMITTED; DELETE FROM visit WHERE ctid = (SELECT max(ctid) FROM ONLY visit WHERE page = 'home'); }
step b_ids    { SELECT count(DISTINCT relata.row_id(v)) = count(*) AS apart FROM visit v WHERE page <> 'x'; }
step b_commit { COMMIT; }

permutation a_update b_delete b_ids a_commit b_ids b_commit a_verify
permutation a_update b_delete a_rollback b_ids b_commit a_verify
