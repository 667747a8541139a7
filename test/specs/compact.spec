# A compaction (c_) makes no reader (r_) or writer (w_) wait, and a reader finds
# each version once, whenever its snapshot was taken and its query planned.

setup
{
	CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
	INSERT INTO price VALUES (1, 10), (2, 20);
}
setup { UPDATE price SET cents = cents + 1; }
setup { DO $$ BEGIN PERFORM relata.wait_stable(); END $$; }
teardown { SET client_min_messages = warning; DROP TABLE price; DO $$ BEGIN PERFORM relata.purge('price'); END $$; }

session compactor
step c_begin    { BEGIN; }
step c_stable   { DO $$ BEGIN PERFORM relata.wait_stable(); END $$; }
step c_compact  { SELECT relata.compact('price'); }
step c_expand   { SELECT relata.decompact('price'); }
step c_commit   { COMMIT; }
step c_rollback { ROLLBACK; }

session reader
setup         { PREPARE versions AS SELECT string_agg(cents::text, ' ' ORDER BY cents) AS versions FROM price; }
step r_begin  { BEGIN; }
step r_read   { EXECUTE versions; }
step r_list   { SELECT count(*) FROM relata.versions('price'); }
step r_open   { DECLARE early CURSOR FOR SELECT cents FROM price ORDER BY cents; }
step r_fetch  { FETCH ALL early; }
step r_commit { COMMIT; }
teardown      { DEALLOCATE versions; }

session writer
step w_begin   { BEGIN; }
step w_update  { UPDATE price SET cents = cents + 1 WHERE sku = 1; }
step w_delete  { DELETE FROM price WHERE sku = 2; }
step w_compact { SELECT relata.compact('price'); }
step w_retype  { ALTER TABLE price ALTER cents TYPE bigint; }
step w_commit  { COMMIT; }

# The first compaction, which creates the relation for segments, and a later one.
permutation c_begin c_compact r_read w_update w_delete r_read c_commit r_read r_list
permutation c_compact w_update c_stable c_begin c_compact r_read w_update r_read c_commit r_read
permutation c_begin c_compact r_read c_rollback r_read c_compact r_read

# Nor does it wait for them.
permutation r_begin r_read r_open w_begin w_update c_compact r_read r_list r_fetch w_commit r_commit r_read
permutation c_compact r_begin r_read r_open c_expand r_read r_list r_fetch r_commit

# Compactions and schema changes take turns.
permutation c_begin c_compact w_compact c_commit r_read
permutation c_begin c_compact w_retype c_commit r_read
