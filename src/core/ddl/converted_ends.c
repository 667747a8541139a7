/*-------------------------------------------------------------------------
 * converted_ends.c
 *		Give a deleted row a new version when a change of type changes its values.
 *
 * What stays true of a deleted row is part of every copy that keeps valid time, and only a new
 * version makes an event.  A value whose text stays the same needs none: a copy can read that as
 * the new type.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/ddl/conversion.h"
#include "core/ddl/converted_ends.h"
#include "core/provenance/pending.h"
#include "core/store/stored_table.h"
#include "core/table/history.h"
#include "core/table/history_shape.h"
#include "core/table/journal.h"
#include "core/table/rewrite.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"

typedef struct Renewal
{
	Relation rel; /* history */
	RelataTable history;
	RelataRewriter *rewriter;
	RelataHistoryWriter *writer;
	AttrMap *map;
	TupleTableSlot *row; /* in the table's shape */
} Renewal;

static const char *
text_of(TupleTableSlot *slot, AttrNumber attnum)
{
	bool isnull;
	Datum value = slot_getattr(slot, attnum, &isnull);
	Oid type = TupleDescAttr(slot->tts_tupleDescriptor, attnum - 1)->atttypid;

	return isnull ? NULL : relata_value_output(value, type);
}

static bool
reads_differently(TupleTableSlot *slot, const List *conversions)
{
	foreach_ptr(const RelataConversion, conversion, conversions)
	{
		const char *old;
		const char *new;

		/* A virtual column's conversion stores the values that it had. */
		if (!conversion->is_retype)
			continue;
		old = text_of(slot, conversion->old_attnum);
		new = text_of(slot, relata_column_in(slot->tts_tupleDescriptor, conversion->column));
		if (old == NULL || new == NULL ? old != new : strcmp(old, new) != 0)
			return true;
	}
	return false;
}

/* Close the slot's version where it lies, as a portion write does, and add its successor. */
static void
renew(const Renewal *renewal, TupleTableSlot *slot, RelataVersion version)
{
	RelataVersion closed = version;

	/* The plugin needs toasted values, which an update leaves out of WAL unless it stores them. */
	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		if (!slot->tts_isnull[i] && TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen == -1 &&
			VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(slot->tts_values[i])))
			slot->tts_values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(slot->tts_values[i])));
	ExecMaterializeSlot(execute_attr_map_slot(renewal->map, slot, renewal->row));

	relata_journal_stamp_after(closed.system_from);
	closed.system_to = RELATA_PROVISIONAL;
	closed.tag.ended_by = relata_record_current();
	relata_rewriter_update(renewal->rewriter, slot, renewal->history.attnums, &closed);
	relata_journal_add(renewal->rel, &renewal->history, JOURNAL_OPEN, &slot->tts_tid,
					   InvalidCommandId);

	relata_version_succeed(&version, relata_record_current());
	version.tag.flags |= RELATA_TAG_ENDED;
	relata_history_add(renewal->writer, renewal->row, &version, GetCurrentCommandId(true));
}

/*
 * Call this once the RelataConversions have been applied to the table's history, which has no
 * segments then.  The caller has locked the table exclusively.
 */
void
relata_renew_converted_ends(Oid history, const List *conversions)
{
	Oid relid = relata_stored_table(relata_relation(history)->id, GetActiveSnapshot())->relid;
	RelataTable table = *relata_table(relid);
	Relation root;
	Renewal renewal;
	Snapshot snapshot;
	int settings;

	/* A mirror gets the new versions from its publisher. */
	if (relata_is_mirror(&table))
		return;
	CommandCounterIncrement();
	root = table_open(relid, NoLock);
	renewal.rel = table_open(table.history, RowExclusiveLock);
	renewal.history = *relata_relation(table.history);
	renewal.rewriter = relata_rewriter_begin(renewal.rel);
	renewal.writer = relata_history_begin(root, &table);
	renewal.map = relata_columns_by_name(RelationGetDescr(renewal.rel), RelationGetDescr(root));
	renewal.row = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	settings = relata_text_settings_pin();
	foreach_row(rows, renewal.rel, snapshot)
	{
		RelataVersion version = relata_version_get(rows.slot, renewal.history.attnums);

		if (version.system_to == DT_NOEND && version.system_from != RELATA_PROVISIONAL &&
			reads_differently(rows.slot, conversions))
			renew(&renewal, rows.slot, version);
	}
	AtEOXact_GUC(true, settings);
	UnregisterSnapshot(snapshot);
	ExecDropSingleTupleTableSlot(renewal.row);
	relata_history_end(renewal.writer);
	relata_rewriter_end(renewal.rewriter);
	table_close(renewal.rel, NoLock);
	table_close(root, NoLock);
	CommandCounterIncrement();
}
