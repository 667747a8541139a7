/*-------------------------------------------------------------------------
 * earlier_signatures.c
 *		GRANT and REVOKE on a function or view as an earlier release named it.
 *
 * A dump has the grants that users changed on relata's functions, and names
 * each function with all the arguments that it had then.  A later release
 * only appends arguments with defaults, so such a name still means one
 * function: the one that a call with those arguments would reach.
 *
 * Release 1.0 had in the schema relata what is now in relata_internal.  After
 * a GRANT ON ALL FUNCTIONS or ON ALL TABLES, its dumps name those too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/ddl/earlier_signatures.h"

static bool
begins_with_types(FuncCandidateList candidate, List *type_names)
{
	ListCell *cell;

	foreach(cell, type_names)
		if (LookupTypeNameOid(NULL, lfirst(cell), true) !=
			candidate->args[foreach_current_index(cell)])
			return false;
	return true;
}

/*
 * If the name is of a function that has moved to relata_internal, say so instead.  Those may
 * change their arguments, so one that is not overloaded goes by its name alone.
 */
static void
follow_function(ObjectWithArgs *name)
{
	List *moved = list_make2(makeString(RELATA_INTERNAL_SCHEMA), lsecond(name->objname));
	FuncCandidateList found = OidIsValid(relata_extension()->internal_schema) ?
								  FuncnameGetCandidates(moved, -1, NIL, false, false, false, true) :
								  NULL;

	if (found != NULL && found->next == NULL)
		*name = (ObjectWithArgs){.type = T_ObjectWithArgs,
								 .objname = moved,
								 .args_unspecified = true};
	else if (found != NULL)
		name->objname = moved;
}

/* The same for a view. */
static void
follow_view(RangeVar *name)
{
	if (name->schemaname != NULL && strcmp(name->schemaname, RELATA_SCHEMA) == 0 &&
		OidIsValid(get_relname_relid(name->relname, relata_extension()->internal_schema)))
		name->schemaname = RELATA_INTERNAL_SCHEMA;
}

/* If the name is of one of our functions, less arguments that have defaults, add those. */
static void
complete_signature(ObjectWithArgs *name)
{
	int given = list_length(name->objargs);
	FuncCandidateList candidate;

	if (name->args_unspecified || list_length(name->objname) != 2 ||
		strcmp(strVal(linitial(name->objname)), RELATA_SCHEMA) != 0)
		return;
	follow_function(name);
	if (name->args_unspecified)
		return;
	candidate = FuncnameGetCandidates(name->objname, given, NIL, false, true, false, true);
	if (candidate == NULL || candidate->next != NULL || !OidIsValid(candidate->oid) ||
		!begins_with_types(candidate, name->objargs))
		return;
	for (int i = given; i < candidate->nargs; i++)
	{
		FunctionParameter *parameter = makeNode(FunctionParameter);

		parameter->argType = makeTypeNameFromOid(candidate->args[i], -1);
		parameter->mode = FUNC_PARAM_IN;
		name->objargs = lappend(name->objargs, parameter->argType);
		name->objfuncargs = lappend(name->objfuncargs, parameter);
	}
}

/* Run a GRANT or REVOKE, which may name relata's objects as an earlier release had them. */
void
relata_grant_by_earlier_signature(RelataUtility *utility)
{
	GrantStmt *stmt = castNode(GrantStmt, utility->plan->utilityStmt);

	if (stmt->targtype == ACL_TARGET_OBJECT &&
		(stmt->objtype == OBJECT_FUNCTION || stmt->objtype == OBJECT_ROUTINE))
	{
		stmt = relata_utility_edit(utility);
		foreach_node(ObjectWithArgs, object, stmt->objects)
			complete_signature(object);
	}
	else if (stmt->targtype == ACL_TARGET_OBJECT && stmt->objtype == OBJECT_TABLE)
	{
		stmt = relata_utility_edit(utility);
		foreach_node(RangeVar, name, stmt->objects)
			follow_view(name);
	}
	relata_utility_run(utility);
}
