/*-------------------------------------------------------------------------
 * kept.c
 *		Results that are stored with their links.
 *
 * A result is kept twice: as the lines that were sealed, for an export, and as the objects
 * that relata.exhibit_result() gives.  The seal covers both, the second through the terms.
 * No policy can be applied to either, so they are only for those who may read all rows.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/support.h"
#include "core/query/dialect_rows.h"
#include "core/store/reader_privileges.h"
#include "feature/exhibit/kept.h"
#include "feature/exhibit/statement.h"

/* Prepare to receive a result, in the current memory context. */
RelataKeeping *
relata_keeping_begin(void)
{
	RelataKeeping *keeping = palloc0_object(RelataKeeping);

	keeping->rows.setDesc = CreateTemplateTupleDesc(1);
	TupleDescInitEntry(keeping->rows.setDesc, 1, "row", JSONBOID, -1, 0);
	keeping->rows.setResult = tuplestore_begin_heap(false, false, work_mem);
	keeping->copies.rows = relata_jsonb_receiver(&keeping->rows);
	keeping->copies.lines = makeStringInfo();
	return keeping;
}

/* Finish collecting a run's rows, and return them in the form that is stored with the link. */
RelataKeptResult *
relata_keeping_end(RelataKeeping *keeping)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(keeping->rows.setDesc, &TTSOpsMinimalTuple);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata kept row", ALLOCSET_DEFAULT_SIZES);
	RelataKeptResult *kept = palloc_object(RelataKeptResult);
	StringInfo lines = keeping->copies.lines;
	StringInfo rows = makeStringInfo();
	bool isnull;

	while (tuplestore_gettupleslot(keeping->rows.setResult, true, false, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		JsonbToCString(rows, &DatumGetJsonbP(slot_getattr(row, 1, &isnull))->root, 0);
		appendStringInfoChar(rows, '\n');
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(row);
	MemoryContextDelete(scratch);
	tuplestore_end(keeping->rows.setResult);
	kept->lines = pg_any_to_server(lines->data, lines->len, PG_UTF8);
	kept->rows = rows->data;
	return kept;
}

/* The digest of the link's "salt" line and then "text". */
char *
relata_kept_digest(const RelataLink *link, const char *text)
{
	const char *salt = psprintf("salt %s\n", link->salt);
	const char *utf8 = relata_to_utf8(text);
	MerkleHasher hasher;

	merkle_hash_begin(&hasher);
	merkle_hash_add(&hasher, salt, strlen(salt));
	merkle_hash_add(&hasher, utf8, strlen(utf8));
	return relata_hash_text(merkle_hash_end(&hasher));
}

/* Is this, which may be NULL, what the link sealed as its kept result?  The link has its terms. */
bool
relata_kept_is_intact(const RelataLink *link, const RelataKeptResult *kept)
{
	const char *rows_digest = relata_terms_decode(link->terms)->kept_digest;

	if (kept == NULL || rows_digest == NULL)
		return kept == NULL && rows_digest == NULL;
	return strcmp(relata_kept_digest(link, kept->lines), link->result_digest) == 0 &&
		   strcmp(relata_kept_digest(link, kept->rows), rows_digest) == 0;
}

static bool
sees_used_columns(const RelataReader *reader, const RelataStoredTable *table,
				  const RelataBoundTable *bound, const RelataTerms *terms)
{
	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		if (!relata_reader_sees_own_column(reader, column))
			return false;
	foreach_int(id, bound->column_ids)
	{
		RelataRevisionColumn column = {.id = id};

		if (relata_statement_uses_column(terms, table->id, column.id) &&
			!relata_reader_may_read_column(reader, &column))
			return false;
	}
	return true;
}

/* Raise an error unless the current user may read a link's kept result, and log the read. */
void
relata_kept_require_privileges(const RelataTerms *terms)
{
	foreach_ptr(const RelataBoundTable, bound, terms->tables)
	{
		const RelataStoredTable *table = relata_stored_table(bound->id, GetActiveSnapshot());
		RelataReader *reader = table != NULL ? relata_reader_begin(table, NULL) : NULL;

		if (reader == NULL || !relata_reader_sees_all_rows(reader) ||
			!sees_used_columns(reader, table, bound, terms))
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("a kept result is only for those who may read all of table \"%s\"",
							bound->name)));
		relata_reader_end(reader);
	}
}

/* Make the rows the whole result of a function that returns jsonb. */
void
relata_kept_return_rows(const RelataKeptResult *kept, const ReturnSetInfo *result)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata kept row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const char *end;

	tuplestore_clear(result->setResult);
	for (const char *row = kept->rows; (end = strchr(row, '\n')) != NULL; row = end + 1)
	{
		Datum object = DirectFunctionCall1(jsonb_in, CStringGetDatum(pnstrdup(row, end - row)));

		CHECK_FOR_INTERRUPTS();
		relata_return_row(result, &object, NULL);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
