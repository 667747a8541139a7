/*-------------------------------------------------------------------------
 * statistics.c
 *		Replace the planner's statistics, which hold samples of values.
 *
 * ANALYZE alone would not do: it leaves what it has no new figures for, such as
 * all of a table that is now empty.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_statistic_ext_data.h"
#include "commands/defrem.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "catalog/owner_sql.h"
#include "catalog/tables.h"
#include "erasure/statistics.h"

/* Returns whether it had ever been measured. */
static bool
remove_statistics(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	bool measured = rel->rd_rel->reltuples > 0;
	ListCell *cell;

	RemoveStatistics(relid, 0);
	foreach(cell, RelationGetIndexList(rel))
		RemoveStatistics(lfirst_oid(cell), 0);
	foreach(cell, RelationGetStatExtList(rel))
	{
		RemoveStatisticsDataById(lfirst_oid(cell), false);
		RemoveStatisticsDataById(lfirst_oid(cell), true);
	}
	CacheInvalidateRelcache(rel);
	table_close(rel, NoLock);
	return measured;
}

/* The lock keeps out any other ANALYZE, which would still see the erased rows. */
static void
renew(Oid relid)
{
	bool measured = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, ShareUpdateExclusiveLock, NULL))
		measured |= remove_statistics(lfirst_oid(cell));
	CommandCounterIncrement();
	if (measured)
		relata_owner_ddl(relid, "ANALYZE %s", relata_qualified_name(relid));
}

/* Gather the statistics of a loss's tables anew.  This is a holder: see holders.c. */
bool
relata_statistics_clear(RelataLoss *loss)
{
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		const RelataStoredTable *table = ((const RelataTableLoss *) lfirst(cell))->table;

		if (OidIsValid(table->relid))
			renew(table->relid);
		renew(table->history);
	}
	relata_loss_needs_vacuum(loss, StatisticRelationId);
	relata_loss_needs_vacuum(loss, StatisticExtDataRelationId);
	return false;
}
