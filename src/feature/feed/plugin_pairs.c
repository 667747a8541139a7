/*-------------------------------------------------------------------------
 * plugin_pairs.c
 *		Make whole versions from the WAL of a table and its companion.
 *
 * A write changes the table, and straight afterwards the companion.  COPY does so for a batch of
 * rows, in the same order.  So a companion's tuple goes with the next of those that the table was
 * last given.  The two make a tuple in the shape of history, which has all the columns of both.
 *
 * DDL may write to the companion alone.  Whatever that is paired with here is then superseded by
 * the whole version, which core/table/published.c passes through history.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/table/history_shape.h"
#include "feature/feed/plugin_pairs.h"

/* Drop the tuples that are waiting.  Call this before their columns may change. */
void
relata_pairs_forget(RelataPairs *pairs)
{
	if (pairs->context != NULL)
		MemoryContextReset(pairs->context);
	*pairs = (RelataPairs){.context = pairs->context};
}

/* Keep the new tuple of an insert or update in a table or partition that has a companion. */
void
relata_pairs_add(RelataPairs *pairs, MemoryContext lasting, Relation rel, const RelataTable *table,
				 const ReorderBufferChange *change)
{
	Relation history = table_open(table->history, AccessShareLock);
	TupleDesc desc = RelationGetDescr(history);
	const AttrMap *map = relata_columns_by_name(RelationGetDescr(rel), desc);
	Datum *values = palloc0_array(Datum, desc->natts);
	bool *nulls = palloc_array(bool, desc->natts);
	HeapTuple row = compat_decoded_tuple(change->data.tp.newtuple);
	MemoryContext caller;

	if (row == NULL)
		elog(ERROR, "decoded change has no new tuple");
	for (int i = 0; i < desc->natts; i++)
	{
		nulls[i] = true;
		if (map->attnums[i] != InvalidAttrNumber)
			values[i] = heap_getattr(row, map->attnums[i], RelationGetDescr(rel), &nulls[i]);

		/* The server has put a toasted value together for the length of this change only. */
		if (!nulls[i] && TupleDescAttr(desc, i)->attlen == -1 &&
			VARATT_IS_EXTERNAL_INDIRECT(DatumGetPointer(values[i])))
			values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(values[i])));
	}
	if (!pairs->more_follow)
		relata_pairs_forget(pairs);
	if (pairs->context == NULL)
		pairs->context =
			AllocSetContextCreate(lasting, "relata decoded pairs", ALLOCSET_DEFAULT_SIZES);
	pairs->companion = table->companion;
	pairs->history = table->history;
	pairs->more_follow = !change->data.tp.clear_toast_afterwards;
	caller = MemoryContextSwitchTo(pairs->context);
	pairs->rows = lappend(pairs->rows, heap_form_tuple(desc, values, nulls));
	MemoryContextSwitchTo(caller);
	table_close(history, AccessShareLock);
}

/* The version for a companion's new tuple, as a tuple of pairs->history; NULL if none waits. */
HeapTuple
relata_pairs_take(RelataPairs *pairs, Relation companion, HeapTuple beside)
{
	int columns[RELATA_COLUMN_COUNT];
	Datum values[RELATA_COLUMN_COUNT];
	bool nulls[RELATA_COLUMN_COUNT];
	Relation history;
	HeapTuple version;

	if (pairs->companion != RelationGetRelid(companion) || pairs->taken == list_length(pairs->rows))
		return NULL;
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		columns[i] = relata_relation(pairs->history)->attnums[i];
		values[i] = heap_getattr(beside, relata_relation(pairs->companion)->attnums[i],
								 RelationGetDescr(companion), &nulls[i]);
	}
	history = table_open(pairs->history, AccessShareLock);
	version = heap_modify_tuple_by_cols(list_nth(pairs->rows, pairs->taken++),
										RelationGetDescr(history), RELATA_COLUMN_COUNT, columns,
										values, nulls);
	table_close(history, AccessShareLock);
	return version;
}
