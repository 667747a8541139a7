/*-------------------------------------------------------------------------
 * published.c
 *		What logical decoding must be able to see of our writes.
 *
 * A subscriber gets a new version with the provisional time, and needs an update
 * to learn its stamp.  Our own plugin takes the stamp from the commit log.
 *
 * A table may join a publication just after we have looked.  A subscriber then
 * copies it under a snapshot that waits for this transaction.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/indexing.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/scan.h"
#include "core/catalog/columns.h"
#include "core/catalog/extension.h"
#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/table/companion.h"
#include "core/table/history_shape.h"
#include "core/table/published.h"

/* Does the publication list columns of the relation, and not system_from? */
static bool
omits_system_time(Oid publication, Oid relid)
{
	HeapTuple tuple = SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(relid),
									  ObjectIdGetDatum(publication));
	bool every_column;
	Datum columns = SysCacheGetAttr(PUBLICATIONRELMAP, tuple, Anum_pg_publication_rel_prattrs,
									&every_column);
	bool omits = !every_column &&
				 !bms_is_member(get_attnum(relid, relata_column_name(relid, RELATA_SYSTEM_FROM)),
								pub_collist_to_bitmapset(NULL, columns, NULL));

	ReleaseSysCache(tuple);
	return omits;
}

/* A column list on a partitioned table is only allowed where its partitions obey it. */
static bool
all_omit_system_time(Relation rel)
{
	List *ancestors = NIL;

	if (GetAllTablesPublications() != NIL)
		return false;
	if (rel->rd_rel->relispartition)
		ancestors = get_partition_ancestors(RelationGetRelid(rel));
	foreach_oid(relid, lcons_oid(RelationGetRelid(rel), ancestors))
	{
		if (GetSchemaPublications(get_rel_namespace(relid)) != NIL)
			return false;
		foreach_oid(publication, GetRelationPublications(relid))
			if (!omits_system_time(publication, relid))
				return false;
	}
	return true;
}

/*
 * Would a subscriber get the update that stamps a tuple of this relation?  One that
 * names no row would stop the subscriber for good, so that is refused.
 */
bool
relata_stamp_is_published(Relation rel)
{
	PublicationDesc publications;

	if (!RelationIsLogicallyLogged(rel))
		return false;
	AcceptInvalidationMessages();
	RelationBuildPublicationDesc(rel, &publications);
	if (!publications.pubactions.pubupdate || all_omit_system_time(rel))
		return false;
	if (rel->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
		!OidIsValid(RelationGetReplicaIndex(rel)))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot stamp rows of \"%s\", which is published and has no replica "
						"identity",
						RelationGetRelationName(rel)),
				 errdetail("Subscribers get the system time of a new version as an update."),
				 errhint("Publish the table with relata.publish(), which gives it one.")));
	return true;
}

/*
 * Delete a version that this transaction wrote.  That may leave nothing in history,
 * and the plugin has seen the version being made, so WAL must say which row it was.
 * Heap logs a deleted tuple whole if the relation's identity is "full".
 */
TM_Result
relata_delete_own_version(Relation rel, ItemPointer tid, CommandId command, TM_FailureData *failure,
						  bool moving)
{
	volatile TM_Result result = TM_Invisible;

	RELATA_WITH(rel->rd_rel->relreplident, REPLICA_IDENTITY_FULL,
				result = heap_delete(rel, tid, command, InvalidSnapshot, true, failure, moving));
	return result;
}

/*
 * A publication FOR ALL TABLES takes in history and the logs.  A plain subscriber has no such
 * tables, and stops.  "relid" is a table that is to keep history.
 */
void
relata_refuse_all_tables_publication(Oid relid)
{
	List *publications = GetAllTablesPublications();

	if (publications != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot make \"%s\" a relata table while publication \"%s\" has all tables",
						get_rel_name(relid),
						get_publication_name(linitial_oid(publications), false)),
				 errdetail(RELATA_ALL_TABLES_DETAIL),
				 errhint(RELATA_ALL_TABLES_HINT)));
}

/*
 * Might this plugin read the transaction, or with NULL any plugin?  A slot that is created later
 * waits for it to end.
 */
bool
relata_may_be_decoded(const char *plugin)
{
	bool found = false;

	if (!XLogLogicalInfoActive())
		return false;
	GetTopTransactionId();
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (!slot->in_use)
			continue;
		if (SlotIsPhysical(slot))
			found |= COMPAT_STANDBYS_DECODE;
		else if (slot->data.database == MyDatabaseId)
			found |= plugin == NULL || strcmp(NameStr(slot->data.plugin), plugin) == 0;
	}
	LWLockRelease(ReplicationSlotControlLock);
	return found;
}

/*
 * The version goes into history and out again, under command ids that no snapshot lies between.
 * Unlike a logical message, that cannot be forged, and reaches only those who are sent history.
 */
static void
announce_version(Relation rel, TupleTableSlot *row, const RelataVersion *version)
{
	Relation history = table_open(relata_table(RelationGetRelid(rel))->history, RowExclusiveLock);
	const RelataHistoryShape *shape = relata_history_shape(rel, history);
	int natts = RelationGetNumberOfAttributes(history);
	Datum *values = palloc0_array(Datum, natts);
	bool *nulls = palloc_array(bool, natts);
	TM_FailureData failure;
	HeapTuple tuple;

	for (int i = 0; i < natts; i++)
	{
		nulls[i] = true;
		if (shape->source[i] != InvalidAttrNumber)
			values[i] = slot_getattr(row, shape->source[i], &nulls[i]);
	}
	relata_version_to_values(version, relata_relation(RelationGetRelid(history))->attnums, values,
							 nulls);
	tuple = heap_form_tuple(RelationGetDescr(history), values, nulls);
	heap_insert(history, tuple, InvalidCommandId - 2, 0, NULL);

	/* TOAST chunks are written under the current command, which cannot also delete them. */
	if (HeapTupleHasExternal(tuple) || tuple->t_len > TOAST_TUPLE_THRESHOLD)
		CommandCounterIncrement();
	if (heap_delete(history, &tuple->t_self, InvalidCommandId - 1, InvalidSnapshot, true, &failure,
					false) != TM_Ok)
		elog(ERROR, "could not delete a version that was announced");
	table_close(history, NoLock);
}

/*
 * Show our plugin the values of those rows that have just been adopted, in a table or partition
 * with a companion.  Nothing else puts them in WAL.  This leaks into the current memory context.
 */
void
relata_announce_adopted(Relation rel, TupleTableSlot **rows, const RelataVersion *versions,
						int count)
{
	if (count > 0 && (versions[0].tag.flags & RELATA_TAG_ADOPTED) &&
		relata_may_be_decoded("relata"))
		for (int i = 0; i < count; i++)
			announce_version(rel, rows[i], &versions[i]);
}

/*
 * Likewise for all of this transaction's versions in a table, after DDL that has given them values.
 * It does nothing for a table that has the columns.  The caller has locked the whole table.
 */
void
relata_announce_versions(Oid relid)
{
	Snapshot snapshot;

	if (!relata_table(relid)->has_companion || relata_is_mirror(relata_table(relid)) ||
		!relata_may_be_decoded("relata"))
		return;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
	{
		Relation rel = table_open(leaf, NoLock);
		RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);

		foreach_row(rows, rel, snapshot)
		{
			RelataVersion version = relata_live_version(companion, NULL, rows.slot, snapshot);

			if (version.system_from == RELATA_PROVISIONAL)
				announce_version(rel, rows.slot, &version);
		}
		relata_companion_close(companion);
		table_close(rel, NoLock);
	}
	UnregisterSnapshot(snapshot);
}

/* Likewise for one version, whose row "beside" in the table's companion has changed alone. */
void
relata_announce_moved(Oid root, TupleTableSlot *beside, const RelataVersion *version)
{
	if (!relata_may_be_decoded("relata"))
		return;
	foreach_oid(leaf, relata_table_leaves(root, AccessShareLock))
	{
		Relation rel = table_open(leaf, NoLock);
		RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
		TupleTableSlot *row = table_slot_create(rel, NULL);

		if (relata_companion_find_row(companion, beside, SnapshotSelf, row))
			announce_version(rel, row, version);
		ExecDropSingleTupleTableSlot(row);
		relata_companion_close(companion);
		table_close(rel, NoLock);
	}
}

/* Mark the point in this transaction at which a mirror must run the same ALTER. */
void
relata_announce_reshape(uint64 table_id)
{
	Datum id = UInt64GetDatum(table_id);
	bool isnull = false;
	Relation marks;
	HeapTuple mark;

	if (!XLogLogicalInfoActive())
		return;
	marks = relata_extension_open("reshaping", RowExclusiveLock);
	mark = heap_form_tuple(RelationGetDescr(marks), &id, &isnull);
	CatalogTupleInsert(marks, mark);
	CommandCounterIncrement();
	CatalogTupleDelete(marks, &mark->t_self);
	table_close(marks, NoLock);
}
