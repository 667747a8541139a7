/*-------------------------------------------------------------------------
 * shard.c
 *		Recognize foreign tables whose rows are versions on another server.
 *
 * postgres_fdw ships only immutable functions, and no whole row that the other side
 * would know.  So a time predicate on such a table becomes its plain comparisons,
 * and a call of relata.shard_versions(), which has the other server read all versions
 * whatever its "reads" says.  A server that would not be sent that call is refused.
 * Only the shard can tell a deleted row, so relata.shard_rows() asks it to leave those out.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/catalog/read_context.h"
#include "core/query/shard.h"

/*
 * Is this a foreign table with the four time columns, or a partitioned table
 * that has them and a foreign partition?  If so, fills in *table.  Takes
 * AccessShareLock on the partitions.
 */
bool
relata_describe_shards(Oid relid, char relkind, RelataTable *table)
{
	if (relkind != RELKIND_FOREIGN_TABLE && relkind != RELKIND_PARTITIONED_TABLE)
		return false;
	*table = (RelataTable){.relid = relid, .root = relid};
	for (RelataColumn column = 0; column <= RELATA_SYSTEM_TO; column++)
	{
		table->attnums[column] = get_attnum(relid, relata_columns[column].name);
		if (get_atttype(relid, table->attnums[column]) != TIMESTAMPTZOID)
			return false;
	}
	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
		if (get_rel_relkind(leaf) == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

static bool
server_has_relata(const ForeignServer *server)
{
	List *names = NIL;
	ListCell *cell;

	foreach_node(DefElem, option, server->options)
		if (strcmp(option->defname, "extensions") == 0)
			SplitIdentifierString(pstrdup(defGetString(option)), ',', &names);
	foreach(cell, names)
		if (strcmp(lfirst(cell), "relata") == 0)
			return true;
	return false;
}

/* Is every leaf of the table foreign, on a server whose options say that it has relata? */
bool
relata_shards_have_relata(Oid relid)
{
	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
		if (get_rel_relkind(leaf) != RELKIND_FOREIGN_TABLE ||
			!server_has_relata(GetForeignServer(GetForeignTable(leaf)->serverid)))
			return false;
	return true;
}

/* Refuse a write while a time is set, if the relation's rows are on relata shards. */
void
relata_shards_require_present(Oid relid)
{
	RelataTable shards;

	if (relata_read_context_has_moved() &&
		relata_describe_shards(relid, get_rel_relkind(relid), &shards) &&
		relata_shards_have_relata(relid))
		relata_read_context_require_present(relid);
}

static void
refuse_time(const char *table)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("could not pass a time to the foreign server"),
			 table != NULL ? errdetail("Every partition of \"%s\" must be foreign, on a server "
									   "that is known to have relata.",
									   table) :
							 0,
			 errhint("Use postgres_fdw, and tell it that the server has relata: ALTER SERVER ... "
					 "OPTIONS (ADD extensions 'relata').")));
}

/*
 * Refuse a time on a table unless relata_shards_have_relata().  We cannot rely
 * on the local call of shard_versions() to raise the error, as the comparisons
 * may let no row reach it.
 */
void
relata_require_shards_with_relata(Oid relid)
{
	if (!relata_shards_have_relata(relid))
		refuse_time(get_rel_name(relid));
}

PG_FUNCTION_INFO_V1(relata_shard_versions);
/*
 * SQL functions relata.shard_versions() and shard_rows().  They are meant to be
 * sent to a foreign server, whose planner stage removes them.  If one is run,
 * it raises an error.
 */
Datum
relata_shard_versions(PG_FUNCTION_ARGS)
{
	refuse_time(NULL);
	PG_RETURN_NULL();
}
