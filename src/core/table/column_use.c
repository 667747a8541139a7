/*-------------------------------------------------------------------------
 * column_use.c
 *		What needs a column to have its values in the past.
 *
 * A value that is erased or excluded reads as NULL.  That must not change which row a past version
 * is, what it refers to, where it belongs or who may see it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_policy.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/table/column_use.h"
#include "upcalls.h"

/* Where a search for the whole row of a policy's table has come to. */
typedef struct RowSearch
{
	Index depth; /* of subqueries */
} RowSearch;

/* The relcache's expressions will not do: making them runs the owner's functions. */
static bool
index_has_key_column(Relation index, AttrNumber attnum)
{
	const AttrNumber expressions[] = {Anum_pg_index_indexprs, Anum_pg_index_indpred};
	Bitmapset *read = NULL;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_index->indkey.values[i] == attnum)
			return true;
	for (size_t i = 0; i < lengthof(expressions); i++)
	{
		bool isnull;
		Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, expressions[i], &isnull);

		if (!isnull)
			pull_varattnos(stringToNode(TextDatumGetCString(tree)), 1, &read);
	}
	return bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, read) ||
		   bms_is_member(-FirstLowInvalidHeapAttributeNumber, read);
}

static const char *
key_use(Relation rel, AttrNumber attnum, const char *name)
{
	const char *temporal;

	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		bool uses = (index->rd_index->indisunique || index->rd_index->indisexclusion) &&
					index_has_key_column(index, attnum);

		index_close(index, AccessShareLock);
		if (uses)
			return psprintf("Key \"%s\"", get_rel_name(index_oid));
	}
	foreach_ptr(const ForeignKeyCacheInfo, key, copyObject(RelationGetFKeyList(rel)))
		for (int i = 0; i < key->nkeys; i++)
			if (key->conkey[i] == attnum)
				return psprintf("Foreign key \"%s\"", get_constraint_name(key->conoid));
	if ((temporal = relata_upcalls.foreign_key_using(RelationGetRelid(rel), name)) != NULL)
		return psprintf("Foreign key \"%s\"", temporal);
	if (has_partition_attrs(rel, bms_make_singleton(attnum - FirstLowInvalidHeapAttributeNumber),
							NULL))
		return psprintf("The partition key of \"%s\"", RelationGetRelationName(rel));
	return NULL;
}

/*
 * Does the expression use the whole row?  As the first argument of one of
 * relata's own functions it does not count, since those read only its times.
 */
static bool
reads_whole_row(Node *node, RowSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return castNode(Var, node)->varattno == InvalidAttrNumber &&
			   castNode(Var, node)->varlevelsup == search->depth;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_whole_row, &(RowSearch){search->depth + 1},
								 0);
	if (IsA(node, FuncExpr) && castNode(FuncExpr, node)->args != NIL &&
		IsA(linitial(castNode(FuncExpr, node)->args), Var) &&
		relata_extension_function_name(castNode(FuncExpr, node)->funcid) != NULL)
		return reads_whole_row((Node *) list_copy_tail(castNode(FuncExpr, node)->args, 1), search);
	return expression_tree_walker(node, reads_whole_row, search);
}

/* A policy uses a column if it names that, or is on its table and reads all of a row. */
static const char *
policy_use(Oid policy, bool names_column, Oid relid)
{
	Relation policies = table_open(PolicyRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(policies, Anum_pg_policy_oid, policy);
	Form_pg_policy form = tuple != NULL ? (Form_pg_policy) GETSTRUCT(tuple) : NULL;
	bool isnull = true;
	Datum condition = form != NULL ? heap_getattr(tuple, Anum_pg_policy_polqual,
												  RelationGetDescr(policies), &isnull) :
									 0;
	bool uses = form != NULL &&
				(names_column ||
				 (form->polrelid == relid && !isnull &&
				  reads_whole_row(stringToNode(TextDatumGetCString(condition)), &(RowSearch){0})));

	table_close(policies, AccessShareLock);
	return uses ? psprintf("Policy \"%s\"", NameStr(form->polname)) : NULL;
}

/*
 * Name a key, a foreign key, a partition key or a policy that uses a column of one table or
 * partition, as the subject of a sentence.  NULL if there is none.
 */
const char *
relata_column_use(Relation rel, const char *name)
{
	Oid relid = RelationGetRelid(rel);
	AttrNumber attnum = get_attnum(relid, name);
	const char *use = key_use(rel, attnum, name);

	foreach_ptr(FormData_pg_depend, dependency, relata_scan_dependents(RelationRelationId, relid))
		if (use == NULL && dependency->classid == PolicyRelationId)
			use = policy_use(dependency->objid, dependency->refobjsubid == attnum, relid);
	return use;
}
