/*-------------------------------------------------------------------------
 * viewpoint.c
 *		The times from which the session reads: relata.system_time and valid_time.
 *
 * A setting is not always in force.  It reaches neither a policy nor a SECURITY
 * DEFINER function, unless that function made it.  One cached plan can run both
 * inside and outside of those, so plans depend only on which settings are set,
 * and ask the functions here for the bounds each time that they start.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/timestamp.h"

#include "catalog/viewpoint.h"
#include "compat.h"

typedef struct Setting
{
	TimestampTz time;
	Oid definer; /* whose function set it, if any */
} Setting;

int relata_present_only = 0;

static const char *const names[] = {"relata.system_time", "relata.valid_time"};
static char *texts[2];
static const Setting *settings[2];

static bool
check_time(char **text, void **extra, GucSource source)
{
	TimestampTz time;
	Setting *setting;
	char *fixed;

	if (**text == '\0')
		return true;
	time = DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(*text),
												   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	/* "yesterday" or a bare date must mean the same instant to a worker. */
	fixed = guc_strdup(LOG, timestamptz_to_str(time));
	if (fixed == NULL)
		return false;
	guc_free(*text);
	*text = fixed;

	setting = guc_malloc(LOG, sizeof(Setting));
	if (setting == NULL)
		return false;
	*setting = (Setting){time, InLocalUserIdChange() ? GetUserId() : InvalidOid};
	*extra = setting;
	return true;
}

static void
assign_time(RelataAxis axis, const Setting *setting)
{
	if ((settings[axis] == NULL) != (setting == NULL))
		ResetPlanCache();
	settings[axis] = setting;
}

static void
assign_system_time(const char *text, void *extra)
{
	assign_time(RELATA_SYSTEM_AXIS, extra);
}

static void
assign_valid_time(const char *text, void *extra)
{
	assign_time(RELATA_VALID_AXIS, extra);
}

void
relata_viewpoint_init(void)
{
	DefineCustomStringVariable(names[RELATA_SYSTEM_AXIS], "Reads relata tables as they were known at this time.",
							   "Empty means the present.", &texts[RELATA_SYSTEM_AXIS], "", PGC_USERSET,
							   GUC_DISALLOW_IN_FILE, check_time, assign_system_time, NULL);
	DefineCustomStringVariable(names[RELATA_VALID_AXIS], "Reads the rows of relata tables that are valid at this time.",
							   "Empty means at any time.", &texts[RELATA_VALID_AXIS], "", PGC_USERSET,
							   GUC_DISALLOW_IN_FILE, check_time, assign_valid_time, NULL);
}

bool
relata_viewpoint_is_set(RelataAxis axis)
{
	return settings[axis] != NULL;
}

/* The time in force on an axis, here and now; false if there is none. */
bool
relata_viewpoint_time(RelataAxis axis, TimestampTz *time)
{
	const Setting *setting = settings[axis];

	if (setting == NULL || relata_present_only > 0)
		return false;
	if ((InLocalUserIdChange() || InSecurityRestrictedOperation()) && setting->definer != GetUserId())
		return false;
	*time = setting->time;
	return true;
}

/* Does the viewpoint rest on state that a parallel worker would not inherit? */
bool
relata_viewpoint_is_local(void)
{
	for (int axis = 0; axis < 2; axis++)
		if (settings[axis] != NULL && OidIsValid(settings[axis]->definer))
			return true;
	return relata_present_only > 0;
}

void
relata_viewpoint_require_present(Oid relid)
{
	TimestampTz time;

	for (int axis = 0; axis < 2; axis++)
		if (relata_viewpoint_time(axis, &time))
			ereport(ERROR,
					(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
					 errmsg("cannot change or lock rows of table \"%s\" while %s is set", get_rel_name(relid), names[axis]),
					 errhint("Run \"RESET %s\" first.", names[axis])));
}

/* A bound for a table, which the second argument says reads as 'current'. */
PG_FUNCTION_INFO_V1(relata_viewpoint_bound);
Datum
relata_viewpoint_bound(PG_FUNCTION_ARGS)
{
	RelataBound bound = PG_GETARG_INT32(0);
	bool on_system_axis = bound == RELATA_BOUND_SYSTEM_FROM || bound == RELATA_BOUND_SYSTEM_TO;
	TimestampTz time;

	if (relata_viewpoint_time(on_system_axis ? RELATA_SYSTEM_AXIS : RELATA_VALID_AXIS, &time))
		PG_RETURN_TIMESTAMPTZ(time);
	if (bound == RELATA_BOUND_SYSTEM_FROM || bound == RELATA_BOUND_VALID_FROM)
		PG_RETURN_TIMESTAMPTZ(DT_NOEND);

	/* As known now: only an open end is later than the last finite time. */
	if (on_system_axis &&
		(PG_GETARG_BOOL(1) || relata_present_only > 0 || relata_viewpoint_time(RELATA_VALID_AXIS, &time)))
		PG_RETURN_TIMESTAMPTZ(END_TIMESTAMP - 1);
	PG_RETURN_TIMESTAMPTZ(DT_NOBEGIN);
}

/*
 * Does such a table show more than rows that were live?  At a valid time it
 * must: a deleted row's successor is what says that it was there until then.
 */
PG_FUNCTION_INFO_V1(relata_viewpoint_shows_all);
Datum
relata_viewpoint_shows_all(PG_FUNCTION_ARGS)
{
	TimestampTz time;

	PG_RETURN_BOOL(relata_viewpoint_time(RELATA_VALID_AXIS, &time) || (!PG_GETARG_BOOL(0) && relata_present_only == 0));
}
