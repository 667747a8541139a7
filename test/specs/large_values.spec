# A writer (w_) borrows a large value from the version before, while compaction
# or retention (c_) removes that.  Each version keeps its value, and none is left over.

setup
{
	CREATE TABLE doc (id int PRIMARY KEY, hits int, body text) USING relata;
	INSERT INTO doc SELECT 1, 0, string_agg(md5(g::text), '' ORDER BY g) FROM generate_series(1, 250) g;
	CREATE FUNCTION stored(OUT count bigint) LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE 'SELECT count(DISTINCT chunk_id) FROM ' || (SELECT reltoastrelid::regclass FROM pg_class
			WHERE oid = 'relata_history.doc_history'::regclass) INTO count;
	END $$;
	DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET relata.disabled_tasks = retention', current_database()); END $$;
}
setup { UPDATE doc SET hits = 1; }
setup { UPDATE doc SET hits = 2; }
setup { DO $$ BEGIN PERFORM relata.wait_stable(); END $$; }
teardown { SET client_min_messages = warning; DROP TABLE doc; DROP FUNCTION stored; DO $$ BEGIN PERFORM relata.purge('doc'); END $$; }

session writer
step w_begin  { BEGIN; }
step w_update { UPDATE doc SET hits = 3; }
step w_flush  { SELECT count(*) FROM doc; }
step w_commit { COMMIT; }
step w_abort  { ROLLBACK; }
step w_check  { SELECT stored(), string_agg(hits || ':' || left(md5(body), 4), ' ' ORDER BY hits) AS versions FROM doc; }

session compactor
step c_short   { DO $$ BEGIN PERFORM relata.configure('doc', retention => '0'); END $$; }
step c_begin   { BEGIN; }
step c_look    { SELECT count(*) FROM doc; }
step c_compact { SELECT relata.compact('doc'); }
step c_expire  { SELECT relata.expire('doc'); }
step c_commit  { COMMIT; }

# Compaction passes over the version that is borrowed from, and retention waits.
permutation w_begin w_update w_flush c_compact w_commit w_check
permutation c_short w_begin w_update w_flush c_expire w_commit w_check
permutation c_short w_begin w_update w_flush c_expire w_abort w_check

# A writer that comes second makes a copy, and does not wait.
permutation c_begin c_compact w_update c_commit w_check

# The remover's snapshot need not see the borrower.
permutation c_short c_begin c_look w_update c_expire c_commit w_check
permutation c_begin c_look w_update c_compact c_commit w_check
