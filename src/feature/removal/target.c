/*-------------------------------------------------------------------------
 * target.c
 *		The table and the rows that an erasure or a legal hold names.
 *
 * An erasure locks out the writers of its tables, and does all its reading with new snapshots.
 * So it is complete at any isolation level.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/store/reader_privileges.h"
#include "core/table/commit.h"
#include "feature/removal/target.h"

/* A table's name, or the last one that it had. */
char *
relata_target_name(const RelataStoredTable *table)
{
	const RelataRevision *last = llast(table->revisions);

	return OidIsValid(table->relid) ?
			   relata_qualified_name(table->relid) :
			   quote_qualified_identifier(last->schema_name, last->table_name);
}

/*
 * Look up the live or retired table that an erasure or a hold names, and lock
 * it for reading.  Raises an error if it is a partition, if the user lacks any
 * of "privileges", or if row security applies to the user.
 */
RelataStoredTable *
relata_target_table(Oid relid, AclMode privileges)
{
	const RelataTable *named = relata_relation(relid);
	RelataStoredTable *table;

	if (named != NULL && !named->is_history && named->root != relid)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is a partition", get_rel_name(relid)),
				 errhint("Name the partitioned table, since rows move between partitions.")));
	table = relata_stored_table_named(relid, GetActiveSnapshot());
	if (table == NULL)
		relata_table_require_history(relata_table_required(relid));
	if (table == NULL || !relata_reader_is_admitted(table) ||
		!relata_has_table_privileges(relid, GetUserId(), privileges))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	if (relata_policies_apply(relid, GetUserId()))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("row security may hide versions of table \"%s\"", get_rel_name(relid)),
				 errhint("Use a role that bypasses its policies.")));
	return table;
}

/*
 * Replace the active snapshot, which the caller has pushed, with one that sees
 * all commits so far and this transaction's own writes.
 */
void
relata_renew_snapshot(void)
{
	CommandCounterIncrement();
	PopActiveSnapshot();
	PushActiveSnapshot(GetLatestSnapshot());
}

/*
 * Take ShareRowExclusiveLock on a table, plain or not, and on its partitions
 * and history.  Then write pending history, and call relata_renew_snapshot().
 */
void
relata_lock_out_writers(Oid relid)
{
	LockRelationOid(relid, ShareRowExclusiveLock);
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		find_all_inheritors(relid, ShareRowExclusiveLock, NULL);
	if (relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history))
		LockRelationOid(relata_table(relid)->history, ShareRowExclusiveLock);
	relata_flush_history();
	relata_renew_snapshot();
}

/*
 * Begin an erasure from the table that the user named: check privileges, and
 * only then lock out writers.  The caller has pushed a snapshot, which is
 * renewed.
 */
RelataStoredTable *
relata_target_lock(Oid relid)
{
	uint64 table_id = relata_target_table(relid, ACL_SELECT | ACL_DELETE)->id;

	relata_read_context_require_present(relid);
	relata_lock_out_writers(relid);
	return relata_stored_table(table_id, GetActiveSnapshot());
}

/*
 * Return the normalized set of rows that the user named, by a key or by ids.
 * Raises an error unless exactly one of those is given.  Rows that are named by
 * id need not exist.
 */
RelataIdSet
relata_target_rows(const RelataStoredTable *table, Jsonb *key, ArrayType *row_ids)
{
	if ((key == NULL) == (row_ids == NULL))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("either a key or row_ids must be given, but not both")));
	return key != NULL ? relata_rows_with_key(table, key) : relata_rows_of_array(row_ids);
}

/* The C strings in an argument of type text[]. */
List *
relata_target_names(ArrayType *array, const char *argument)
{
	ArrayIterator walk = array_create_iterator(array, 0, NULL);
	List *names = NIL;
	Datum name;
	bool isnull;

	while (array_iterate(walk, &name, &isnull))
	{
		if (isnull)
			ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
							errmsg("%s must not contain nulls", argument)));
		names = lappend(names, TextDatumGetCString(name));
	}
	return names;
}
