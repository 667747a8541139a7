/*-------------------------------------------------------------------------
 * converted.c
 *		The columns in which a change of type gave past versions a converted copy.
 *
 * Time queries show the copy.  It cannot be derived again, since the USING clause is not
 * kept, so each copy is an entry of the commit that changed the type.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/bitmapset.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/clock.h"
#include "feature/ledger/converted.h"

/* Has a change of type moved this column to another slot?  Its id is its first slot. */
bool
relata_column_was_retyped(const RelataRevisionColumn *column)
{
	return column->slot != column->id;
}

/*
 * List, as RelataConvertedSlot, the slots that a committed change of type
 * filled with converted copies, each with the revision that did so.
 */
List *
relata_converted_slots(const List *revisions)
{
	Bitmapset *seen = NULL;
	List *slots = NIL;

	foreach_ptr(const RelataRevision, revision, revisions)
	{
		for (int i = 0; i < revision->ncolumns && revision->stamp != RELATA_PROVISIONAL; i++)
		{
			RelataConvertedSlot converted = {revision->columns[i].slot, revision};

			if (!relata_column_was_retyped(&revision->columns[i]) ||
				bms_is_member(converted.slot, seen))
				continue;
			seen = bms_add_member(seen, converted.slot);
			if (foreach_current_index(revision) > 0)
				slots = lappend(slots,
								relata_copy(converted));
		}
	}
	return slots;
}
