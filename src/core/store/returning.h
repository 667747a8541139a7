/*-------------------------------------------------------------------------
 * returning.h
 *		Let a row that has left its table come back under its own row id.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_RETURNING_H
#define RELATA_STORE_RETURNING_H

#include "core/store/version_scan.h"
#include "core/table/given_version.h"

/*
 * While relata_id_giver points to this, a new row that derives from a version of its table is that
 * version's row.
 */
typedef struct RelataReturning
{
	RelataIdGiver giver;
	uint64 table_id;

	/*
	 * The system_from of the ended version that the next row may replace, as its writer has seen
	 * that.  DT_NOBEGIN if there is none.
	 */
	TimestampTz replaces;
	bool was_refused; /* has a row got a new id after all? */

	/* Private. */
	int trigger_depth;
	MemoryContext context;
	RelataVersionScan *scan; /* NULL until needed */
} RelataReturning;

extern void relata_returning_lock(Oid relid);
extern RelataReturning relata_returning_begin(uint64 table_id);
extern void relata_returning_end(RelataReturning *returning);

#endif
