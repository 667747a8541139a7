/*-------------------------------------------------------------------------
 * sealer.c
 *		The background task that seals commits and packs them, and how far behind it is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/mirror.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/stable_time.h"
#include "core/clock/table_runs.h"
#include "core/worker/task.h"
#include "feature/ledger/ledger.h"
#include "feature/ledger/pack.h"
#include "feature/ledger/sealer.h"

/* For commits that are left: behind a prepared transaction, or to a table that is locked. */
#define RETRY_MS 1000

typedef struct Turn
{
	long delay; /* until the next */
	RelataPackable packable;
} Turn;

static int ledger_delay = 1000;

/* Count the commits after a time, up to a limit, and give the first one's stamp. */
static int64
count_commits(TimestampTz after, int64 limit, TimestampTz *first)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	RelataCommitScan *scan = relata_commit_scan_seen(after, snapshot);
	RelataCommit commit;
	int64 count = 0;

	while (count < limit && relata_commit_scan_next(scan, ForwardScanDirection, &commit))
		if (commit.part == 0 && count++ == 0)
			*first = commit.clock.stamp;
	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
	return count;
}

/* Seal one slice of the stable commits.  Returns the milliseconds until the next run. */
static long
seal_slice(RelataPackable *packable)
{
	RelataLedger *ledger = relata_ledger_open();
	TimestampTz stable = relata_stable_time_in(GetActiveSnapshot());
	TimestampTz next = DT_NOEND;

	if (relata_ledger_seal_slice(ledger, stable) && !ledger->locked)
		return RETRY_MS;
	*packable = relata_packable(ledger);
	if (count_commits(ledger->until, 1, &next) == 0)
		return RELATA_TASK_IDLE;
	return next <= stable ? 0 : RETRY_MS;
}

/* The task is idle in a mirror, which gets its publisher's ledger. */
static void
take_turn(void *argument)
{
	Turn *turn = argument;

	turn->delay = relata_database_is_mirror() ? RELATA_TASK_IDLE : seal_slice(&turn->packable);
}

static void
pack_some(void *argument)
{
	Turn *turn = argument;
	int64 commits = 0;
	RelataPackOutcome outcome = relata_pack_sealed(turn->packable, false, &commits);

	if (outcome == RELATA_PACK_MORE)
		turn->delay = 0;
	else if (outcome == RELATA_PACK_BUSY && turn->delay == RELATA_TASK_IDLE)
		turn->delay = RETRY_MS;
}

/* Index the stable commits by table.  *more says whether some are left. */
static void
extend_runs(void *more)
{
	Snapshot snapshot = GetActiveSnapshot();

	*(bool *) more = !relata_database_is_mirror() &&
					 relata_runs_extend(relata_stable_time_in(snapshot), snapshot);
}

/* Run the sealer task once.  Each step has a transaction, so a failure undoes no other. */
static long
seal(void)
{
	Turn turn = {.delay = RETRY_MS};
	bool more_runs = false;
	ErrorData *failure = NULL;

	relata_task_try(take_turn, &turn, &failure);
	relata_task_try(extend_runs, &more_runs, &failure);
	if (turn.packable.leaves > 0 && !relata_task_try(pack_some, &turn, &failure) &&
		turn.delay == RELATA_TASK_IDLE)
		turn.delay = RETRY_MS;
	if (failure != NULL)
		ReThrowError(failure);
	return more_runs ? 0 : turn.delay;
}

/* How far the ledger reaches.  Only what was stable is ever sealed. */
TimestampTz
relata_sealed_until(void)
{
	return relata_ledger_open()->until;
}

/* Define relata.ledger_delay, and register the task.  Called at library load. */
void
relata_sealer_init(void)
{
	static const RelataTask task = {.name = "ledger",
									.run = seal,
									.delay_ms = &ledger_delay,
									.after_commits = true};

	DefineCustomIntVariable("relata.ledger_delay",
							"Time from a commit until it is sealed in the ledger.",
							"Commits within that time are sealed together.", &ledger_delay,
							ledger_delay, 0, 3600 * 1000, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
							NULL);
	relata_task_register(&task);
}

PG_FUNCTION_INFO_V1(relata_ledger_status);
/* SQL function relata.ledger_status(): how far the ledger is behind the commits. */
Datum
relata_ledger_status(PG_FUNCTION_ARGS)
{
	const RelataLedger *ledger = relata_ledger_open();
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz oldest = now;
	int64 pending = count_commits(ledger->until, PG_INT64_MAX, &oldest);
	Datum values[] = {UInt64GetDatum(ledger->tree.size), TimestampTzGetDatum(ledger->until),
					  Int64GetDatum(pending), TimestampTzGetDatum(oldest),
					  DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(Max(now, oldest)),
										  TimestampTzGetDatum(oldest))};
	bool nulls[] = {false, ledger->tree.size == 0, false, pending == 0, false};
	TupleDesc desc;

	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}
