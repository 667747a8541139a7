/*-------------------------------------------------------------------------
 * shard.c
 *		Recognize foreign tables whose rows are versions on another server.
 *
 * postgres_fdw ships only immutable functions, and no whole row that the other side
 * would know.  So a time predicate on such a table becomes its plain comparisons,
 * and a call of relata.shard_versions(), which has the other server read all versions
 * whatever its "reads" says.  If that call is not shipped, it is run here, and fails.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

#include "query/shard.h"

/* True for a foreign table with the four times, or a partitioned table of such. */
bool
relata_describe_shards(Oid relid, RelataTable *table)
{
	List *leaves;
	ListCell *cell;

	*table = (RelataTable){.relid = relid, .root = relid};
	for (RelataColumn column = 0; column <= RELATA_SYSTEM_TO; column++)
	{
		table->attnums[column] = get_attnum(relid, relata_columns[column].name);
		if (get_atttype(relid, table->attnums[column]) != TIMESTAMPTZOID)
			return false;
	}
	leaves = relata_table_leaves(relid, AccessShareLock);
	foreach(cell, leaves)
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_FOREIGN_TABLE)
			return false;
	return leaves != NIL;
}

PG_FUNCTION_INFO_V1(relata_shard_versions);
Datum
relata_shard_versions(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("could not run a time predicate on the foreign server"),
			 errhint("Use postgres_fdw, and tell it that the server has relata: ALTER SERVER ... OPTIONS (ADD extensions 'relata').")));
	PG_RETURN_NULL();
}
