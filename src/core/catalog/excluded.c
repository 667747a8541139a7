/*-------------------------------------------------------------------------
 * excluded.c
 *		The columns that a table's versions leave out.
 *
 * The root's label names them.  They keep their places in the column map and in history, where
 * versions from before the exclusion still have values.  Only a live row has one now, and that is
 * no part of its version.  core/ddl/exclusion.c changes the list.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/excluded.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"

/*
 * The names of the excluded columns, as String nodes, of a table, a partition or a retired history.
 * This reads the label, so it also serves a table that is only being adopted.
 */
List *
relata_excluded_names(Oid relid)
{
	List *ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	Jsonb *label = relata_label_of(ancestors != NIL ? llast_oid(ancestors) : relid);
	JsonbValue *array =
		label != NULL ? getKeyJsonValueFromContainer(&label->root, RELATA_EXCLUDED_KEY,
													 strlen(RELATA_EXCLUDED_KEY), NULL) :
						NULL;
	List *names = NIL;

	if (array == NULL || array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data))
		return NIL;
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		const JsonbValue *name = getIthJsonbValueFromContainer(array->val.binary.data, i);

		if (name->type == jbvString)
			names =
				lappend(names, makeString(pnstrdup(name->val.string.val, name->val.string.len)));
	}
	return names;
}

/* Store such a list.  The caller has kept writers out of the whole table. */
void
relata_excluded_names_set(Oid relid, const List *names)
{
	StringInfo array = makeStringInfo();

	foreach_node(String, name, names)
	{
		appendStringInfoChar(array, array->len == 0 ? '[' : ',');
		escape_json(array, name->sval);
	}
	relata_label_set_json(RelationRelationId, relid, RELATA_EXCLUDED_KEY,
						  names != NIL ? psprintf("%s]", array->data) : "null");
	relata_label_reach_partitions(relid);
}

static Datum
read_attnums(const void *argument, MemoryContext keep)
{
	Oid relid = *(const Oid *) argument;
	Bitmapset *attnums = NULL;

	foreach_node(String, name, relata_excluded_names(relid))
	{
		AttrNumber attnum = get_attnum(relid, name->sval);
		MemoryContext caller = MemoryContextSwitchTo(keep);

		if (attnum > 0)
			attnums = bms_add_member(attnums, attnum);
		MemoryContextSwitchTo(caller);
	}
	return PointerGetDatum(attnums);
}

/*
 * The attribute numbers of those columns in this very relation, which may be of any kind.  The set
 * lasts for the transaction.
 */
const Bitmapset *
relata_excluded_columns(Oid relid)
{
	static RelataCache cache = {.name = "relata excluded columns", .read = read_attnums};
	const RelataTable *table = relata_relation(relid);

	if (table == NULL || !table->has_excluded)
		return NULL;
	return (const Bitmapset *) DatumGetPointer(
		relata_cache_lookup(&cache, relid, relid, table->root, &relid));
}

/* Is the column of this name one of them? */
bool
relata_column_is_excluded(Oid relid, const char *name)
{
	const Bitmapset *excluded = relata_excluded_columns(relid);

	return excluded != NULL && bms_is_member(Max(get_attnum(relid, name), 0), excluded);
}
