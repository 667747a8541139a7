/*-------------------------------------------------------------------------
 * history_index.h
 *		Keep the indexes of history up to date with what is appended to it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_HISTORY_INDEX_H
#define RELATA_TABLE_HISTORY_INDEX_H

#include "access/nbtree.h"
#include "executor/tuptable.h"
#include "utils/relcache.h"

/* BTMaxItemSize, which before 18 wanted a page. */
#define RELATA_LONGEST_INDEX_ENTRY \
	(MAXALIGN_DOWN((BLCKSZ - MAXALIGN(SizeOfPageHeaderData + 3 * sizeof(ItemIdData)) - \
					MAXALIGN(sizeof(BTPageOpaqueData))) / \
				   3) - \
	 MAXALIGN(sizeof(ItemPointerData)))

/* So many bytes of variable length fit in an entry, whatever columns of fixed length it has. */
#define RELATA_SURELY_INDEXED (RELATA_LONGEST_INDEX_ENTRY / 2)

/* What can be known of an index without opening it. */
typedef struct RelataHistoryIndex
{
	Oid index;
	bool is_brin;
	bool of_believed;
	bool is_simple;	   /* a btree or BRIN on columns, with no other predicate */
	bool stays_locked; /* as it gets its rows one at a time */
	bool may_overflow; /* such a btree, with a column of variable length */
} RelataHistoryIndex;

extern bool relata_index_may_run_code(Relation index);
extern bool relata_index_is_of_believed(Relation index);
extern bool relata_index_is_of_some_believed(Relation index);
extern bool relata_index_entry_fits(TupleDesc desc, const Datum *values, const bool *nulls);
extern RelataHistoryIndex relata_history_index_describe(Oid index);
extern void relata_history_index_add(Relation history, const RelataHistoryIndex *described,
									 TupleTableSlot **slots, int count);
extern void relata_history_index_reopen(Relation history, Oid index, BlockNumber page);
extern void relata_history_index_summarize(Relation history, Oid index, BlockNumber first_new_page,
										   BlockNumber last_new_page);

#endif
