# The older transaction (o_) writes after the newer one (n_).  It fails only
# where a heap would.  The versions of a row follow one another with no gap or
# overlap, and all rows of a transaction share one stamp.

setup
{
	CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
	INSERT INTO price (sku, cents) VALUES (1, 500), (2, 900);
}
teardown { DROP TABLE price; }

session older
step o_begin  { BEGIN; }
step o_other  { UPDATE price SET cents = 901 WHERE sku = 2; }
step o_update { UPDATE price SET cents = cents + 1 WHERE sku = 1; }
step o_upsert { INSERT INTO price (sku, cents) VALUES (1, 1) ON CONFLICT (sku) DO UPDATE SET cents = price.cents + 1; }
step o_delete { DELETE FROM price WHERE sku = 1; }
step o_commit { COMMIT; }

session newer
step n_begin    { BEGIN; }
step n_update   { UPDATE price SET cents = 650 WHERE sku = 1; }
step n_delete   { DELETE FROM price WHERE sku = 1; }
step n_commit   { COMMIT; }
step n_rollback { ROLLBACK; }
step n_verify
{
	SELECT sku, cents, relata.is_live(p) AS live, dense_rank() OVER (ORDER BY system_from) AS stamp,
		   system_to = lead(system_from, 1, 'infinity') OVER (PARTITION BY _row_id ORDER BY system_from) AS adjoins
	FROM price p ORDER BY sku, system_from;
}

# The older one has been idle, and has no snapshot yet.
permutation o_begin n_update o_update o_other o_commit n_verify

# It has a snapshot and a transaction id.
permutation o_begin o_other n_update o_update o_commit n_verify

# It waits for the row.
permutation o_begin n_begin n_update o_update n_commit o_commit n_verify
permutation o_begin n_begin n_update o_update n_rollback o_commit n_verify
permutation o_begin n_begin n_update o_upsert n_commit o_commit n_verify
permutation o_begin n_begin n_update o_delete n_commit o_commit n_verify
permutation o_begin n_begin n_delete o_update n_commit o_commit n_verify
