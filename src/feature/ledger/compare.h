/*-------------------------------------------------------------------------
 * compare.h
 *		Compare the leaves that the data gives with those that are stored.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_COMPARE_H
#define RELATA_LEDGER_COMPARE_H

#include "feature/ledger/block.h"
#include "feature/ledger/faults.h"
#include "lib/merkle/checkpoint.h"

typedef struct RelataComparison
{
	RelataFaults *faults;
	RelataOwnScan *blocks;				/* begun before the entries were gathered */
	TimestampTz stable;					/* likewise taken */
	const MerkleCheckpoint *checkpoint; /* or NULL */
	List *unreadable;					/* pointers to the ids of tables that were reported */
} RelataComparison;

extern void relata_compare(const RelataComparison *comparison, RelataEntries *entries);

#endif
