/*-------------------------------------------------------------------------
 * stand_in.c
 *		Have one statement call a function of ours in place of a trigger's.
 *
 * A statement has its own copy of a table's triggers, and looks up each function only if it has
 * not done so yet.  So we fill in the answer beforehand.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "pgstat.h"

#include "compat.h"
#include "feature/portion/stand_in.h"

typedef struct StandIn
{
	FmgrInfo original; /* looked up on first use */
	void *argument;
} StandIn;

/* Stand in for the trigger with this number.  Call this in memory that lasts as "info" does. */
void
relata_stand_in(ResultRelInfo *info, int trigger, PGFunction function, void *argument)
{
	StandIn *stand_in = palloc0_object(StandIn);

	stand_in->argument = argument;
	info->ri_TrigFunctions[trigger] =
		(FmgrInfo){.fn_addr = function,
				   .fn_oid = info->ri_TrigDesc->triggers[trigger].tgfoid,
				   .fn_stats = TRACK_FUNC_ALL,
				   .fn_extra = stand_in,
				   .fn_mcxt = CurrentMemoryContext};
}

/* In a function that stands in: return the argument that relata_stand_in() was given. */
void *
relata_stand_in_argument(FunctionCallInfo fcinfo)
{
	return ((StandIn *) fcinfo->flinfo->fn_extra)->argument;
}

/* In a function that stands in: call the trigger's own, and return its result. */
Datum
relata_stand_in_pass_on(FunctionCallInfo fcinfo)
{
	StandIn *stand_in = fcinfo->flinfo->fn_extra;

	if (!OidIsValid(stand_in->original.fn_oid))
		fmgr_info_cxt(fcinfo->flinfo->fn_oid, &stand_in->original, fcinfo->flinfo->fn_mcxt);
	fcinfo->flinfo = &stand_in->original;
	return FunctionCallInvoke(fcinfo);
}
