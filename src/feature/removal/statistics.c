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
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/common/own_sql.h"
#include "core/common/owner_sql.h"
#include "feature/removal/statistics.h"

/*
 * Delete the statistics of a relation, its indexes and its statistics objects.
 * Returns whether it had rows when it was last measured.
 */
static bool
remove_statistics(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	bool measured = rel->rd_rel->reltuples > 0;

	RemoveStatistics(relid, 0);
	foreach_oid(index_oid, RelationGetIndexList(rel))
		RemoveStatistics(index_oid, 0);
	foreach_oid(statistics, RelationGetStatExtList(rel))
	{
		RemoveStatisticsDataById(statistics, false);
		RemoveStatisticsDataById(statistics, true);
	}
	CacheInvalidateRelcache(rel);
	table_close(rel, NoLock);
	return measured;
}

/* The lock keeps out any other ANALYZE, which would still see the erased rows. */
static void
renew(const RelataLoss *loss, Oid relid)
{
	bool measured = false;

	foreach_oid(member, find_all_inheritors(relid, ShareUpdateExclusiveLock, NULL))
		measured |= remove_statistics(member);
	CommandCounterIncrement();
	if (measured && loss->kind != RELATA_LOSS_TABLE)
		relata_owner_ddl(relid, "ANALYZE %s", relata_qualified_name(relid));
}

/*
 * Were a table's statistics gathered while expired versions were live?  If the table is busy,
 * that waits for the next pass, since retention must not deadlock with CREATE INDEX CONCURRENTLY.
 */
static bool
has_expired_samples(Oid relid, TimestampTz latest)
{
	bool is_stale = false;
	bool is_free = true;

	SPI_connect();
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		is_stale |=
			relata_bookkeep("SELECT FROM pg_statistic WHERE starelid = $1 AND"
							" greatest(pg_stat_get_last_analyze_time($1),"
							"  pg_stat_get_last_autoanalyze_time($1), '-infinity') <= $2 LIMIT 1",
							ARG_OID(member), ARG_TIME(latest)) > 0;
	SPI_finish();
	if (!is_stale)
		return false;
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		is_free = is_free && ConditionalLockRelationOid(member, ShareUpdateExclusiveLock);
	return is_free;
}

/* Gather the statistics of a loss's tables anew.  This is a holder: see holders.c. */
bool
relata_statistics_clear(RelataLoss *loss)
{
	relata_loss_needs_vacuum(loss, StatisticRelationId);
	relata_loss_needs_vacuum(loss, StatisticExtDataRelationId);

	/* No rollback would undo the counts that ANALYZE stores. */
	if (loss->dry_run)
		return false;
	foreach_ptr(const RelataTableLoss, lost, loss->tables)
	{
		Oid relid = lost->table->relid;

		if (relata_loss_spares(loss, lost))
			continue;
		if (OidIsValid(relid) &&
			(lost->latest == DT_NOEND || has_expired_samples(relid, lost->latest)))
			renew(loss, relid);
		renew(loss, lost->table->history);
	}
	foreach_ptr(const RelataPlainLoss, table, loss->plain_tables)
		renew(loss, table->relid);
	return false;
}
