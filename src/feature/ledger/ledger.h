/*-------------------------------------------------------------------------
 * ledger.h
 *		The ledger's tree: reading it, and sealing commits into it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_LEDGER_H
#define RELATA_LEDGER_LEDGER_H

#include "feature/ledger/block.h"

/* The tree as it was when it was opened, and what has been sealed through this since. */
typedef struct RelataLedger
{
	MerkleTree tree;
	TimestampTz until; /* the last commit's stamp, or -infinity */

	/* The rest is private. */
	TimestampTz stable; /* how far one that was opened for sealing may go */
	bool may_store;
	bool locked;
	List *recent; /* the last blocks, including all that are not stored */
	MemoryContext recent_context;
	RelataBlock *fetched;
	MemoryContext fetched_context;
} RelataLedger;

extern RelataLedger *relata_ledger_open(void);
extern bool relata_ledger_seal_slice(RelataLedger *ledger, TimestampTz until);
extern RelataLedger *relata_ledger_seal_all(void);
extern RelataLedger *relata_ledger_seal_unless_locked(void);
extern void relata_ledger_seal_until(RelataLedger *ledger, TimestampTz until);

extern MerkleHash relata_ledger_subtree(void *source, int level, uint64_t index);
extern const RelataLeaf *relata_ledger_leaf(RelataLedger *ledger, uint64 index);
extern TimestampTz relata_ledger_stamp(RelataLedger *ledger, uint64 index);
extern RelataBlock *relata_ledger_block(RelataLedger *ledger, uint64 index);
extern bool relata_ledger_find(RelataLedger *ledger, TimestampTz stamp, uint64 *index);

#endif
