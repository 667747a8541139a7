# A restore (r_) of one key waits for a writer (w_), which moves the row of an adopted table.
setup
{
	CREATE TABLE rate (sku int PRIMARY KEY, cents int) USING relata_adopted;
	INSERT INTO rate VALUES (1, 10), (2, 20);
}
setup { CREATE TABLE moment AS SELECT clock_timestamp() AS at; }
setup { UPDATE rate SET cents = cents + 1; }
teardown { DROP TABLE rate, moment; }

session writer
step w_update  { BEGIN; UPDATE rate SET cents = 12 WHERE sku = 1; }
step w_commit  { COMMIT; }

session restorer
step r_restore { SELECT * FROM relata.restore('rate', jsonb_build_object('sku', 1), (TABLE moment)); }
step r_read    { SELECT * FROM rate ORDER BY sku; }

permutation w_update r_restore w_commit r_read
