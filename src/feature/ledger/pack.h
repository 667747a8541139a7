/*-------------------------------------------------------------------------
 * pack.h
 *		Pack sealed commits: their rows of the commit log, and their leaves.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_PACK_H
#define RELATA_LEDGER_PACK_H

#include "feature/ledger/ledger.h"

/* What may be packed: some first leaves of the ledger, and their commits. */
typedef struct RelataPackable
{
	uint64 leaves;
	TimestampTz kept; /* the stamp of the next */
} RelataPackable;

typedef enum RelataPackOutcome
{
	RELATA_PACK_DONE,
	RELATA_PACK_MORE, /* a call does a bounded amount of work */
	RELATA_PACK_BUSY  /* an erasure is under way */
} RelataPackOutcome;

extern RelataPackable relata_packable(RelataLedger *ledger);
extern RelataPackOutcome relata_pack_sealed(RelataPackable packable, bool wait, int64 *commits);

#endif
