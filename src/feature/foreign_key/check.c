/*-------------------------------------------------------------------------
 * check.c
 *		The triggers that keep each live child covered by live parents.
 *
 * A child's writer locks the parent rows that cover it.  So whoever takes time away from
 * a parent has waited for those writers, and then finds their children.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/clock/clock.h"
#include "core/common/own_sql.h"
#include "core/table/companion.h"
#include "core/table/key_scan.h"
#include "core/table/period.h"
#include "core/table/splits.h"
#include "core/table/version.h"
#include "core/table/write.h"
#include "feature/foreign_key/foreign_key.h"

static TimestampTz
result_time(uint64 row, int column)
{
	return DatumGetTimestampTz(relata_result(row, column));
}

static List *
add_gap(List *gaps, const ForeignKeyRow *row, TimestampTz from, TimestampTz to)
{
	ForeignKeyRow *gap;

	if (from >= to)
		return gaps;
	gap = relata_copy(*row);
	gap->from = from;
	gap->to = to;
	return lappend(gaps, gap);
}

/* Copies of the row, for the parts of its period that no parent covers. */
static List *
find_gaps(ForeignKey *key, ForeignKeyQuery query, const ForeignKeyRow *row)
{
	TimestampTz covered_to = row->from;
	List *gaps = NIL;

	relata_foreign_key_run(key, query, row);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		gaps = add_gap(gaps, row, covered_to, result_time(i, 1));
		covered_to = Max(covered_to, result_time(i, 2));
	}
	return add_gap(gaps, row, covered_to, row->to);
}

/* The row came from "side".  Its period may tell of either table. */
static int
describe_gap(const ForeignKey *key, const ForeignKeySide *side, const ForeignKeyRow *gap)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();
	const RelataPeriod *period = &relata_table(side->relid)->period;

	if (!relata_may_read_whole(key->child.relid, GetUserId()) ||
		!relata_may_read_whole(key->parent.relid, GetUserId()))
		return errdetail("A row of table \"%s\" is not covered by table \"%s\".",
						 get_rel_name(key->child.relid), get_rel_name(key->parent.relid));
	foreach_ptr(char, column, side->columns)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(side->types[foreach_current_index(column)], &output, &is_varlena);
		appendStringInfo(names, ", %s", column);
		appendStringInfo(values, ", %s",
						 OidOutputFunctionCall(output, gap->key[foreach_current_index(column)]));
	}
	return errdetail("Key (%s)=(%s) is referenced from table \"%s\" in [%s, %s), when it is not in "
					 "table \"%s\".",
					 names->data + 2, values->data + 2, get_rel_name(key->child.relid),
					 relata_period_time_text(period, gap->from),
					 relata_period_time_text(period, gap->to), get_rel_name(key->parent.relid));
}

static int
name_constraint(const ForeignKey *key)
{
	err_generic_string(PG_DIAG_SCHEMA_NAME,
					   get_namespace_name(get_rel_namespace(key->child.relid)));
	err_generic_string(PG_DIAG_TABLE_NAME, get_rel_name(key->child.relid));
	return err_generic_string(PG_DIAG_CONSTRAINT_NAME, key->name);
}

static void
report_gap(const ForeignKey *key, const ForeignKeySide *side, const ForeignKeyRow *gap,
		   const char *what)
{
	ereport(ERROR,
			(errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			 errmsg("%s table \"%s\" violates temporal foreign key \"%s\"", what,
					get_rel_name(side->relid), key->name),
			 describe_gap(key, side, gap),
			 errhint("Shorten or delete the referencing row, or cover that time in the referenced "
					 "table."),
			 name_constraint(key)));
}

static void
validate_child(ForeignKey *key, const ForeignKeyRow *row)
{
	List *gaps = find_gaps(key, FIND_PARENTS, row);

	if (gaps != NIL)
		report_gap(key, &key->child, linitial(gaps), "a row of");
}

/* Check the keys of a child: those of one name, or those to one parent, or all. */
void
relata_foreign_keys_validate(Oid child, const char *name, Oid parent)
{
	foreach_ptr(const Trigger, trigger, relata_foreign_key_triggers(child, true))
	{
		if ((name != NULL && strcmp(name, trigger->tgargs[ARGUMENT_NAME]) != 0) ||
			(OidIsValid(parent) && parent != trigger->tgconstrrelid))
			continue;
		LockRelationOid(trigger->tgconstrrelid, ShareLock);
		relata_foreign_key_each_child(relata_foreign_key(child, trigger), validate_child);
	}
}

static TriggerData *
begin_trigger(FunctionCallInfo fcinfo, ForeignKey **key, bool of_child)
{
	TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		(of_child ? TRIGGER_FIRED_BY_DELETE(data->tg_event) :
					TRIGGER_FIRED_BY_INSERT(data->tg_event)))
		ereport(ERROR,
				(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				 errmsg("function must be called by a temporal foreign key"),
				 errhint("Use relata.add_foreign_key().")));
	*key = relata_foreign_key(RelationGetRelid(data->tg_relation), data->tg_trigger);
	return data;
}

/* Read a row's key and period from a slot.  Returns false if part of the key is NULL. */
static bool
read_row(Relation rel, const ForeignKeySide *side, TupleTableSlot *slot, ForeignKeyRow *row,
		 RelataVersion *version)
{
	*version = relata_key_version(relata_table(RelationGetRelid(rel)), slot);
	slot_getallattrs(slot);
	*row = (ForeignKeyRow){.from = version->valid_from,
						   .to = version->valid_to,
						   .row_id = version->row_id};
	foreach_ptr(const char, column, side->columns)
	{
		int i = relata_column_in(slot->tts_tupleDescriptor, column) - 1;

		if (slot->tts_isnull[i])
			return false;
		row->key[foreach_current_index(column)] = slot->tts_values[i];
	}
	return true;
}

/* Has "outer" the same key as "inner", for at least as long? */
static bool
contains(const ForeignKeySide *side, const ForeignKeyRow *outer, const ForeignKeyRow *inner)
{
	for (int i = 0; i < list_length(side->columns); i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(side->types[i], &length, &by_value);
		if (!datum_image_eq(outer->key[i], inner->key[i], by_value, length))
			return false;
	}
	return outer->from <= inner->from && outer->to >= inner->to;
}

/* A parent that was split while we waited for it yields only one piece, so look again. */
static void
require_parents(ForeignKey *key, const ForeignKeyRow *row)
{
	List *gaps;

	while ((gaps = find_gaps(key, LOCK_PARENTS, row)) != NIL)
		if (IsolationUsesXactSnapshot() || (gaps = find_gaps(key, FIND_PARENTS, row)) != NIL)
			report_gap(key, &key->child, linitial(gaps), "insert or update on");
}

PG_FUNCTION_INFO_V1(relata_check_child);
/*
 * SQL function relata.check_child(): the trigger of a temporal foreign key on
 * the referencing table.
 */
Datum
relata_check_child(PG_FUNCTION_ARGS)
{
	ForeignKey *key;
	const TriggerData *data = begin_trigger(fcinfo, &key, true);
	bool updated = TRIGGER_FIRED_BY_UPDATE(data->tg_event);
	TupleTableSlot *slot = updated ? data->tg_newslot : data->tg_trigslot;
	ForeignKeyRow row;
	ForeignKeyRow old;
	RelataVersion version;

	if (!table_tuple_satisfies_snapshot(data->tg_relation, slot, SnapshotSelf) ||
		!read_row(data->tg_relation, &key->child, slot, &row, &version))
		return PointerGetDatum(NULL);

	/* The check of a version of our own may have been skipped, just above. */
	if (updated && read_row(data->tg_relation, &key->child, data->tg_trigslot, &old, &version) &&
		version.system_from != RELATA_PROVISIONAL && !relata_write_is_own(data->tg_trigslot) &&
		contains(&key->child, &old, &row))
		return PointerGetDatum(NULL);
	SPI_connect();
	RELATA_WITH(relata_splits_expected, true, require_parents(key, &row));
	SPI_finish();
	return PointerGetDatum(NULL);
}

/* A cascade must cut the children at times that their columns can hold. */
static int32
child_precision(const ForeignKey *key)
{
	Relation rel = table_open(key->child.relid, RowExclusiveLock);
	const RelataTable *child = relata_table(key->child.relid);
	int32 precision = relata_has_period(child) ?
						  child->period.precision :
						  relata_period_precision(RelationGetDescr(rel), child->attnums);

	table_close(rel, NoLock);
	return precision;
}

/* FIND_SUCCESSOR has just found the row.  Children follow it for the time that it kept. */
static void
rekey_children(ForeignKey *key, ForeignKeyRow row)
{
	Datum values[3 + INDEX_MAX_KEYS];
	bool nulls[3 + INDEX_MAX_KEYS];
	int32 precision = child_precision(key);

	heap_deform_tuple(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, values, nulls);
	row.from = relata_time_ceiling(Max(row.from, DatumGetTimestampTz(values[0])), precision);
	row.to = relata_time_floor(Min(row.to, DatumGetTimestampTz(values[1])), precision);
	row.new_key = &values[3];
	row.new_nulls = &nulls[3];
	if (DatumGetBool(values[2]) && row.from < row.to)
		relata_foreign_key_run(key, REKEY_CHILDREN, &row);
}

/* Children go the way that the parent did: ended by DELETE, or taken back as never true. */
static void
remove_children(ForeignKey *key, ForeignKeyRow *gap)
{
	int32 precision = child_precision(key);

	gap->from = relata_time_floor(gap->from, precision);
	gap->to = relata_time_ceiling(gap->to, precision);
	relata_foreign_key_run(key, FIND_ENDED, gap);
	if (SPI_processed == 0)
	{
		relata_foreign_key_run(key, RETRACT_CHILDREN, gap);
		return;
	}
	relata_foreign_key_run(key, SPLIT_CHILDREN, gap);
	relata_foreign_key_run(key, END_CHILDREN, gap);
}

static void
refuse_children(ForeignKey *key, ForeignKeyRow *gap)
{
	relata_foreign_key_run(key, FIND_CHILD, gap);
	if (SPI_processed == 0)
		return;
	gap->from = Max(gap->from, result_time(0, 1));
	gap->to = Min(gap->to, result_time(0, 2));
	report_gap(key, &key->parent, gap, "update or delete on");
}

/*
 * Raise an error, as NO ACTION would, if children need a parent row that was
 * removed without firing its triggers.
 */
void
relata_foreign_key_check_removal(Relation rel, const Trigger *trigger, TupleTableSlot *removed)
{
	ForeignKey *key = relata_foreign_key(RelationGetRelid(rel), trigger);
	ForeignKeyRow row;
	RelataVersion version;

	if (!read_row(rel, &key->parent, removed, &row, &version))
		return;
	SPI_connect();
	foreach_ptr(ForeignKeyRow, gap, find_gaps(key, FIND_REMAINING, &row))
		refuse_children(key, gap);
	SPI_finish();
}

/* For a table with a companion: the id of the row that an updated tuple was, or 0 if it is gone. */
static int64
row_id_after_update(Relation rel, ItemPointerData tid)
{
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	TableScanDesc scan = table_beginscan_tid(rel, SnapshotSelf);
	TupleTableSlot *latest = table_slot_create(rel, NULL);
	int64 row_id = 0;

	table_tuple_get_latest_tid(scan, &tid);
	if (table_tuple_fetch_row_version(rel, &tid, SnapshotSelf, latest))
		row_id = relata_live_version(companion, NULL, latest, SnapshotSelf).row_id;
	ExecDropSingleTupleTableSlot(latest);
	table_endscan(scan);
	relata_companion_close(companion);
	return row_id;
}

PG_FUNCTION_INFO_V1(relata_check_parent);
/*
 * SQL function relata.check_parent(): the trigger of a temporal foreign key on
 * the referenced table.
 */
Datum
relata_check_parent(PG_FUNCTION_ARGS)
{
	ForeignKey *key;
	const TriggerData *data = begin_trigger(fcinfo, &key, false);
	bool updated = TRIGGER_FIRED_BY_UPDATE(data->tg_event);
	ForeignKeyRow row;
	ForeignKeyRow new;
	RelataVersion version;

	if (!read_row(data->tg_relation, &key->parent, data->tg_trigslot, &row, &version) ||
		(updated && read_row(data->tg_relation, &key->parent, data->tg_newslot, &new, &version) &&
		 contains(&key->parent, &new, &row)))
		return PointerGetDatum(NULL);
	SPI_connect();

	/* A row that moves to another partition fires the triggers of a DELETE. */
	if (updated ? key->update_cascades : data->tg_relation->rd_rel->relispartition)
	{
		if (updated && row.row_id == 0)
			row.row_id = row_id_after_update(data->tg_relation, data->tg_newslot->tts_tid);
		relata_foreign_key_run(key, FIND_SUCCESSOR, &row);
		updated |= SPI_processed > 0;
		if (SPI_processed > 0 && key->update_cascades)
			rekey_children(key, row);
	}
	foreach_ptr(ForeignKeyRow, gap, find_gaps(key, FIND_REMAINING, &row))
	{
		if (updated ? key->update_cascades : key->delete_cascades)
			remove_children(key, gap);
		else
			refuse_children(key, gap);
	}
	SPI_finish();
	return PointerGetDatum(NULL);
}
