/*-------------------------------------------------------------------------
 * companion_reshape.c
 *		Have a companion follow an ALTER TABLE.
 *
 * Most statements leave a companion alone, or change only its catalog entries.  It is filled anew
 * if the table gains its first key or loses the one in use, if the values that it has copied
 * change, or if it must keep those of a dropped column.  That makes no version.
 *
 * It stays the same relation, so publications keep it.  The journal finds it rewritten, and so
 * stamps the transaction's own versions by a scan.  A mirror runs the same statement, and fills
 * its own.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/tupdesc_details.h"
#include "access/xact.h"
#include "commands/cluster.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/progress.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/common/owner_sql.h"
#include "core/ddl/added_columns.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/companion_reshape.h"
#include "core/ddl/dry_run.h"
#include "core/ddl/history_relation.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"

static TupleDesc
descriptor_of(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));

	table_close(rel, NoLock);
	return desc;
}

static bool
is_keyless(TupleDesc desc)
{
	return relata_column_in(desc, RELATA_HASH_NAME) != InvalidAttrNumber;
}

/* The names of the columns by which a companion is paired with its table, as String nodes. */
static List *
pairing_columns(TupleDesc desc)
{
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		char *name = NameStr(TupleDescAttr(desc, i)->attname);

		if (!TupleDescAttr(desc, i)->attisdropped &&
			relata_column_of(desc, name) == RELATA_COLUMN_COUNT &&
			relata_column_slot(NIL, name) == 0)
			names = lappend(names, makeString(name));
	}
	return names;
}

static void
alter(Oid companion, StringInfo changes)
{
	if (changes->len > 0)
		relata_owner_ddl(companion, "ALTER TABLE %s %s", relata_qualified_name(companion),
						 changes->data + 1);
}

/* Add the columns of "wanted" that the companion lacks, and give the others their types. */
static void
follow_columns(Oid companion, TupleDesc wanted)
{
	StringInfo changes = makeStringInfo();

	relata_history_list_changes(changes, wanted, descriptor_of(companion));
	alter(companion, changes);
	if (changes->len > 0)
		relata_companion_keep_no_statistics(companion, wanted);
}

/* Follow the changes of type that have kept the values, so that rows can be paired again. */
static void
follow_types(Oid relid, Oid companion)
{
	TupleDesc copied = descriptor_of(relid);
	TupleDesc actual = descriptor_of(companion);

	for (int i = 0; i < copied->natts; i++)
		if (relata_column_in(actual, NameStr(TupleDescAttr(copied, i)->attname)) == 0)
			TupleDescAttr(copied, i)->attisdropped = true;
	follow_columns(companion, copied);
}

/* Give a keyless companion the table's new columns, with the values that older rows show there. */
static void
follow_added_columns(Oid relid, Oid companion, TupleDesc wanted)
{
	List *leaves = relata_table_leaves(relid, NoLock);
	TupleDesc stored = descriptor_of(leaves != NIL ? linitial_oid(leaves) : relid);
	TupleDesc before = descriptor_of(companion);

	follow_columns(companion, wanted);
	for (int i = 0; i < stored->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(stored, i);

		if (!attr->attisdropped && attr->atthasmissing && stored->constr->missing[i].am_present &&
			relata_column_in(before, NameStr(attr->attname)) == InvalidAttrNumber)
			relata_set_missing_value(companion, NameStr(attr->attname),
									 stored->constr->missing[i].am_value);
	}
}

static bool
has_same_type(TupleDesc a, TupleDesc b, const char *name)
{
	AttrNumber in_a = relata_column_in(a, name);
	AttrNumber in_b = relata_column_in(b, name);

	return in_a != InvalidAttrNumber && in_b != InvalidAttrNumber &&
		   TupleDescAttr(a, in_a - 1)->atttypid == TupleDescAttr(b, in_b - 1)->atttypid &&
		   TupleDescAttr(a, in_a - 1)->atttypmod == TupleDescAttr(b, in_b - 1)->atttypmod;
}

/*
 * Drop the columns that must be made anew.  A key's columns must be in its order, and the hash
 * must come after all that it is to cover.  The others stay, since a relation can have only so many
 * in its life.
 */
static void
drop_outdated_columns(Oid companion, TupleDesc wanted)
{
	TupleDesc actual = descriptor_of(companion);
	List *names = pairing_columns(actual);
	bool keyless = is_keyless(actual) && is_keyless(wanted);
	bool same_key = !keyless && equal(names, pairing_columns(wanted));
	StringInfo drops = makeStringInfo();

	foreach_node(String, name, names)
		same_key = same_key && has_same_type(actual, wanted, name->sval);
	foreach_node(String, name, names)
	{
		bool stays = keyless ? has_same_type(actual, wanted, name->sval) &&
								   strcmp(name->sval, RELATA_HASH_NAME) != 0 &&
								   strcmp(name->sval, RELATA_PLACE_NAME) != 0 :
							   same_key;

		if (!stays)
			appendStringInfo(drops, ", DROP %s", quote_identifier(name->sval));
	}
	alter(companion, drops);
}

static void
refill_from(Relation rel, Relation copy, RelataSavedVersions *saved, BulkInsertState bulk)
{
	RelataCompanion *companion = relata_companion_open(rel, NoLock);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(copy), &TTSOpsVirtual);

	foreach_row(rows, rel, GetLatestSnapshot())
	{
		ExecClearTuple(slot)->tts_tableOid = RelationGetRelid(copy);
		relata_progress_count_row();
		relata_companion_copy_row(companion, rows.slot, slot);
		relata_saved_versions_take(saved, slot);
		GetHeapamTableAmRoutine()->tuple_insert(copy, ExecStoreVirtualTuple(slot),
												GetCurrentCommandId(true), TABLE_INSERT_SKIP_FSM,
												bulk);
	}
	ExecDropSingleTupleTableSlot(slot);
	relata_companion_close(companion);
}

/*
 * Replace all rows of a table's companion, which has the columns that it should, and give it the
 * indexes that it lacks.  This ends "saved".
 */
void
relata_companion_refill(Oid relid, RelataSavedVersions *saved)
{
	Oid companion = relata_table(relid)->companion;
	Oid copy_id = make_new_heap(companion, get_rel_tablespace(companion),
								relata_extension()->history_am, RELPERSISTENCE_PERMANENT,
								AccessExclusiveLock);
	Relation copy = table_open(copy_id, AccessExclusiveLock);
	BulkInsertState bulk = GetBulkInsertState();

	relata_progress_phase(relid, RELATA_PHASE_ALTER_COMPANION);
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
	{
		Relation rel = table_open(leaf, NoLock);

		refill_from(rel, copy, saved, bulk);
		table_close(rel, NoLock);
	}
	FreeBulkInsertState(bulk);
	table_close(copy, NoLock);
	relata_saved_versions_end(saved);
	finish_heap_swap(companion, copy_id, false, false, false, true, RecentXmin,
					 ReadNextMultiXactId(), RELPERSISTENCE_PERMANENT);
	CommandCounterIncrement();
	relata_companion_index(relid);
}

/*
 * Bring a table's companion in line with it, after an ALTER TABLE that has locked it exclusively.
 *
 * The caller has saved the versions beforehand if the statement changes or drops values that the
 * companion has or must keep; otherwise "saved" is NULL.  "rows_differ" says that the statement has
 * moved the rows, or filled a new column of theirs with anything but a constant.
 */
void
relata_companion_reshape(Oid relid, RelataSavedVersions *saved, bool rows_differ)
{
	Oid companion = relata_table(relid)->companion;
	TupleDesc actual = descriptor_of(companion);
	List *key = is_keyless(actual) ? NIL : pairing_columns(actual);
	TupleDesc wanted = relata_companion_descriptor(relid, key);
	bool same_pairing = is_keyless(wanted) ? key == NIL && !rows_differ :
											 equal(key, pairing_columns(wanted));

	if (saved == NULL && relata_dry_run == NULL)
		follow_types(relid, companion);
	if (saved == NULL && same_pairing)
	{
		if (key == NIL && relata_dry_run == NULL)
			follow_added_columns(relid, companion, wanted);
		return;
	}
	if (relata_dry_run_spares_rows())
		return;
	if (saved == NULL)
		saved = relata_saved_versions_begin(relid, NIL);
	LockRelationOid(companion, AccessExclusiveLock);
	drop_outdated_columns(companion, wanted);
	follow_columns(companion, wanted);
	follow_columns(companion, relata_saved_versions_descriptor(saved));
	relata_companion_refill(relid, saved);
}
