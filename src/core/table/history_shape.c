/*-------------------------------------------------------------------------
 * history_shape.c
 *		How a table's row becomes one of history, cached for each backend.
 *
 * Working it out takes longer than storing a row, and most commits store one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/catalog/excluded.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "core/table/history_shape.h"

/* Work out a shape, for the cache.  "relations" is an array of the table and its history. */
static Datum
describe(const void *relations, MemoryContext keep)
{
	Relation live = ((const Relation *) relations)[0];
	Relation history = ((const Relation *) relations)[1];
	TupleDesc desc = RelationGetDescr(history);
	List *indexes = RelationGetIndexList(history);
	RelataHistoryShape *shape =
		MemoryContextAlloc(keep, offsetof(RelataHistoryShape, indexes) +
									 sizeof(RelataHistoryIndex) * list_length(indexes));
	const Bitmapset *excluded = relata_excluded_columns(RelationGetRelid(live));
	int found = 0;

	shape->nindexes = list_length(indexes);
	shape->source = MemoryContextAllocZero(keep, sizeof(AttrNumber) * desc->natts);
	shape->was_live = relata_column_in(desc, RELATA_WAS_LIVE_NAME);
	for (int i = 0; i < RelationGetNumberOfAttributes(live); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(live), i);

		if (attr->attisdropped || bms_is_member(attr->attnum, excluded))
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
	return PointerGetDatum(shape);
}

/*
 * Return how a row of "live" maps to the columns and indexes of its history.
 * Both relations are open and locked.  The result is cached, and lasts for the
 * transaction.  Raises an error if their columns do not match.
 */
const RelataHistoryShape *
relata_history_shape(Relation live, Relation history)
{
	static RelataCache cache = {.name = "relata history shapes", .read = describe};
	Relation relations[] = {live, history};
	Oid relid = RelationGetRelid(live);

	return (const RelataHistoryShape *) DatumGetPointer(
		relata_cache_lookup(&cache, relid, relid, RelationGetRelid(history), relations));
}

/*
 * Map each column of "to" to the column of "from" with the same name, or to 0.
 * The server's build_attrmap_by_name() insists on equal types, but history has
 * base types in place of domains.
 */
AttrMap *
relata_columns_by_name(TupleDesc from, TupleDesc to)
{
	AttrMap *map = make_attrmap(to->natts);

	for (int i = 0; i < to->natts; i++)
		if (!TupleDescAttr(to, i)->attisdropped)
			map->attnums[i] = relata_column_in(from, NameStr(TupleDescAttr(to, i)->attname));
	return map;
}

/* The same from history to a table or partition, whose excluded columns get none. */
AttrMap *
relata_columns_from_history(Relation history, Relation live)
{
	AttrMap *map = relata_columns_by_name(RelationGetDescr(history), RelationGetDescr(live));
	const Bitmapset *excluded = relata_excluded_columns(RelationGetRelid(live));

	for (int attnum = -1; (attnum = bms_next_member(excluded, attnum)) >= 0;)
		map->attnums[attnum - 1] = InvalidAttrNumber;
	return map;
}
