/*-------------------------------------------------------------------------
 * explain.h
 *		Tell what a flaw of release 1.0 did to a commit from tampering.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_EXPLAIN_H
#define RELATA_LEDGER_EXPLAIN_H

#include "feature/ledger/table_entries.h"
#include "feature/ledger/version_entry.h"

/* How a commit's versions, as they are stored, differ from what the ledger sealed. */
typedef struct RelataExplanation RelataExplanation;

/* A live version that has lost its stamp. */
typedef struct RelataUnstamped
{
	uint64 table_id;
	int64 row_id;
	MerkleHash sealed; /* its entry with the commit's stamp */
} RelataUnstamped;

extern bool relata_read_apart(void (*work)(void *argument), void *argument);
extern RelataExplanation *relata_explain(const RelataLeaf *sealed, const RelataLeaf *found);
extern void relata_explain_opening(const RelataTableReading *reading, RelataVersionScan *scan,
								   MerkleHash *opening);
extern List *relata_explanation_unstamped(const RelataExplanation *explanation);
extern List *relata_explanation_recomputed(const RelataExplanation *explanation);
extern int relata_explanation_variant(const RelataExplanation *explanation, uint64 table_id,
									  const RelataVersion *version);

#endif
