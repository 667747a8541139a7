/*-------------------------------------------------------------------------
 * ended_write.c
 *		Update or delete a portion of a row that a DELETE has ended.
 *
 * ModifyTable cannot, since the row is in history, so this does its part: SET,
 * triggers, generated columns, policies, NOT NULL and CHECK, the row count and
 * RETURNING.  Foreign keys are for live rows alone.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "executor/nodeModifyTable.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/keys.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/query/own_columns.h"
#include "core/table/ended_version.h"
#include "core/table/history.h"
#include "core/table/history_shape.h"
#include "core/table/rewrite.h"
#include "core/table/write.h"
#include "feature/portion/ended_triggers.h"
#include "feature/portion/ended_write.h"

struct RelataEndedWriter
{
	RelataPieces *pieces;
	EState *estate;
	List *assigned; /* names of the columns that a match begins with */
	List *keys;
	Relation rel;
	RelataTable history;
	RelataRewriter *rewriter;
	RelataEndedTriggers *triggers;
	TupleTableSlot *stored;
	ItemPointerData fetched; /* where that row lay before it was closed */

	/* The partition that the row belongs to, or the table, and rows in its shape. */
	ResultRelInfo *leaf;
	AttrMap *map;
	TupleTableSlot *old;
	TupleTableSlot *new;
};

/*
 * Prepare to write a statement's ended rows, and take RowExclusiveLock on
 * history.  "assigned" names the columns that an UPDATE sets.
 */
RelataEndedWriter *
relata_ended_begin(RelataPieces *pieces, List *assigned)
{
	RelataEndedWriter *writer = palloc0_object(RelataEndedWriter);

	relata_write_begin(relata_table(pieces->table.relid),
					   pieces->modify->rootResultRelInfo->ri_RelationDesc);
	writer->pieces = pieces;
	writer->estate = pieces->modify->ps.state;
	writer->assigned = assigned;
	writer->keys = relata_table_keys(relata_table(pieces->table.relid));
	writer->rel = table_open(pieces->table.history, RowExclusiveLock);
	writer->history = *relata_relation(pieces->table.history);
	writer->rewriter = relata_rewriter_begin(writer->rel);
	writer->triggers = relata_ended_triggers_begin(pieces->modify);
	writer->stored = table_slot_create(writer->rel, &writer->estate->es_tupleTable);
	return writer;
}

static void
use_leaf(RelataEndedWriter *writer, ResultRelInfo *leaf)
{
	if (writer->leaf == leaf)
		return;
	if (writer->map != NULL)
		free_attrmap(writer->map);
	writer->leaf = leaf;
	writer->map = relata_columns_from_history(writer->rel, leaf->ri_RelationDesc);
	writer->old = ExecGetTriggerOldSlot(writer->estate, leaf);
	writer->new = ExecGetTriggerNewSlot(writer->estate, leaf);
}

/*
 * Fetch the ended version at "tid" in history, which the caller has locked.
 * Returns false if this statement has closed it already.
 */
bool
relata_ended_fetch(RelataEndedWriter *writer, ResultRelInfo *leaf, ItemPointer tid)
{
	if (!table_tuple_fetch_row_version(writer->rel, tid, SnapshotSelf, writer->stored))
		return false;
	writer->fetched = *tid;
	use_leaf(writer, leaf);
	ExecMaterializeSlot(execute_attr_map_slot(writer->map, writer->stored, writer->old));
	writer->old->tts_tableOid = RelationGetRelid(leaf->ri_RelationDesc);
	return true;
}

/*
 * Close the version that was fetched last, and make it the row that is being
 * cut.  One that this transaction wrote is deleted instead.
 */
void
relata_ended_close(RelataEndedWriter *writer)
{
	ResultRelInfo *leaf = writer->leaf;
	RelataVersion closed;
	MemoryContext caller;

	if (!table_tuple_satisfies_snapshot(writer->rel, writer->stored, SnapshotSelf))
		ereport(ERROR, (errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
						errmsg("deleted row to be corrected was already modified by an operation "
							   "triggered by the current command"),
						errhint("Use an AFTER trigger to write to other rows.")));
	closed = relata_version_get(writer->stored, writer->history.attnums);
	relata_pieces_cut(writer->pieces, leaf, writer->old, &closed);
	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));
	relata_ended_version_close(writer->rewriter, writer->stored);
	MemoryContextSwitchTo(caller);
}

static bool
column_changes(const RelataEndedWriter *writer, const char *name)
{
	int i = relata_column_in(writer->old->tts_tupleDescriptor, name) - 1;
	Form_pg_attribute attr = TupleDescAttr(writer->old->tts_tupleDescriptor, i);

	if (writer->old->tts_isnull[i] || writer->new->tts_isnull[i])
		return !writer->new->tts_isnull[i] || !writer->old->tts_isnull[i];
	return !datum_image_eq(writer->old->tts_values[i], writer->new->tts_values[i], attr->attbyval,
						   attr->attlen);
}

static void
refuse_change(const RelataEndedWriter *writer, const char *name)
{
	if (column_changes(writer, name))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change column \"%s\" of a deleted row of table \"%s\"", name,
						RelationGetRelationName(writer->leaf->ri_RelationDesc)),
				 errdetail("It is part of a timeline key, or one of relata's own."),
				 errhint("Delete the portion and insert it anew, or leave deleted rows out with "
						 "relata.is_live().")));
}

/* A piece stays within its row's period, so under the same keys it can overlap nothing. */
static void
require_same_identity(const RelataEndedWriter *writer)
{
	slot_getallattrs(writer->new);
	for (RelataColumn column = RELATA_SYSTEM_FROM; column < RELATA_COLUMN_COUNT; column++)
		if (writer->pieces->table.has_columns)
			refuse_change(writer, relata_columns[column].name);
	foreach_ptr(const RelataKey, key, writer->keys)
		for (int i = 0; key->timeline && i < key->ncolumns; i++)
			refuse_change(writer, NameStr(key->columns[i]));
}

static void
apply_assignments(RelataEndedWriter *writer, TupleTableSlot *match)
{
	TupleTableSlot *new = writer->new;
	TupleDesc desc = new->tts_tupleDescriptor;
	ListCell *cell;

	ExecClearTuple(new);
	slot_getallattrs(writer->old);
	memcpy(new->tts_values, writer->old->tts_values, sizeof(Datum) * desc->natts);
	memcpy(new->tts_isnull, writer->old->tts_isnull, sizeof(bool) * desc->natts);
	foreach(cell, writer->assigned)
	{
		int i = relata_column_in(desc, strVal(lfirst(cell))) - 1;

		new->tts_values[i] = slot_getattr(match, foreach_current_index(cell) + 1,
										  &new->tts_isnull[i]);
	}
	ExecMaterializeSlot(ExecStoreVirtualTuple(new));
	new->tts_tableOid = writer->old->tts_tableOid;
}

/*
 * Work out the write of one portion of the row that was fetched last, and fire
 * its BEFORE triggers.  Returns false if one of them skips it.
 */
bool
relata_ended_prepare(RelataEndedWriter *writer, TupleTableSlot *match)
{
	const TupleConstr *constraints = writer->new->tts_tupleDescriptor->constr;
	Oid relid = RelationGetRelid(writer->leaf->ri_RelationDesc);
	RelataVersion portion;
	RelataVersion left;

	if (writer->pieces->modify->operation == CMD_DELETE)
		return relata_ended_triggers_before(writer->triggers, writer->leaf, writer->old, NULL);
	apply_assignments(writer, match);
	portion = relata_offered_period(relata_table(relid), writer->new);
	if (!relata_ended_triggers_before(writer->triggers, writer->leaf, writer->old, writer->new))
		return false;
	left = relata_offered_period(relata_table(relid), writer->new);
	if (left.valid_from != portion.valid_from || left.valid_to != portion.valid_to)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("trigger cannot change the period of a deleted row of table \"%s\"",
						RelationGetRelationName(writer->leaf->ri_RelationDesc)),
				 errhint("Leave deleted rows out with relata.is_live().")));
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(writer->leaf, writer->estate, writer->new, CMD_UPDATE);
	return true;
}

/* Does the row have NULL in a NOT NULL column, and only where it had that before? */
static bool
only_keeps_nulls(const RelataEndedWriter *writer)
{
	TupleDesc desc = writer->new->tts_tupleDescriptor;
	bool any = false;

	slot_getallattrs(writer->new);
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attnotnull || !writer->new->tts_isnull[i] ||
			TupleDescAttr(desc, i)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			continue;
		if (!writer->old->tts_isnull[i])
			return false;
		any = true;
	}
	return any;
}

/*
 * Check the updated piece of an ended row.  NOT NULL is waived where it only
 * keeps a NULL that it had: a deleted row has no value in a column that was
 * erased, excluded or added later.
 */
static void
check_constraints(RelataEndedWriter *writer)
{
	RelataDependents *checks;

	if (writer->new->tts_tupleDescriptor->constr == NULL)
		return;
	if (!only_keeps_nulls(writer))
	{
		ExecConstraints(writer->leaf, writer->new, writer->estate);
		return;
	}
	checks = relata_dependents_begin(writer->leaf->ri_RelationDesc,
									 RELATA_ON_PERIOD | RELATA_ON_SYSTEM | RELATA_ON_OTHERS);
	if (relata_dependents_broken(checks, writer->new, false) != NULL)
		relata_dependents_require(checks, writer->new);
	relata_dependents_end(checks);
}

static void
update(RelataEndedWriter *writer, bool first)
{
	ResultRelInfo *leaf = writer->leaf;
	RelataTable table = *relata_table(RelationGetRelid(leaf->ri_RelationDesc));
	RelataVersion version = writer->pieces->version;
	MemoryContext caller;

	ExecWithCheckOptions(WCO_RLS_UPDATE_CHECK, leaf, writer->new, writer->estate);
	check_constraints(writer);

	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));
	require_same_identity(writer);
	if (table.has_columns)
		version = relata_version_get(writer->new, table.attnums);
	relata_version_take_period(&version, &table, writer->new);
	if (first)
		relata_version_succeed(&version, relata_record_current());
	else
		version = relata_pieces_new_row(writer->pieces, version.valid_from, version.valid_to);
	version.tag.flags |= RELATA_TAG_ENDED;
	if (table.has_columns)
		relata_version_set(writer->new, table.attnums, &version);
	MemoryContextSwitchTo(caller);

	ExecWithCheckOptions(WCO_VIEW_CHECK, leaf, writer->new, writer->estate);
	relata_pieces_add_ended(writer->pieces, leaf, writer->new, &version);
}

/* Rows that lack relata's columns have them looked up by ctid, so say where they are in history. */
static void
locate_rows(RelataEndedWriter *writer, bool updates)
{
	writer->old->tts_tid = writer->fetched;
	writer->old->tts_tid.ip_posid |= RELATA_IN_HISTORY;
	if (!updates || writer->pieces->history == NULL)
		return;
	writer->new->tts_tid = relata_history_flush(writer->pieces->history);
	writer->new->tts_tid.ip_posid |= RELATA_IN_HISTORY;
}

/*
 * Write the portion that was prepared last, of a closed row; the first keeps its row id.
 * Returns the row for RETURNING, if the statement has that.
 */
TupleTableSlot *
relata_ended_write(RelataEndedWriter *writer, TupleTableSlot *match, bool first)
{
	const ModifyTableState *modify = writer->pieces->modify;
	ProjectionInfo *returning = writer->leaf->ri_projectReturning;
	bool updates = modify->operation == CMD_UPDATE;

	if (updates)
		update(writer, first);
	relata_ended_triggers_after(writer->triggers, writer->leaf, writer->old,
								updates ? writer->new : NULL);
	if (modify->canSetTag)
		writer->estate->es_processed++;
	if (returning == NULL)
		return NULL;
	if (!writer->pieces->table.has_columns)
		locate_rows(writer, updates);
	returning->pi_exprContext->ecxt_scantuple = updates ? writer->new : writer->old;
	returning->pi_exprContext->ecxt_outertuple = match;
	compat_return_old_and_new(returning, writer->estate, writer->leaf, writer->old,
							  updates ? writer->new : NULL);
	return ExecProject(returning);
}

/*
 * Release the writer's resources, and fire the AFTER triggers.  Call this after
 * relata_pieces_finish().  The lock on history is kept until the transaction ends.
 */
void
relata_ended_end(RelataEndedWriter *writer)
{
	ExecClearTuple(writer->stored);
	relata_rewriter_end(writer->rewriter);
	table_close(writer->rel, NoLock);
	relata_ended_triggers_end(writer->triggers);
}
