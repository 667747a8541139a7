/*-------------------------------------------------------------------------
 * replication.c
 *		What stock publications and subscriptions need from relata.
 *
 * A subscription copies a partitioned table, or one with a row filter, by running
 * a query in the walsender.  The changes that follow are those of the live rows,
 * so that query must see no others, whatever the table's "reads" option says.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "replication/walsender.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/mirror.h"
#include "core/catalog/read_context.h"
#include "core/common/owner_sql.h"
#include "core/segment/relation.h"
#include "core/store/stored_table.h"
#include "feature/replication/replication.h"

/* Have a walsender's COPY read the present. */
void
relata_replication_utility(RelataUtility *utility)
{
	if (am_db_walsender && IsA(utility->plan->utilityStmt, CopyStmt))
		RELATA_READ_AS(RELATA_READ_PRESENT, relata_utility_run(utility));
	else
		relata_utility_run(utility);
}

static void
delete_rows_before(Oid relid, TimestampTz stamp, Snapshot snapshot)
{
	Relation rel = table_open(relid, NoLock);
	AttrNumber system_from = relata_table(relid)->attnums[RELATA_SYSTEM_FROM];
	bool isnull;

	foreach_row(rows, rel, snapshot)
		if (DatumGetTimestampTz(slot_getattr(rows.slot, system_from, &isnull)) < stamp)
			simple_table_tuple_delete(rel, &rows.slot->tts_tid, snapshot);
	table_close(rel, NoLock);
}

PG_FUNCTION_INFO_V1(relata_empty_mirror);
/*
 * SQL function relata_internal.empty_mirror(): in an apply worker, delete a
 * mirror's rows from before a time.  Rows that came after the stamp stay: the
 * first copy of the log brings old events.
 */
Datum
relata_empty_mirror(PG_FUNCTION_ARGS)
{
	const RelataTable *table = relata_table(PG_GETARG_OID(0));
	Snapshot snapshot;

	if (table == NULL || !relata_mirror_is_applying(table))
		PG_RETURN_VOID();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach_oid(leaf, relata_table_leaves(PG_GETARG_OID(0), RowExclusiveLock))
		delete_rows_before(leaf, PG_GETARG_TIMESTAMPTZ(1), snapshot);
	UnregisterSnapshot(snapshot);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_prepare_segments);
/*
 * SQL function relata_internal.prepare_segments(): return a table's segments
 * relation, creating it if need be.  A mirror copies the schema only once, so
 * it cannot wait for the first compaction to create this.
 */
Datum
relata_prepare_segments(PG_FUNCTION_ARGS)
{
	Oid history = relata_stored_table_named(PG_GETARG_OID(0), GetActiveSnapshot())->history;
	Oid segments;

	relata_require_owner(PG_GETARG_OID(0));
	relata_segments_lock(history);
	segments = relata_segments_relation(history, false);
	PG_RETURN_OID(OidIsValid(segments) ? segments : relata_segments_create(history));
}
