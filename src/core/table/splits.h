/*-------------------------------------------------------------------------
 * splits.h
 *		Tell a statement that the row it waited for has been split.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_SPLITS_H
#define RELATA_TABLE_SPLITS_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

/* A mode, for a caller that looks for the pieces itself: a split row is locked like any other. */
extern bool relata_splits_expected;

extern void relata_splits_request_memory(void);
extern void relata_splits_attach_memory(void);
extern void relata_splits_begin(void);
extern void relata_split_note(Relation rel, ItemPointer tid, TransactionId splitter);
extern bool relata_was_split(Relation rel, ItemPointerData tid, ItemPointer last);
extern void relata_refuse_split(Relation rel, ItemPointerData tid, ItemPointer last);

#endif
