# A restore (r_) and another write (w_) of the same key come out as one after the other.

setup
{
	CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
	INSERT INTO rate VALUES (1, 10, '2020-01-01', '2021-01-01');
}
setup { CREATE TABLE mark AS SELECT relata.last_commit_time() AS at; }
setup { UPDATE rate SET cents = 11 WHERE relata.portion('2020-03-01', '2020-05-01'); }
teardown { SET client_min_messages = warning; DROP TABLE rate, mark; DO $$ BEGIN PERFORM relata.purge('rate'); END $$; }

session restorer
step r_begin  { BEGIN; }
step r_key    { SELECT * FROM relata.restore('rate', jsonb_build_object('sku', 1), (TABLE mark)); }
step r_table  { SELECT * FROM relata.restore('rate', NULL, (TABLE mark)); }
step r_commit { COMMIT; }
step r_read   { SELECT cents, extract(month FROM valid_from) AS month, relata.is_live(r) FROM rate r WHERE system_to = 'infinity' ORDER BY valid_from; }

session writer
step w_begin   { BEGIN; }
step w_portion { UPDATE rate SET cents = cents + 100 WHERE sku = 1 AND relata.portion('2020-04-01', '2020-10-01'); }
step w_update  { UPDATE rate SET cents = cents + 100; }
step w_delete  { DELETE FROM rate; }
step w_commit  { COMMIT; }

permutation w_begin w_portion r_key w_commit r_read
permutation w_begin w_update r_key w_commit r_read
permutation w_begin w_delete r_key w_commit r_read
permutation w_begin w_portion r_table w_commit r_read
permutation r_begin r_key w_portion r_commit r_read
permutation r_begin r_table w_update r_commit r_read
