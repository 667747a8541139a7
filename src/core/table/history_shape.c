/*-------------------------------------------------------------------------
 * history_shape.c
 *		How a table's row becomes one of history, cached for each backend.
 *
 * Working it out takes longer than storing a row, and most commits store one.
 * Any news of a changed relation makes all entries stale.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "core/table/history_shape.h"

typedef struct CacheEntry
{
	Oid live;
	Oid history;
	uint64 invalidations;
	RelataHistoryShape *shape;
} CacheEntry;

static HTAB *cache = NULL;

static RelataHistoryShape *
allocate(MemoryContext context, int nindexes, int natts)
{
	RelataHistoryShape *shape = MemoryContextAllocZero(context,
													   offsetof(RelataHistoryShape, indexes) +
														   sizeof(RelataHistoryIndex) * nindexes +
														   sizeof(AttrNumber) * natts);

	shape->nindexes = nindexes;
	shape->source = (AttrNumber *) &shape->indexes[nindexes];
	return shape;
}

static RelataHistoryShape *
copy(MemoryContext context, const RelataHistoryShape *original, int natts)
{
	RelataHistoryShape *shape = allocate(context, original->nindexes, natts);

	shape->was_live = original->was_live;
	memcpy(shape->indexes, original->indexes,
		   sizeof(RelataHistoryIndex) * original->nindexes + sizeof(AttrNumber) * natts);
	return shape;
}

static RelataHistoryShape *
describe(Relation live, Relation history)
{
	TupleDesc desc = RelationGetDescr(history);
	List *indexes = RelationGetIndexList(history);
	RelataHistoryShape *shape = allocate(CurrentMemoryContext, list_length(indexes), desc->natts);
	int found = 0;

	shape->was_live = relata_column_in(desc, RELATA_WAS_LIVE_NAME);
	for (int i = 0; i < RelationGetNumberOfAttributes(live); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(live), i);

		if (attr->attisdropped)
			continue;

		/* The columns mostly come in the same order. */
		if (found >= desc->natts ||
			strcmp(NameStr(TupleDescAttr(desc, found)->attname), NameStr(attr->attname)) != 0)
			found = relata_column_in(desc, NameStr(attr->attname)) - 1;
		if (found < 0 || shape->was_live == InvalidAttrNumber ||
			(TupleDescAttr(desc, found)->atttypid != attr->atttypid &&
			 TupleDescAttr(desc, found)->atttypid != getBaseType(attr->atttypid)))
			relata_history_mismatch(RelationGetRelid(history), NameStr(attr->attname));
		shape->source[found++] = attr->attnum;
	}
	for (int i = 0; i < shape->nindexes; i++)
		shape->indexes[i] = relata_history_index_describe(list_nth_oid(indexes, i));
	return shape;
}

/* The result is the caller's own. */
RelataHistoryShape *
relata_history_shape(Relation live, Relation history)
{
	int natts = RelationGetNumberOfAttributes(history);
	uint64 seen = relata_invalidation_count();
	RelataHistoryShape *shape;
	RelataHistoryShape *kept;
	CacheEntry *entry;
	bool found;

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("relata history shapes", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(cache, &RelationGetRelid(live), HASH_FIND, NULL);
	if (entry != NULL && entry->invalidations == seen &&
		entry->history == RelationGetRelid(history))
		return copy(CurrentMemoryContext, entry->shape, natts);

	shape = describe(live, history);
	kept = copy(CacheMemoryContext, shape, natts);
	entry = hash_search(cache, &RelationGetRelid(live), HASH_ENTER, &found);
	if (found)
		pfree(entry->shape);
	*entry = (CacheEntry){RelationGetRelid(live), RelationGetRelid(history), seen, kept};
	return shape;
}

/* History has base types in place of domains, so the server's own maps refuse it. */
AttrMap *
relata_columns_by_name(TupleDesc from, TupleDesc to)
{
	AttrMap *map = make_attrmap(to->natts);

	for (int i = 0; i < to->natts; i++)
		if (!TupleDescAttr(to, i)->attisdropped)
			map->attnums[i] = relata_column_in(from, NameStr(TupleDescAttr(to, i)->attname));
	return map;
}
