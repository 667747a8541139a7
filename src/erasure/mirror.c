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
#include "utils/snapmgr.h"

#include "catalog/mirror.h"
#include "erasure/holders.h"
#include "store/stored_table.h"

/* The event is logged at commit, so the deletes have all been applied. */
PG_FUNCTION_INFO_V1(relata_erase_local_copies);
Datum
relata_erase_local_copies(PG_FUNCTION_ARGS)
{
	uint64 table_id = (uint64) PG_GETARG_INT64(0);
	const RelataStoredTable *table;

	if (!relata_database_is_mirror())
		PG_RETURN_VOID();
	table = relata_stored_table(table_id, GetActiveSnapshot());
	if (table != NULL)
	{
		RelataLoss *loss = relata_loss_begin(RELATA_LOSS_MIRRORED);

		relata_loss_add_table(loss, table);
		relata_holders_clear(loss);
	}
	PG_RETURN_VOID();
}
