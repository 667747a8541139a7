# A concurrent adoption (a_) meets a writer (w_) and an old snapshot (r_).  Each row must begin once.
#
# To stop an adoption in its first batch, c_ and d_ lock the commit log in turn.  The first lock
# holds up the commit that marks the table, and the second the one after it.

setup
{
	CREATE SCHEMA shop;
	CREATE TABLE shop.price (sku int PRIMARY KEY, cents int);
	INSERT INTO shop.price VALUES (1, 10), (2, 20), (3, 30);
	CREATE TABLE shop.visit (page text);
	INSERT INTO shop.visit VALUES ('home'), ('home'), ('home'), ('cart');
}
teardown { SET client_min_messages = warning; DROP TABLE shop.price, shop.visit; DROP SCHEMA shop; }

session a
step a_price  { CALL relata.adopt_concurrently('shop.price', reads => 'all'); }
step a_visit  { CALL relata.adopt_concurrently('shop.visit'); }
step a_other  { CALL relata.adopt_concurrently('shop.price', valid_from => '2001-01-01'); }
step a_schema { CALL relata.adopt_schema_concurrently('shop'); }
step a_both   { SELECT relata.adopt_schema('shop', columns => false); }
step a_plain  { SELECT relata.adopt('shop.price'); }
step a_prices
{
	SELECT p.*, relata.system_to(p) = 'infinity' AS believed, dense_rank() OVER (ORDER BY relata.row_id(p)) AS row
	FROM shop.price p WHERE relata.all_versions(p) ORDER BY sku, relata.system_from(p);
}
step a_visits
{
	SELECT page, relata.system_to(v) = 'infinity' AS believed, count(*), count(DISTINCT relata.row_id(v)) AS ids
	FROM shop.visit v WHERE relata.all_versions(v) GROUP BY 1, 2 ORDER BY 1, 2;
}
step a_verify { SELECT * FROM relata.verify(); }

session w
step w_begin    { BEGIN; }
step w_update   { UPDATE shop.price SET cents = cents + 1 WHERE sku = 1; }
step w_delete   { DELETE FROM shop.price WHERE sku = 2; }
step w_lock     { SELECT cents FROM shop.price WHERE sku = 3 FOR UPDATE NOWAIT; }
step w_visit    { UPDATE shop.visit SET page = page WHERE ctid = '(0,1)'; }
step w_leave    { DELETE FROM shop.visit WHERE ctid = '(0,2)'; }
step w_commit   { COMMIT; }
step w_rollback { ROLLBACK; }
step w_rewrite  { VACUUM FULL shop.visit; }
step w_alter    { ALTER TABLE shop.price DROP cents; }
step w_forget   { SELECT FROM relata.forget('shop.price', key => jsonb_build_object('sku', 3), reason => 'asked'); }
step w_release  { SET client_min_messages = warning; SELECT relata.release('shop.price'); }

session r
step r_begin  { BEGIN; SELECT count(*) FROM shop.price; }
step r_now    { SELECT * FROM shop.price ORDER BY sku; }
step r_write  { UPDATE shop.price SET cents = cents + 1 WHERE sku = 3; }
step r_past   { SELECT count(*) FROM shop.price p WHERE relata.all_versions(p); }
step r_early  { SELECT count(*) FROM shop.price p WHERE relata.as_of_system(p, (SELECT min(relata.system_from(q)) FROM shop.price q)); }
step r_commit { COMMIT; }

session c
step c_hold   { BEGIN; LOCK relata.commit_log IN SHARE MODE; }
step c_free   { COMMIT; }
step c_state  { SELECT table_name, state FROM relata.tables ORDER BY table_name::text; }
step c_watch  { SELECT table_name, command, phase, pages_total, pages_done, rows_done FROM relata.progress; }
step c_cancel { SELECT pg_cancel_backend(pid) FROM relata.progress; }
step c_await  { }

session d
step d_hold { BEGIN; LOCK relata.commit_log IN EXCLUSIVE MODE; }
step d_free { COMMIT; }

# It waits for a writer to finish, without making others wait too.
permutation w_begin w_update a_price c_watch r_write w_commit c_watch c_state a_prices

# A writer waits for the batch that has its row, and then replaces that version.  A lock does not.
permutation c_hold a_price d_hold c_free w_lock w_update(a_price) d_free a_prices a_verify

# If that batch is cancelled, the writer begins the row.  Until the adoption goes on, the table has
# only a present.
permutation c_hold a_price d_hold c_free w_begin w_update(a_price) c_cancel(w_update) c_await d_free w_commit
	c_state c_watch r_now r_past w_alter w_forget a_plain a_other a_verify a_price c_state a_prices r_early a_verify

# A row that is being written is left to its writer, unless that rolls back.
permutation c_hold a_price d_hold c_free c_cancel(a_price) c_await d_free
	w_begin w_update w_delete a_price c_watch r_write w_commit a_prices a_verify
permutation c_hold a_price d_hold c_free c_cancel(a_price) c_await d_free
	w_begin w_update w_delete a_price w_rollback a_prices a_verify

# A snapshot from before the end may write, but does not get a part of the rows for the past.
permutation c_hold a_price d_hold c_free c_cancel(a_price) c_await d_free r_begin a_schema r_write r_past r_commit c_state

# An adoption can be given up.
permutation c_hold a_price d_hold c_free c_cancel(a_price) c_await d_free w_update w_release c_state r_now a_verify

# Equal rows are told apart by their places.  If those have changed, the rows begin again.
permutation c_hold a_visit d_hold c_free c_cancel(a_visit) c_await d_free w_visit w_leave a_visit a_visits a_verify
permutation c_hold a_visit d_hold c_free c_cancel(a_visit) c_await d_free w_visit w_rewrite a_visit a_visits a_verify

# A writer that takes a schema's tables in the other order does not deadlock with its adoption.
permutation w_begin w_visit a_both w_update w_commit c_state
permutation w_begin w_visit a_schema w_update w_commit c_state a_prices
