/*-------------------------------------------------------------------------
 * copy.c
 *		Complete the rows of COPY FROM before it routes and checks them.
 *
 * COPY has no plan and no hook, but it shows each row to its WHERE condition first.  So we add a
 * call of copy_row() to that, which changes the row in place.  The function finds the
 * running COPY by its entry in the stack of error contexts.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_func.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/table/copy.h"
#include "core/table/load_flawed.h"
#include "core/table/period.h"
#include "core/table/statement.h"
#include "core/value/value_input.h"

/* What copy_row() keeps from row to row. */
typedef struct Copy
{
	CopyFromState state;
	RelataTable table;
	TimestampTz now;
	int fields[2]; /* where the input has valid_from and valid_to; -1 if it does not */
	RelataFlawedLoad *load;
} Copy;

static Copy *
find_copy(const FmgrInfo *function)
{
	const ErrorContextCallback *context = error_context_stack;
	Copy *copy = palloc_object(Copy);
	const RelataTable *table = NULL;

	while (context != NULL && context->callback != CopyFromErrorCallback)
		context = context->previous;
	copy->state = context != NULL ? context->arg : NULL;

	/* A call from anywhere else, such as a trigger, may find no row at hand. */
	if (copy->state != NULL &&
		list_member_ptr((List *) copy->state->whereClause, function->fn_expr))
		table = relata_relation(RelationGetRelid(copy->state->rel));
	if (table == NULL || !table->has_columns)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("function relata_internal.copy_row() cannot be called directly")));
	copy->table = *table;
	copy->now = relata_period_now(RelationGetDescr(copy->state->rel), table->attnums);
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
	{
		copy->fields[column] = -1;
		foreach_int(attnum, copy->state->attnumlist)
			if (attnum == copy->table.attnums[column])
				copy->fields[column] = foreach_current_index(attnum);
	}
	copy->load = relata_load_flawed_begin(copy->state->rel);
	return copy;
}

/*
 * Correct COPY's rounding of a period column to its precision, in two cases.  A
 * default of "now" must not be rounded into the future, and a version from a
 * dump must keep every digit.
 */
static void
unround(const Copy *copy, TupleTableSlot *row, RelataColumn column)
{
	int i = copy->table.attnums[column] - 1;
	int32 precision = TupleDescAttr(row->tts_tupleDescriptor, i)->atttypmod;
	TimestampTz now = GetCurrentStatementStartTimestamp();
	bool from_dump =
		copy->table.loading && !row->tts_isnull[copy->table.attnums[RELATA_ROW_ID] - 1];
	Datum exact;

	if (precision < 0 || row->tts_isnull[i])
		return;

	/* A default of now. */
	if (copy->fields[column] < 0 &&
		DatumGetTimestampTz(row->tts_values[i]) == relata_time_round(now, precision))
		row->tts_values[i] = TimestampTzGetDatum(relata_time_floor(now, precision));

	/* The ledger has sealed every digit of a version. */
	if (copy->fields[column] >= 0 && from_dump && copy->state->raw_fields != NULL &&
		copy->state->raw_fields[copy->fields[column]] != NULL &&
		relata_value_read(copy->state->raw_fields[copy->fields[column]], TIMESTAMPTZOID, -1,
						  &exact) == RELATA_READ_WHOLE)
		row->tts_values[i] = exact;
}

PG_FUNCTION_INFO_V1(relata_copy_row);
/*
 * SQL function relata_internal.copy_row(): complete the period of the row that
 * COPY is reading.  Returns false if load_flawed.c has stored the row, so that
 * COPY skips it.
 */
Datum
relata_copy_row(PG_FUNCTION_ARGS)
{
	Copy *copy = fcinfo->flinfo->fn_extra;
	TupleTableSlot *row;

	if (copy == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		copy = fcinfo->flinfo->fn_extra = find_copy(fcinfo->flinfo);
		MemoryContextSwitchTo(caller);
	}
	row = GetPerTupleExprContext(copy->state->qualexpr->parent->state)->ecxt_scantuple;
	unround(copy, row, RELATA_VALID_FROM);
	unround(copy, row, RELATA_VALID_TO);

	/* A version has all its times, or is refused.  What is generated is computed later. */
	if (row->tts_isnull[copy->table.attnums[RELATA_ROW_ID] - 1])
		relata_period_complete(row, copy->table.attnums, copy->now);
	PG_RETURN_BOOL(copy->load == NULL || !relata_load_flawed_take(copy->load, row));
}

static List *
function_name(void)
{
	return list_make2(makeString(RELATA_INTERNAL_SCHEMA), makeString("copy_row"));
}

/*
 * Look up copy_row().
 *
 * InvalidOid if the user cannot call copy_row(), or the extension has yet to be updated.
 * Without the call, the access method still checks each row that it completes.
 */
static Oid
find_function(void)
{
	Oid schema = relata_extension()->internal_schema;
	Oid function;

	if (!OidIsValid(schema) ||
		object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		return InvalidOid;
	function = LookupFuncName(function_name(), 0, NULL, true);
	if (OidIsValid(function) &&
		object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		return InvalidOid;
	return function;
}

/*
 * Return the WHERE condition that calls copy_row(), for code that calls
 * BeginCopyFrom() on a relata table directly.  NULL if the function cannot be
 * used.
 */
Node *
relata_copy_condition(void)
{
	Oid function = find_function();

	if (!OidIsValid(function))
		return NULL;
	return (Node *) list_make1(
		makeFuncExpr(function, BOOLOID, NIL, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

static PlannedStmt *
with_call(const PlannedStmt *original)
{
	PlannedStmt *plan = copyObjectImpl(original);
	Node **condition = &castNode(CopyStmt, plan->utilityStmt)->whereClause;
	Node *call = (Node *) makeFuncCall(function_name(), NIL, COERCE_EXPLICIT_CALL, -1);

	if (!OidIsValid(find_function()))
		return plan;
	if (*condition != NULL)
		call = (Node *) makeBoolExpr(AND_EXPR, list_make2(*condition, call), -1);
	*condition = call;
	return plan;
}

static bool
copies_into_relata(const Node *statement)
{
	const CopyStmt *stmt = (const CopyStmt *) statement;
	const RelataTable *table;

	if (!IsA(statement, CopyStmt) || !stmt->is_from || relata_extension() == NULL)
		return false;
	table = relata_relation(RangeVarGetRelid(stmt->relation, RowExclusiveLock, true));
	return table != NULL && table->has_columns;
}

/* Add the call to a COPY into a relata table. */
void
relata_copy_utility(RelataUtility *utility)
{
	if (!copies_into_relata(utility->plan->utilityStmt))
	{
		if (utility->context != PROCESS_UTILITY_SUBCOMMAND)
			utility->plan = relata_load_flawed_key(utility->plan);
		relata_utility_run(utility);
		return;
	}
	utility->plan = with_call(utility->plan);
	utility->read_only_tree = false;
	relata_statements_writing++;
	PG_TRY();
	{
		relata_utility_run(utility);
	}
	PG_FINALLY();
	{
		relata_statements_writing--;
	}
	PG_END_TRY();
}
