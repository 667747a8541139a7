# A cascade (f_) misses no child that another transaction (o_) commits before it, in a relata
# table or a plain one.  It neither waits for an unrelated table nor keeps a lock on one.

setup
{
	CREATE TABLE person (id int PRIMARY KEY) USING relata;
	CREATE TABLE loan (person int REFERENCES person) USING relata;
	CREATE TABLE token (person int REFERENCES person);
	CREATE TABLE busy (n int) USING relata;
	CREATE TABLE idle (n int) USING relata;
	INSERT INTO person VALUES (1), (2);
}
teardown { DROP TABLE person, loan, token, busy, idle; }

session forgetter
step f_begin  { BEGIN; SELECT 1 AS snapshot; }
step f_forget
{
	SELECT regexp_replace(line, ' row_ids.*', '') AS line
	FROM string_to_table(relata.forget('person', jsonb_build_object('id', 1), 'asked', cascade => true), E'\n') line
	WHERE line ~ '^(cascade|unsearched)';
}
step f_locks  { SELECT count(*) AS locks FROM pg_locks WHERE pid = pg_backend_pid() AND mode <> 'SIReadLock' AND relation::regclass::text ~ 'busy|idle'; }
step f_commit { COMMIT; }

session other
step o_begin  { BEGIN; }
step o_loan   { INSERT INTO loan VALUES (1), (2); }
step o_return { DELETE FROM loan; }
step o_token  { INSERT INTO token VALUES (1), (2); }
step o_lock   { LOCK busy; }
step o_commit { COMMIT; }
step o_rows   { SELECT person FROM loan UNION TABLE token; }

permutation f_begin o_loan o_begin o_return f_forget o_commit f_commit o_rows
permutation f_begin o_begin o_token f_forget o_commit f_commit o_rows
permutation f_begin f_forget o_token f_commit o_rows
permutation f_begin o_begin o_lock f_forget f_locks f_commit o_commit
