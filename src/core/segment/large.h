/*-------------------------------------------------------------------------
 * large.h
 *		Know a large value again without reading it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_LARGE_H
#define RELATA_SEGMENT_LARGE_H

#include "utils/hsearch.h"

#include "core/segment/value.h"

/* In bytes.  Smaller values are simply read, compared and copied each time. */
#define LARGE_VALUE 2048

/* Values that have one name are equal, but for those that are named by their hash. */
typedef struct LargeName
{
	enum
	{
		LARGE_UNNAMED,
		LARGE_BY_TOAST_ID,
		LARGE_BY_ADDRESS,
		LARGE_BY_HASH
	} kind;
	int32 column; /* any number that tells the caller's columns apart */
	uint64 id;
} LargeName;

/* What the caller has made of a value.  It is all zeros at first. */
typedef struct LargeNote
{
	LargeName name;
	bool is_set;
	SegmentValue stored;
	Datum datum;
} LargeNote;

typedef struct LargeNotes
{
	MemoryContext context; /* after resetting it, set "table" to NULL */
	HTAB *table;
} LargeNotes;

extern LargeName relata_large_name(int column, Datum varlena, bool stays);
extern LargeNote *relata_large_note(LargeNotes *notes, LargeName name);

#endif
