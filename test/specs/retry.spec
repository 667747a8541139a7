# A client retries (r_) while its first attempt (f_) is still open.  The retry
# waits, and runs the statement only if the first attempt rolls back.
setup
{
	CREATE TABLE account (cents int) USING relata;
	INSERT INTO account VALUES (0);
}
teardown
{
	SET client_min_messages = warning;
	DROP TABLE account;
	DELETE FROM relata.receipt_log;
}

session first
step f_begin    { BEGIN; }
step f_apply    { SELECT matched FROM relata.apply('pay', 'UPDATE account SET cents = cents + 5'); }
step f_commit   { COMMIT; }
step f_rollback { ROLLBACK; }

session retry
step r_apply   { SELECT matched, position IS NOT NULL AS placed FROM relata.apply('pay', 'UPDATE account SET cents = cents + 5'); }
step r_other   { SELECT matched FROM relata.apply('pay', 'DELETE FROM account'); }
step r_receipt { SELECT matched FROM relata.receipt('pay'); }
step r_verify  { SELECT cents FROM ONLY account; }

permutation f_begin f_apply r_apply f_commit r_verify
permutation f_begin f_apply r_apply f_rollback r_verify
permutation f_begin f_apply r_other f_commit r_verify
permutation f_begin f_apply r_receipt f_commit
permutation f_begin f_apply r_receipt f_rollback
