/*-------------------------------------------------------------------------
 * stored_table.c
 *		A table as the store knows it: by its id, live or retired.
 *
 * The id is random, and unlike an OID it survives a dump and a DROP.  A retired
 * table is one that was dropped or released, so that only its history relation
 * is left.  No privileges are checked here.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/store/stored_table.h"

/* Where a table was last found.  Only a hint, so it needs no invalidation. */
typedef struct Hint
{
	uint64 id;
	Oid relid;
} Hint;

static HTAB *hints = NULL;

/* The id of a whole table with its history, or of a retired history; otherwise 0. */
static uint64
id_of(Oid relid)
{
	const RelataTable *table = relata_relation(relid);

	return table != NULL && OidIsValid(table->history) && table->root == relid &&
				   table->is_history == table->retired ?
			   table->id :
			   0;
}

static Hint *
find_hint(uint64 table_id, HASHACTION action)
{
	if (hints == NULL)
		hints =
			relata_hash_create("relata table ids", sizeof(uint64), sizeof(Hint), TopMemoryContext);
	return hash_search(hints, &table_id, action, NULL);
}

/* The OIDs of all whole tables and retired histories.  It locks none. */
List *
relata_stored_table_relids(void)
{
	List *relids = NIL;

	foreach_oid(relid, relata_label_relations())
	{
		uint64 id = id_of(relid);

		if (id == 0)
			continue;
		find_hint(id, HASH_ENTER)->relid = relid;
		relids = lappend_oid(relids, relid);
	}
	return relids;
}

static Oid
hinted(uint64 table_id)
{
	const Hint *hint = find_hint(table_id, HASH_FIND);

	return hint != NULL && id_of(hint->relid) == table_id ? hint->relid : InvalidOid;
}

/* The relation of a table, or of its retired history; InvalidOid if none.  It takes no lock. */
Oid
relata_stored_table_locate(uint64 table_id)
{
	if (!OidIsValid(hinted(table_id)))
		list_free(relata_stored_table_relids());
	return hinted(table_id);
}

/*
 * Find a live or retired table by its id, take AccessShareLock on it and its
 * history, and read its revisions with the snapshot.  Returns NULL if nothing
 * is left of it.  No privileges are checked.
 */
RelataStoredTable *
relata_stored_table(uint64 table_id, Snapshot snapshot)
{
	RelataStoredTable *table;
	Oid relid;

	/* It may be dropped while we wait for the lock. */
	do
	{
		relid = table_id != 0 ? relata_stored_table_locate(table_id) : InvalidOid;
		if (!OidIsValid(relid))
			return NULL;
		LockRelationOid(relid, AccessShareLock);
	} while (id_of(relid) != table_id);

	table = palloc_object(RelataStoredTable);
	table->id = table_id;
	table->history = relata_relation(relid)->history;
	table->relid = relid != table->history ? relid : InvalidOid;
	LockRelationOid(table->history, AccessShareLock);
	table->revisions = relata_revisions_with_pending(table_id, relid, snapshot);
	return table;
}

/*
 * Lock a table and its partitions, holding none while waiting for another.  DDL may take
 * them in any order, and must not be cancelled for a deadlock with background work.
 */
void
relata_stored_table_lock_whole(uint64 table_id)
{
	Oid root;

	while (OidIsValid(root = relata_stored_table_locate(table_id)))
	{
		List *family = find_all_inheritors(root, NoLock, NULL);
		int locked = 0;

		while (locked < list_length(family) &&
			   ConditionalLockRelationOid(list_nth_oid(family, locked), AccessShareLock))
			locked++;
		if (locked == list_length(family))
			return;
		for (int i = 0; i < locked; i++)
			UnlockRelationOid(list_nth_oid(family, i), AccessShareLock);
		LockRelationOid(list_nth_oid(family, locked), AccessShareLock);
		if (list_length(family) == 1)
			return;
		UnlockRelationOid(list_nth_oid(family, locked), AccessShareLock);
	}
}

/*
 * Like relata_stored_table(), for a SQL function's argument.  Raises an error
 * unless the relation is a whole relata table, or the history of a retired one.
 */
RelataStoredTable *
relata_stored_table_named(Oid relid, Snapshot snapshot)
{
	LockRelationOid(relid, AccessShareLock);
	relata_table_require_adopted(relata_table(relid));
	if (id_of(relid) != 0)
		find_hint(id_of(relid), HASH_ENTER)->relid = relid;
	return relata_stored_table(id_of(relid) != 0 ? id_of(relid) : relata_table_required(relid)->id,
							   snapshot);
}

/*
 * The relation that stands for a table, and bears its privileges: itself, or its retired history.
 */
Oid
relata_stored_table_relid(const RelataStoredTable *table)
{
	return OidIsValid(table->relid) ? table->relid : table->history;
}

/*
 * List the ids of all live and retired tables, as pointers to uint64.  Takes no
 * lock on them.
 */
List *
relata_stored_table_ids(void)
{
	List *ids = NIL;

	foreach_oid(relid, relata_label_relations())
	{
		uint64 id = id_of(relid);

		if (id != 0)
			ids = lappend(ids, relata_copy(id));
	}
	return ids;
}
