/*-------------------------------------------------------------------------
 * guards.c
 *		Refuse, as a query is sealed, the values for which it would not replay.
 *
 * A cast from text to a time reads the clock only if the text says "now" or the like, and
 * percentile_disc() depends on the order of its rows only if a value has two spellings.  The
 * rows that a link reads never change.  So such a query is accepted if its first run meets no
 * such value, and a replay needs no guard.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/query/expression.h"
#include "feature/exhibit/guards.h"
#include "feature/exhibit/order.h"
#include "feature/exhibit/spelling.h"

/* Can text of this type name a time?  A time of day with no zone takes today's offset. */
static bool
reads_times(Oid type)
{
	bool found = false;

	check_stack_depth();
	type = getBaseType(type);
	if (type == TIMETZOID)
		relata_exhibit_refuse("turns text into a time with time zone, which can read the clock",
							  "Cast it to time or to timestamptz.");
	if (OidIsValid(get_element_type(type)))
		return reads_times(get_element_type(type));
	if (type_is_multirange(type))
		return reads_times(get_multirange_range(type));
	if (type_is_range(type))
		return reads_times(get_range_subtype(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped)
				found |= reads_times(TupleDescAttr(desc, i)->atttypid);
	}
	return found || type == DATEOID || type == TIMEOID || type == TIMESTAMPOID ||
		   type == TIMESTAMPTZOID || type == RECORDOID;
}

static bool
any_reads_times(const List *types)
{
	bool found = false;

	foreach_oid(type, types)
		found |= reads_times(type);
	return found;
}

/* The guard gives back its first argument, whatever its type. */
static Node *
call_guard(const char *name, List *arguments)
{
	const Oid types[] = {ANYELEMENTOID, INT8OID, INT8OID};
	Node *value = linitial(arguments);

	return (Node *) makeFuncExpr(relata_extension_function(name, list_length(arguments), types),
								 exprType(value), arguments, exprCollation(value), InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Node *
without_clock(void *text)
{
	return call_guard("without_clock", list_make1(text));
}

static bool
makes_rows_of_json(const Node *node)
{
	switch (IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid)
	{
		case F_JSON_POPULATE_RECORD:
		case F_JSON_POPULATE_RECORDSET:
		case F_JSON_TO_RECORD:
		case F_JSON_TO_RECORDSET:
		case F_JSONB_POPULATE_RECORD:
		case F_JSONB_POPULATE_RECORDSET:
		case F_JSONB_TO_RECORD:
		case F_JSONB_TO_RECORDSET:
			return true;
		default:
			return false;
	}
}

static void
guard_json(FuncExpr *call)
{
	ListCell *cell;

	foreach(cell, call->args)
	{
		Oid type = getBaseType(exprType(lfirst(cell)));

		if (type == JSONOID || type == JSONBOID)
			lfirst(cell) = without_clock(lfirst(cell));
	}
}

/* count(DISTINCT value) over the rows of another aggregate. */
static Aggref *
count_distinct(const Aggref *other, Expr *value)
{
	Aggref *count = copyObject(unconstify(Aggref *, other));
	TargetEntry *argument = makeTargetEntry(value, 1, NULL, false);
	SortGroupClause *key = makeNode(SortGroupClause);

	key->tleSortGroupRef = argument->ressortgroupref = 1;
	get_sort_group_operators(exprType((Node *) value), true, true, false, &key->sortop, &key->eqop,
							 NULL, &key->hashable);
	count->aggfnoid = F_COUNT_ANY;
	count->aggkind = AGGKIND_NORMAL;
	count->aggtype = INT8OID;
	count->aggcollid = InvalidOid;
	count->aggargtypes = list_make1_oid(exprType((Node *) value));
	count->aggdirectargs = count->aggorder = NIL;
	count->args = list_make1(argument);
	count->aggdistinct = list_make1(key);
	count->aggvariadic = false;
	return count;
}

static Node *
guard_ordered_set(Aggref *call)
{
	Expr *value = linitial_node(TargetEntry, call->args)->expr;
	Aggref *values;
	Aggref *spellings;

	if (relata_with_spellings(list_make1(value)) == NIL || relata_is_float((Node *) value))
		return (Node *) call;
	values = count_distinct(call, copyObject(value));
	spellings = count_distinct(call, relata_spelling_of(list_make1(value)));

	/* Unlike the value itself, the spelling of a NULL would be counted. */
	spellings->aggfilter = (Expr *) make_and_qual((Node *) spellings->aggfilter,
												  (Node *) relata_is_not_null(copyObject(value)));
	return call_guard("spelt_one_way", list_make3(call, values, spellings));
}

static Node *
add_guards(Node *node, void *context)
{
	Node **document;
	Oid type;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, add_guards, context,
										   QTW_DONT_COPY_QUERY);

	/* The list of columns says more than the type "record" does. */
	if (IsA(node, RangeTblFunction))
	{
		RangeTblFunction *function = (RangeTblFunction *) node;

		if (makes_rows_of_json(function->funcexpr) && function->funccoltypes != NIL &&
			!any_reads_times(function->funccoltypes))
		{
			function->funcexpr = expression_tree_mutator(function->funcexpr, add_guards, context);
			return node;
		}
	}
	node = expression_tree_mutator(node, add_guards, context);
	if (IsA(node, CoerceViaIO) && reads_times(exprType(node)))
		((CoerceViaIO *) node)->arg = (Expr *) without_clock(((CoerceViaIO *) node)->arg);
	else if (makes_rows_of_json(node) && reads_times(exprType(node)))
		guard_json((FuncExpr *) node);
	else if (IsA(node, TableFunc) && exprType(((TableFunc *) node)->docexpr) == XMLOID &&
			 any_reads_times(((TableFunc *) node)->coltypes))
		((TableFunc *) node)->docexpr = without_clock(((TableFunc *) node)->docexpr);
	else if ((document = compat_json_query_input(node, &type)) != NULL && reads_times(type))
		*document = without_clock(*document);
	else if (IsA(node, Aggref) && ((Aggref *) node)->aggkind == AGGKIND_ORDERED_SET)
		return guard_ordered_set((Aggref *) node);
	return node;
}

/* Change a rewritten query in place.  It gives the same result as before, or an error. */
void
relata_add_guards(Query *query)
{
	add_guards((Node *) query, NULL);
}

static bool
is_clock_word(const char *word, size_t length)
{
	static const char *const words[] = {NOW, TODAY, TOMORROW, YESTERDAY};

	for (size_t i = 0; i < lengthof(words); i++)
		if (length == strlen(words[i]) && pg_strncasecmp(word, words[i], length) == 0)
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(relata_without_clock);
/*
 * SQL function relata_internal.without_clock(): return the argument, unless its
 * text has a word such as "now".
 */
Datum
relata_without_clock(PG_FUNCTION_ARGS)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	Oid output;
	bool varlena;
	const char *rest;

	getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, 0), &output, &varlena);
	rest = OidOutputFunctionCall(output, PG_GETARG_DATUM(0));
	while ((rest = strpbrk(rest, letters)) != NULL)
	{
		size_t length = strspn(rest, letters);

		if (is_clock_word(rest, length))
			relata_exhibit_refuse(psprintf("turns text that says \"%.*s\" into a time",
										   (int) length, rest),
								  "Leave out the rows that say it, or give their time with CASE.");
		rest += length;
	}
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

PG_FUNCTION_INFO_V1(relata_spelt_one_way);
/*
 * SQL function relata_internal.spelt_one_way(): return the first argument,
 * unless the two counts after it differ.
 */
Datum
relata_spelt_one_way(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_INT64(1) != PG_GETARG_INT64(2))
		relata_exhibit_refuse("takes a percentile or mode of values that are equal but print "
							  "differently",
							  "Bring them to one form, with a cast, trim_scale() or "
							  "justify_interval().");
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}
