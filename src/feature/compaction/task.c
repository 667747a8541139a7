/*-------------------------------------------------------------------------
 * task.c
 *		The background task that compacts history.
 *
 * A table is due when enough of its versions have been closed for long enough.  Each turn
 * is a transaction of its own, and moves a bounded number of them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/segment/compact.h"
#include "core/store/stored_table.h"
#include "core/worker/task.h"
#include "feature/compaction/reclaim.h"
#include "feature/compaction/task.h"

#define TURN_VERSIONS 1000000

static int compact_after_ms = 5 * 60 * 1000;
static int compact_threshold = 10000;
static int naptime_ms = 60 * 1000;

static long run(void);

static const RelataTask task = {.name = "compaction",
								.run = run,
								.delay_ms = &naptime_ms,
								.after_commits = true};

/* Are there enough versions that were closed by then?  History's BRIN index skips the others. */
static bool
has_enough(Oid history, TimestampTz closed_by)
{
	return relata_owner_query(history,
							  "SELECT 1 FROM ONLY %s WHERE %s <= 'epoch'::timestamptz "
							  "+ " INT64_FORMAT " * interval '1 ms' OFFSET %d LIMIT 1",
							  relata_qualified_name(history),
							  relata_column_name(history, RELATA_SYSTEM_TO),
							  (closed_by - SetEpochTimestamp()) / 1000 + 1,
							  compact_threshold - 1) != NULL;
}

static bool
is_candidate(Oid history)
{
	Relation rel = table_open(history, AccessShareLock);
	bool large = (int64) RelationGetNumberOfBlocks(rel) * (int64) MaxHeapTuplesPerPage >=
				 compact_threshold;

	table_close(rel, NoLock);
	return large && relata_compaction_obstacle(history) == NULL;
}

/* Returns when the table wants its next turn. */
static long
take_turn(Oid history)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz closed_by = now - (int64) compact_after_ms * 1000;
	RelataCompaction result;

	if (!is_candidate(history) || !has_enough(history, now))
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
	relata_task_register(&task);
}
