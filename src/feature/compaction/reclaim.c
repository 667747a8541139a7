/*-------------------------------------------------------------------------
 * reclaim.c
 *		Give back the index space that compaction leaves empty.
 *
 * VACUUM shortens an emptied heap, but never a btree.  Once the heap is short its indexes take
 * a moment to rebuild, so that is done as VACUUM truncates: only if the lock is free at once.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/segment/relation.h"
#include "core/store/owed_vacuum.h"
#include "feature/compaction/reclaim.h"

#define SHORT_HEAP_PAGES 256

/* No index needs more pages than its heap, and these few. */
#define SPARE_PAGES 8

static bool
is_bloated(Relation history)
{
	BlockNumber pages = RelationGetNumberOfBlocks(history);
	bool bloated = false;

	if (pages > SHORT_HEAP_PAGES)
		return false;
	foreach_oid(index_oid, RelationGetIndexList(history))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		bloated |= index->rd_rel->relam == BTREE_AM_OID &&
				   RelationGetNumberOfBlocks(index) > 2 * pages + SPARE_PAGES;
		index_close(index, AccessShareLock);
	}
	return bloated;
}

/*
 * Rebuild a compacted history relation's indexes if they are bloated, and the
 * lock is free.  That is AccessExclusiveLock, so the caller must commit soon.
 */
void
relata_reclaim(Oid history)
{
	ReindexParams parameters = {0};
	Relation rel;
	bool rebuild;

	if (!OidIsValid(relata_segments_relation(history, true)) ||
		!ConditionalLockRelationOid(history, AccessShareLock))
		return;
	rel = try_table_open(history, NoLock);
	if (rel == NULL)
		return;
	rebuild = is_bloated(rel) && ConditionalLockRelation(rel, AccessExclusiveLock);
	table_close(rel, NoLock);
	if (rebuild)
		compat_reindex_relation(history, 0, &parameters);
}

/* The relations that a VACUUM names, or all of relata's if it names none. */
static List *
vacuumed_relations(const VacuumStmt *stmt)
{
	List *relids = NIL;

	foreach_node(VacuumRelation, named, stmt->rels)
		relids = lappend_oid(relids, RangeVarGetRelid(named->relation, NoLock, true));
	return stmt->rels != NIL ? relids : relata_label_relations();
}

/*
 * Utility stage: after a VACUUM, note which erased bytes are gone, and reclaim
 * the index space of the user's compacted histories.  VACUUM leaves a new
 * transaction open, so we may commit after each.
 */
void
relata_reclaim_utility(RelataUtility *utility)
{
	Node *stmt = utility->plan->utilityStmt;
	bool is_vacuum = IsA(stmt, VacuumStmt) && ((VacuumStmt *) stmt)->is_vacuumcmd;
	MemoryContext statement = CurrentMemoryContext;
	List *owed = is_vacuum ? relata_vacuum_begin((VacuumStmt *) stmt) : NIL;

	relata_utility_run(utility);
	if (!is_vacuum || relata_extension() == NULL)
		return;
	MemoryContextSwitchTo(statement);
	relata_vacuum_end(owed);
	foreach_oid(relid, vacuumed_relations((VacuumStmt *) stmt))
	{
		if (!OidIsValid(relata_segments_relation(relid, true)) ||
			!object_ownercheck(RelationRelationId, relid, GetUserId()))
			continue;
		PushActiveSnapshot(GetTransactionSnapshot());
		relata_reclaim(relid);
		PopActiveSnapshot();
		CommitTransactionCommand();
		StartTransactionCommand();
	}
}
