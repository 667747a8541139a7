# An erasure of columns (f_) misses no version that another transaction (o_) commits or moves before
# it, and neither loses nor doubles one.  A reader (r_) keeps its snapshot, and the ledger stays true.

setup
{
	CREATE TABLE login (id int PRIMARY KEY, hash text) USING relata;
	INSERT INTO login VALUES (1, 'first'), (2, 'first');
}
setup { UPDATE login SET hash = 'second'; }
teardown
{
	DELETE FROM relata.held_rows;
	DROP TABLE login;
}

session eraser
step f_begin  { BEGIN; SELECT 1 AS snapshot; }
step f_erase  { SELECT substring(relata.forget_columns('login', ARRAY['hash'], reason => 'asked') FROM 'versions \d+') AS erased; }
step f_commit { COMMIT; }

session other
step o_begin   { BEGIN; }
step o_update  { UPDATE login SET hash = 'third' WHERE id = 1; }
step o_lock    { SELECT hash FROM login WHERE id = 1 FOR UPDATE; }
step o_compact { SELECT relata.compact('login'); }
step o_hold    { SELECT relata.hold('case', 'login', jsonb_build_object('id', 1)); }
step o_seal    { SELECT relata.checkpoint() IS NOT NULL AS sealed; }
step o_commit  { COMMIT; }

session reader
step r_begin  { BEGIN; }
step r_rows   { SELECT id, string_agg(coalesce(hash, '-'), ' ' ORDER BY system_from) AS hashes FROM login GROUP BY id ORDER BY id; }
step r_verify { SELECT count(*) AS faults FROM relata.verify(relata.checkpoint()); }
step r_commit { COMMIT; }

permutation f_begin o_begin o_update f_erase o_commit f_commit r_rows r_verify
permutation f_begin f_erase o_update f_commit r_rows r_verify
permutation f_begin o_begin o_lock f_erase o_commit f_commit r_rows r_verify
permutation f_begin o_begin o_compact f_erase o_commit f_commit r_rows r_verify
permutation f_begin f_erase o_compact f_commit r_rows r_verify
permutation f_begin o_begin o_hold f_erase o_commit f_commit r_rows
permutation o_compact r_begin r_rows f_begin f_erase o_seal r_verify f_commit r_rows r_commit r_rows r_verify
