# One session (d_) deletes a key, and another (i_) loads it again with a stated
# start.  No time may then have two rows.  A snapshot that does not see the
# deleted row cannot correct it, which is a serialization failure.

setup
{
	CREATE TABLE claim (id int PRIMARY KEY, amount int, valid_from timestamptz, valid_to timestamptz) USING relata;
	INSERT INTO claim VALUES (1, 100, '2020-01-01', NULL);
}
teardown { DROP TABLE claim; }

session deleter
step d_begin { BEGIN; }
step d_delete { DELETE FROM claim; }
step d_correct { UPDATE claim SET amount = 101 WHERE relata.portion(NULL, NULL); }
step d_commit { COMMIT; }
step d_verify { SELECT amount FROM claim c WHERE relata.as_of(c, '2022-01-01'); }

session inserter
step i_begin { BEGIN; }
step i_insert { INSERT INTO claim VALUES (1, 120, '2021-01-01', NULL); }
step i_commit { COMMIT; }

permutation i_begin d_begin d_delete i_insert d_commit i_commit d_verify
permutation d_delete i_begin d_begin d_correct i_insert d_commit i_commit d_verify
