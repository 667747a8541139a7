# Two sessions write one key's timeline.  At READ COMMITTED the second waits, and
# the result is that of the first and then the second.  At the other levels it
# fails where it would have had to see the first.

setup
{
	CREATE TABLE rate (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from))
		USING relata;
	INSERT INTO rate VALUES ('tea', 100, '2020-01-01', '2021-01-01');
	CREATE VIEW a_fix AS SELECT 'tea' AS sku, 200 AS cents, date '2020-03-01' AS valid_from, date '2020-11-01' AS valid_to;
	CREATE VIEW b_fix AS SELECT 'tea' AS sku, 300 AS cents, date '2020-10-01' AS valid_from, date '2021-02-01' AS valid_to;
	CREATE VIEW believed AS
	SELECT to_char(valid_from, 'YYYY-MM') AS since, to_char(valid_to, 'YYYY-MM') AS until, cents, relata.is_live(r) AS live
	FROM rate r WHERE system_to = 'infinity' ORDER BY 1;
}
teardown { DROP VIEW a_fix, b_fix, believed; SET client_min_messages = warning; DROP TABLE rate; }

session a
setup { BEGIN; }
step a_march    { UPDATE rate SET cents = cents + 1 WHERE sku = 'tea' AND relata.portion('2020-03-01', '2020-04-01'); }
step a_january  { UPDATE rate SET cents = cents + 1 WHERE sku = 'tea' AND relata.portion('2020-01-01', '2020-02-01'); }
step a_cut      { DELETE FROM rate WHERE sku = 'tea' AND relata.portion('2020-03-01', '2020-11-01'); }
step a_retract  { DELETE FROM rate WHERE sku = 'tea' AND relata.portion(NULL, NULL); }
step a_upsert   { SELECT FROM relata.upsert('rate', 'a_fix'); }
step a_lock     { SELECT cents FROM rate FOR UPDATE; }
step a_update   { UPDATE rate SET cents = cents + 1; }
step a_delete   { DELETE FROM rate; }
step a_insert   { INSERT INTO rate VALUES ('tea', 200, '2020-03-01', '2020-11-01'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session c
step empty      { DELETE FROM rate WHERE relata.portion(NULL, NULL); }
step ended      { DELETE FROM rate; }

session b
setup { BEGIN; }
step b_october  { UPDATE rate SET cents = cents * 2 WHERE sku = 'tea' AND relata.portion('2020-10-01', '2020-12-01'); }
step b_year     { WITH w AS (UPDATE rate SET cents = cents * 2 WHERE relata.portion(NULL, NULL) RETURNING 1) SELECT count(*) FROM w; }
step b_cut      { DELETE FROM rate WHERE sku = 'tea' AND relata.portion('2020-10-01', '2020-12-01'); }
step b_upsert   { SELECT FROM relata.upsert('rate', 'b_fix'); }
step b_update   { UPDATE rate SET cents = cents * 2 WHERE sku = 'tea'; }
step b_chained  { WITH w AS (INSERT INTO rate VALUES ('rum', 1, '2019-01-01', '2019-02-01') RETURNING 1) UPDATE rate SET cents = cents * 2 FROM w; }
step b_delete   { DELETE FROM rate WHERE sku = 'tea'; }
step b_insert   { INSERT INTO rate VALUES ('tea', 300, '2020-10-01', '2020-11-01'); }
step b_commit   { COMMIT; }
step b_verify   { TABLE believed; }

# Each pair of a portion write and another write.
permutation a_march b_october a_commit b_commit b_verify
permutation a_march b_cut a_commit b_commit b_verify
permutation a_march b_upsert a_commit b_commit b_verify
permutation a_cut b_october a_commit b_commit b_verify
permutation a_cut b_cut a_commit b_commit b_verify
permutation a_cut b_upsert a_commit b_commit b_verify
permutation a_upsert b_october a_commit b_commit b_verify
permutation a_upsert b_cut a_commit b_commit b_verify
permutation a_upsert b_upsert a_commit b_commit b_verify
permutation a_update b_october a_commit b_commit b_verify
permutation a_update b_cut a_commit b_commit b_verify
permutation a_update b_upsert a_commit b_commit b_verify
permutation a_delete b_october a_commit b_commit b_verify
permutation a_delete b_cut a_commit b_commit b_verify
permutation a_delete b_upsert a_commit b_commit b_verify
permutation a_march b_update a_commit b_commit b_verify
permutation a_march b_delete a_commit b_commit b_verify
permutation a_march b_insert a_commit b_commit b_verify
permutation a_cut b_update a_commit b_commit b_verify
permutation a_cut b_delete a_commit b_commit b_verify
permutation a_cut b_insert a_commit b_commit b_verify
permutation a_upsert b_update a_commit b_commit b_verify
permutation a_upsert b_delete a_commit b_commit b_verify
permutation a_upsert b_insert a_commit b_commit b_verify

# What is taken back does not return, and what is rolled back leaves no trace.
permutation a_retract b_october a_commit b_commit b_verify
permutation a_march b_october a_rollback b_commit b_verify

# The first writer goes on to another piece, which the second must not be holding.
permutation a_march b_year a_january a_commit b_commit b_verify

# Nor does one who holds the row wait for the key, which the second took before it waited for the row.
permutation a_lock b_october a_march a_commit b_commit b_verify
permutation a_update b_october a_march a_commit b_commit b_verify

# A plain write that cannot start again is rechecked as on any table.
permutation a_update b_chained a_commit b_commit b_verify

# Both create the key.
permutation empty a_upsert b_upsert a_commit b_commit b_verify
permutation empty a_insert b_upsert a_commit b_commit b_verify
permutation empty a_insert b_insert a_commit b_commit b_verify

# Both correct a deleted row.
permutation ended a_march b_october a_commit b_commit b_verify
permutation ended a_cut b_insert a_commit b_commit b_verify
