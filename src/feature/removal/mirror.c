/*-------------------------------------------------------------------------
 * mirror.c
 *		Finish, on a mirror, an erasure that has come from its publisher.
 *
 * The versions go by themselves, as replicated deletes.  The results of the mirror's
 * own jobs and its planner statistics are copies that the publisher knows nothing of.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/catalog/mirror.h"
#include "core/store/horizon.h"
#include "core/store/owed_vacuum.h"
#include "feature/removal/holders.h"

PG_FUNCTION_INFO_V1(relata_erase_local_copies);
/*
 * SQL function relata_internal.erase_local_copies(): called by a subscription.
 * The event is logged at commit, so the deletes have all been applied.
 */
Datum
relata_erase_local_copies(PG_FUNCTION_ARGS)
{
	uint64 table_id = (uint64) PG_GETARG_INT64(0);
	const char *kind = PG_NARGS() > 1 ? text_to_cstring(PG_GETARG_TEXT_PP(1)) : "";
	const RelataStoredTable *table;

	if (!relata_database_is_mirror())
		PG_RETURN_VOID();
	table = relata_stored_table(table_id, GetActiveSnapshot());
	if (table != NULL)
	{
		RelataLoss *loss = relata_loss_begin(RELATA_LOSS_MIRRORED);
		RelataTableLoss *lost = relata_loss_add_table(loss, table);

		if (strcmp(kind, "retention") == 0)
			lost->latest = relata_horizon(table_id, NULL).system_from;
		relata_holders_clear(loss);
		if (strncmp(kind, "forget", strlen("forget")) == 0)
			relata_vacuum_owe(NULL, loss->to_vacuum);
	}
	PG_RETURN_VOID();
}
