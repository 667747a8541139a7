# A statement (b_) waits for a row that a portion write splits.  It gets all the
# pieces or fails, and nothing stays of an attempt that it gives up.

setup
{
	CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from))
		USING relata;
	CREATE TABLE keyless (cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
	INSERT INTO rate VALUES (1, 100, '2020-01-01', '2021-01-01'), (2, 100, '2020-01-01', '2021-01-01');
	INSERT INTO keyless VALUES (100, '2020-01-01', '2021-01-01');
	CREATE TABLE charge (id serial);
	CREATE FUNCTION bill(int) RETURNS int LANGUAGE sql AS 'INSERT INTO charge DEFAULT VALUES RETURNING $1';
	CREATE VIEW fix AS SELECT sku, 7 AS cents, date '2020-08-01' AS valid_from, date '2020-09-01' AS valid_to
	FROM generate_series(2, 40) sku;
}
teardown
{
	SET client_min_messages = warning;
	DROP VIEW fix; DROP TABLE rate, keyless, charge; DROP FUNCTION bill;
}

session a
setup { BEGIN; }
step a_split    { UPDATE rate SET cents = 200 WHERE sku = 2 AND relata.portion('2020-03-01', '2020-04-01'); }
step a_cut      { DELETE FROM rate WHERE sku = 2 AND relata.portion('2020-03-01', '2020-04-01'); }
step a_whole    { UPDATE rate SET cents = 200 WHERE sku = 2 AND relata.portion(NULL, NULL); }
step a_shorten  { UPDATE rate SET valid_to = '2020-12-01' WHERE sku = 2; }
step a_keyless  { DELETE FROM keyless WHERE relata.portion('2020-03-01', '2020-04-01'); }
step a_lock     { SELECT FROM rate WHERE sku = 2 FOR UPDATE; }
step a_upsert   { SELECT updated FROM relata.upsert('rate', 'fix'); }
step a_book     { INSERT INTO rate VALUES (3, 1, '2020-01-01', '2020-03-01'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN; }
step b_lock    { SELECT cents FROM rate WHERE sku = 2 AND valid_to > '2020-09-01' FOR UPDATE; }
step b_merge
{
	DO $$ BEGIN
		MERGE INTO rate r USING (VALUES (2)) s (sku) ON r.sku = s.sku WHEN MATCHED THEN UPDATE SET cents = 0;
	EXCEPTION WHEN serialization_failure THEN RAISE 'serialization failure';
	END $$;
}
step b_chained { WITH w AS (INSERT INTO charge DEFAULT VALUES RETURNING 1) UPDATE rate SET cents = 0 FROM w; }
step b_keyless { UPDATE keyless SET cents = 0; }
step b_set     { UPDATE rate SET cents = bill(cents + 1); }
step b_where   { DELETE FROM rate WHERE bill(sku) = 2; }
step b_portion { UPDATE rate SET cents = bill(cents + 1) WHERE relata.portion('2020-10-01', NULL); }
step b_book    { INSERT INTO rate VALUES (3, 2, '2020-02-01', '2020-04-01') ON CONFLICT DO NOTHING RETURNING cents; }
step b_commit  { COMMIT; }
step b_verify
{
	SELECT (SELECT array_agg(cents ORDER BY valid_from) FROM ONLY rate WHERE sku = 2) AS cents,
		   count(*) AS charges, max(id) AS calls FROM charge;
}

# These cannot start again.
permutation a_split b_lock a_commit b_commit
permutation a_cut b_lock a_commit b_commit
permutation a_split b_merge a_commit b_commit
permutation a_cut b_merge a_commit b_commit
permutation a_split b_chained a_commit b_commit b_verify
permutation a_keyless b_keyless a_commit b_commit
permutation a_shorten b_lock a_split a_commit b_commit

# With no pieces to miss, they go on as on any table.
permutation a_split b_lock a_rollback b_commit
permutation a_whole b_lock a_commit b_commit
permutation a_shorten b_lock a_commit b_commit

# A function's writes count once.
permutation a_whole b_set a_commit b_commit b_verify
permutation a_split b_set a_commit b_commit b_verify
permutation a_cut b_where a_commit b_commit b_verify
permutation a_split b_portion a_commit b_commit b_verify

# The holder of a row does not wait for the keys of one who waits for that row.
permutation a_lock b_portion a_upsert a_commit b_commit b_verify

# DO NOTHING waits to learn the fate of a row that overlaps.
permutation a_book b_book a_commit b_commit
permutation a_book b_book a_rollback b_commit
