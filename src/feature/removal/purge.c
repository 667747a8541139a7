/*-------------------------------------------------------------------------
 * purge.c
 *		relata.purge(): empty a table, past and all.
 *
 * The versions are deleted like any rows, so a purge is atomic, old snapshots and
 * replicas follow it, and VACUUM frees the space.  The ledger keeps their hashes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/find.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/clock/event_log.h"
#include "core/common/sql_text.h"
#include "core/ddl/adopt.h"
#include "core/ddl/guard.h"
#include "core/segment/relation.h"
#include "core/store/holds.h"
#include "core/store/horizon.h"
#include "core/store/version_scan.h"
#include "feature/foreign_key/foreign_key.h"
#include "feature/ledger/removal.h"
#include "feature/removal/holders.h"
#include "feature/removal/purge.h"
#include "storage/lmgr.h"

/* Give up all versions of a table that is locked.  Returns their number. */
static int64
give_up_versions(Oid relid, bool remove)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const RelataStoredTable *table = relata_stored_table_named(relid, snapshot);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata purge",
												  ALLOCSET_DEFAULT_SIZES);
	RelataLoss *loss = relata_loss_begin(RELATA_LOSS_TABLE);
	MemoryContext caller;
	RelataVersionScan *scan;
	RelataRemoval *removal;
	const RelataVersion *version;
	int64 count = 0;

	/* A DROP does not reach a mirror, and deletes do. */
	bool published = GetRelationPublications(table->history) != NIL;

	relata_require_not_held(table->id, NULL,
							((RelataRevision *) llast(table->revisions))->table_name);
	scan = relata_version_scan_begin(table, snapshot);
	removal = relata_removal_begin(table);
	relata_version_scan_all(scan);
	caller = MemoryContextSwitchTo(scratch);
	for (; (version = relata_version_scan_next(scan)) != NULL; count++)
	{
		relata_removal_add(removal, scan, version);
		if (remove || published)
			relata_version_scan_remove(scan);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	relata_removal_end(removal);
	relata_version_scan_end(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	CommandCounterIncrement();

	if (!remove)
		relata_segments_tie(table->history);
	relata_horizon_clear(table->id);
	relata_loss_add_table(loss, table);
	relata_holders_clear(loss);
	return count;
}

/* A DROP is about to take the versions, and will log that itself. */
void
relata_purge_before_drop(Oid relid)
{
	give_up_versions(relid, false);
}

/*
 * Does the table have any live row?  It is scanned directly: a query would run
 * code of its owner, whom the caller has not named.
 */
static bool
has_rows(Oid relid)
{
	foreach_oid(leaf, relata_table_leaves(relid, ShareLock))
		if (relata_has_rows(leaf, GetLatestSnapshot()))
			return true;
	return false;
}

/*
 * Refuse to purge tables that another table with rows refers to.  As with
 * TRUNCATE, no foreign key is checked row by row.
 */
static void
require_no_referrers(List *relids)
{
	List *referrers = heap_truncate_find_FKs(relids);

	foreach_oid(relid, relids)
		referrers = list_concat_unique_oid(referrers,
										   list_difference_oid(relata_foreign_key_children(
																   relid),
															   relids));
	foreach_oid(referrer, referrers)
	{
		LockRelationOid(referrer, ShareLock);
		if (has_rows(referrer))
			ereport(ERROR,
					(errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
					 errmsg("cannot purge a table that \"%s\" refers to, while that has rows",
							get_rel_name(referrer)),
					 errhint("Empty that table first, or purge both at once: "
							 "relata.purge(ARRAY['a', 'b']::regclass[]).")));
	}
}

static int64
purge(List *relids)
{
	List *families = NIL;
	int64 count = 0;

	foreach_oid(relid, relids)
	{
		Relation rel;

		relata_lock_as_owner(relid);
		relata_stored_table_named(relid, GetActiveSnapshot());
		relata_read_context_require_present(relid);
		rel = table_open(relid, NoLock);
		CheckTableNotInUse(rel, "purge");
		table_close(rel, NoLock);
		families = list_concat(families, find_all_inheritors(relid, NoLock, NULL));
	}
	require_no_referrers(families);
	CommandCounterIncrement();

	foreach_oid(relid, relids)
	{
		RelataTable table = *relata_relation(relid);
		ObjectAddress history = {RelationRelationId, table.history, 0};
		int64 removed = give_up_versions(table.relid, !table.retired);

		relata_event(table.id, table.relid, "purge",
					 psprintf("versions: %lld", (long long) removed));
		if (table.retired)
			performDeletion(&history, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		count += removed;
	}
	return count;
}

PG_FUNCTION_INFO_V1(relata_purge);
/* SQL function relata.purge(): empty a live or retired table, past and all. */
Datum
relata_purge(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(purge(list_make1_oid(relata_table_argument(fcinfo))));
}

PG_FUNCTION_INFO_V1(relata_purge_all);
/* SQL function relata.purge(): empty a live or retired table, past and all. */
Datum
relata_purge_all(PG_FUNCTION_ARGS)
{
	ArrayIterator tables = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	List *relids = NIL;
	Datum relid;
	bool isnull;

	while (array_iterate(tables, &relid, &isnull))
		relids = list_append_unique_oid(relids, isnull ? InvalidOid : DatumGetObjectId(relid));
	list_sort(relids, list_oid_cmp);
	PG_RETURN_INT64(purge(relids));
}
