# DDL that takes rows out of an older snapshot's reach.  A read of the past (r_) then
# gives all its rows, or a serialization failure, and never just some.

setup
{
	CREATE TABLE sale (id int, cents int) PARTITION BY LIST (id) USING relata;
	CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
	CREATE TABLE sale_2 PARTITION OF sale FOR VALUES IN (2);
	CREATE TABLE other (id int) USING relata;
	INSERT INTO sale (id, cents) VALUES (1, 10), (2, 20);
	CREATE FUNCTION past() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
	BEGIN
		RETURN (SELECT sum(cents) FROM sale s WHERE relata.as_of_system(s, current_setting('test.time')::timestamptz));
	END $$;
}
teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS sale, sale_2, other; DROP FUNCTION past; }

session reader
setup { DO $$ BEGIN PERFORM set_config('test.time', relata.wait_stable()::text, false); END $$; }
step r_begin   { BEGIN; SELECT 1 AS snapshot; }
step r_past    { SELECT past(); }
step r_rewrite { ALTER TABLE sale ADD n serial; }
step r_detach  { ALTER TABLE sale DETACH PARTITION sale_2; }
step r_commit  { COMMIT; }

session other
step o_begin   { BEGIN; }
step o_detach  { ALTER TABLE sale DETACH PARTITION sale_2; }
step o_drop    { DROP TABLE sale_2; }
step o_retype  { ALTER TABLE sale ALTER cents TYPE bigint; }
step o_vacuum  { VACUUM FULL sale; }
step o_update  { UPDATE sale SET cents = 0; }
step o_insert  { INSERT INTO other (id) VALUES (1); }
step o_commit  { COMMIT; }

permutation r_begin o_detach r_past r_commit r_past
permutation r_begin o_drop r_past r_commit r_past
permutation r_begin o_retype r_past r_commit r_past
permutation r_begin o_vacuum r_past r_commit

# At any level, a function's snapshot can be older than its lock.
permutation o_begin o_detach r_past o_commit r_past
permutation o_begin o_retype r_past o_commit r_past

# The transaction's own DDL works on rows that are newer than its snapshot.
permutation r_begin o_update r_rewrite r_past r_commit r_past
permutation r_begin o_update r_detach r_past r_commit r_past
permutation r_begin o_insert r_rewrite r_past r_commit
