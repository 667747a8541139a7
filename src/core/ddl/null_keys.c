/*-------------------------------------------------------------------------
 * null_keys.c
 *		Refuse to take over a column whose NULLs a key depends on.
 *
 * relata's columns are never NULL.  So a unique index WHERE valid_to IS NULL, which allowed one
 * open row for each key, would cover no row once the table was adopted.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/ddl/null_keys.h"

static bool
check_expression(Node *node, Relation index)
{
	const Var *var = node != NULL && IsA(node, NullTest) ? (Var *) ((NullTest *) node)->arg : NULL;
	const char *column = var != NULL && IsA(var, Var) ?
							 get_attname(index->rd_index->indrelid, var->varattno, true) :
							 NULL;

	if (column != NULL &&
		relata_column_named(index->rd_index->indrelid, column) != RELATA_COLUMN_COUNT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use column \"%s\", which index \"%s\" tests for NULL", column,
						RelationGetRelationName(index)),
				 errdetail("relata replaces NULL there, as with infinity for an open end."),
				 errhint("Drop the index. After adoption, create one that tests for that value.")));
	return expression_tree_walker(node, check_expression, index);
}

/* For a plain table that has just got relata's columns.  The caller has locked all of it. */
void
relata_refuse_keys_on_null(Oid relid)
{
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
	{
		Relation rel = table_open(member, NoLock);

		foreach_oid(index_oid, RelationGetIndexList(rel))
		{
			Relation index = index_open(index_oid, AccessShareLock);

			if (index->rd_index->indisunique || index->rd_index->indisexclusion)
			{
				check_expression((Node *) RelationGetIndexPredicate(index), index);
				check_expression((Node *) RelationGetIndexExpressions(index), index);
			}
			index_close(index, AccessShareLock);
		}
		table_close(rel, NoLock);
	}
}
