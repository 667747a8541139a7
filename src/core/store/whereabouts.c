/*-------------------------------------------------------------------------
 * whereabouts.c
 *		Which of a table's many partitions can have a row id.
 *
 * A row id says nothing of its partition, so finding one takes a probe of each.
 * Reading the ids around it from every index costs little more, and spares the
 * probes for those.  What is learnt holds for the tuples that the partitions'
 * snapshot sees, and is kept within work_mem.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/store/whereabouts.h"

#define FEWEST_PARTITIONS 8

/* Reading so many index entries costs about as much as a probe. */
#define IDS_FOR_A_PROBE 32

typedef struct IdBlock
{
	int64 number;
	uint16 places[FLEXIBLE_ARRAY_MEMBER]; /* by row id: its partition, from 1; or 0 */
} IdBlock;

struct RelataWhereabouts
{
	const List *partitions; /* of RelataHeapSource */
	int64 width;			/* of a block, in row ids */
	int nblocks;
	IdBlock **blocks; /* each has one place here */
};

/*
 * Begin with a table's partitions, as RelataHeapSources.  Returns NULL if they had
 * better be probed.  All later calls must be made in the current memory context.
 */
RelataWhereabouts *
relata_whereabouts_begin(const List *partitions)
{
	RelataWhereabouts *whereabouts;
	int64 width = (int64) list_length(partitions) * IDS_FOR_A_PROBE;

	if (list_length(partitions) < FEWEST_PARTITIONS || list_length(partitions) >= PG_UINT16_MAX)
		return NULL;
	foreach_ptr(const RelataHeapSource, partition, partitions)
		if (partition->index == NULL || !IsMVCCSnapshot(partition->snapshot))
			return NULL;
	whereabouts = palloc_object(RelataWhereabouts);
	whereabouts->partitions = partitions;
	whereabouts->width = width;
	whereabouts->nblocks = (int) Max(Min((int64) work_mem * 1024 / 2 / width, 4096), 1);
	whereabouts->blocks = palloc0_array(IdBlock *, whereabouts->nblocks);
	return whereabouts;
}

/* A row that has moved is in two indexes, and only then is the heap asked. */
static void
read_partition(IdBlock *block, int64 width, const RelataHeapSource *partition, uint16 place)
{
	int64 first = block->number * width;
	IndexScanDesc scan =
		index_beginscan(partition->rel, partition->index, partition->snapshot, NULL, 2, 0);
	ScanKeyData keys[] = {
		relata_scan_key(1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(first)),
		relata_scan_key(1, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(first + width))};

	scan->xs_want_itup = true;
	index_rescan(scan, keys, lengthof(keys), NULL, 0);
	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		bool isnull;
		Datum row_id = index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull);
		uint16 *known = &block->places[DatumGetInt64(row_id) - first];

		CHECK_FOR_INTERRUPTS();
		if (*known == 0 || (*known != place && index_fetch_heap(scan, partition->slot)))
			*known = place;
	}
	index_endscan(scan);
}

static const IdBlock *
block_of(RelataWhereabouts *whereabouts, int64 row_id)
{
	int64 number = row_id / whereabouts->width;
	Size size = offsetof(IdBlock, places) + sizeof(uint16) * whereabouts->width;
	IdBlock **block = &whereabouts->blocks[number % whereabouts->nblocks];

	if (*block != NULL && (*block)->number == number)
		return *block;
	*block = memset(*block != NULL ? *block : palloc(size), 0, size);
	(*block)->number = number;
	foreach_ptr(const RelataHeapSource, partition, whereabouts->partitions)
		read_partition(*block, whereabouts->width, partition, foreach_current_index(partition) + 1);
	return *block;
}

/*
 * Set *places to the partitions, counted from 0, that can have the row ids from "first"
 * to "last".  Returns false, and leaves it alone, if those are too many to look up.
 */
bool
relata_whereabouts_find(RelataWhereabouts *whereabouts, int64 first, int64 last, Bitmapset **places)
{
	if (last - first >= whereabouts->width || last > PG_INT64_MAX - whereabouts->width)
		return false;
	bms_free(*places);
	*places = NULL;
	for (int64 row_id = first; row_id <= last; row_id++)
	{
		int place = block_of(whereabouts, row_id)->places[row_id % whereabouts->width];

		if (place != 0)
			*places = bms_add_member(*places, place - 1);
	}
	return true;
}
