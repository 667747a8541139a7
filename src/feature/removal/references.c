/*-------------------------------------------------------------------------
 * references.c
 *		The foreign keys that refer to a table from which rows are erased.
 *
 * Erasure fires no trigger: one could copy the values, and a cascade would only end
 * the rows that refer to them.  Instead each foreign key is asked, as if it were
 * NO ACTION, whether the rows could go.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/tables.h"
#include "core/common/run_as.h"
#include "feature/foreign_key/foreign_key.h"
#include "feature/removal/references.h"

/* The OIDs of the constraints that depend on a relation.  pg_constraint has no index for this. */
static List *
dependent_constraints(Oid relid)
{
	List *constraints = NIL;

	foreach_ptr(FormData_pg_depend, user, relata_scan_dependents(RelationRelationId, relid))
		if (user->classid == ConstraintRelationId)
			constraints =
				list_append_unique_oid(constraints, user->objid);
	return constraints;
}

static RelataReference *
read_ordinary(HeapTuple tuple)
{
	const FormData_pg_constraint *constraint = (Form_pg_constraint) GETSTRUCT(tuple);
	RelataReference *reference = palloc0_object(RelataReference);
	AttrNumber child[INDEX_MAX_KEYS];
	AttrNumber parent[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];
	int count;

	DeconstructFkConstraintRow(tuple, &count, child, parent, operators, NULL, NULL, NULL, NULL);
	*reference = (RelataReference){.parent.relid = constraint->confrelid,
								   .child.relid = constraint->conrelid,
								   .by_equality = true};
	for (int i = 0; i < count; i++)
	{
		Oid function = get_opcode(operators[i]);

		reference->parent.columns = lappend(reference->parent.columns,
											get_attname(constraint->confrelid, parent[i], false));
		reference->child.columns =
			lappend(reference->child.columns, get_attname(constraint->conrelid, child[i], false));
		if (i == count - 1 && (function == F_RANGE_OVERLAPS ||
							   function == F_MULTIRANGE_OVERLAPS_MULTIRANGE))
			reference->overlaps = function;
		else
			reference->by_equality &= get_mergejoin_opfamilies(operators[i]) != NIL;
	}
	return reference;
}

/*
 * Add the ordinary foreign keys that refer to a relation.  Partitions have
 * copies of their parents' constraints, which are left out.
 */
static List *
add_ordinary(List *references, Oid relid)
{
	foreach_oid(oid, dependent_constraints(relid))
	{
		HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(oid));
		Form_pg_constraint constraint =
			tuple != NULL ? (Form_pg_constraint) GETSTRUCT(tuple) : NULL;

		if (constraint != NULL && constraint->contype == CONSTRAINT_FOREIGN &&
			constraint->confrelid == relid && !OidIsValid(constraint->conparentid))
			references = lappend(references, read_ordinary(tuple));
	}
	return references;
}

static List *
add_temporal(List *references, Oid relid)
{
	foreach_ptr(const Trigger, trigger, relata_foreign_key_triggers(relid, false))
	{
		const ForeignKey *key;
		RelataReference *reference;

		if (!TRIGGER_FOR_DELETE(trigger->tgtype))
			continue;
		key = relata_foreign_key(relid, trigger);
		reference = palloc_object(RelataReference);
		*reference = (RelataReference){.parent = {key->parent.relid, key->parent.columns},
									   .child = {key->child.relid, key->child.columns},
									   .temporal = true,
									   .by_equality = true};
		references = lappend(references, reference);
	}
	return references;
}

/* The RelataReferences to a table and to its partitions.  The caller has locked out writers. */
List *
relata_references_to(Oid relid)
{
	List *references = add_temporal(NIL, relid);

	Assert(CheckRelationOidLockedByMe(relid, ShareRowExclusiveLock, true));
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return add_ordinary(references, relid);
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		references = add_ordinary(references, member);
	return references;
}

/* The Triggers by which foreign keys hear of a deletion. */
static List *
key_triggers(Relation rel)
{
	const TriggerDesc *desc = CopyTriggerDesc(rel->trigdesc);
	List *triggers = NIL;

	for (int i = 0; desc != NULL && i < desc->numtriggers; i++)
		if (TRIGGER_FOR_DELETE(desc->triggers[i].tgtype) &&
			(RI_FKey_trigger_type(desc->triggers[i].tgfoid) == RI_TRIGGER_PK ||
			 relata_is_foreign_key_trigger(&desc->triggers[i], false)))
			triggers = lappend(triggers, &desc->triggers[i]);
	return triggers;
}

/* A new slot of a table, with those values of a version that have its columns' names and types. */
static TupleTableSlot *
in_shape_of(Relation rel, TupleTableSlot *row)
{
	TupleTableSlot *copy = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		AttrNumber attnum = relata_column_in(row->tts_tupleDescriptor, NameStr(attr->attname));

		copy->tts_isnull[i] =
			attr->attisdropped || attnum == InvalidAttrNumber || row->tts_isnull[attnum - 1] ||
			getBaseType(TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid) !=
				getBaseType(attr->atttypid);
		copy->tts_values[i] = copy->tts_isnull[i] ? (Datum) 0 : row->tts_values[attnum - 1];
	}
	return ExecStoreVirtualTuple(copy);
}

/* Does a version fit a partition's bounds?  History does not say which partition it was in. */
bool
relata_fits_partition(Oid relid, TupleTableSlot *row)
{
	Relation rel = table_open(relid, AccessShareLock);
	RelataSavedRole saved = relata_run_as(rel->rd_rel->relowner, RELATA_RUN_MAINTENANCE);
	TupleTableSlot *copy = in_shape_of(rel, row);
	EState *estate = CreateExecutorState();
	bool fits;

	GetPerTupleExprContext(estate)->ecxt_scantuple = copy;
	fits = ExecCheck(ExecPrepareCheck(RelationGetPartitionQual(rel), estate),
					 GetPerTupleExprContext(estate));
	FreeExecutorState(estate);
	ExecDropSingleTupleTableSlot(copy);
	relata_run_as_end(saved);
	table_close(rel, NoLock);
	return fits;
}

/* Run the foreign key checks for deleting a live version from its table or partition. */
static void
check_in_leaf(Oid leaf, TupleTableSlot *version)
{
	LOCAL_FCINFO(call, 0);
	Relation rel = table_open(leaf, NoLock);
	TupleTableSlot *row =
		version->tts_tupleDescriptor == RelationGetDescr(rel) ? version : in_shape_of(rel, version);
	ListCell *cell;

	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, key_triggers(rel))
	{
		TriggerData data = {.type = T_TriggerData,
							.tg_event =
								TRIGGER_EVENT_DELETE | TRIGGER_EVENT_ROW | TRIGGER_EVENT_AFTER,
							.tg_relation = rel,
							.tg_trigger = lfirst(cell),
							.tg_trigslot = row};

		InitFunctionCallInfoData(*call, NULL, 0, InvalidOid, (Node *) &data, NULL);
		if (relata_is_foreign_key_trigger(data.tg_trigger, false))
			relata_foreign_key_check_removal(rel, data.tg_trigger, row);
		else
			RI_FKey_noaction_del(call);
	}
	PopActiveSnapshot();
	if (row != version)
		ExecDropSingleTupleTableSlot(row);
	table_close(rel, NoLock);
}

/*
 * Check one version of a RelataRowSet, if it is live; no other can be referred to.  Always returns
 * false, so that the search collects nothing.
 */
static bool
check_row(TupleTableSlot *row, const RelataVersion *version, void *removed)
{
	Oid root = ((const RelataRowSet *) removed)->relid;

	if (version->system_to != DT_NOEND || (version->tag.flags & RELATA_TAG_ENDED) != 0)
		return false;
	if (OidIsValid(row->tts_tableOid))
		check_in_leaf(row->tts_tableOid, row);
	else /* the companion of a table with no key does not say where a row is */
		foreach_oid(leaf, relata_table_leaves(root, NoLock))
			if (leaf == root || relata_fits_partition(leaf, row))
				check_in_leaf(leaf, row);
	return false;
}

static void
explain_refusal(void *argument)
{
	if (geterrcode() == ERRCODE_FOREIGN_KEY_VIOLATION)
		errhint(
			"Pass cascade => true to erase the rows that refer to it too, or change them first.");
}

/*
 * Raise an error if a live row refers to one that has been removed.  Call this once all rows are
 * removed, with a snapshot that still sees them.
 */
void
relata_references_check(const RelataRowSet *removed, Snapshot before)
{
	ErrorContextCallback context = {error_context_stack, explain_refusal, NULL};

	if (relata_references_to(removed->relid) == NIL)
		return;
	error_context_stack = &context;
	PushActiveSnapshot(before);
	relata_row_set_search(removed, &removed->ids, check_row, unconstify(RelataRowSet *, removed));
	PopActiveSnapshot();
	error_context_stack = context.previous;
}
