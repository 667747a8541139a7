/*-------------------------------------------------------------------------
 * result.c
 *		The sealed form of a query's result.
 *
 * Each row is a line of JSON with its values as text.  The lines are sorted as
 * UTF-8 bytes, so that neither the plan nor a collation decides their order.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/value/text_settings.h"
#include "feature/exhibit/link.h"
#include "feature/exhibit/result.h"
#include "feature/exhibit/terms.h"

typedef struct Column
{
	Oid type;
	FmgrInfo output;
} Column;

/*
 * Print a value, with no trailing zeros or minus zero.  Of equal numbers, such
 * as 1.5 and 1.50, the plan decides which stands for a group.
 */
static char *
value_text(Column *column, Datum value)
{
	char *text = OutputFunctionCall(&column->output,
									column->type == NUMERICOID ?
										DirectFunctionCall1(numeric_trim_scale, value) :
										value);

	return (column->type == FLOAT4OID || column->type == FLOAT8OID) && strcmp(text, "-0") == 0 ?
			   text + 1 :
			   text;
}

static Datum
end_line(StringInfo line)
{
	appendStringInfoString(line, "]\n");
	return CStringGetTextDatum(pg_server_to_any(line->data, line->len, PG_UTF8));
}

static Datum
row_line(TupleTableSlot *row, Column *columns)
{
	StringInfo line = makeStringInfo();

	slot_getallattrs(row);
	appendStringInfoString(line, "row [");
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		appendStringInfoString(line, i > 0 ? "," : "");
		if (row->tts_isnull[i])
			appendStringInfoString(line, "null");
		else
			escape_json(line, value_text(&columns[i], row->tts_values[i]));
	}
	return end_line(line);
}

static Datum
columns_line(TupleDesc desc)
{
	StringInfo line = makeStringInfo();

	appendStringInfoString(line, "columns [");
	for (int i = 0; i < desc->natts; i++)
	{
		appendStringInfoString(line, i > 0 ? "," : "");
		escape_json(line, NameStr(TupleDescAttr(desc, i)->attname));
	}
	return end_line(line);
}

static void
sort_rows(Tuplestorestate *rows, TupleDesc desc, Tuplesortstate *sort, TupleTableSlot *line,
		  DestReceiver *copy)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata exhibit row",
												  ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *row = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	Column *columns = palloc_array(Column, desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		Oid output;
		bool is_varlena;

		columns[i].type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		getTypeOutputInfo(columns[i].type, &output, &is_varlena);
		fmgr_info(output, &columns[i].output);
	}
	if (copy != NULL)
		copy->rStartup(copy, CMD_SELECT, desc);
	while (tuplestore_gettupleslot(rows, true, false, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(line);
		line->tts_values[0] = row_line(row, columns);
		line->tts_isnull[0] = false;
		tuplesort_puttupleslot(sort, ExecStoreVirtualTuple(line));
		if (copy != NULL)
			copy->receiveSlot(row, copy);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(row);
	MemoryContextDelete(scratch);
	tuplesort_performsort(sort);
}

static void
add_line(MerkleHasher *hasher, Datum datum, StringInfo copy)
{
	const text *line = DatumGetTextPP(datum);

	merkle_hash_add(hasher, VARDATA_ANY(line), VARSIZE_ANY_EXHDR(line));
	if (copy != NULL)
		appendBinaryStringInfo(copy, VARDATA_ANY(line), (int) VARSIZE_ANY_EXHDR(line));
}

/* The lines that "copies" gets are in UTF-8. */
char *
relata_result_digest(Tuplestorestate *rows, TupleDesc columns, const char *salt,
					 RelataResultCopies copies)
{
	int level = relata_text_settings_pin();
	TupleDesc desc = CreateTemplateTupleDesc(1);
	AttrNumber key = 1;
	Oid less = ByteaLessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;
	Tuplesortstate *sort;
	TupleTableSlot *line;
	MerkleHasher hasher;
	bool isnull;

	TupleDescInitEntry(desc, key, "line", BYTEAOID, -1, 0);
	sort = tuplesort_begin_heap(desc, 1, &key, &less, &collation, &nulls_first, work_mem, NULL,
								TUPLESORT_NONE);
	line = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	sort_rows(rows, columns, sort, line, copies.rows);

	merkle_hash_begin(&hasher);
	add_line(&hasher, CStringGetTextDatum(psprintf("salt %s\n", salt)), NULL);
	add_line(&hasher, columns_line(columns), copies.lines);
	while (tuplesort_gettupleslot(sort, true, false, line, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		add_line(&hasher, slot_getattr(line, key, &isnull), copies.lines);
	}
	ExecDropSingleTupleTableSlot(line);
	tuplesort_end(sort);
	AtEOXact_GUC(true, level);
	return relata_hash_text(merkle_hash_end(&hasher));
}
