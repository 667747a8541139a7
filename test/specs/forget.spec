# An erasure (f_) misses nothing that another transaction (o_) commits before it, even
# when its own snapshot is older: no version, no hold and no link of an exhibit.

setup
{
	CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
	INSERT INTO person VALUES (1, 'Rosa'), (2, 'Ivo');
}
teardown
{
	DELETE FROM relata.held_rows;
	DROP TABLE person;
}

session forgetter
step f_begin  { BEGIN; SELECT 1 AS snapshot; }
step f_forget { SELECT substring(relata.forget('person', jsonb_build_object('id', 1), 'asked') FROM 'versions \d+') AS erased; }
step f_rows   { SELECT name FROM person WHERE id = 2 ORDER BY system_from; }
step f_commit { COMMIT; }

session other
step o_begin  { BEGIN; }
step o_update { UPDATE person SET name = 'Rose' WHERE id = 1; }
step o_all    { UPDATE person SET name = upper(name); }
step o_pack   { SELECT relata.compact('person'); }
step o_hold   { SELECT relata.hold('case', 'person', jsonb_build_object('id', 1)); }
step o_seal   { SELECT seq > 0 AS sealed FROM relata.exhibit_add('members', 'SELECT name FROM person ORDER BY id'); }
step o_commit { COMMIT; }
step o_rows   { SELECT name FROM person ORDER BY id, system_from; }
step o_replay { SELECT status FROM relata.explain_replay('members') ORDER BY seq DESC LIMIT 1; }

permutation f_begin o_begin o_update f_forget o_commit f_commit o_rows
permutation f_begin f_forget o_update f_commit o_rows
permutation f_begin o_begin o_hold f_forget o_commit f_commit o_rows
permutation f_begin o_begin o_seal f_forget o_commit f_commit o_replay
permutation f_begin f_forget o_begin o_seal f_commit o_commit o_replay

# A segment that it rewrote would show the other rows' versions twice to the older snapshot.
permutation o_all f_begin o_pack f_forget f_rows f_commit o_rows
