/*-------------------------------------------------------------------------
 * calls.c
 *		Which functions a sealed query may call.
 *
 * An immutable function is taken at its word.  A stable one must be a built-in that
 * depends only on settings that are sealed too, or be written in SQL, so that its
 * body can be checked like the query itself.
 *
 * Whoever replays a query did not write it.  So code that cannot be checked runs
 * only if its owner could act as the caller anyway.  call_watch.c covers what the query
 * does not name.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "executor/functions.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/calls.h"
#include "feature/exhibit/order.h"
#include "lib/merkle/hash.h"

/* How the names of the stable built-ins that replay begin. */
static const char *const replayable_prefixes[] = {"anytextcat",
												  "array_to_",
												  "concat",
												  "convert",
												  "date",
												  "extract",
												  "generate_series",
												  "in_range",
												  "interval_pl_",
												  "json",
												  "length",
												  "make_timestamptz",
												  "money",
												  "numeric",
												  "overlaps",
												  "phraseto_tsquery",
												  "plainto_tsquery",
												  "quote_",
												  "row_to_json",
												  "textanycat",
												  "timestamp",
												  "to_char",
												  "to_date",
												  "to_json",
												  "to_number",
												  "to_timestamp",
												  "to_tsquery",
												  "to_tsvector",
												  "ts_headline",
												  "ts_match_",
												  "websearch_to_tsquery",
												  "xml"};

/* Note something that the result rests on, and that could be changed later. */
void
relata_basis_add(List **basis, const char *subject, const char *definition)
{
	MerkleHash digest = merkle_sha256(definition, strlen(definition));
	char hex[RELATA_BASIS_DIGITS + 1] = {0};

	hex_encode((const char *) digest.bytes, RELATA_BASIS_DIGITS / 2, hex);
	*basis = list_append_unique(*basis, makeString(psprintf("%s %s", hex, subject)));
}

/* Note a view or a function.  Its "definition" goes into the basis, and "sql" is for people. */
void
relata_definition_add(RelataPinning *pinning, const char *subject, const char *definition,
					  const char *sql)
{
	relata_basis_add(&pinning->basis, subject, definition);
	pinning->definitions = list_append_unique(pinning->definitions, makeString(pstrdup(sql)));
}

/* Is all that a run rests on as it was when the link was sealed? */
bool
relata_basis_is_within(const List *basis, const List *sealed)
{
	return list_difference(basis, sealed) == NIL;
}

static char *
function_definition(Oid function)
{
	return TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTIONDEF, ObjectIdGetDatum(function)));
}

/* The server cannot print an aggregate's definition, so show the functions that make it up. */
static void
note_aggregate(Oid aggregate, RelataPinning *pinning)
{
	HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggregate));
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	const Oid parts[] = {form->aggtransfn, form->aggfinalfn};
	bool isnull;
	Datum initial = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &isnull);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "-- aggregate %s starts from %s\n", format_procedure(aggregate),
					 isnull ? "NULL" : quote_literal_cstr(TextDatumGetCString(initial)));
	for (size_t i = 0; i < lengthof(parts) && OidIsValid(parts[i]); i++)
		appendStringInfoString(sql, function_definition(parts[i]));
	pinning->definitions = list_append_unique(pinning->definitions, makeString(sql->data));
}

static HeapTuple
function_tuple(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	return tuple;
}

static bool
builtin_replays(Oid function, const char *name)
{
	/* The first of these takes its offset from today's date. */
	if (function == F_TIMETZ_TIME)
		return false;
	if (strcmp(name, "format") == 0 || strcmp(name, "time") == 0 || strcmp(name, "timetz") == 0)
		return true;
	for (size_t i = 0; i < lengthof(replayable_prefixes); i++)
		if (strncmp(name, replayable_prefixes[i], strlen(replayable_prefixes[i])) == 0)
			return true;
	return false;
}

static void
require_trusted(Oid owner, const char *object)
{
	if (!relata_can_act_as_caller(owner))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("sealed query uses %s, whose code belongs to role \"%s\"", object,
						GetUserNameFromId(owner, false)),
				 errhint("Act as that role, or give the object to a superuser.")));
}

/*
 * Refuse a type that can run the code of an untrusted owner.  Making a value of
 * a domain, even within another type, runs its constraints.
 */
void
relata_call_require_trusted_type(Oid type)
{
	HeapTuple tuple = type >= FirstUnpinnedObjectId ?
						  SearchSysCache1(TYPEOID, ObjectIdGetDatum(type)) :
						  NULL;
	FormData_pg_type form;

	if (tuple == NULL)
		return;
	form = *(Form_pg_type) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	if (IsTrueArrayType(&form))
		relata_call_require_trusted_type(form.typelem);
	else if (form.typtype != TYPTYPE_BASE && form.typtype != TYPTYPE_ENUM)
		require_trusted(form.typowner, psprintf("type %s", format_type_be(type)));
}

static List *
body_queries(HeapTuple tuple, Node *call)
{
	bool isnull;
	Datum body = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosqlbody, &isnull);
	List *queries = NIL;
	const char *source;
	ListCell *cell;

	if (!isnull)
	{
		Node *tree = stringToNode(TextDatumGetCString(body));
		List *statements = IsA(tree, List) ? linitial((List *) tree) : list_make1(tree);

		foreach_ptr(Query, statement, statements)
		{
			AcquireRewriteLocks(statement, true, false);
			queries = list_concat(queries, pg_rewrite_query(statement));
		}
		return queries;
	}
	source = TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	foreach(cell, pg_parse_query(source))
		queries =
			list_concat(queries,
						pg_analyze_and_rewrite_withcb(lfirst(cell), source,
													  (ParserSetupHook) sql_fn_parser_setup,
													  prepare_sql_fn_parse_info(tuple, call,
																				exprInputCollation(
																					call)),
													  NULL));
	return queries;
}

/* A function that returns one value takes the first row that its query gives. */
static void
check_single_row(const Query *query, const char *name)
{
	if (query->rtable != NIL && query->limitCount == NULL &&
		(!query->hasAggs || query->groupClause != NIL))
		relata_exhibit_refuse(psprintf("calls %s, which returns whichever row comes first", name),
							  "Write its query as a subquery: SELECT (SELECT ...).");
}

static List *
check_user_function(HeapTuple tuple, Node *call, const char *name)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	List *queries;

	if (form->prolang != SQLlanguageId || form->prosecdef ||
		!heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL))
	{
		if (form->provolatile != PROVOLATILE_IMMUTABLE)
			relata_exhibit_refuse(psprintf("calls %s, which is not immutable", name),
								  "Other functions must be STABLE and written in SQL, with no SET "
								  "or SECURITY DEFINER clause.");
		require_trusted(form->proowner, name);
		return NIL;
	}
	queries = body_queries(tuple, call);
	if (!form->proretset && queries != NIL)
		check_single_row(llast(queries), name);
	return queries;
}

/* Put the arguments in order, with the defaults, which must be checked too. */
void
relata_call_expand_arguments(FuncExpr *call)
{
	call->args = expand_function_arguments(call->args, false, call->funcresulttype,
										   function_tuple(call->funcid));
}

/*
 * Refuse a function that a sealed query may not call.  Otherwise return the
 * queries of its body, which the caller must check in turn.
 */
List *
relata_call_check(Oid function, Node *call, RelataPinning *pinning)
{
	HeapTuple tuple = function_tuple(function);
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	bool is_own = relata_extension_function_name(function) != NULL;
	const char *name = psprintf("function %s", format_procedure(function));
	const char *definition;

	if (form->provolatile == PROVOLATILE_VOLATILE)
		relata_exhibit_refuse(psprintf("calls %s, which is volatile", name),
							  "Write its value into the query.");
	if (function < FirstUnpinnedObjectId || is_own)
	{
		if (form->provolatile != PROVOLATILE_IMMUTABLE &&
			!(is_own ? relata_function_is(function, "is_live", "provenance", "spelling") :
					   builtin_replays(function, NameStr(form->proname))))
			relata_exhibit_refuse(psprintf("calls %s, which reads the clock or other state that "
										   "has no history",
										   name),
								  "Write its value into the query.");
		return NIL;
	}

	/* A user's aggregate is said to be immutable whatever its parts do. */
	if (form->prokind == PROKIND_AGGREGATE)
	{
		require_trusted(form->proowner, name);
		note_aggregate(function, pinning);
		return NIL;
	}
	definition = function_definition(function);
	relata_definition_add(pinning, name, definition, definition);
	return check_user_function(tuple, call, name);
}
