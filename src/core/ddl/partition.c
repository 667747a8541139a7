/*-------------------------------------------------------------------------
 * partition.c
 *		ATTACH and DETACH PARTITION.
 *
 * History belongs to the root, and stays with it.  For the root, attaching a table
 * inserts its rows and detaching one deletes them, so its past does not change.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/clock/event_log.h"
#include "core/ddl/enroll.h"
#include "core/ddl/partition.h"
#include "core/ddl/validate.h"
#include "core/store/partition_share.h"
#include "core/table/load_companion.h"

static void
refuse_attach(Oid child, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot attach \"%s\" as a partition", get_rel_name(child)),
			 errdetail_internal("%s", detail),
			 errhint("Use relata.release() on it first.")));
}

/* A dump creates each partition as a table by itself, and attaches it while empty. */
static bool
is_being_restored(Oid child)
{
	bool stored_by_relata = false;

	if (relata_label_of(child) != NULL ||
		(relata_relation(child) != NULL && relata_table(child) == NULL))
		refuse_attach(child, "It has a history of its own.");
	foreach_oid(leaf, relata_table_leaves(child, AccessExclusiveLock))
	{
		Relation rel;

		if (relata_table(leaf) == NULL)
			continue;
		stored_by_relata = true;
		rel = table_open(leaf, NoLock);
		if (RelationGetNumberOfBlocks(rel) > 0)
			refuse_attach(child, "Its rows are versions from another table.");
		table_close(rel, NoLock);
	}
	return stored_by_relata;
}

/* A dump attaches a partition that is partitioned itself before it has any of its own. */
static bool
is_bare_partitioned_table(const RelataTable *table, Oid child)
{
	AttrNumber attnums[RELATA_COLUMN_COUNT];

	return relata_table_leaves(child, NoLock) == NIL &&
		   (table->has_companion || relata_columns_locate(child, attnums));
}

/*
 * Run ATTACH PARTITION for a relata table, making the new partition's rows
 * versions of it.  Returns false, without running the statement, if it needs no
 * such work; the caller must then run it.
 */
bool
relata_attach_partition(RelataUtility *utility, Oid parent, const PartitionCmd *command)
{
	Oid child = RangeVarGetRelidExtended(command->name, AccessExclusiveLock, 0,
										 RangeVarCallbackOwnsRelation, NULL);
	RelataEnrollment enrollment = {.valid_from = GetCurrentStatementStartTimestamp()};
	RelataTable table;

	/* In an adopted schema, a table made to become a partition has a history already. */
	if (relata_table(parent) != NULL && relata_table(child) != NULL &&
		relata_table(child)->root == child && relata_table(parent)->root != child &&
		OidIsValid(relata_table(child)->history))
	{
		const bool keep_period[] = {true, true};

		relata_unenroll(child, keep_period);
	}
	if (relata_table(parent) == NULL)
		relata_take_back_adoption(child, "Its parent is not a relata table.");
	if (get_rel_relispartition(child) || is_being_restored(child) || relata_table(parent) == NULL)
		return false;
	table = *relata_table(parent);
	if (table.loading && is_bare_partitioned_table(&table, child))
		return false;
	relata_table_require_history(&table);
	relata_refuse_table(get_rel_name(child), relata_enrollment_obstacle(child));

	/* The timeline keys are checked over the whole table, which must hold still. */
	LockRelationOid(table.root, table.has_timeline_key ? ShareRowExclusiveLock : AccessShareLock);
	relata_load_pair_rows(table.root);
	enrollment.has_companion = table.has_companion;
	enrollment.period = table.period;
	if (!table.has_companion)
		relata_add_columns(child, true, &enrollment);
	relata_utility_run(utility);
	CommandCounterIncrement();
	relata_validate_definition(child);
	relata_enroll_rows(child, &enrollment);
	relata_validate_timeline_keys(table.root, NIL);
	relata_event(table.id, table.root, "attach", relata_qualified_name(child));
	relata_partition_note(child, RELATA_BOUNDS_ADDED);
	return true;
}

/*
 * Run DETACH PARTITION for a relata table.  The partition's rows go to history
 * as deleted, and it becomes a plain table.  Returns false, without running the
 * statement, if this is no partition of a relata table.
 */
bool
relata_detach_partition(RelataUtility *utility, Oid parent, const PartitionCmd *command)
{
	Oid child = RangeVarGetRelid(command->name, NoLock, false);
	RelataTable table;

	if (relata_table(parent) == NULL || !get_rel_relispartition(child) ||
		get_partition_parent(child, true) != parent)
		return false;
	table = *relata_table(parent);
	relata_table_require_history(&table);
	if (command->concurrent)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot detach a partition of relata table \"%s\" concurrently",
						get_rel_name(parent)),
				 errdetail("Its rows must leave the table in one transaction."),
				 errhint("Leave out CONCURRENTLY.")));
	relata_close_rows(child, true);
	relata_event(table.id, table.root, "detach", relata_qualified_name(child));
	relata_partition_note(child, RELATA_BOUNDS_DROPPED);
	relata_utility_run(utility);
	CommandCounterIncrement();
	relata_make_plain(child, table.declares);
	return true;
}
