/*-------------------------------------------------------------------------
 * call_watch.c
 *		Watch what a replay calls, when the one who sealed it could not act as the caller.
 *
 * calls.c checks what the query names.  But code is also reached through a domain, a cast,
 * an index, a policy or a search_path, which no walk can list.  So hooks see each function
 * as it is about to be used.  None may be volatile, which rules out side effects, and an
 * untrusted one must be plain SQL, whose own calls come here in turn.
 *
 * A removal's replays are always watched.  There, code must also heed a cancel request, and
 * must not make settings, some of which end the session.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "commands/proclang.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/spelling.h"

RelataWatch relata_watching = RELATA_WATCH_NOTHING;

/*
 * Does "role" have the current user's privileges, so that its code gains none
 * by running now?
 */
bool
relata_can_act_as_caller(Oid role)
{
	return OidIsValid(role) && has_privs_of_role(role, GetUserId());
}

static void
refuse(const char *what)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("replay would run %s", what),
			 errhint("Act as the role that sealed it.")));
}

/*
 * While calls are watched, refuse policies that could run code unseen.  The
 * planner can call a built-in operator, to estimate a condition, without
 * passing any hook.
 */
void
relata_call_watch_policies(Node *policies)
{
	if (relata_watching == RELATA_WATCH_STAND_IN && policies != NULL)
		refuse("a policy");
	if (relata_watching && contain_volatile_functions(policies))
		refuse("a policy that calls a volatile function");
}

static bool
sets_only_search_path(HeapTuple function)
{
	bool isnull;
	Datum settings = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);

	return isnull || GUCArrayDelete(DatumGetArrayTypeP(settings), "search_path") == NULL;
}

/* Is this SQL or PL/pgSQL?  Other languages can loop without looking for a cancel request. */
static bool
can_be_cancelled(Oid language)
{
	return language == SQLlanguageId || language == get_language_oid("plpgsql", true);
}

/*
 * Refuse a function that the watched query may not use.  Of compiled functions, the server looks
 * up many for its own use, such as handlers, so a mere lookup passes "unless_compiled".
 */
void
relata_call_watch_check(Oid function, bool unless_compiled)
{
	HeapTuple tuple = relata_watching ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	FormData_pg_proc form;
	bool compiled;
	bool plain_sql;
	bool harmless;

	if (tuple == NULL)
		return;
	memcpy(&form, GETSTRUCT(tuple), offsetof(FormData_pg_proc, proargtypes));
	compiled = form.prolang == ClanguageId || form.prolang == INTERNALlanguageId;
	plain_sql = form.prolang == SQLlanguageId &&
				heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL);
	harmless = compiled || relata_watching < RELATA_WATCH_REMOVAL || superuser_arg(form.proowner) ||
			   (relata_watching == RELATA_WATCH_REMOVAL && can_be_cancelled(form.prolang) &&
				sets_only_search_path(tuple));
	ReleaseSysCache(tuple);
	if (compiled && unless_compiled)
		return;
	if (form.provolatile == PROVOLATILE_VOLATILE && !relata_function_is(function, RELATA_ROW_MARK))
		refuse(psprintf("volatile function %s", format_procedure(function)));
	if (!harmless ||
		(!compiled && !plain_sql && !form.prosecdef && !relata_can_act_as_caller(form.proowner)))
		refuse(psprintf("function %s of role \"%s\"", format_procedure(function),
						GetUserNameFromId(form.proowner, false)));
}

/*
 * A function with a SET or SECURITY DEFINER clause is seen only as its call starts, when the
 * planner calls it.  Its settings are in force by now, and exit_on_error must not see the refusal.
 */
void
relata_call_watch_call(Oid function)
{
	bool exit_on_error = ExitOnAnyError;

	ExitOnAnyError = false;
	relata_call_watch_check(function, true);
	ExitOnAnyError = exit_on_error;
}
