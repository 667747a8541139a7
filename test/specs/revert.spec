# A revert (r_) and another write (w_) of the same rows come out as one after the other.  The table
# has no key, so nothing but the revert keeps a row from coming back twice.

setup
{
	CREATE TABLE item (id int, a int, b int);
	DO $$ BEGIN PERFORM relata.adopt('item'); END $$;
	CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz) USING relata;
}
setup { INSERT INTO item VALUES (1, 0, 0), (2, 0, 0); INSERT INTO rate VALUES (1, 10, '2020-01-01', '2021-01-01'); }
setup { UPDATE item SET a = 1 WHERE id = 1; DELETE FROM item WHERE id = 2; DELETE FROM rate; }
setup { CREATE TABLE mark AS SELECT ARRAY[relata.last_commit_time()] AS bad; }
teardown { SET client_min_messages = warning; DROP TABLE item, rate, mark; DO $$ BEGIN PERFORM relata.purge('item'), relata.purge('rate'); END $$; }

session reverter
step r_begin  { BEGIN; }
step r_revert { SELECT table_name, action, conflict FROM relata.revert((TABLE mark), on_conflict => 'skip'); }
step r_look   { SELECT count(*) FROM mark; }
step r_commit { COMMIT; }
step r_read   { SELECT *, (SELECT string_agg(cents || ' ' || relata.is_live(r), ', ') FROM rate r WHERE system_to = 'infinity') AS rate FROM item ORDER BY id; }

session writer
step w_begin   { BEGIN; }
step w_same    { UPDATE item SET a = a + 10 WHERE id = 1; }
step w_other   { UPDATE item SET b = b + 10 WHERE id = 1; }
step w_correct { UPDATE rate SET cents = 11 WHERE relata.portion(NULL, NULL); }
step w_revert  { SELECT count(*) FROM relata.revert((TABLE mark)); }
step w_forget  { SELECT relata.forget('item', jsonb_build_object('id', 2), 'asked') IS NOT NULL AS erased; }
step w_commit  { COMMIT; }

permutation w_begin w_same r_revert w_commit r_read
permutation w_begin w_other r_revert w_commit r_read
permutation w_begin w_correct r_revert w_commit r_read
permutation w_begin w_revert r_revert w_commit r_read
permutation r_begin r_revert w_same r_commit r_read
permutation r_begin r_revert w_correct r_commit r_read
permutation r_begin r_look w_forget r_revert r_commit r_read
