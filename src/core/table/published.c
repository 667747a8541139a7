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
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/indexing.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/columns.h"
#include "core/catalog/extension.h"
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
				 !bms_is_member(get_attnum(relid, relata_columns[RELATA_SYSTEM_FROM].name),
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
