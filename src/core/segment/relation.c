/*-------------------------------------------------------------------------
 * relation.c
 *		The relation that holds the segments of a history relation.
 *
 * The first compaction creates it, beside history and with the same owner, and names it in
 * history's label.  It has history's access method, which refuses every write but a restore.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "nodes/makefuncs.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/common/owner_sql.h"
#include "core/segment/relation.h"

#define HISTORY_SUFFIX "_history"

/*
 * Return the OID of a history relation's segments relation, or InvalidOid if it
 * has never been compacted.  One that should exist and does not is an error,
 * unless "missing_ok".
 */
Oid
relata_segments_relation(Oid history, bool missing_ok)
{
	const RelataTable *table = relata_relation(history);
	const RelataTable *segments;

	if (table == NULL || NameStr(table->segments)[0] == '\0')
		return InvalidOid;
	segments = relata_relation(
		get_relname_relid(NameStr(table->segments), relata_extension()->history_schema));
	if (segments != NULL && segments->is_segments && segments->belongs_to == table->id)
		return segments->relid;
	if (!missing_ok)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("compacted part of history relation \"%s\" is missing",
						get_rel_name(history)),
				 errdetail("A dump of selected tables has it only if it also selects %s.",
						   quote_qualified_identifier(RELATA_HISTORY_SCHEMA,
													  NameStr(table->segments))),
				 errhint("Restore that relation too.")));
	return InvalidOid;
}

static bool
label_names_segments(Oid history, Snapshot snapshot)
{
	foreach_ptr(Jsonb, label, relata_labels_seen(history, snapshot, NULL))
		if (relata_label_text(label, "segments") != NULL)
			return true;
	return false;
}

/*
 * Does this history relation have segments, in our caches or as the snapshot
 * sees it?  The first compaction locks no reader out, so a snapshot can see it
 * before the invalidation has reached us.  If this returns true, the caches
 * have caught up.
 */
bool
relata_segments_exist_in(Oid history, Snapshot snapshot)
{
	/* Two snapshots with the same horizon, and as many gaps, see the same commits. */
	typedef struct Check
	{
		Oid history;
		TransactionId xmax;
		uint32 running;
	} Check;
	static Check passed[16];
	Check check = {history, snapshot->xmax,
				   snapshot->xcnt + (snapshot->takenDuringRecovery ? snapshot->subxcnt : 0)};
	Check *last = &passed[history / 8 % lengthof(passed)];

	if (OidIsValid(relata_segments_relation(history, false)))
		return true;
	if (IsMVCCSnapshot(snapshot) && !snapshot->suboverflowed &&
		memcmp(&check, last, sizeof(check)) == 0)
		return false;
	if (label_names_segments(history, snapshot))
	{
		InvalidateSystemCaches();
		return OidIsValid(relata_segments_relation(history, false));
	}
	*last = IsMVCCSnapshot(snapshot) && !snapshot->suboverflowed ? check : (Check){0};
	return false;
}

/* Has it never had a version?  A quick test, which may say no for one that has lost them all. */
bool
relata_history_is_empty(Relation history)
{
	return RelationGetNumberOfBlocks(history) == 0 &&
		   !OidIsValid(relata_segments_relation(RelationGetRelid(history), true));
}

/* Keep out all others who would change the segments.  Readers and writers go on. */
void
relata_segments_lock(Oid history)
{
	LockRelationOid(history, ShareUpdateExclusiveLock);
}

/*
 * Return the options for inserting segments, which keep them from logical
 * decoding unless they have a replica identity.  Only relata.publish() gives
 * them one; no other subscriber has a relation for them.
 */
int
relata_segments_insert_options(Relation segments)
{
	return OidIsValid(RelationGetReplicaIndex(segments)) ? 0 : HEAP_INSERT_NO_LOGICAL;
}

/* Has history's name, with another ending. */
static char *
choose_name(Oid history, const char *present)
{
	char *stem = get_rel_name(history);
	char *suffix = NULL;

	for (char *next = stem; (next = strstr(next, HISTORY_SUFFIX)) != NULL; next++)
		suffix = next;
	if (suffix != NULL)
		*suffix = '\0';
	if (present != NULL && strcmp(present, makeObjectName(stem, NULL, "segments")) == 0)
		return NULL;
	return ChooseRelationName(stem, NULL, "segments", relata_extension()->history_schema, false);
}

static TupleDesc
segments_descriptor(void)
{
	TupleDesc desc = CreateTemplateTupleDesc(Natts_segments);

	TupleDescInitEntry(desc, Anum_segments_segment, "segment", INT4OID, -1, 0);
	TupleDescInitEntry(desc, Anum_segments_era, "era", INT4OID, -1, 0);
	TupleDescInitEntry(desc, Anum_segments_versions, "versions", INT8OID, -1, 0);
	TupleDescInitEntry(desc, Anum_segments_row_count, "row_count", INT4OID, -1, 0);
	TupleDescInitEntry(desc, Anum_segments_header, "header", BYTEAOID, -1, 0);
	TupleDescInitEntry(desc, Anum_segments_data, "data", BYTEAOID, -1, 0);
	TupleDescAttr(desc, Anum_segments_header - 1)->attstorage = TYPSTORAGE_MAIN;
	TupleDescAttr(desc, Anum_segments_data - 1)->attstorage = TYPSTORAGE_EXTERNAL;
	return desc;
}

/* Has a relation the columns of one that holds segments? */
bool
relata_segments_have_shape(Oid relid)
{
	TupleDesc desc = segments_descriptor();

	for (int attnum = 1; attnum <= Natts_segments; attnum++)
		if (get_atttype(relid, attnum) != TupleDescAttr(desc, attnum - 1)->atttypid)
			return false;
	return get_attname(relid, Natts_segments + 1, true) == NULL;
}

/*
 * Create a history relation's segments relation, and return it.  The caller has
 * called relata_segments_lock().
 */
Oid
relata_segments_create(Oid history)
{
	Relation rel = table_open(history, NoLock);
	char *name = choose_name(history, NULL);
	IndexStmt *index = makeNode(IndexStmt);
	IndexElem *column = makeNode(IndexElem);
	Oid segments;

	Assert(CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, true));
	segments = heap_create_with_catalog(name, relata_extension()->history_schema,
										rel->rd_rel->reltablespace, InvalidOid, InvalidOid,
										InvalidOid, rel->rd_rel->relowner,
										relata_extension()->history_am, segments_descriptor(), NIL,
										RELKIND_RELATION, RELPERSISTENCE_PERMANENT, false, false,
										ONCOMMIT_NOOP, (Datum) 0, false, false, true, InvalidOid,
										NULL);
	table_close(rel, NoLock);
	CommandCounterIncrement();
	NewRelationCreateToastTable(segments, (Datum) 0);
	relata_label_set_text(RelationRelationId, segments, "segments_of",
						  relata_label_value(history, "id"));
	relata_label_set_text(RelationRelationId, history, "segments", name);

	column->name = "segment";
	index->relation = makeRangeVar(RELATA_HISTORY_SCHEMA, name, -1);
	index->accessMethod = "btree";
	index->indexParams = list_make1(column);
	index->unique = index->transformed = true;
	DefineIndex(segments, index, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false, false,
				true);
	CommandCounterIncrement();

	/* Statistics would keep a copy of what erasure removes. */
	relata_owner_ddl(segments,
					 "ALTER TABLE %s ALTER header SET STATISTICS 0, ALTER data SET STATISTICS 0",
					 relata_qualified_name(segments));
	relata_segments_tie(history);
	return segments;
}

/*
 * Give the segments relation, if there is one, the name and owner that go with
 * its history's.
 */
void
relata_segments_follow(Oid history)
{
	Oid segments = relata_segments_relation(history, true);
	const char *name = OidIsValid(segments) ? choose_name(history, get_rel_name(segments)) : NULL;
	Relation rel;

	if (!OidIsValid(segments))
		return;
	rel = table_open(history, AccessShareLock);
	ATExecChangeOwner(segments, rel->rd_rel->relowner, true, AccessExclusiveLock);
	table_close(rel, NoLock);
	CommandCounterIncrement();
	if (name == NULL)
		return;
	RenameRelationInternal(segments, name, true, false);
	relata_label_set_text(RelationRelationId, history, "segments", name);
}

/* Have the segments dropped along with history.  A restore loses this. */
void
relata_segments_tie(Oid history)
{
	ObjectAddress segments = {RelationRelationId, relata_segments_relation(history, true), 0};
	ObjectAddress owner = {RelationRelationId, history, 0};

	if (!OidIsValid(segments.objectId))
		return;
	deleteDependencyRecordsForClass(RelationRelationId, segments.objectId, RelationRelationId,
									DEPENDENCY_AUTO);
	recordDependencyOn(&segments, &owner, DEPENDENCY_AUTO);
	CommandCounterIncrement();
}
