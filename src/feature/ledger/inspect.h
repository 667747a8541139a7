/*-------------------------------------------------------------------------
 * inspect.h
 *		Check what a version's entries leave out.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_INSPECT_H
#define RELATA_LEDGER_INSPECT_H

#include "feature/ledger/faults.h"
#include "feature/ledger/table_entries.h"

typedef struct RelataInspection
{
	RelataTableReading reading;
	RelataFaults *faults;

	/* The rest is private. */
	bool prepared;
	List *added; /* the columns that came after the first revision */
	int reported;
} RelataInspection;

extern RelataInspection relata_inspection(uint64 table_id, RelataFaults *faults);

#endif
