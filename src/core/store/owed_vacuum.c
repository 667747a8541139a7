/*-------------------------------------------------------------------------
 * owed_vacuum.c
 *		The record of which relations still hold erased bytes.
 *
 * Erasure only deletes.  The bytes go when VACUUM FULL rewrites a relation, provided that no
 * snapshot can see the rows by then.  It says whether that was so by the relation's frozen xid,
 * but only until the next plain VACUUM moves that on.  So it is looked at straight away.
 *
 * The record is about this cluster's files.  It is neither dumped nor published.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/store/owed_vacuum.h"

enum
{
	OWED_ERASURE,
	OWED_RELATION,
	OWED_ERASED_AT,
	OWED_NEXT_XID,
	OWED_OWED,
	OWED_COLUMNS
};

/* A relation that is owed a rewrite, as it is stored now. */
typedef struct RelationFile
{
	Oid relid;
	Oid number; /* InvalidOid if it has been dropped */
	TransactionId frozen_xid;
} RelationFile;

/*
 * Record that relations and their partitions have dead tuples with erased values.  Call it after
 * the last of those is deleted.  "erasure" is the receipt's id, or NULL if there is none.
 */
void
relata_vacuum_owe(const char *erasure, const List *relids)
{
	Datum values[OWED_COLUMNS] = {[OWED_ERASURE] =
									  CStringGetTextDatum(erasure != NULL ? erasure : ""),
								  [OWED_ERASED_AT] = TimestampTzGetDatum(GetCurrentTimestamp()),
								  [OWED_OWED] = BoolGetDatum(true)};
	bool nulls[OWED_COLUMNS] = {[OWED_ERASURE] = erasure == NULL};

	GetCurrentTransactionId();
	values[OWED_NEXT_XID] = FullTransactionIdGetDatum(ReadNextFullTransactionId());
	foreach_oid(relid, relids)
	{
		bool is_partitioned = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
		List *leaves = is_partitioned ? relata_table_leaves(relid, NoLock) :
										list_make1_oid(relid);

		foreach_oid(leaf, leaves)
		{
			values[OWED_RELATION] = ObjectIdGetDatum(leaf);
			relata_extension_insert("erased_relations", values, nulls);
		}
	}
}

static RelationFile
file_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	RelationFile file = {.relid = relid};

	if (tuple == NULL)
		return file;
	file.number = ((Form_pg_class) GETSTRUCT(tuple))->relfilenode;
	file.frozen_xid = ((Form_pg_class) GETSTRUCT(tuple))->relfrozenxid;
	ReleaseSysCache(tuple);
	return file;
}

static const RelationFile *
find_file(const List *files, Oid relid)
{
	foreach_ptr(RelationFile, file, files)
		if (file->relid == relid)
			return file;
	return NULL;
}

static SysScanDesc
scan_owed(Relation rel, Snapshot snapshot)
{
	return systable_beginscan(rel, InvalidOid, false, snapshot,
							  KEYS(KEY_EQUAL(OWED_OWED + 1, F_BOOLEQ, BoolGetDatum(true))));
}

static bool
is_full(const VacuumStmt *stmt)
{
	bool full = false;

	foreach_node(DefElem, option, stmt->options)
		if (strcmp(option->defname, "full") == 0)
			full = defGetBoolean(option);
	return full;
}

/*
 * Before VACUUM FULL, note the present files of the relations that still hold
 * erased bytes.  The caller passes the list to relata_vacuum_end().  It is NIL
 * for any other VACUUM.
 */
List *
relata_vacuum_begin(const VacuumStmt *stmt)
{
	List *files = NIL;
	Relation rel;
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	if (!is_full(stmt) || !OidIsValid(relata_extension_relid("erased_relations")))
		return NIL;
	rel = relata_extension_open("erased_relations", AccessShareLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = scan_owed(rel, snapshot);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		RelationFile file = file_of(DatumGetObjectId(
			heap_getattr(tuple, OWED_RELATION + 1, RelationGetDescr(rel), &isnull)));

		if (find_file(files, file.relid) == NULL)
			files = lappend(files, relata_copy(file));
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, AccessShareLock);
	return files;
}

/* Has it been dropped, or rewritten without the tuples that were deleted before an xid? */
static bool
is_clean(const RelationFile *before, FullTransactionId next_xid)
{
	RelationFile now = file_of(before->relid);
	uint64 present = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint32 frozen_age = (uint32) present - now.frozen_xid;

	if (!OidIsValid(now.number))
		return true;
	return now.number != before->number &&
		   present - frozen_age >= U64FromFullTransactionId(next_xid);
}

/*
 * After VACUUM FULL, mark the relations that it has cleaned of erased bytes as
 * no longer owed.  The caller is in the transaction that VACUUM left open.
 */
void
relata_vacuum_end(const List *files)
{
	Relation rel;
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;

	if (files == NIL || !OidIsValid(relata_extension_relid("erased_relations")))
		return;
	rel = relata_extension_open("erased_relations", RowExclusiveLock);
	LockDatabaseObject(RelationRelationId, RelationGetRelid(rel), 0, ExclusiveLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = scan_owed(rel, snapshot);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Datum values[OWED_COLUMNS];
		bool nulls[OWED_COLUMNS];
		const RelationFile *before;

		CHECK_FOR_INTERRUPTS();
		heap_deform_tuple(tuple, RelationGetDescr(rel), values, nulls);
		before = find_file(files, DatumGetObjectId(values[OWED_RELATION]));
		if (before == NULL || !is_clean(before, DatumGetFullTransactionId(values[OWED_NEXT_XID])))
			continue;
		values[OWED_OWED] = BoolGetDatum(false);
		CatalogTupleUpdate(rel, &tuple->t_self,
						   heap_form_tuple(RelationGetDescr(rel), values, nulls));
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	PopActiveSnapshot();
	table_close(rel, NoLock);
}
