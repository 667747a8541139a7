/*-------------------------------------------------------------------------
 * dump_copy.c
 *		COPY FROM of the versions in a dump.
 *
 * One value that does not read back would fail the COPY, and so lose a table's whole history,
 * though it was overwritten long ago.  So a restore reads values with relata_value_read(), which
 * also keeps money and xml exactly as they were sealed.  A live value that even that cannot read
 * fails the COPY, as in a plain table.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/store/dump_copy.h"
#include "core/table/copy.h"
#include "core/table/load_companion.h"
#include "core/table/rewrite.h"
#include "core/value/value_input.h"

/* What stands in for the input function of one column. */
typedef struct Column
{
	FmgrInfo input;
	Oid type;
	int32 typmod;
	bool is_history;
	bool is_lost; /* in the row that was last read */
	void *domain_checks;
} Column;

/* Could the input function refuse or misread a stored value?  Rounding can leave a time's range. */
static bool
needs_care(const FormData_pg_attribute *attr, bool is_history)
{
	switch (attr->atttypid)
	{
		case InvalidOid:
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
		case UUIDOID:
		case DATEOID:
			return false;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return attr->atttypmod >= 0;
		default:
			/* Only the input function runs the checks of a domain within a live value. */
			return is_history ||
				   (relata_type_traits(getBaseType(attr->atttypid)) & RELATA_TYPE_DOMAIN) == 0;
	}
}

static void
warn_of_past_value(const char *text, RelataReadback outcome)
{
	if (outcome == RELATA_READ_STAND_IN)
		ereport(
			WARNING,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("past version names an object that cannot be found"),
			 errdetail("It shows a number in \"%s\", as for an object that was dropped.", text)));
	if (outcome == RELATA_READ_FAILED)
		ereport(WARNING,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("past version has a value that its type cannot read"),
				 errdetail("It has NULL in place of \"%s\", and relata.verify() will report that.",
						   text),
				 errhint("Keep the dump, which has the value.")));
}

/* Read one value of a dump.  COPY calls this in place of the type's input function. */
static Datum
read_value(PG_FUNCTION_ARGS)
{
	Column *column = fcinfo->flinfo->fn_extra;
	char *text = PG_ARGISNULL(0) ? NULL : PG_GETARG_CSTRING(0);
	RelataReadback outcome = RELATA_READ_FAILED;
	Datum value = (Datum) 0;

	if (text != NULL)
		outcome = relata_value_read(text, column->type, column->typmod, &value);
	if (outcome == RELATA_READ_SAME_TEXT)
		ereport(WARNING,
				(errcode(ERRCODE_WARNING),
				 errmsg("text of a jsonpath in the dump fits more than one value"),
				 errdetail("PostgreSQL has left parentheses out of \"%s\". The restored value "
						   "prints the same.",
						   text),
				 errhint("If the row is live, write its path again.")));
	if (text != NULL && column->is_history)
	{
		warn_of_past_value(text, outcome);
		column->is_lost = outcome == RELATA_READ_FAILED;
	}
	else if (outcome > RELATA_READ_SAME_TEXT)
	{
		fcinfo->isnull = text == NULL;
		value = InputFunctionCall(&column->input, text, PG_GETARG_OID(1), column->typmod);
	}
	else if ((relata_type_traits(column->type) & RELATA_TYPE_DOMAIN) != 0)
		domain_check(value, false, column->type, &column->domain_checks, column->input.fn_mcxt);
	return value;
}

/*
 * Make a COPY call read_value() for the columns that need care.  Returns their
 * state, by attribute.
 */
static Column *
replace_inputs(CopyFromState copy, TupleDesc desc, bool is_history)
{
	Column *columns = palloc0_array(Column, desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		FmgrInfo *input = &copy->in_functions[i];

		if (!needs_care(TupleDescAttr(desc, i), is_history))
			continue;
		columns[i] = (Column){
			.input = *input, .type = TupleDescAttr(desc, i)->atttypid, .is_history = is_history};

		/* A period is never rounded: the ledger has sealed all its digits. */
		if (relata_column_of(desc, NameStr(TupleDescAttr(desc, i)->attname)) <= RELATA_VALID_TO)
			columns[i].typmod = -1;
		else
			columns[i].typmod = TupleDescAttr(desc, i)->atttypmod;
		input->fn_addr = read_value;
		input->fn_extra = &columns[i];
	}
	return columns;
}

/*
 * Load history's rows, in place of CopyFrom(), and return their number.  A
 * value that cannot be read must become NULL, which an input function cannot
 * return.  History has no constraints or triggers to run.
 */
static uint64
copy_to_history(CopyFromState copy, Relation history, Column *columns)
{
	ErrorContextCallback context = {
		.previous = error_context_stack, .callback = CopyFromErrorCallback, .arg = copy};
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(history), &TTSOpsVirtual);
	RelataRewriter *rewriter = relata_rewriter_begin(history);
	ExprContext *row_context = CreateStandaloneExprContext();
	BulkInsertState bulk = GetBulkInsertState();
	MemoryContext caller = MemoryContextSwitchTo(row_context->ecxt_per_tuple_memory);
	uint64 count = 0;

	error_context_stack = &context;
	for (; NextCopyFrom(copy, row_context, slot->tts_values, slot->tts_isnull); count++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < RelationGetNumberOfAttributes(history); i++)
		{
			slot->tts_isnull[i] |= columns[i].is_lost;
			columns[i].is_lost = false;
		}
		table_tuple_insert(history, ExecStoreVirtualTuple(slot), GetCurrentCommandId(true), 0,
						   bulk);
		MemoryContextSwitchTo(caller);
		relata_rewriter_index(rewriter, slot);
		ExecClearTuple(slot);
		ResetExprContext(row_context);
		MemoryContextSwitchTo(row_context->ecxt_per_tuple_memory);
	}
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
	FreeBulkInsertState(bulk);
	FreeExprContext(row_context, true);
	relata_rewriter_end(rewriter);
	ExecDropSingleTupleTableSlot(slot);
	return count;
}

/*
 * Is this COPY a superuser's restore of versions, in the form that pg_dump
 * writes?  Nobody else may store what no input function has checked.
 */
static bool
is_from_dump(const CopyStmt *stmt, Oid relid)
{
	const RelataTable *table = relata_relation(relid);

	return table != NULL && table->loading && !table->is_segments && stmt->filename == NULL &&
		   stmt->options == NIL && stmt->whereClause == NULL && superuser() &&
		   (table->has_companion ?
				relata_load_leaves_companion_alone(table) :
				list_member(stmt->attlist, makeString(pstrdup(relata_columns[RELATA_TAG].name))));
}

/*
 * Run a COPY FROM that loads a dump's versions, if they have a column that needs care.  False
 * if the server is to run it.  The caller holds RowExclusiveLock on the relation, and the
 * transaction may write.
 */
bool
relata_copy_from_dump(const CopyStmt *stmt, Oid relid, QueryCompletion *completion)
{
	Relation rel;
	bool is_history;
	bool any = false;

	if (!is_from_dump(stmt, relid))
		return false;
	Assert(CheckRelationOidLockedByMe(relid, RowExclusiveLock, true));
	is_history = relata_relation(relid)->is_history;
	rel = table_open(relid, NoLock);
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		any |= needs_care(TupleDescAttr(RelationGetDescr(rel), i), is_history);
	if (any)
	{
		ParseState *parse = make_parsestate(NULL);
		CopyFromState copy;
		Column *columns;
		uint64 count;

		addRangeTableEntryForRelation(parse, rel, RowExclusiveLock, NULL, false, false);
		copy = BeginCopyFrom(parse, rel,
							 relata_relation(relid)->has_columns ? relata_copy_condition() : NULL,
							 NULL, false, NULL, stmt->attlist, NIL);
		columns = replace_inputs(copy, RelationGetDescr(rel), is_history);
		count = is_history ? copy_to_history(copy, rel, columns) : CopyFrom(copy);
		EndCopyFrom(copy);
		free_parsestate(parse);
		if (completion != NULL)
			SetQueryCompletion(completion, CMDTAG_COPY, count);
	}
	table_close(rel, NoLock);
	CommandCounterIncrement();
	return any;
}
