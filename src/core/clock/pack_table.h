/*-------------------------------------------------------------------------
 * pack_table.h
 *		Read and write the rows of relata.commit_packs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_PACK_TABLE_H
#define RELATA_CLOCK_PACK_TABLE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "core/clock/commit_pack.h"

/* The columns of relata.commit_packs.  Its key is that of the pack's last row. */
enum
{
	PACK_STAMP,
	PACK_PART,
	PACK_CONTENT,
	PACK_COLUMNS
};

extern RelataPack *relata_pack_fetch(Relation packs, TupleTableSlot *slot);
extern void relata_pack_store(const RelataCommit *rows, int count, ItemPointer old);

#endif
