# A revert (r_) tries out a table's trigger on a row that another write (w_) has in hand, and
# deletes a parent that is just being given a child.

setup
{
	CREATE TABLE item (id int PRIMARY KEY, a int, b int, updated_at timestamptz);
	CREATE TABLE part (item int REFERENCES item ON DELETE CASCADE);
	CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;
	CREATE TRIGGER touch BEFORE UPDATE ON item FOR EACH ROW EXECUTE FUNCTION touch();
	INSERT INTO item VALUES (1, 0, 0);
	DO $$ BEGIN PERFORM relata.adopt('item'); END $$;
}
setup { UPDATE item SET a = 1; INSERT INTO item VALUES (2, 0, 0); }
setup { CREATE TABLE mark AS SELECT ARRAY[relata.last_commit_time()] AS bad; UPDATE item SET b = 1 WHERE id = 1; }
teardown { SET client_min_messages = warning; DROP TABLE item, part, mark; DROP FUNCTION touch; DO $$ BEGIN PERFORM relata.purge('item'); END $$; }

session reverter
step r_begin  { BEGIN; }
step r_revert { SELECT key, action, conflict FROM relata.revert((TABLE mark), on_conflict => 'skip'); }
step r_commit { COMMIT; }
step r_read   { SELECT id, a, b, (SELECT count(*) FROM part) AS parts FROM item ORDER BY id; }

session writer
step w_begin  { BEGIN; }
step w_other  { UPDATE item SET b = b + 10 WHERE id = 1; }
step w_child  { INSERT INTO part VALUES (2); }
step w_commit { COMMIT; }

permutation w_begin w_other r_revert w_commit r_read
permutation r_begin r_revert w_other r_commit r_read
permutation w_begin w_child r_revert w_commit r_read
