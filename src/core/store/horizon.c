/*-------------------------------------------------------------------------
 * horizon.c
 *		How far back a table's past is whole, once retention has removed some of it.
 *
 * The horizon moves in the transaction that removes versions, and a query reads
 * it with its own snapshot.  So a query finds either the versions or the horizon.
 *
 * Every time that a query asks for is checked here, also against the table's beginning
 * and against commits that are under way.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/own_scan.h"
#include "core/store/asked_times.h"
#include "core/store/beginning.h"
#include "core/store/holds.h"
#include "core/store/horizon.h"

enum
{
	HORIZON_TABLE_ID,
	HORIZON_SYSTEM_FROM,
	HORIZON_WHOLE_TIMES,
	HORIZON_VALID_FROM,
	HORIZON_WITH_DELETED,
	HORIZON_CHECKED_AT,
	HORIZON_COLUMNS
};

/* What one query needs to check the times that it asks of one table. */
typedef struct Asking
{
	Oid relid;
	RelataQuestion question;
	TimestampTz asked_at;
	bool has_horizon;
	RelataHorizon horizon;

	/* Times between these are known to pass, which spares most rows the checks. */
	TimestampTz good_from;
	TimestampTz good_until;
} Asking;

static Datum
parse_times(char *text)
{
	return OidInputFunctionCall(F_MULTIRANGE_IN, text, TSTZMULTIRANGEOID, -1);
}

static RelataOwnScan *
begin_scan(uint64 table_id, LOCKMODE lockmode, Snapshot snapshot)
{
	return relata_own_scan_begin("horizons", lockmode, snapshot,
								 KEYS(KEY_INT8(HORIZON_TABLE_ID + 1, table_id)));
}

/*
 * Read a table's horizon as a snapshot sees it; NULL means the latest.  If
 * retention has removed nothing, the result allows every time.
 */
RelataHorizon
relata_horizon(uint64 table_id, Snapshot snapshot)
{
	RelataOwnScan *scan = begin_scan(table_id, AccessShareLock, snapshot);
	RelataHorizon horizon = {DT_NOBEGIN, parse_times("{(,)}"), DT_NOBEGIN, parse_times("{(,)}"),
							 DT_NOBEGIN};

	if (relata_own_scan_next(scan, ForwardScanDirection))
		horizon = (RelataHorizon){
			.system_from = DatumGetTimestampTz(scan->values[HORIZON_SYSTEM_FROM]),
			.whole_times =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(scan->values[HORIZON_WHOLE_TIMES])),
			.valid_from = DatumGetTimestampTz(scan->values[HORIZON_VALID_FROM]),
			.times_with_deleted_rows =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(scan->values[HORIZON_WITH_DELETED])),
			.checked_at = DatumGetTimestampTz(scan->values[HORIZON_CHECKED_AT]),
		};
	relata_own_scan_end(scan);
	return horizon;
}

/* Delete a table's horizon, so that no time is refused on account of retention. */
void
relata_horizon_clear(uint64 table_id)
{
	RelataOwnScan *scan = begin_scan(table_id, RowExclusiveLock, NULL);

	while (relata_own_scan_next(scan, ForwardScanDirection))
		CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	relata_own_scan_end(scan);
	CommandCounterIncrement();
}

/* Cut a multirange of times down to those that are pinned, or not before "from". */
static Datum
narrow(Datum times, TimestampTz from, const List *pins)
{
	StringInfo kept = makeStringInfo();

	appendStringInfo(kept, "{[%s,)", timestamptz_to_str(from));
	foreach_ptr(const RelataPin, pin, pins)
	{
		/* The text is in a buffer that each call reuses. */
		appendStringInfo(kept, ",[%s,", timestamptz_to_str(Min(pin->from, pin->to)));
		appendStringInfo(kept, "%s]", timestamptz_to_str(pin->to));
	}
	appendStringInfoChar(kept, '}');
	return OidFunctionCall2(F_MULTIRANGE_INTERSECT, times, parse_times(kept->data));
}

/*
 * Record that retention has removed the versions closed by "system_from", and
 * the deleted rows that were valid until "valid_from", except what "pins" keep.
 * Either time is -infinity if none of that kind went.  Call this in the
 * transaction that removes them.
 */
void
relata_horizon_advance(uint64 table_id, TimestampTz system_from, TimestampTz valid_from,
					   const List *pins)
{
	RelataHorizon old = relata_horizon(table_id, NULL);
	Datum values[HORIZON_COLUMNS] = {
		[HORIZON_TABLE_ID] = UInt64GetDatum(table_id),
		[HORIZON_SYSTEM_FROM] = TimestampTzGetDatum(Max(old.system_from, system_from)),
		[HORIZON_WHOLE_TIMES] = narrow(old.whole_times, system_from, pins),
		[HORIZON_VALID_FROM] = TimestampTzGetDatum(Max(old.valid_from, valid_from)),
		[HORIZON_WITH_DELETED] = narrow(old.times_with_deleted_rows,
										valid_from == DT_NOBEGIN ? DT_NOBEGIN : DT_NOEND, pins),
		[HORIZON_CHECKED_AT] = TimestampTzGetDatum(GetCurrentTimestamp()),
	};
	bool nulls[HORIZON_COLUMNS] = {0};

	relata_horizon_clear(table_id);
	relata_extension_insert("horizons", values, nulls);
	CommandCounterIncrement();
}

static bool
contains(Datum times, TimestampTz time)
{
	return DatumGetBool(
		OidFunctionCall2(F_MULTIRANGE_CONTAINS_ELEM, times, TimestampTzGetDatum(time)));
}

static bool
is_kept(const RelataHorizon *horizon, RelataQuestion question, TimestampTz time)
{
	TimestampTz system_time;

	/* From -infinity on means all that is kept. */
	if (time == DT_NOBEGIN ||
		time >= (question == RELATA_ASKS_VALID_TIME ? horizon->valid_from : horizon->system_from))
		return true;
	if (question == RELATA_ASKS_SYSTEM_TIME)
		return contains(horizon->whole_times, time);
	if (!relata_read_context_time(RELATA_SYSTEM_AXIS, &system_time))
		return false;
	return question == RELATA_ASKS_SINCE ? contains(horizon->whole_times, time) :
										   contains(horizon->times_with_deleted_rows, system_time);
}

static void
require_kept(const RelataHorizon *horizon, RelataQuestion question, TimestampTz time, Oid relid)
{
	bool valid = question == RELATA_ASKS_VALID_TIME;

	if (!is_kept(horizon, question, time))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 valid ?
					 errmsg("table \"%s\" no longer has all rows that were valid at that time",
							get_rel_name(relid)) :
					 errmsg("table \"%s\" no longer has all versions that were known at that time",
							get_rel_name(relid)),
				 errdetail("Retention has removed some from before %s.",
						   timestamptz_to_str(valid ? horizon->valid_from :
													  horizon->system_from)),
				 errhint("Ask for that time or a later one.")));
}

/*
 * Refuse a system time from which the active snapshot lacks some of a table's versions.  "relid" is
 * the table, or its retired history.  This is for a reader that is not a query.
 */
void
relata_require_kept_since(uint64 table_id, Oid relid, TimestampTz time)
{
	RelataHorizon horizon;

	if (TIMESTAMP_NOT_FINITE(time))
		return;
	if (relata_table(relid) != NULL)
		relata_require_begun(relid, RELATA_SYSTEM_AXIS, time);
	horizon = relata_horizon(table_id, GetActiveSnapshot());
	require_kept(&horizon, RELATA_ASKS_SINCE, time, relid);
}

/* Must the answer to this question be final? */
bool
relata_question_needs_settled(RelataQuestion question)
{
	return question == RELATA_ASKS_SYSTEM_TIME || question == RELATA_ASKS_SETTLED;
}

static RelataAxis
axis_of(RelataQuestion question)
{
	return question == RELATA_ASKS_VALID_TIME ? RELATA_VALID_AXIS : RELATA_SYSTEM_AXIS;
}

/* Is it a call of kept_time() whose table and question are constants? */
bool
relata_is_kept_time(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (!IsA(node, FuncExpr) || list_length(call->args) != 3 || !IsA(linitial(call->args), Const) ||
		!IsA(lsecond(call->args), Const))
		return false;
	return relata_is_call_of(call, "kept_time");
}

/* Could a time for this question be too early, for as long as a plan lasts? */
bool
relata_past_is_limited(const RelataTable *table, RelataQuestion question)
{
	return question != RELATA_ASKS_SETTLED &&
		   (table->has_horizon || relata_may_have_beginning(table, axis_of(question)));
}

/* Could kept_time() refuse any time for this question, for as long as a plan lasts? */
bool
relata_question_may_fail(const RelataTable *table, RelataQuestion question)
{
	return relata_question_needs_settled(question) || relata_past_is_limited(table, question);
}

static Asking *
begin_asking(Oid relid, RelataQuestion question, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Asking *asking = palloc0_object(Asking);

	asking->relid = relid;
	asking->question = question;
	asking->asked_at = relata_query_start(context);
	asking->has_horizon = relata_table(relid)->has_horizon;
	if (asking->has_horizon)
		asking->horizon = relata_horizon(relata_table(relid)->id, GetActiveSnapshot());
	asking->good_from = question == RELATA_ASKS_SETTLED ? DT_NOBEGIN : DT_NOEND;
	asking->good_until = relata_question_needs_settled(question) ? DT_NOBEGIN : DT_NOEND;
	MemoryContextSwitchTo(caller);
	return asking;
}

static void
require_answer(Asking *asking, TimestampTz time)
{
	RelataAxis axis = axis_of(asking->question);
	const RelataHorizon *horizon = &asking->horizon;

	if (time < asking->good_from)
	{
		TimestampTz kept_from = DT_NOBEGIN;
		TimestampTz beginning = relata_require_begun(asking->relid, axis, time);

		if (asking->has_horizon)
		{
			require_kept(horizon, asking->question, time, asking->relid);
			kept_from = axis == RELATA_VALID_AXIS ? horizon->valid_from : horizon->system_from;
		}
		asking->good_from = Max(beginning, kept_from);
	}
	if (time > asking->good_until)
	{
		TimestampTz settled = relata_require_settled(asking->relid, time, asking->asked_at);

		asking->good_until = Max(asking->good_until, settled);
	}
}

/*
 * Must the shards be asked whether they can answer for this time?  That takes a
 * round trip, so it is done only for the earliest time so far, and for the
 * latest if it is recent enough for a commit to be under way.
 */
static bool
is_new_to_shards(FmgrInfo *function, TimestampTz time)
{
	Asking *asking = function->fn_extra;
	bool is_new;

	if (TIMESTAMP_NOT_FINITE(time))
		return false;
	if (asking == NULL || asking->question != RELATA_ASKS_IF_NEW)
	{
		function->fn_extra = asking = MemoryContextAlloc(function->fn_mcxt, sizeof(Asking));
		*asking = (Asking){.question = RELATA_ASKS_IF_NEW,
						   .asked_at = GetCurrentTimestamp(),
						   .good_from = DT_NOEND};
		asking->good_until = asking->asked_at - USECS_PER_MINUTE;
	}
	is_new = time < asking->good_from;
	asking->good_from = Min(asking->good_from, time);
	if (time <= asking->good_until || time >= asking->asked_at)
		return is_new;
	asking->good_until = time;
	return true;
}

PG_FUNCTION_INFO_V1(relata_kept_time);
/*
 * SQL function relata_internal.kept_time(), which wraps the times that a query
 * asks for.  Returns its time, or refuses one for which the query has no true
 * answer: one that is before the table's history began, that retention has not
 * kept, or that is not settled.  What relata asks for itself, and a policy, is
 * let through.
 */
Datum
relata_kept_time(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	RelataQuestion question = PG_GETARG_INT32(1);
	Asking *asking = fcinfo->flinfo->fn_extra;

	if (question == RELATA_ASKS_IF_NEW &&
		!is_new_to_shards(fcinfo->flinfo, PG_GETARG_TIMESTAMPTZ(2)))
		PG_RETURN_NULL();
	if (question == RELATA_ASKS_IF_NEW || (question & RELATA_CHECKED_ELSEWHERE) ||
		relata_read_context_is_present())
		PG_RETURN_DATUM(PG_GETARG_DATUM(2));
	if (asking == NULL || asking->relid != relid || asking->question != question)
	{
		if (relata_table(relid) == NULL)
			PG_RETURN_DATUM(PG_GETARG_DATUM(2));
		fcinfo->flinfo->fn_extra = asking = begin_asking(relid, question, fcinfo->flinfo->fn_mcxt);
	}
	require_answer(asking, PG_GETARG_TIMESTAMPTZ(2));
	PG_RETURN_DATUM(PG_GETARG_DATUM(2));
}
