/*-------------------------------------------------------------------------
 * checkpoint.h
 *		Signed checkpoints of the ledger.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_CHECKPOINT_H
#define RELATA_LEDGER_CHECKPOINT_H

#include "lib/stringinfo.h"

#include "feature/ledger/ledger.h"
#include "lib/merkle/checkpoint.h"

extern char *relata_checkpoint_sign(RelataLedger *ledger);
extern MerkleCheckpoint relata_checkpoint_read(const char *note);
extern MerkleCheckpoint relata_checkpoint_require_of(RelataLedger *ledger, const char *note);
extern void relata_append_base64(StringInfo out, const void *data, size_t size);

#endif
