/*-------------------------------------------------------------------------
 * task.c
 *		The background task that compacts history.
 *
 * A table is due when enough of its versions, by count or by size, have been closed for long
 * enough.  Each turn is a transaction of its own, and moves a bounded number of them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/segment/compact.h"
#include "core/segment/large.h"
#include "core/store/stored_table.h"
#include "core/worker/task.h"
#include "feature/compaction/reclaim.h"
#include "feature/compaction/task.h"

#define TURN_VERSIONS 1000000

static int compact_after_ms = 5 * 60 * 1000;
static int compact_threshold = 10000;
static int compact_size_kb = 64 * 1024;
static int naptime_ms = 60 * 1000;

static long run(void);

static const RelataTask task = {.name = "compaction",
								.run = run,
								.delay_ms = &naptime_ms,
								.after_commits = true};

/* The FROM and WHERE for the versions that were closed by then.  A BRIN index skips the others. */
static const char *
closed_versions(Oid history, TimestampTz closed_by)
{
	return psprintf("FROM ONLY %s WHERE %s <= 'epoch'::timestamptz + " INT64_FORMAT
					" * interval '1 ms'",
					relata_qualified_name(history), relata_column_name(history, RELATA_SYSTEM_TO),
					(closed_by - SetEpochTimestamp()) / 1000 + 1);
}

/* The bytes of a version, with those of its large values that have not been counted. */
static int64
stored_size(TupleTableSlot *slot, LargeNotes *counted)
{
	int64 size = ExecFetchSlotHeapTuple(slot, false, NULL)->t_len;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		LargeNote *note;

		if (slot->tts_isnull[i] || TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen != -1)
			continue;
		note = relata_large_note(counted, relata_large_name(0, slot->tts_values[i], false));
		if (note != NULL && !note->is_set)
			size += (int64) toast_datum_size(slot->tts_values[i]);
		if (note != NULL)
			note->is_set = true;
	}
	return size;
}

/* The size of the files, which no versions in them can exceed. */
static int64
file_size(Relation history)
{
	int64 pages = RelationGetNumberOfBlocks(history);

	if (OidIsValid(history->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(history->rd_rel->reltoastrelid, AccessShareLock);

		pages += RelationGetNumberOfBlocks(toast);
		table_close(toast, AccessShareLock);
	}
	return pages * BLCKSZ;
}

/* Do the versions at these places, given as the text of an array, take so many bytes? */
static bool
have_size(Relation history, char *places, int64 wanted)
{
	ArrayIterator tids = array_create_iterator(
		DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, places, TIDOID, -1)), 0, NULL);
	TupleTableSlot *slot = table_slot_create(history, NULL);
	LargeNotes counted = {.context = CurrentMemoryContext};
	Datum tid;
	bool isnull;

	while (wanted > 0 && array_iterate(tids, &tid, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (table_tuple_fetch_row_version(history, (ItemPointer) DatumGetPointer(tid),
										  GetActiveSnapshot(), slot))
			wanted -= stored_size(slot, &counted);
	}
	ExecDropSingleTupleTableSlot(slot);
	return wanted <= 0;
}

/* Are there enough versions that were closed by then, or do they take enough room? */
static bool
has_enough(Oid history, TimestampTz closed_by)
{
	Relation rel = table_open(history, AccessShareLock);
	const char *versions = closed_versions(history, closed_by);
	int64 size = (int64) compact_size_kb * 1024;
	int64 most = (int64) RelationGetNumberOfBlocks(rel) * (int64) MaxHeapTuplesPerPage;
	bool enough = most >= compact_threshold &&
				  relata_owner_query(history, "SELECT 1 %s OFFSET %d LIMIT 1", versions,
									 compact_threshold - 1) != NULL;

	if (!enough && file_size(rel) >= size)
	{
		char *places = relata_owner_query(history, "SELECT ARRAY(SELECT ctid %s LIMIT %d)",
										  versions, TURN_VERSIONS);

		enough = have_size(rel, places, size);
	}
	table_close(rel, NoLock);
	return enough;
}

/* Returns when the table wants its next turn. */
static long
take_turn(Oid history)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz closed_by = now - (int64) compact_after_ms * 1000;
	RelataCompaction result;

	if (!has_enough(history, now) || relata_compaction_obstacle(history) != NULL)
	{
		relata_reclaim(history);
		return RELATA_TASK_IDLE;
	}
	if (!has_enough(history, closed_by))
		return Max(compact_after_ms / 2, naptime_ms);
	if (!ConditionalLockRelationOid(history, ShareUpdateExclusiveLock))
		return naptime_ms;
	result = relata_compact_history(history, closed_by, TURN_VERSIONS);
	if (result.moved == TURN_VERSIONS)
		return 0;
	return result.moved > 0 ? naptime_ms : RELATA_TASK_IDLE;
}

typedef struct Turn
{
	uint64 table_id;
	long wanted; /* the time until the next */
} Turn;

/* A table that is locked has its turn later.  Its owner must not hold up the others. */
static void
try_turn(void *argument)
{
	Turn *turn = argument;
	Oid relid = relata_stored_table_locate(turn->table_id);
	const RelataStoredTable *table;

	if (OidIsValid(relid) && !ConditionalLockRelationOid(relid, AccessShareLock))
		return;
	table = relata_stored_table(turn->table_id, GetActiveSnapshot());
	turn->wanted = table != NULL ? take_turn(table->history) : RELATA_TASK_IDLE;
}

static long
run(void)
{
	long next = RELATA_TASK_IDLE;
	ErrorData *failure = NULL;
	List *ids;

	relata_task_begin();
	ids = relata_stored_table_ids();
	relata_task_commit();
	foreach_ptr(uint64, table_id, ids)
	{
		Turn turn = {*table_id, naptime_ms};

		relata_task_try(try_turn, &turn, &failure);
		if (turn.wanted != RELATA_TASK_IDLE && (next == RELATA_TASK_IDLE || turn.wanted < next))
			next = turn.wanted;
	}
	if (failure != NULL)
		ReThrowError(failure);
	return next;
}

/* Ask for a run of the task, to reclaim the space that a compaction by hand has freed. */
void
relata_compaction_request(void)
{
	relata_task_request(&task);
}

/* Define the settings of compaction, and register its task.  Called at library load. */
void
relata_compaction_init(void)
{
	DefineCustomIntVariable("relata.compact_after",
							"Sets how long a version is closed before it is compacted unasked.",
							NULL, &compact_after_ms, compact_after_ms, 0, INT_MAX, PGC_SUSET,
							GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("relata.compact_threshold",
							"Sets how many versions of a table must be due before it is compacted "
							"unasked.",
							NULL, &compact_threshold, compact_threshold, 1, INT_MAX, PGC_SUSET, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable("relata.compact_size",
							"Sets how much room fewer versions must take, to be compacted unasked.",
							NULL, &compact_size_kb, compact_size_kb, 1, INT_MAX, PGC_SUSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
	relata_task_register(&task);
}
