/*-------------------------------------------------------------------------
 * retention.c
 *		Remove the versions that are past a table's retention.
 *
 * It blocks neither readers nor writers: nobody changes a closed version, and the
 * lock on history keeps out only compaction and the other removers.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/clock/stable_time.h"
#include "core/store/holds.h"
#include "core/store/horizon.h"
#include "core/store/kin.h"
#include "core/store/removed_rows.h"
#include "core/store/version_scan.h"
#include "core/value/text_settings.h"
#include "core/worker/task.h"
#include "feature/exhibit/owner.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/thin.h"
#include "feature/removal/holders.h"
#include "feature/removal/retention.h"

/* A table is gone through this many times in a period of retention, within these bounds. */
#define PASSES_PER_PERIOD 100
#define SHORTEST_PAUSE USECS_PER_MINUTE
#define LONGEST_PAUSE USECS_PER_DAY
#define PAUSE_WHILE_BUSY (10 * USECS_PER_SEC)

/* To thin the ledger, a pass reads the traces of so many periods, or else of the last hour. */
#define PERIODS_OF_TRACES 10

typedef struct Expiry
{
	TimestampTz cutoff;
	bool of_deleted;
	RelataIdSet held;
	List *pins;

	/* The latest ends among what was removed. */
	TimestampTz system_to;
	TimestampTz valid_to;
} Expiry;

typedef struct Pass
{
	Oid relid;
	TimestampTz due;
} Pass;

static long run_retention(void);

static const RelataTask task = {.name = "retention", .run = run_retention};

/* The time before which versions may go; -infinity if retention is unlimited. */
static TimestampTz
cutoff_of(Oid relid)
{
	const char *retention = relata_label_value(relid, "retention");
	Datum interval;

	if (retention == NULL)
		return DT_NOBEGIN;
	interval = DirectFunctionCall3(interval_in, CStringGetDatum(retention),
								   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_mi_interval,
												   TimestampTzGetDatum(GetCurrentTimestamp()),
												   interval));
}

static bool
has_expired(const Expiry *expiry, const RelataVersion *version)
{
	if (version->system_to > expiry->cutoff &&
		!(expiry->of_deleted && version->system_to == DT_NOEND &&
		  (version->tag.flags & RELATA_TAG_ENDED) && version->system_from <= expiry->cutoff &&
		  version->valid_to <= expiry->cutoff))
		return false;
	foreach_ptr(RelataPin, pin, expiry->pins)
		if (version->system_from <= pin->to &&
			version->system_to > pin->from)
			return false;
	return !relata_id_set_overlaps(&expiry->held, version->row_id, version->row_id);
}

static int64
remove_expired(const RelataStoredTable *table, Expiry *expiry, Snapshot snapshot)
{
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata retention",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = CurrentMemoryContext;
	RelataKinJudge *judge = relata_kin_judge_begin(table, snapshot);
	RelataRemoval *removal = NULL;
	const RelataVersion *version;
	int64 count = 0;

	relata_version_scan_all(scan);
	for (MemoryContextSwitchTo(scratch); (version = relata_version_scan_next(scan)) != NULL;
		 MemoryContextReset(scratch))
	{
		if (!has_expired(expiry, version))
			continue;
		if (count++ == 0)
		{
			MemoryContextSwitchTo(caller);
			removal = relata_removal_begin(table);
			MemoryContextSwitchTo(scratch);
		}
		if (version->system_to == DT_NOEND)
			expiry->valid_to = Max(expiry->valid_to, version->valid_to);
		expiry->system_to = Max(expiry->system_to, version->system_to == DT_NOEND ?
													   version->system_from :
													   version->system_to);
		relata_kin_preserve(judge, version);
		relata_removal_add(removal, scan, version);
		relata_version_scan_remove(scan);
	}
	MemoryContextSwitchTo(caller);
	if (removal != NULL)
		relata_removal_end(removal);
	relata_kin_judge_end(judge);
	relata_version_scan_end(scan);
	MemoryContextDelete(scratch);
	return count;
}

static void
clear_copies(const RelataStoredTable *table, int64 versions, TimestampTz latest)
{
	RelataLoss *loss = relata_loss_begin(RELATA_LOSS_EXPIRED);
	RelataTableLoss *lost = relata_loss_add_table(loss, table);

	lost->versions = versions;
	lost->latest = latest;
	PushActiveSnapshot(GetLatestSnapshot());
	relata_holders_clear(loss);
	PopActiveSnapshot();
}

/* Traces stay for ever, and a pass must not get dearer with the years. */
static TimestampTz
traces_read_after(TimestampTz cutoff)
{
	TimestampTz now = GetCurrentTimestamp();

	return now - Max(Min(now - cutoff, now / PERIODS_OF_TRACES) * PERIODS_OF_TRACES,
					 USECS_PER_HOUR);
}

/*
 * Remove a table's versions that are past its retention, sparing those that are
 * held or pinned, and advance its horizon.  Returns how many went.  The caller
 * holds AccessShareLock on the table.
 */
static int64
expire(Oid relid)
{
	RelataTable table = *relata_table_required(relid);
	int level = relata_text_settings_pin();
	Expiry expiry = {.cutoff = cutoff_of(relid), .system_to = DT_NOBEGIN, .valid_to = DT_NOBEGIN};
	const RelataStoredTable *stored = NULL;
	int64 count = 0;

	Assert(CheckRelationOidLockedByMe(relid, AccessShareLock, true));
	if (expiry.cutoff != DT_NOBEGIN)
	{
		Snapshot snapshot;

		LockRelationOid(table.history, ShareUpdateExclusiveLock);
		expiry.of_deleted = relata_label_flag(relata_label_of(relid),
											  "expire_deleted");
		expiry.held = relata_held_rows(table.id);
		snapshot = RegisterSnapshot(GetLatestSnapshot());
		stored = relata_stored_table(table.id, snapshot);
		expiry.pins = relata_pins_against_retention(stored);
		expiry.cutoff = Min(expiry.cutoff, relata_stable_time_in(snapshot));
		count = remove_expired(stored, &expiry, snapshot);
		UnregisterSnapshot(snapshot);
		relata_horizon_advance(table.id, expiry.system_to, expiry.valid_to, expiry.pins);
	}
	if (count > 0)
	{
		relata_event(table.id, relid, "retention", timestamptz_to_str(expiry.system_to));
		clear_copies(stored, count, expiry.system_to);
		relata_ledger_thin(table.id, traces_read_after(expiry.cutoff));
	}
	AtEOXact_GUC(true, level);
	return count;
}

PG_FUNCTION_INFO_V1(relata_expire);
/* SQL function relata.expire(): remove now the versions that are past the table's retention. */
Datum
relata_expire(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("relata.expire()");
	relata_qualified_name(PG_GETARG_OID(0));
	relata_require_owner(PG_GETARG_OID(0));
	LockRelationOid(PG_GETARG_OID(0), AccessShareLock);
	PG_RETURN_INT64(expire(PG_GETARG_OID(0)));
}

/* When a table should next be gone through; infinity for never. */
static TimestampTz
next_pass(Oid relid)
{
	const RelataTable *table = relata_table(relid);
	TimestampTz cutoff = table != NULL && OidIsValid(table->history) ? cutoff_of(relid) :
																	   DT_NOBEGIN;
	int64 pause;

	if (cutoff == DT_NOBEGIN)
		return DT_NOEND;
	pause = Min(Max((GetCurrentTimestamp() - cutoff) / PASSES_PER_PERIOD, SHORTEST_PAUSE),
				LONGEST_PAUSE);
	return Max(relata_horizon(table->id, NULL).checked_at, 0) + pause;
}

/*
 * Lock a table and its history for a pass, or return false at once.  To wait
 * while holding a snapshot could deadlock with CREATE INDEX CONCURRENTLY.
 */
static bool
try_locks(Oid relid)
{
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	if (next_pass(relid) != DT_NOEND &&
		ConditionalLockRelationOid(relata_table(relid)->history, ShareUpdateExclusiveLock))
		return true;
	UnlockRelationOid(relid, AccessShareLock);
	return false;
}

static int
compare_passes(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((const Pass *) lfirst(a))->due,
									((const Pass *) lfirst(b))->due);
}

static List *
passes_in_order(void)
{
	List *passes = NIL;

	if (!relata_database_is_mirror())
	{
		foreach_oid(relid, relata_label_relations())
		{
			Pass pass = {relid, next_pass(relid)};

			passes = lappend(passes, relata_copy(pass));
		}
	}
	list_sort(passes, compare_passes);
	return passes;
}

/* Expire one table's versions, or put its pass off if it is busy. */
static void
try_pass(void *argument)
{
	Pass *pass = argument;

	if (try_locks(pass->relid))
		expire(pass->relid);
	else
		pass->due = GetCurrentTimestamp() + PAUSE_WHILE_BUSY;
}

/*
 * Run the task once, and return the delay until the next run.  A run does one
 * table: of those that are not busy, the one that has waited longest.  A table
 * that fails would be first again next time, so after a failure all the others
 * that are due get their pass now.
 */
static long
run_retention(void)
{
	TimestampTz earliest = DT_NOEND;
	ErrorData *failure = NULL;
	List *passes;

	relata_task_begin();
	passes = passes_in_order();
	relata_task_commit();
	foreach_ptr(Pass, pass, passes)
	{
		TimestampTz now = GetCurrentTimestamp();

		if (pass->due <= now && !relata_task_try(try_pass, pass, &failure))
			pass->due = GetCurrentTimestamp() + PAUSE_WHILE_BUSY;
		earliest = Min(earliest, pass->due);
		if (pass->due <= now && failure == NULL)
			break;
	}
	if (failure != NULL)
		ReThrowError(failure);
	if (earliest == DT_NOEND)
		return RELATA_TASK_IDLE;
	return TimestampDifferenceMilliseconds(GetCurrentTimestamp(), earliest);
}

/* Register the task that removes expired versions.  Called at library load. */
void
relata_retention_init(void)
{
	relata_task_register(&task);
}
