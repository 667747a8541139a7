/*-------------------------------------------------------------------------
 * sealed_text.c
 *		sealed_text(): what history keeps of a value whose type it lets go.
 *
 * When a table loses a column of a user's type, history keeps the values as text, so that the
 * type can be dropped.  That must be the very text that was sealed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/tables.h"
#include "core/table/column_map.h"
#include "feature/ledger/version_entry.h"

/* What is the same for all rows of a column. */
typedef struct Column
{
	Oid history;
	NameData name;
	int32 slot;
	List *revisions;
	RelataDating dating;
} Column;

static Column *
find_column(FmgrInfo *function, Oid history, const NameData *name)
{
	Column *column = function->fn_extra;
	const RelataTable *table = relata_relation(history);
	MemoryContext caller;

	if (column != NULL && column->history == history &&
		strcmp(NameStr(column->name), NameStr(*name)) == 0)
		return column;
	if (table == NULL || !table->is_history)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("relation with OID %u is not a history relation", history)));
	caller = MemoryContextSwitchTo(function->fn_mcxt);
	column = palloc_object(Column);
	*column = (Column){.history = history, .name = *name};
	column->slot = relata_column_slot(relata_column_map_read(history), NameStr(*name));
	column->revisions = relata_revisions(table->id, SnapshotSelf);
	column->dating = relata_dating(table->id, column->revisions);
	MemoryContextSwitchTo(caller);
	return function->fn_extra = column;
}

PG_FUNCTION_INFO_V1(relata_sealed_text);
/*
 * SQL function relata_internal.sealed_text(): what history keeps of a value
 * whose type it lets go.
 */
Datum
relata_sealed_text(PG_FUNCTION_ARGS)
{
	Column *column = find_column(fcinfo->flinfo, PG_GETARG_OID(1), PG_GETARG_NAME(2));
	RelataVersion version = {.system_from = PG_GETARG_TIMESTAMPTZ(3),
							 .tag = relata_tag_decode(PG_GETARG_DATUM(4))};
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);

	/* Its caller has pinned the settings. */
	PG_RETURN_TEXT_P(cstring_to_text(relata_lasting_text(
		PG_GETARG_DATUM(0), type,
		relata_sealing(&column->dating, column->revisions, &version, column->slot, type))));
}
