/*-------------------------------------------------------------------------
 * read_context.c
 *		What a table with no time predicate means to the code that is running.
 *
 * The read context has a mode, which tells looking from writing and deciding, and perhaps a
 * time on each axis.  Both are handed down to whatever the code calls.
 *
 * A time comes from relata.system_time or valid_time, or is imposed: by a predicate on a
 * view that calls a function, for example.  It is not always in force.  It reaches neither
 * a policy nor a SECURITY DEFINER function.  Such a function may set a time of its own,
 * which ends with that call.
 *
 * A trigger may be what keeps a former member out, so a time that reaches one is refused there.
 * Nothing tells one trigger's setting from another's, so that holds for its own setting too.
 *
 * A plan depends on the read context's shape, which leaves out the times themselves.  It asks
 * for those as it starts.  core/query/replan.c sees to a cached plan that meets another shape.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/clock_literals.h"
#include "core/catalog/read_context.h"

#define WORKER_MODE_SETTING "relata.parallel_read_mode"

static const char *const names[] = {"relata.system_time", "relata.valid_time"};
static char *texts[2];
static const RelataTimeSetting *settings[2];
static const struct config_generic *variables[2];
static uint64 last_serial = 0;
static const RelataTimeSetting *being_restored = NULL;

static RelataReadContext current = {RELATA_READ_ALL};
static bool has_moved = false;

static int worker_mode = RELATA_READ_ALL;
static bool telling_workers = false;

static bool
acts_for_another(void)
{
	return InLocalUserIdChange() || InSecurityRestrictedOperation();
}

static bool
check_time(char **text, void **extra, GucSource source)
{
	RelataTimeSetting made = {.is_set = **text != '\0', .serial = ++last_serial};

	if (made.is_set)
	{
		char *fixed;

		made.time = DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(*text),
															ObjectIdGetDatum(InvalidOid),
															Int32GetDatum(-1)));
		made.is_skipped = relata_names_skipped_time(*text, made.time);
		made.definer = acts_for_another() ? GetUserId() : InvalidOid;

		/* "yesterday" or a bare date must mean the same instant to a worker. */
		fixed = guc_strdup(LOG, timestamptz_to_str(made.time));
		if (fixed == NULL)
			return false;
		guc_free(*text);
		*text = fixed;
	}
	*extra = guc_malloc(LOG, sizeof(RelataTimeSetting));
	if (*extra == NULL)
		return false;
	*(RelataTimeSetting *) *extra = being_restored != NULL ? *being_restored : made;
	return true;
}

/*
 * Note that the session has set a time.  The first time, drop all cached plans,
 * which were made with no regard to one.
 */
static void
note_move(void)
{
	if (!has_moved)
		ResetPlanCache();
	has_moved = true;
}

static void
assign_time(RelataAxis axis, const RelataTimeSetting *setting)
{
	if (setting->is_set)
		note_move();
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

static bool
check_worker_mode(int *mode, void **extra, GucSource source)
{
	if (source == PGC_S_DEFAULT || telling_workers || InitializingParallelWorker)
		return true;
	GUC_check_errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM);
	GUC_check_errmsg("parameter \"%s\" cannot be changed", WORKER_MODE_SETTING);
	return false;
}

static void
assign_worker_mode(int mode, void *extra)
{
	if (InitializingParallelWorker)
		current.mode = mode;
}

static const struct config_generic *
find_variable(const char *name)
{
	int count;
	struct config_generic **all = compat_guc_variables(&count);

	for (int i = 0; i < count; i++)
		if (strcmp(all[i]->name, name) == 0)
			return all[i];
	elog(ERROR, "could not find setting \"%s\"", name);
}

/* Define relata.system_time, relata.valid_time and the setting for parallel workers. */
void
relata_read_context_init(void)
{
	DefineCustomStringVariable(names[RELATA_SYSTEM_AXIS],
							   "Reads relata tables as they were known at this time.",
							   "Empty means the present.", &texts[RELATA_SYSTEM_AXIS], "",
							   PGC_USERSET, GUC_DISALLOW_IN_FILE, check_time, assign_system_time,
							   NULL);
	DefineCustomStringVariable(names[RELATA_VALID_AXIS],
							   "Reads the rows of relata tables that are valid at this time.",
							   "Empty means at any time.", &texts[RELATA_VALID_AXIS], "",
							   PGC_USERSET, GUC_DISALLOW_IN_FILE, check_time, assign_valid_time,
							   NULL);
	for (int axis = 0; axis < 2; axis++)
		variables[axis] = find_variable(names[axis]);

	/* Workers are not given a setting that is declared internal. */
	DefineCustomIntVariable(
		WORKER_MODE_SETTING, "Tells parallel workers how their leader reads.", NULL, &worker_mode,
		RELATA_READ_ALL, RELATA_READ_ALL, RELATA_READ_LIVE, PGC_USERSET,
		GUC_NO_SHOW_ALL | GUC_NO_RESET_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
		check_worker_mode, assign_worker_mode, NULL);
}

static int
trigger_depth(void)
{
	LOCAL_FCINFO(call, 0);

	InitFunctionCallInfoData(*call, NULL, 0, InvalidOid, NULL, NULL);
	return DatumGetInt32(pg_trigger_depth(call));
}

/* The read context as it is, for relata_read_context_leave(). */
RelataReadContext
relata_read_context_save(void)
{
	return current;
}

/*
 * Change the mode, and return the read context as it was.  The caller must give that to
 * relata_read_context_leave() on an error too, which RELATA_READ_AS() does.
 */
RelataReadContext
relata_read_context_enter(RelataReadMode mode)
{
	RelataReadContext outer = relata_read_context_save();

	if (mode == RELATA_READ_PRESENT)
		current.present_only++;
	else if (mode == RELATA_READ_FIRST_RULES)
		current.first_rules = true;
	else
	{
		current.mode = mode;
		current.trigger_depth = trigger_depth();
	}
	return outer;
}

/* Restore the read context that was saved on entry.  The caller must do so after errors too. */
void
relata_read_context_leave(const RelataReadContext *outer)
{
	current = *outer;
}

/* Are we within RELATA_READ_PRESENT? */
bool
relata_read_context_is_present(void)
{
	return current.present_only > 0;
}

/*
 * Return the mode in force: RELATA_READ_ALL, KNOWN or LIVE.  Triggers read live
 * rows; they need no hook, as the server counts their depth.
 */
RelataReadMode
relata_read_context_mode(void)
{
	if (current.present_only > 0)
		return RELATA_READ_LIVE;
	if (current.first_rules)
		return RELATA_READ_ALL;
	if (trigger_depth() > current.trigger_depth)
		return RELATA_READ_LIVE;

	/* A subscription writes with no statement. */
	return current.mode == RELATA_READ_ALL && IsLogicalWorker() ? RELATA_READ_LIVE : current.mode;
}

/* Do the reading rules of release 1.0 apply, as when an exhibit of that release is replayed? */
bool
relata_read_context_has_first_rules(void)
{
	return current.first_rules;
}

static bool
is_imposed(RelataAxis axis)
{
	const RelataImposedTime *imposed = &current.imposed[axis];

	return OidIsValid(imposed->user) && imposed->user == GetUserId() &&
		   imposed->present_only == current.present_only &&
		   imposed->serial >= settings[axis]->serial;
}

/* What is in force on an axis, here and now, in a form that can be imposed later. */
RelataImposedTime
relata_read_context_capture(RelataAxis axis)
{
	const RelataTimeSetting *setting = settings[axis];
	RelataImposedTime now = {
		.time = setting->time, .user = GetUserId(), .present_only = current.present_only};

	if (is_imposed(axis))
		now = current.imposed[axis];
	else
		now.is_set = setting->is_set && current.present_only == 0 &&
					 setting->serial >= current.first_serial[axis] &&
					 (!acts_for_another() || setting->definer == now.user);
	if (now.is_set &&
		trigger_depth() > (is_imposed(axis) ? now.trigger_depth : current.setting_depth))
	{
		now.is_set = false;
		now.refusal = "A trigger cannot follow relata.system_time or relata.valid_time.  Reset "
					  "them, or give the table a time predicate in the trigger.";
	}
	now.serial = last_serial;
	return now;
}

/*
 * Put a time in the place of an axis's setting or, given NULL, go back to the setting.
 * It lasts until the read context that the caller has saved is put back.
 */
void
relata_read_context_impose(RelataAxis axis, const RelataImposedTime *imposed)
{
	if (imposed == NULL)
	{
		current.imposed[axis].user = InvalidOid;
		return;
	}
	if (imposed->is_set || imposed->refusal != NULL)
		note_move();
	current.imposed[axis] = *imposed;
	current.imposed[axis].trigger_depth = trigger_depth();
}

/* Impose what was captured earlier, if the axis has moved since and the role is the same. */
void
relata_read_context_resume(RelataAxis axis, const RelataImposedTime *captured)
{
	RelataImposedTime now = relata_read_context_capture(axis);

	if (now.user != captured->user || now.present_only != captured->present_only ||
		(now.is_set == captured->is_set && now.time == captured->time &&
		 now.refusal == captured->refusal && now.past_barrier == captured->past_barrier))
		return;
	now.past_barrier = captured->past_barrier;
	now.is_set = captured->is_set;
	now.time = captured->time;
	now.refusal = captured->refusal;
	relata_read_context_impose(axis, &now);
}

/* Does the function have a SET clause for this setting? */
static bool
has_set_clause(Oid function, const char *name)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	const char *prefix = psprintf("%s=", name);
	bool found = false;
	Datum *clauses = NULL;
	int count = 0;
	bool isnull;
	Datum array;

	if (tuple == NULL)
		return false;
	array = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proconfig, &isnull);
	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &clauses,
						  NULL, &count);
	for (int i = 0; i < count; i++)
		found |= pg_strncasecmp(TextDatumGetCString(clauses[i]), prefix, strlen(prefix)) == 0;
	ReleaseSysCache(tuple);
	return found;
}

/* The value that an axis's setting will have once SET LOCAL and all SET clauses have ended. */
static const RelataTimeSetting *
lasting_setting(RelataAxis axis)
{
	const RelataTimeSetting *setting = settings[axis];

	for (const GucStack *entry = variables[axis]->stack; entry != NULL; entry = entry->prev)
	{
		if (entry->state == GUC_SET)
			break;
		if (entry->state == GUC_SET_LOCAL)
			return entry->masked.extra;
		setting = entry->prior.extra;
	}
	return setting;
}

/*
 * The settings in force from here on are the running code's own, so honour them even in a trigger.
 * That lasts until the read context that the caller has saved is put back.
 */
void
relata_read_context_own_settings(void)
{
	current.setting_depth = trigger_depth();
}

/*
 * Begin a call of a SECURITY DEFINER function, whose SET clauses the server has applied.  No
 * setting of its callers is in force in it, even if they run as the same role.  The caller has
 * saved the read context, and gives "caller" to relata_read_context_restore_settings() on return.
 */
void
relata_read_context_enter_definer(Oid function, RelataCallerSettings *caller)
{
	relata_read_context_own_settings();
	for (int axis = 0; axis < 2; axis++)
	{
		const GucStack *latest = variables[axis]->stack;
		bool is_own =
			latest != NULL && latest->state == GUC_SAVE && has_set_clause(function, names[axis]);

		caller->present[axis] =
			*(is_own ? (const RelataTimeSetting *) latest->prior.extra : settings[axis]);
		caller->lasting[axis] = *lasting_setting(axis);
		if (!current.first_rules)
			current.first_serial[axis] = is_own ? settings[axis]->serial : last_serial + 1;
	}
}

static void
restore_setting(RelataAxis axis, const RelataTimeSetting *setting, GucAction action)
{
	RELATA_WITH(being_restored, setting,
				set_config_option(names[axis],
								  setting->is_set ? pstrdup(timestamptz_to_str(setting->time)) : "",
								  PGC_USERSET, PGC_S_SESSION, action, true, 0, false));
}

/* Undo what a SECURITY DEFINER function that has returned did to the two settings. */
void
relata_read_context_restore_settings(const RelataCallerSettings *caller)
{
	for (int axis = 0; axis < 2; axis++)
	{
		if (lasting_setting(axis)->serial != caller->lasting[axis].serial)
			restore_setting(axis, &caller->lasting[axis], GUC_ACTION_SET);
		if (settings[axis]->serial != caller->present[axis].serial)
			restore_setting(axis, &caller->present[axis], GUC_ACTION_LOCAL);
	}
}

/* The time in force on an axis, or false.  One that cannot be honoured is an error. */
bool
relata_read_context_time(RelataAxis axis, TimestampTz *time)
{
	RelataImposedTime now;

	if (!has_moved)
		return false;
	now = relata_read_context_capture(axis);
	if (now.refusal != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use a relata table here at the time that was asked for"),
				 errhint("%s", now.refusal)));
	if (now.is_set)
		*time = now.time;
	return now.is_set;
}

/* Refuse a write to a table, or a lock on its rows, while a time is in force. */
void
relata_read_context_require_present(Oid relid)
{
	TimestampTz time;

	for (int axis = 0; axis < 2; axis++)
		if (relata_read_context_time(axis, &time))
			ereport(ERROR,
					(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
					 errmsg("cannot change or lock rows of table \"%s\" while %s is set",
							get_rel_name(relid), names[axis]),
					 is_imposed(axis) ?
						 errhint(
							 "A time predicate or a cursor has passed its time to this function.") :
						 errhint("Run \"RESET %s\" first.", names[axis])));
}

/*
 * Return all that a plan can depend on in the read context, as bits.
 * RELATA_SHAPE_MODE and the like pick out its parts.
 */
int
relata_read_context_shape(void)
{
	int shape =
		(int) relata_read_context_mode() | (current.first_rules ? RELATA_SHAPE_FIRST_RULES : 0);

	for (int axis = 0; has_moved && axis < 2; axis++)
	{
		RelataImposedTime now = relata_read_context_capture(axis);
		int bits = (now.is_set ? 0x08 : 0) | (now.refusal != NULL ? 0x10 : 0) |
				   (now.past_barrier ? 0x20 : 0);

		shape |= bits << (3 * axis);
	}
	return shape;
}

/* Has this session ever had a time?  Cached plans are dropped when that becomes true. */
bool
relata_read_context_has_moved(void)
{
	return has_moved;
}

/* Does the read context rest on state that a parallel worker cannot be told? */
bool
relata_read_context_is_local(void)
{
	for (int axis = 0; axis < 2; axis++)
		if (is_imposed(axis) || (settings[axis]->is_set &&
								 (OidIsValid(settings[axis]->definer) || trigger_depth() > 0)))
			return true;
	return current.present_only > 0 || current.first_rules;
}

/* Pass the mode to the workers that start from now on.  The caller has begun a GUC nest level. */
void
relata_read_context_tell_workers(void)
{
	char mode[] = {(char) ('0' + relata_read_context_mode()), '\0'};

	RELATA_WITH(telling_workers, true,
				set_config_option(WORKER_MODE_SETTING, mode, PGC_USERSET, PGC_S_SESSION,
								  GUC_ACTION_SAVE,
								  true, 0, false));
}

PG_FUNCTION_INFO_V1(relata_viewpoint_bound);
/*
 * SQL function relata_internal.viewpoint_bound(): the time in force on one
 * axis, for a plan to compare with a bound of each version.  With no time in
 * force, it is the infinity that lets every version pass.
 *
 * The second argument says that the table's period is of timestamps.
 */
Datum
relata_viewpoint_bound(PG_FUNCTION_ARGS)
{
	RelataBound bound = PG_GETARG_INT32(0);
	bool on_system_axis = bound == RELATA_BOUND_SYSTEM_FROM || bound == RELATA_BOUND_SYSTEM_TO;
	TimestampTz time = bound == RELATA_BOUND_SYSTEM_FROM || bound == RELATA_BOUND_VALID_FROM ?
						   DT_NOEND :
						   DT_NOBEGIN;

	relata_read_context_time(on_system_axis ? RELATA_SYSTEM_AXIS : RELATA_VALID_AXIS, &time);
	if (PG_GETARG_BOOL(1) && settings[RELATA_VALID_AXIS]->is_skipped &&
		settings[RELATA_VALID_AXIS]->time == time)
		ereport(ERROR,
				(errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
				 errmsg("relata.valid_time was set to a time that its zone skips"),
				 errdetail("A period of timestamps would be read at a later time on the clock."),
				 errhint("Use relata.as_of(), or set TimeZone to UTC first.")));
	PG_RETURN_TIMESTAMPTZ(time);
}

PG_FUNCTION_INFO_V1(relata_viewpoint_shows_all);
/*
 * SQL function relata_internal.viewpoint_shows_all(): should a table with no
 * time predicate show every version now?  Always false if its argument is true.
 * No plan calls this, but the script of release 1.0 names it.
 */
Datum
relata_viewpoint_shows_all(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!PG_GETARG_BOOL(0) && relata_read_context_mode() == RELATA_READ_ALL);
}
