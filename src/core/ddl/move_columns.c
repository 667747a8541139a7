/*-------------------------------------------------------------------------
 * move_columns.c
 *		Move relata's columns from a table to a companion, or back.
 *
 * Each live version keeps its times, its row id and its tag.  So history and the seals do not
 * change, and nor does the table's revision, which has only the user's columns.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/progress.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/common/owner_sql.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/companion_reshape.h"
#include "core/ddl/enroll.h"
#include "core/ddl/guard.h"
#include "core/ddl/move_columns.h"
#include "core/ddl/needless_checks.h"
#include "core/ddl/reshape.h"
#include "core/store/old_snapshot.h"
#include "core/table/column_map.h"
#include "core/table/journal.h"
#include "core/table/load.h"
#include "core/table/write.h"
#include "upcalls.h"

static void
refuse(Oid relid, const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot move relata's columns of table \"%s\"", get_rel_name(relid)),
			 errdetail_internal("%s", detail),
			 errhint("%s", hint)));
}

/* Have the transaction's own versions stamped where they now are. */
static void
stamp_by_scan(Oid relid, const RelataTable *table)
{
	Relation rel = table_open(relid, RowExclusiveLock);

	if (relata_journal_length() > 0)
		relata_journal_add(rel, table, JOURNAL_SWEEP, NULL, InvalidCommandId);
	table_close(rel, NoLock);
}

static bool
keeps_dropped_columns(Oid companion)
{
	Relation rel = table_open(companion, AccessExclusiveLock);
	bool any = relata_hidden_columns(RelationGetDescr(rel)) != NIL;

	table_close(rel, NoLock);
	return any;
}

static bool
has_spare_names(Oid companion, RelataColumn first)
{
	for (RelataColumn column = first; column < RELATA_TAG; column++)
		if (get_attnum(companion, relata_columns[column].spare_name) != InvalidAttrNumber)
			return true;
	return false;
}

static void
give_version(TupleTableSlot *slot, void *saved)
{
	relata_saved_versions_take(saved, slot);
}

static void
move_into_table(Oid relid)
{
	Oid companion = relata_table(relid)->companion;
	List *leaves = relata_table_leaves(relid, NoLock);
	RelataEnrollment enrollment = {.period = relata_table(relid)->period};
	RelataSavedVersions *saved;

	if (has_spare_names(companion, relata_has_period(&enrollment) ? RELATA_SYSTEM_FROM : 0))
		refuse(relid, "The table has, or once had, a column with one of their names.",
			   "Read them with relata.valid_from() and the like.");

	/* The table has no room for those values, so their versions go to history. */
	if (keeps_dropped_columns(companion))
		relata_renew_rows(relid, NIL);
	saved = relata_saved_versions_begin(relid, NIL);
	relata_add_columns(relid, false, &enrollment);
	relata_progress_phase(relid, RELATA_PHASE_ALTER_TABLE);
	relata_note_rows_rewritten();
	foreach_oid(leaf, leaves)
	{
		RelataRewrite rewrite = {leaf, give_version, saved};

		RELATA_WITH(relata_rewriting, &rewrite,
					relata_owner_ddl(leaf, "ALTER TABLE %s SET ACCESS METHOD " RELATA_TABLE_AM,
									 relata_qualified_name(leaf)));
	}
	relata_saved_versions_end(saved);
	relata_label_set_text(RelationRelationId, relid, "companion", NULL);
	relata_companion_drop(companion);
	CommandCounterIncrement();
	foreach_oid(leaf, leaves)
		stamp_by_scan(leaf, relata_table(leaf));
}

/* Refuse to take away columns that mean something to the user.  The server sees to views. */
static void
require_unused(const RelataTable *table)
{
	if (table->declares[RELATA_VALID_FROM] || table->declares[RELATA_VALID_TO])
		refuse(table->relid, "The table declares its valid period.",
			   "A table that declares valid_from or valid_to keeps the columns.");
	relata_upcalls.before_release(table->relid);
	foreach_oid(member, find_all_inheritors(table->relid, NoLock, NULL))
	{
		for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		{
			const char *name = relata_column_name(member, column);
			const char *user = relata_owner_query(
				member,
				"SELECT pg_describe_object(classid, objid, 0) FROM pg_depend"
				" WHERE refclassid = 'pg_class'::regclass AND refobjid = %u AND refobjsubid = %d"
				" AND (classid = 'pg_constraint'::regclass OR classid = 'pg_class'::regclass AND"
				" objid IN (SELECT indexrelid FROM pg_index WHERE indisunique AND NOT "
				"indisreplident))",
				member, get_attnum(member, name));

			if (user != NULL)
				refuse(table->relid, psprintf("Column \"%s\" is used by %s.", name, user),
					   "Drop that first.");
		}
	}
}

static void
move_into_companion(Oid relid)
{
	RelataAllowedDrop allowed = {find_all_inheritors(relid, NoLock, NULL), RELATA_DROP_RETIRES};
	StringInfo drops = makeStringInfo();
	RelataSavedVersions *saved;
	RelataTable stored = *relata_table(relid);

	require_unused(&stored);
	saved = relata_saved_versions_begin(relid, NIL);
	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		appendStringInfo(drops, ", DROP %s", relata_column_name(relid, column));
	RELATA_WITH(relata_allowed_drop, allowed,
				relata_owner_ddl(relid, "ALTER TABLE %s %s", relata_qualified_name(relid),
								 drops->data + 1));
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
		relata_set_access_method(leaf, relata_extension()->adopted_am);
	relata_companion_create(relid);
	relata_companion_refill(relid, saved);
	stored = relata_companion_as_table(relata_table(relid));
	stamp_by_scan(stored.relid, &stored);
}

/*
 * Give a whole table relata's columns, or a companion in their place, unless it has that already.
 * The caller has locked it exclusively as its owner, and goes on to update its indexes.
 */
void
relata_move_columns(Oid relid, bool into_table)
{
	RelataTable table = *relata_table(relid);

	if (table.has_columns == into_table)
		return;
	relata_table_require_adopted(&table);
	if (relata_is_mirror(&table) || GetRelationPublications(table.history) != NIL)
		refuse(relid, "A mirror must have the same columns as its publisher.",
			   "Stop replicating the table first.");
	if (into_table)
		move_into_table(relid);
	else
		move_into_companion(relid);
	relata_shut_out_old_snapshots(table.history);
}
