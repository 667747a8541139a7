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
#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/walsender.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/catalog/mirror.h"
#include "core/catalog/read_context.h"
#include "core/common/owner_sql.h"
#include "core/segment/relation.h"
#include "core/store/stored_table.h"
#include "core/table/companion.h"
#include "core/table/published.h"
#include "core/table/subscribed.h"
#include "feature/replication/column_lists.h"
#include "feature/replication/replication.h"

/* A dump may have such a publication, and must restore. */
static void
check_new_publication(const CreatePublicationStmt *stmt)
{
	if (stmt->for_all_tables && relata_extension() != NULL && relata_label_relations() != NIL)
		ereport(relata_session_has_dump_settings() ? WARNING : ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a publication of all tables is not supported beside relata tables"),
				 errdetail(RELATA_ALL_TABLES_DETAIL),
				 errhint(RELATA_ALL_TABLES_HINT)));
}

static void
copy_present(RelataUtility *utility)
{
	RELATA_READ_AS(RELATA_READ_PRESENT, relata_utility_run(utility));
}

/*
 * Check new publications and subscriptions, keep column lists in step with their tables, and have a
 * walsender's COPY read the present.
 */
void
relata_replication_utility(RelataUtility *utility)
{
	Node *stmt = utility->plan->utilityStmt;
	bool may_write = !XactReadOnly && !IsInParallelMode();
	List *lists = NIL;

	if (IsA(stmt, CreatePublicationStmt))
		check_new_publication((const CreatePublicationStmt *) stmt);
	else if (IsA(stmt, CreateSubscriptionStmt) && may_write)
		relata_subscription_check_new((const CreateSubscriptionStmt *) stmt);
	else if (IsA(stmt, AlterTableStmt) && may_write && relata_extension() != NULL)
		lists = relata_column_lists_loosen((AlterTableStmt *) stmt);

	if (am_db_walsender && IsA(stmt, CopyStmt))
		copy_present(utility);
	else if (IsA(stmt, AlterSubscriptionStmt))
	{
		relata_utility_run(utility);
		relata_subscription_check_altered((const AlterSubscriptionStmt *) stmt);
	}
	else
		relata_utility_run(utility);
	relata_column_lists_renew(lists);
}

/* Has every subscription made its first copy of a relation, and caught up with it? */
static bool
is_copied(Oid relid)
{
	bool copied = true;

	foreach_catalog_tuple(scan, SubscriptionRelRelationId, InvalidOid, NULL,
						  KEYS(KEY_OID(Anum_pg_subscription_rel_srrelid, relid)))
		copied &= ((Form_pg_subscription_rel) scan->form)->srsubstate == SUBREL_STATE_READY;
	return copied;
}

static bool
began_before(TupleTableSlot *slot, const AttrNumber *attnums, TimestampTz stamp)
{
	bool isnull;

	return DatumGetTimestampTz(slot_getattr(slot, attnums[RELATA_SYSTEM_FROM], &isnull)) < stamp;
}

/* The rows of a detached partition have already left the companion, by deletes that were sent. */
static void
delete_rows_before(Oid relid, TimestampTz stamp, Snapshot snapshot)
{
	Relation rel = table_open(relid, NoLock);
	RelataTable table = *relata_table(relid);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	bool in_step = companion != NULL && is_copied(relid) && is_copied(table.companion);

	foreach_row(rows, rel, snapshot)
	{
		bool goes = in_step;

		if (companion == NULL)
			goes = began_before(rows.slot, table.attnums, stamp);
		else if (relata_companion_find(companion, rows.slot, snapshot))
		{
			goes = began_before(companion->slot, companion->stored.attnums, stamp);
			if (goes)
				simple_table_tuple_delete(companion->rel, &companion->slot->tts_tid, snapshot);
		}
		if (goes)
			simple_table_tuple_delete(rel, &rows.slot->tts_tid, snapshot);
	}
	relata_companion_close(companion);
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
	LockRelationOid(PG_GETARG_OID(0), RowExclusiveLock);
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
