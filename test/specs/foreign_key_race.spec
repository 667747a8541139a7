# One session adds a child while another takes time from its parent.  No order
# may leave a child uncovered, and a parent that is only split covers as before.

setup
{
	CREATE TABLE contract (id int, terms text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from))
		USING relata;
	CREATE TABLE charge (contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
	CREATE TABLE note (contract int, valid_from timestamptz, valid_to timestamptz) USING relata;
	INSERT INTO contract VALUES (1, 'a', '2020-01-01', '2021-01-01');
	SELECT FROM relata.add_foreign_key('charge', ARRAY['contract'], 'contract');
	SELECT FROM relata.add_foreign_key('note', ARRAY['contract'], 'contract', on_delete => 'cascade');
}
teardown { SET client_min_messages = warning; DROP TABLE charge, note, contract; }

session p
setup { BEGIN; }
step p_snapshot { SELECT FROM contract; }
step p_split    { UPDATE contract SET terms = 'b' WHERE relata.portion('2020-04-01', '2020-05-01'); }
step p_cut      { DELETE FROM contract WHERE relata.portion('2020-04-01', '2020-05-01'); }
step p_shorten  { UPDATE contract SET valid_to = '2020-04-01'; }
step p_commit   { COMMIT; }

session c
setup { BEGIN; }
step c_charge { INSERT INTO charge VALUES (1, '2020-03-01', '2020-06-01'); }
step c_note   { INSERT INTO note VALUES (1, '2020-03-01', '2020-06-01'); }
step c_commit { COMMIT; }

session v
step verify
{
	SELECT tableoid::regclass, to_char(valid_from, 'MM') AS since, to_char(valid_to, 'MM') AS until
	FROM (SELECT tableoid, * FROM ONLY charge UNION ALL SELECT tableoid, * FROM ONLY note) child ORDER BY 2;
}

permutation p_split c_charge p_commit c_commit verify
permutation p_cut c_charge p_commit c_commit verify
permutation p_shorten c_charge p_commit c_commit verify
permutation c_charge p_split c_commit p_commit verify
permutation c_charge p_cut c_commit p_commit verify
permutation c_charge p_shorten c_commit p_commit verify
permutation c_note p_cut c_commit p_commit verify

# The child is newer than the snapshot of the parent's writer.
permutation p_snapshot c_charge c_commit p_cut p_commit verify
permutation p_snapshot c_note c_commit p_cut p_commit verify
