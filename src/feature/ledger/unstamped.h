/*-------------------------------------------------------------------------
 * unstamped.h
 *		Trace the live rows that have lost their stamps to the commits that wrote them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_UNSTAMPED_H
#define RELATA_LEDGER_UNSTAMPED_H

#include "utils/hsearch.h"

#include "feature/ledger/version_entry.h"

/* A committed live row that has the provisional time. */
typedef struct RelataUnstampedRow
{
	int64 row_id;
	TimestampTz commit; /* the last that lists the row; 0 if none does */
	MerkleHash opening; /* its entry, with the provisional time */
	bool sealed;		/* for the caller */
} RelataUnstampedRow;

extern HTAB *relata_unstamped_rows(const RelataStoredTable *table, Snapshot snapshot);
extern bool relata_unstamped_are_missed(const RelataStoredTable *table, Snapshot snapshot,
										HTAB *rows);

#endif
