# Two sessions (a_, b_) write a table that has a companion.  They wait and fail only where they
# would on a plain table, and each version is paired with the row that it belongs to.

setup
{
	CREATE TABLE price (sku int PRIMARY KEY, cents int);
	INSERT INTO price VALUES (1, 10), (2, 20);
	CREATE TABLE late (n int);
	INSERT INTO late VALUES (1);
	DO $$ BEGIN PERFORM relata.adopt('price', columns => false); END $$;
	CREATE TABLE start AS SELECT min(relata.row_id(p)) - 1 AS id FROM price p;
}
setup { ALTER TABLE start ADD stamp timestamptz; UPDATE start SET stamp = relata.last_commit_time(); }
teardown { SET client_min_messages = warning; DROP TABLE price, late, start; }

session a
step a_begin  { BEGIN; }
step a_update { UPDATE price SET cents = cents + 1 WHERE sku = 1; }
step a_rekey  { UPDATE price SET sku = 3 WHERE sku = 1; }
step a_delete { DELETE FROM price WHERE sku = 1; }
step a_adopt  { SELECT relata.adopt('late', columns => false); }
step a_commit { COMMIT; }
step a_verify
{
	SELECT relata.row_id(p) - id AS row, p.*, relata.is_live(p) AS live,
		relata.system_to(p) = lead(relata.system_from(p), 1, 'infinity')
			OVER (PARTITION BY relata.row_id(p) ORDER BY relata.system_from(p)) AS meets_next
	FROM price p, start WHERE relata.all_versions(p) ORDER BY 1, relata.system_from(p);
}
step a_apart
{
	SELECT cents, relata.valid_to(p) <= lead(relata.valid_from(p), 1, 'infinity') OVER (ORDER BY cents) AS apart
	FROM price p WHERE relata.all_versions(p) AND sku = 1 AND relata.system_to(p) = 'infinity';
}

session b
step b_begin  { BEGIN; SELECT count(*) FROM start; }
step b_lock   { SELECT cents, relata.system_from(p) > stamp AS newer FROM price p, start WHERE sku = 1 FOR UPDATE OF p; }
step b_first  { UPDATE price p SET cents = 0 FROM start WHERE sku = 1 AND relata.system_from(p) = stamp RETURNING cents; }
step b_delete { DELETE FROM price p USING start WHERE cents < 20 RETURNING sku, relata.system_from(p) > stamp AS newer; }
step b_other  { UPDATE price SET cents = cents + 1 WHERE sku = 2; }
step b_upsert { INSERT INTO price VALUES (1, 99) ON CONFLICT (sku) DO UPDATE SET cents = 98; }
step b_insert { INSERT INTO price VALUES (1, 99); }
step b_slow   { INSERT INTO price SELECT 1, 99 FROM pg_advisory_xact_lock(1); }
step b_ids    { SELECT relata.row_id(p) - id AS row, cents FROM price p, start ORDER BY cents; }
step b_read   { TABLE late; }
step b_write  { UPDATE late SET n = 2; }
step b_times  { SELECT relata.row_id(l) > 0 AS begun FROM late l; }
step b_commit { COMMIT; }

session c
step c_hold   { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step c_free   { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

# A recheck reads the version of the row that it has waited for.
permutation a_begin a_update b_begin b_lock a_commit b_commit
permutation a_begin a_update b_begin b_first a_commit b_commit a_verify
permutation a_begin a_rekey b_begin b_delete a_commit b_commit a_verify
permutation a_begin a_update b_begin b_upsert a_commit b_commit a_verify

# Writers of different rows do not conflict.
permutation a_begin a_update b_begin b_other a_commit b_commit a_verify

# An old snapshot sees a key twice, once it has been deleted and added again.
permutation b_begin a_delete b_insert b_ids b_commit a_verify

# The INSERT's clock is older than the DELETE, but the two rows do not overlap in valid time.
permutation c_hold b_slow a_delete c_free a_apart

# Adoption lets readers go on.  A writer waits, and keeps history though its snapshot is older.
permutation b_begin b_read a_begin a_adopt b_read b_write a_commit b_times b_commit
permutation b_begin a_adopt b_times b_commit
