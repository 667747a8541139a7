/*-------------------------------------------------------------------------
 * dialect_rows.c
 *		Collect a statement's rows as jsonb objects.
 *
 * Rows go one at a time into a tuplestore, which spills past work_mem.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "query/dialect_rows.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

typedef struct JsonbReceiver
{
	DestReceiver receiver;
	ReturnSetInfo *result;
	MemoryContext context;
	MemoryContext row_context;
	FmgrInfo to_jsonb;
	TupleDesc row_type;
} JsonbReceiver;

static bool
has_column(TupleDesc columns, int count, const char *name)
{
	for (int i = 0; i < count; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(columns, i)->attname), name) == 0)
			return true;
	}
	return false;
}

/* An object keeps one value a key, so a second "id" becomes "id_2". */
static void
make_names_distinct(TupleDesc columns)
{
	for (int i = 1; i < columns->natts; i++)
	{
		Name name = &TupleDescAttr(columns, i)->attname;
		int kept = pg_mbcliplen(NameStr(*name), (int) strlen(NameStr(*name)), NAMEDATALEN - sizeof("_1664"));
		char candidate[NAMEDATALEN];
		int number = 1;

		if (!has_column(columns, i, NameStr(*name)))
			continue;
		do
		{
			CHECK_FOR_INTERRUPTS();
			snprintf(candidate, sizeof(candidate), "%.*s_%d", kept, NameStr(*name), ++number);
		} while (has_column(columns, columns->natts, candidate));
		namestrcpy(name, candidate);
	}
}

static void
start_rows(DestReceiver *receiver, int operation, TupleDesc columns)
{
	JsonbReceiver *self = (JsonbReceiver *) receiver;
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->row_type = CreateTupleDescCopy(columns);
	self->row_type->tdtypeid = RECORDOID;
	self->row_type->tdtypmod = -1;
	make_names_distinct(self->row_type);
	BlessTupleDesc(self->row_type);
	MemoryContextSwitchTo(caller);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	JsonbReceiver *self = (JsonbReceiver *) receiver;
	MemoryContext caller;
	Datum object;
	bool isnull = false;

	slot_getallattrs(slot);
	caller = MemoryContextSwitchTo(self->row_context);
	object = FunctionCall1(&self->to_jsonb,
						   HeapTupleGetDatum(heap_form_tuple(self->row_type, slot->tts_values, slot->tts_isnull)));
	tuplestore_putvalues(self->result->setResult, self->result->setDesc, &object, &isnull);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->row_context);
	return true;
}

static void
do_nothing(DestReceiver *receiver)
{
}

DestReceiver *
dialect_jsonb_receiver(ReturnSetInfo *result)
{
	JsonbReceiver *self = palloc0(sizeof(JsonbReceiver));
	List *arguments = list_make1(makeNullConst(RECORDOID, -1, InvalidOid));

	self->receiver = (DestReceiver){receive_row, start_rows, do_nothing, do_nothing, DestTuplestore};
	self->result = result;
	self->context = CurrentMemoryContext;
	self->row_context = AllocSetContextCreate(CurrentMemoryContext, "relata.query row", ALLOCSET_DEFAULT_SIZES);

	/* to_jsonb() learns the type of its argument from the call's expression. */
	fmgr_info(F_TO_JSONB, &self->to_jsonb);
	fmgr_info_set_expr(
		(Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
		&self->to_jsonb);
	return &self->receiver;
}
