# A statement (b_) that waits for a row, or is planned again, gives what it would
# with plain tables in place of those that it reads in time.

setup
{
	CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
	INSERT INTO price VALUES (1, 10), (2, 20), (3, 30);
	CREATE TABLE label (sku int, cents int);
	INSERT INTO label VALUES (1, 0), (2, 0), (3, 0);
	CREATE TABLE offer (sku int, cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
	INSERT INTO offer VALUES (1, 0, '2020-01-01', NULL), (2, 0, '2020-01-01', NULL);
	ANALYZE price, label;
}
setup { UPDATE price SET cents = cents + 1; }
setup { DO $$ BEGIN PERFORM relata.wait_stable(); END $$; }
teardown { SET client_min_messages = warning; DROP TABLE price, label, offer; }

session a
step a_update  { BEGIN; UPDATE label SET cents = 1 WHERE sku = 2; }
step a_commit  { COMMIT; }
step a_compact { SELECT relata.compact('price'); }

session b
setup
{
	SET plan_cache_mode = force_generic_plan;
	PREPARE portion(int) AS UPDATE offer SET cents = p.cents FROM price p
	WHERE relata.as_of_system(p, now()) AND p.sku = offer.sku AND offer.sku = $1 AND relata.portion('2021-01-01', '2022-01-01');
}
step b_merge
{
	MERGE INTO label l USING (SELECT sku, cents FROM price p WHERE relata.as_of(p, now())) p ON p.sku = l.sku
	WHEN MATCHED THEN UPDATE SET cents = p.cents WHEN NOT MATCHED THEN INSERT VALUES (p.sku, p.cents);
}
step b_lock   { SELECT p.sku FROM label l JOIN price p ON l.sku = 2 AND relata.as_of(p, now()) ORDER BY 1 FOR UPDATE OF l; }
step b_labels { SELECT * FROM label ORDER BY 1, 2; }
step b_first  { BEGIN; EXECUTE portion(1); }
step b_second { EXECUTE portion(2); COMMIT; }
step b_offers { SELECT sku, cents, to_char(valid_from, 'YYYY') AS since FROM ONLY offer ORDER BY sku, valid_from; }
teardown      { DEALLOCATE portion; }

permutation a_update b_merge a_commit b_labels
permutation a_update b_lock a_commit
permutation b_first a_compact b_second b_offers
