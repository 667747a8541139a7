# A reader (r_) with an old snapshot waits for DDL (d_), and then delivers that
# commit whole.  It also meets a revocation within its transaction.
setup
{
	CREATE ROLE regress_feed_ddl;
	CREATE TABLE item (n int) USING relata;
	INSERT INTO item VALUES (1);
	GRANT SELECT ON item TO regress_feed_ddl;
}
setup
{
	CREATE TABLE start AS SELECT relata.open_snapshot('item') AS cursor;
	GRANT SELECT ON start TO regress_feed_ddl;
}
teardown
{
	SET client_min_messages = warning;
	DROP TABLE IF EXISTS item, start;
	DROP OWNED BY regress_feed_ddl;
	DROP ROLE regress_feed_ddl;
}

session d
setup { SET client_min_messages = warning; }
step d_retype { BEGIN; ALTER TABLE item ALTER n TYPE text USING n + 1; }
step d_drop   { BEGIN; DROP TABLE item; }
step d_revoke { REVOKE SELECT ON item FROM regress_feed_ddl; }
step d_commit { COMMIT; }

session r
step r_begin  { BEGIN; SET LOCAL ROLE regress_feed_ddl; SELECT count(*) FROM start; }
step r_read   { SELECT event ->> 'op' AS op, event -> 'after' -> 'n' AS n FROM relata.changes((SELECT cursor FROM start)); }
step r_commit { COMMIT; }

permutation r_begin d_retype r_read d_commit r_commit
permutation r_begin d_drop r_read d_commit r_commit
permutation r_begin r_read d_revoke r_read r_commit
