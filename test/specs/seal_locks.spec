# Sealing and verifying (v_) hold no part of a table while they wait for another, so
# DDL (d_) that goes from a partition to its parent cannot deadlock with them.

setup
{
	CREATE TABLE whole (n int) PARTITION BY LIST (n) USING relata;
	CREATE TABLE piece PARTITION OF whole DEFAULT;
	INSERT INTO whole VALUES (1);
}
teardown { SET client_min_messages = warning; DROP TABLE whole; DO $$ BEGIN PERFORM relata.purge('whole'); END $$; }

session ddl
step d_piece  { BEGIN; LOCK piece; }
step d_whole  { DO $$ BEGIN LOCK whole; END $$; COMMIT; }

session verifier
step v_seal   { DO $$ BEGIN PERFORM relata.checkpoint(); END $$; }
step v_verify { SELECT count(*) AS faults FROM relata.verify(); }

permutation v_seal d_piece v_verify d_whole
