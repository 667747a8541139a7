# TRUNCATE acts as DELETE.  A snapshot from before it (o_) still finds the past,
# and no row leaves without history, even one that TRUNCATE's snapshot lacks.

setup
{
	CREATE TABLE stock (units int) USING relata;
	INSERT INTO stock (units) VALUES (1);
}
setup { UPDATE stock SET units = 2; }
teardown { DROP TABLE stock; }

session older
step o_fix { DO $$ BEGIN PERFORM set_config('test.time', relata.wait_stable()::text, false); END $$; }
# Takes a snapshot, but no lock on the table.
step o_begin    { BEGIN; SELECT 1 AS snapshot; }
step o_past     { SELECT units FROM stock s WHERE relata.as_of_system(s, current_setting('test.time')::timestamptz); }
step o_versions { SELECT units, relata.is_live(s) AS live FROM stock s ORDER BY system_from; }
step o_truncate { TRUNCATE stock; }
step o_commit   { COMMIT; }

session newer
step n_begin    { BEGIN; }
step n_truncate { TRUNCATE stock; }
step n_insert   { INSERT INTO stock (units) VALUES (3); }
step n_update   { UPDATE stock SET units = 4; }
step n_commit   { COMMIT; }
step n_rollback { ROLLBACK; }
step n_verify
{
	SELECT units, relata.is_live(s) AS live, system_to = 'infinity' AS believed FROM stock s ORDER BY units, system_from;
}

permutation o_fix o_begin n_truncate o_past o_versions o_commit o_past n_verify
permutation o_fix o_begin n_begin n_truncate o_past n_commit o_commit n_verify
permutation o_fix o_begin n_begin n_truncate o_past n_rollback o_commit n_verify
permutation o_begin n_insert o_truncate o_commit n_verify

# A row that another transaction has replaced cannot be hidden from an older snapshot.
permutation o_begin n_update o_truncate o_commit n_verify
