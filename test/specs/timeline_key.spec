# Two sessions give one key periods that overlap, but start at different times,
# so the unique index alone would admit both.  Only one may succeed.

setup
{
	CREATE TABLE rate (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from))
		USING relata;
	INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 1, '2020-01-01', '2021-01-01');
}
teardown { DROP TABLE rate; }

session a
setup { BEGIN; }
step a_insert   { INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 2, '2022-01-01', '2024-01-01'); }
step a_extend   { UPDATE rate SET valid_to = '2024-01-01' WHERE cents = 1; }
step a_shorten  { UPDATE rate SET valid_to = '2020-06-01' WHERE cents = 1; }
step a_reprice  { UPDATE rate SET cents = cents + 10; }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN; }
step b_snapshot { SELECT count(*) FROM ONLY rate; }
step b_overlap  { INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 3, '2023-01-01', '2025-01-01'); }
step b_adjoin   { INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 3, '2024-01-01', '2025-01-01'); }
step b_fill     { INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 3, '2020-06-01', '2021-01-01'); }
step b_other    { INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('rum', 3, '2023-01-01', '2025-01-01'); }
step b_commit   { COMMIT; }
step b_verify
{
	SELECT sku, cents, to_char(valid_from, 'YYYY-MM') AS since, to_char(valid_to, 'YYYY-MM') AS until
	FROM ONLY rate ORDER BY sku, valid_from;
}

# The second writer waits to learn what becomes of the first.
permutation a_insert b_overlap a_commit b_commit b_verify
permutation a_insert b_overlap a_rollback b_commit b_verify
permutation a_extend b_overlap a_commit b_commit b_verify
permutation b_overlap a_extend b_commit a_commit b_verify
permutation a_shorten b_fill a_commit b_commit b_verify
permutation a_shorten b_fill a_rollback b_commit b_verify

# A row that keeps its key and period has nothing to wait for.
permutation a_reprice b_fill a_reprice a_commit b_commit b_verify

# The overlap is with a row that the second writer's snapshot does not show.
permutation b_snapshot a_insert a_commit b_overlap b_commit b_verify

# Neither an adjoining period nor another key is a conflict.
permutation b_snapshot a_insert a_commit b_adjoin b_commit b_verify
permutation a_insert b_other a_commit b_commit b_verify
