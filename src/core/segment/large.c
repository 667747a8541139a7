/*-------------------------------------------------------------------------
 * large.c
 *		Know a large value again without reading it.
 *
 * Thousands of versions may share one value of many megabytes.  It is stored once, and so it
 * must also be fetched, checked, converted and held in memory just once.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/segment/large.h"

/*
 * Name a value by where it is: in the TOAST table of one relation, or behind an indirect pointer,
 * or else in memory if it "stays" there for as long as the notes.  Others are LARGE_UNNAMED.
 */
LargeName
relata_large_name(int column, Datum varlena, bool stays)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(varlena);
	struct varatt_external external;
	struct varatt_indirect indirect;

	if (VARATT_IS_EXTERNAL_ONDISK(value))
	{
		VARATT_EXTERNAL_GET_POINTER(external, value);
		return (LargeName){LARGE_BY_TOAST_ID, column, external.va_valueid};
	}
	if (VARATT_IS_EXTERNAL_INDIRECT(value))
	{
		VARATT_EXTERNAL_GET_POINTER(indirect, value);
		return (LargeName){LARGE_BY_ADDRESS, column, (uintptr_t) indirect.pointer};
	}
	if (stays && VARSIZE_ANY(value) > LARGE_VALUE)
		return (LargeName){LARGE_BY_ADDRESS, column, (uintptr_t) value};
	return (LargeName){LARGE_UNNAMED};
}

/* Find the note on a value, or add one.  Returns NULL for LARGE_UNNAMED. */
LargeNote *
relata_large_note(LargeNotes *notes, LargeName name)
{
	LargeNote *note;
	bool found;

	StaticAssertStmt(sizeof(LargeName) == 16, "a hash key must have no padding");
	if (name.kind == LARGE_UNNAMED)
		return NULL;
	if (notes->table == NULL)
		notes->table = relata_hash_create("relata large values", sizeof(LargeName),
										  sizeof(LargeNote), notes->context);
	note = hash_search(notes->table, &name, HASH_ENTER, &found);
	if (!found)
		*note = (LargeNote){.name = name};
	return note;
}
