/*-------------------------------------------------------------------------
 * converted.h
 *		The columns in which a change of type gave past versions a converted copy.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_CONVERTED_H
#define RELATA_LEDGER_CONVERTED_H

#include "core/table/revision.h"

typedef struct RelataConvertedSlot
{
	int32 slot;
	const RelataRevision *revision; /* the first that has it; all earlier versions hold a copy */
} RelataConvertedSlot;

extern bool relata_column_was_retyped(const RelataRevisionColumn *column);
extern List *relata_converted_slots(const List *revisions);

#endif
