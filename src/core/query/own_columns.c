/*-------------------------------------------------------------------------
 * own_columns.c
 *		Read relata's columns in a query, whether the table or its companion has them.
 *
 * A companion is not joined to its table: a join would keep the planner from flattening a union,
 * and a recheck would pair a new tuple with an old row of the companion.  Instead a function looks
 * up the tuple in hand, and so costs nothing where a query has no use for the value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/table/access_method.h"
#include "core/table/companion_write.h"

typedef struct Replacement
{
	const RelataTable *table;
	Index depth;
} Replacement;

/* The column that a call such as relata.system_from(t) reads, or RELATA_COLUMN_COUNT. */
RelataColumn
relata_column_asked_by(const FuncExpr *call)
{
	const char *name =
		list_length(call->args) == 1 ? relata_extension_function_name(call->funcid) : NULL;
	RelataColumn column = name != NULL ? 0 : RELATA_COLUMN_COUNT;

	while (column < RELATA_COLUMN_COUNT &&
		   strcmp(name, strchr(relata_columns[column].function, '.') + 1) != 0)
		column++;
	return column;
}

/* Parallel workers would each deal out equal rows in their own way, so those have another name. */
static Oid
lookup_function(const RelataTable *table)
{
	const Oid types[] = {OIDOID, TIDOID, INT4OID};
	bool keyless = get_attnum(table->companion, RELATA_HASH_NAME) != InvalidAttrNumber;

	return relata_extension_function(keyless ? "keyless_value" : "companion_value", lengthof(types),
									 types);
}

/* One of relata's columns, for a table that is read as itself.  "row" is any Var of the table. */
Expr *
relata_own_column(const RelataTable *table, const Var *row, RelataColumn column)
{
	Oid type = relata_columns[column].type;
	FuncExpr *call;

	if (!table->has_companion)
	{
		int32 typmod;
		Oid collation;

		get_atttypetypmodcoll(table->relid, table->attnums[column], &type, &typmod, &collation);
		return (Expr *) relata_sibling_var(row, table->attnums[column], type, typmod, collation);
	}
	relata_table_require_history(table);
	relata_table_require_adopted(table);
	call = (FuncExpr *) relata_private_call(
		lookup_function(table),
		list_make3(relata_sibling_var(row, TableOidAttributeNumber, OIDOID, -1, InvalidOid),
				   relata_sibling_var(row, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid),
				   relata_integer_constant(column)));
	call->funcresulttype = type;
	return (Expr *) call;
}

/* The column, if a node is a lookup by a table's own Vars; or else RELATA_COLUMN_COUNT. */
RelataColumn
relata_column_looked_up(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (node == NULL || !IsA(node, FuncExpr) || call->funcformat != COERCE_SQL_SYNTAX ||
		!relata_is_call_of(call, "companion_value", "keyless_value") ||
		!IsA(linitial(call->args), Var))
		return RELATA_COLUMN_COUNT;
	return DatumGetInt32(lthird_node(Const, call->args)->constvalue);
}

static Node *
replace_lookups(Node *node, Replacement *replacement)
{
	RelataColumn column = relata_column_looked_up(node);

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		Replacement inner = *replacement;

		inner.depth++;
		return (Node *) query_tree_mutator((Query *) node, replace_lookups, &inner, 0);
	}
	if (column != RELATA_COLUMN_COUNT)
	{
		const Var *row = linitial(((FuncExpr *) node)->args);

		if (row->varno == 1 && row->varlevelsup == replacement->depth)
			return (Node *) relata_sibling_var(row, replacement->table->attnums[column],
											   exprType(node), -1, InvalidOid);
	}
	return expression_tree_mutator(node, replace_lookups, replacement);
}

/* Undo relata_own_column() for range table entry 1: give Vars of its version descriptor instead. */
Node *
relata_own_columns_as_vars(Node *expression, const RelataTable *table)
{
	if (!table->has_companion || expression == NULL)
		return expression;
	return replace_lookups(expression, &(Replacement){table, 0});
}

PG_FUNCTION_INFO_V1(relata_column_function);
/* The planner has replaced every call that can be answered. */
Datum
relata_column_function(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("relata.%s() cannot be used here", get_func_name(fcinfo->flinfo->fn_oid)),
			 errdetail("It takes the alias of a relata table that the query reads or writes."),
			 errhint("For a view or a subquery, call it inside that.")));
	PG_RETURN_NULL();
}

/*
 * A tuple that the query's snapshot does not see is one that the statement has written, or has
 * locked after a wait.  No one else can change its row of the companion.
 */
static bool
find_for_tuple_in_hand(RelataCompanion *companion, TupleTableSlot *row)
{
	Snapshot snapshot = GetActiveSnapshot();
	bool seen = table_tuple_satisfies_snapshot(companion->table, row, snapshot);
	bool live;

	if (seen && relata_companion_find(companion, row, snapshot))
		return true;
	live = table_tuple_satisfies_snapshot(companion->table, row, SnapshotSelf);
	if (!seen)
		return live ? relata_companion_find(companion, row, SnapshotSelf) :
					  relata_companion_find_displaced(companion, row);
	if (!live || relata_companion_find(companion, row, SnapshotSelf))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not read the times of a row of table \"%s\"",
						RelationGetRelationName(companion->table)),
				 errdetail("It was adopted after the snapshot was taken."),
				 errhint("The transaction might succeed if retried.")));
	return false;
}

static Datum
look_up_in_history(Oid relid, ItemPointerData tid, RelataColumn column)
{
	Relation history = table_open(relata_table(relid)->history, AccessShareLock);
	TupleTableSlot *row = table_slot_create(history, NULL);
	bool isnull;
	Datum value;

	tid.ip_posid &= ~RELATA_IN_HISTORY;
	if (!table_tuple_fetch_row_version(history, &tid, SnapshotAny, row))
		elog(ERROR, "could not fetch a row of \"%s\"", RelationGetRelationName(history));
	value = slot_getattr(row, relata_relation(RelationGetRelid(history))->attnums[column], &isnull);
	if (column == RELATA_TAG)
		value = datumCopy(value, false, -1);
	ExecDropSingleTupleTableSlot(row);
	table_close(history, NoLock);
	return value;
}

static Datum
look_up_in_companion(Oid relid, ItemPointer tid, RelataColumn column, MemoryContext statement)
{
	Relation rel = table_open(relid, AccessShareLock);
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	bool isnull = true;
	Datum value = 0;

	if (companion == NULL || !table_tuple_fetch_row_version(rel, tid, SnapshotAny, row))
		elog(ERROR, "could not fetch a row of \"%s\"", RelationGetRelationName(rel));
	companion->statement = statement;
	if (find_for_tuple_in_hand(companion, row))
		value = slot_getattr(companion->slot, companion->stored.attnums[column], &isnull);
	if (isnull)
		relata_companion_refuse_missing(companion);
	if (column == RELATA_TAG)
		value = datumCopy(value, false, -1);
	ExecDropSingleTupleTableSlot(row);
	relata_companion_close(companion);
	table_close(rel, NoLock);
	return value;
}

/*
 * One of relata's columns for a tuple that a plan has read or written, of a table with a companion.
 * "statement" is the memory context that lasts as long as the plan runs.
 */
Datum
relata_look_up_column(Oid relid, ItemPointer tid, RelataColumn column, MemoryContext statement)
{
	if (!OidIsValid(relid))
		relid = relata_table_being_rechecked(tid);
	return tid->ip_posid & RELATA_IN_HISTORY ? look_up_in_history(relid, *tid, column) :
											   look_up_in_companion(relid, tid, column, statement);
}

PG_FUNCTION_INFO_V1(relata_companion_value);
/*
 * relata_internal.companion_value() and keyless_value(): take a row's tableoid and ctid, and a
 * RelataColumn.  NULL if the row is not stored yet.
 */
Datum
relata_companion_value(PG_FUNCTION_ARGS)
{
	ItemPointer tid = (ItemPointer) PG_GETARG_POINTER(1);

	relata_require_private_call(fcinfo->flinfo);
	if (!ItemPointerIsValid(tid))
		PG_RETURN_NULL();
	return relata_look_up_column(PG_GETARG_OID(0), tid, PG_GETARG_INT32(2),
								 fcinfo->flinfo->fn_mcxt);
}
