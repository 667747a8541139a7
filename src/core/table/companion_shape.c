/*-------------------------------------------------------------------------
 * companion_shape.c
 *		How a table's row is paired with one of its companion, cached for each backend.
 *
 * A companion's columns say what its key is, so nothing else records that.  If it has no hash, the
 * key is all the user's columns that it has, in their order.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "core/table/column_map.h"
#include "core/table/companion_shape.h"

static void
add_key(RelataCompanionShape *shape, Relation companion, AttrNumber attnum)
{
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(companion), attnum - 1);
	Oid equal = lookup_type_cache(attr->atttypid, TYPECACHE_EQ_OPR)->eq_opr;

	if (shape->nkeys == INDEX_MAX_KEYS || !OidIsValid(equal))
		relata_history_mismatch(RelationGetRelid(companion), NameStr(attr->attname));
	shape->keys[shape->nkeys++] = (RelataKeyColumn){attnum, get_opcode(equal), attr->attcollation};
}

/* Is it a whole btree on just the keys, which compares them as their types do? */
static bool
index_fits(const RelataCompanionShape *shape, Relation rel, Relation index, bool on_table)
{
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		IndexRelationGetNumberOfKeyAttributes(index) != shape->nkeys ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	for (int i = 0; i < shape->nkeys; i++)
	{
		AttrNumber attnum =
			on_table ? shape->source[shape->keys[i].attnum - 1] : shape->keys[i].attnum;
		Oid type = TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid;

		if (index->rd_index->indkey.values[i] != attnum ||
			index->rd_indcollation[i] != shape->keys[i].collation ||
			index->rd_opfamily[i] != lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
	}
	return true;
}

static Oid
find_index(const RelataCompanionShape *shape, Relation rel, bool on_table)
{
	Oid found = InvalidOid;

	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		/* One that is not unique could be dropped concurrently, while we use it. */
		if (!OidIsValid(found) && (!on_table || index->rd_index->indisunique) &&
			index_fits(shape, rel, index, on_table))
			found = index_oid;
		index_close(index, AccessShareLock);
	}
	return found;
}

static AttrNumber
source_of(Relation table, Relation companion, const FormData_pg_attribute *attr)
{
	AttrNumber attnum = relata_column_in(RelationGetDescr(table), NameStr(attr->attname));

	if (attnum == InvalidAttrNumber ||
		getBaseType(TupleDescAttr(RelationGetDescr(table), attnum - 1)->atttypid) != attr->atttypid)
		relata_history_mismatch(RelationGetRelid(companion), NameStr(attr->attname));
	return attnum;
}

/* Takes the table and its companion. */
static Datum
describe(const void *relations, MemoryContext keep)
{
	Relation table = ((const Relation *) relations)[0];
	Relation companion = ((const Relation *) relations)[1];
	TupleDesc desc = RelationGetDescr(companion);
	List *indexes = RelationGetIndexList(companion);
	RelataCompanionShape *shape = MemoryContextAllocZero(
		keep, offsetof(RelataCompanionShape, indexes) +
				  sizeof(RelataHistoryIndex) * list_length(indexes));

	shape->nindexes = list_length(indexes);
	shape->source = MemoryContextAllocZero(keep, sizeof(AttrNumber) * desc->natts);
	shape->hash = relata_column_in(desc, RELATA_HASH_NAME);
	shape->place = relata_column_in(desc, RELATA_PLACE_NAME);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		if (attr->attisdropped || relata_column_slot(NIL, NameStr(attr->attname)) != 0 ||
			relata_column_of(desc, NameStr(attr->attname)) != RELATA_COLUMN_COUNT)
			continue;
		if (attr->attnum != shape->hash && attr->attnum != shape->place)
			shape->source[i] = source_of(table, companion, attr);
		if (shape->hash == InvalidAttrNumber || shape->source[i] == InvalidAttrNumber)
			add_key(shape, companion, attr->attnum);
	}
	shape->companion_index = find_index(shape, companion, false);
	if (shape->hash == InvalidAttrNumber)
		shape->table_index = find_index(shape, table, true);
	for (int i = 0; i < shape->nindexes; i++)
		shape->indexes[i] = relata_history_index_describe(list_nth_oid(indexes, i));
	return PointerGetDatum(shape);
}

/* "table" may be a partition, or partitioned.  The result lasts for the transaction. */
const RelataCompanionShape *
relata_companion_shape(Relation table, Relation companion)
{
	static RelataCache cache = {.name = "relata companion shapes", .read = describe};
	Relation relations[] = {table, companion};
	Oid relid = RelationGetRelid(table);

	return (const RelataCompanionShape *) DatumGetPointer(
		relata_cache_lookup(&cache, relid, relid, RelationGetRelid(companion), relations));
}
