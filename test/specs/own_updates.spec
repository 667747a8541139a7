# relata updates some new rows itself: to stamp one whose system_from is indexed, or to
# start it where its deleted predecessor ended.  Constraints act as if it had not.

setup
{
	CREATE TABLE block (id int PRIMARY KEY) USING relata;
	CREATE TABLE flat (id int PRIMARY KEY, block int REFERENCES block DEFERRABLE INITIALLY DEFERRED,
		bell int UNIQUE DEFERRABLE INITIALLY DEFERRED) USING relata;
	CREATE INDEX ON flat (valid_from);
	INSERT INTO block (id) VALUES (1);
	INSERT INTO flat (id, block, bell) VALUES (1, 1, 1), (2, 1, 2);
	CREATE TABLE booking (days int4range, EXCLUDE USING gist (days WITH &&)) USING relata;
	CREATE INDEX ON booking (system_from);
}
teardown { SET client_min_messages = warning; DROP TABLE flat, block, booking; }

session a
setup { BEGIN; SET deadlock_timeout = '100ms'; }
step a_update { UPDATE flat SET block = block WHERE id = 1; }
step a_delete { DELETE FROM flat WHERE id = 1; }
step a_book   { INSERT INTO booking (days) VALUES ('[1,5)'); }
step a_commit { COMMIT; }

session b
step b_sound  { INSERT INTO flat (id, block, bell) VALUES (1, 1, 3); }
step b_orphan { INSERT INTO flat (id, block, bell) VALUES (1, 99, 3); }
step b_twin   { INSERT INTO flat (id, block, bell) VALUES (1, 1, 2); }
step b_book   { INSERT INTO booking (days) VALUES ('[2,6)'); }
step b_flats  { SELECT id, block, bell FROM ONLY flat ORDER BY id; }
step b_days   { SELECT days FROM booking; }

permutation a_update b_sound a_delete a_commit b_flats
permutation a_update b_orphan a_delete a_commit b_flats
permutation a_update b_twin a_delete a_commit b_flats
permutation a_book b_book a_commit b_days
