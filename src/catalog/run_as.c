/*-------------------------------------------------------------------------
 * run_as.c
 *		Run code as another role.
 *
 * No other file changes the current user.  Two roles must be kept apart: the
 * code must not reach the caller's rights, nor leave anything in the session
 * for the caller to trip over, and the caller must not choose what its names mean.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/run_as.h"

/*
 * Become "role" until relata_run_as_end().  An error needs no cleanup, since the
 * abort of the transaction or subtransaction puts the user and the settings back.
 */
RelataSavedRole
relata_run_as(Oid role, RelataRunKind kind)
{
	RelataSavedRole saved = {0};
	int context = SECURITY_LOCAL_USERID_CHANGE;

	Assert(OidIsValid(role));
	if (kind != RELATA_RUN_FOREIGN_KEY)
		context |= SECURITY_RESTRICTED_OPERATION;
	if (kind == RELATA_RUN_FOREIGN_KEY || kind == RELATA_RUN_ON_ALL_ROWS)
		context |= SECURITY_NOFORCE_RLS;
	GetUserIdAndSecContext(&saved.user, &saved.context);
	SetUserIdAndSecContext(role, (saved.context & ~SECURITY_NOFORCE_RLS) | context);
	if (kind != RELATA_RUN_FOREIGN_KEY)
		saved.guc_level = NewGUCNestLevel();
	if (kind == RELATA_RUN_MAINTENANCE || kind == RELATA_RUN_ON_ALL_ROWS)
		set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return saved;
}

/* Be the earlier user again, and undo whatever the code has SET. */
void
relata_run_as_end(RelataSavedRole saved)
{
	if (saved.guc_level != 0)
		AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.context);
}
