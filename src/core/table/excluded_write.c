/*-------------------------------------------------------------------------
 * excluded_write.c
 *		Tell an update of excluded columns alone, which makes no version.
 *
 * The new tuple goes on as the version that the old one was.  The journal is not told, so the
 * transaction takes no stamp for it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/catalog/excluded.h"
#include "core/table/companion_shape.h"
#include "core/table/excluded_write.h"
#include "core/table/load.h"
#include "core/table/statement.h"

static bool
is_own_column(const RelataTable *table, AttrNumber attnum)
{
	for (int column = 0; column < RELATA_COLUMN_COUNT; column++)
		if (table->attnums[column] == attnum)
			return true;
	return false;
}

static bool
only_excluded_differ(const RelataWrite *write, TupleTableSlot *old, TupleTableSlot *new,
					 bool with_own)
{
	const Bitmapset *excluded = relata_excluded_columns(RelationGetRelid(write->rel));
	TupleDesc desc = RelationGetDescr(write->rel);

	/* An import gives each version its own time, whatever it holds. */
	if (relata_importing.table_id == write->table->id)
		return false;
	slot_getallattrs(old);
	slot_getallattrs(new);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped && !bms_is_member(i + 1, excluded) &&
			(with_own || !is_own_column(write->table, i + 1)) &&
			!relata_write_column_equal(old, new, i))
			return false;
	for (int attnum = -1; (attnum = bms_next_member(excluded, attnum)) >= 0;)
		if (!relata_write_column_equal(old, new, attnum - 1))
			return true;

	/* An update that changes nothing makes a version, unless it is not meant to touch one. */
	return relata_statement_sets_only(write->rel, excluded);
}

/* Is this an update of excluded columns alone?  relata's own columns are the caller's to judge. */
bool
relata_changes_only_excluded(const RelataWrite *write, TupleTableSlot *old, TupleTableSlot *new)
{
	return write->table->has_excluded && only_excluded_differ(write, old, new, false);
}

/*
 * Is the update of the row at "tid" such a one, and is there nothing to do for it but what heap
 * does?  If so, it has been allowed.  More is needed for a row that may await its stamp, the check
 * of its key or its adoption, and where a companion has a copy of the whole row.
 */
bool
relata_update_is_plain(const RelataWrite *write, ItemPointer tid, TupleTableSlot *new)
{
	const RelataTable *table = write->table;
	TupleTableSlot *old;
	bool plain;

	if (!table->has_excluded || table->adopting || table->id == relata_unchanged.table_id ||
		(table->has_companion && get_attnum(table->companion, RELATA_HASH_NAME) > 0))
		return false;
	relata_write_begin(write->table, write->rel);
	old = MakeSingleTupleTableSlot(RelationGetDescr(write->rel), &TTSOpsBufferHeapTuple);
	plain = table_tuple_fetch_row_version(write->rel, tid, SnapshotAny, old) &&
			!relata_write_is_own(old) && only_excluded_differ(write, old, new, true);
	ExecDropSingleTupleTableSlot(old);
	return plain;
}
