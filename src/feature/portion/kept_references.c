/*-------------------------------------------------------------------------
 * kept_references.c
 *		Spare the children of a key that lives on in a piece.
 *
 * A portion write deletes or updates a row, and the server then acts on the ordinary foreign keys
 * that refer to it.  But if a piece has the key that the row had, the children have lost nothing.
 * NO ACTION sees that by itself.  CASCADE, SET NULL, SET DEFAULT and RESTRICT do not look.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/table/write.h"
#include "feature/portion/pieces.h"
#include "feature/portion/stand_in.h"

/* Make scan keys for the old row's entry in a unique index.  Returns false if it has a NULL. */
static bool
make_keys(const TriggerData *data, Relation index, ScanKey keys)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid equality = get_opfamily_member(index->rd_opfamily[i], type, type,
										   BTEqualStrategyNumber);
		bool isnull;
		Datum value = slot_getattr(data->tg_trigslot, index->rd_index->indkey.values[i], &isnull);

		if (isnull)
			return false;
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber, InvalidOid,
							   index->rd_indcollation[i], get_opcode(equality), value);
	}
	return true;
}

/* An UPDATE may have passed the key on to another row, which the children must not follow. */
static bool
index_has_piece(Oid index_oid, ScanKey keys, const RelataPieces *pieces)
{
	Relation index = index_open(index_oid, AccessShareLock);
	Relation rel = table_open(index->rd_index->indrelid, AccessShareLock);
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	IndexScanDesc scan = index_beginscan(rel, index, SnapshotSelf, NULL, nkeys, 0);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	bool found = false;
	bool isnull;

	index_rescan(scan, keys, nkeys, NULL, 0);
	while (!found && index_getnext_slot(scan, ForwardScanDirection, row))
		found = relata_write_is_own(row) &&
				(pieces->modify->operation == CMD_DELETE ||
				 DatumGetCommandId(slot_getsysattr(row, MinCommandIdAttributeNumber, &isnull)) ==
					 pieces->command);
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	table_close(rel, NoLock);
	index_close(index, NoLock);
	return found;
}

/* The index is a partitioned one if the row has moved to another partition. */
static bool
key_lives_on(const TriggerData *data, const RelataPieces *pieces)
{
	Relation index = index_open(data->tg_trigger->tgconstrindid, AccessShareLock);
	ScanKeyData keys[INDEX_MAX_KEYS];
	bool found = false;

	if (make_keys(data, index, keys))
	{
		foreach_oid(member, find_all_inheritors(RelationGetRelid(index), NoLock, NULL))
			found = found || (get_rel_relkind(member) == RELKIND_INDEX &&
							  index_has_piece(member, keys, pieces));
	}
	index_close(index, NoLock);
	return found;
}

static Datum
act_unless_kept(PG_FUNCTION_ARGS)
{
	if (key_lives_on((const TriggerData *) fcinfo->context, relata_stand_in_argument(fcinfo)))
		return PointerGetDatum(NULL);
	return relata_stand_in_pass_on(fcinfo);
}

/* Returns false if the relation has no such triggers. */
static bool
guard_actions(ResultRelInfo *info, RelataPieces *pieces)
{
	bool any = false;

	for (int i = 0; info->ri_TrigDesc != NULL && i < info->ri_TrigDesc->numtriggers; i++)
	{
		const Trigger *trigger = &info->ri_TrigDesc->triggers[i];

		if (RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_PK ||
			trigger->tgfoid == F_RI_FKEY_NOACTION_DEL || trigger->tgfoid == F_RI_FKEY_NOACTION_UPD)
			continue;
		relata_stand_in(info, i, act_unless_kept, pieces);
		any = true;
	}
	return any;
}

/*
 * Some releases fire a partition's AFTER triggers through a second ResultRelInfo, which they make
 * unless the statement has one.  The executor closes it.
 */
static void
guard_partition(const ResultRelInfo *leaf, RelataPieces *pieces)
{
	EState *estate = pieces->modify->ps.state;
	ResultRelInfo *second = makeNode(ResultRelInfo);

	InitResultRelInfo(second, table_open(RelationGetRelid(leaf->ri_RelationDesc), NoLock), 0, NULL,
					  estate->es_instrument);
	guard_actions(second, pieces);
	estate->es_trig_target_relations = lappend(estate->es_trig_target_relations, second);
}

/* Have the statement that stores these pieces leave alone the rows that refer to one of them. */
void
relata_pieces_keep_references(RelataPieces *pieces)
{
	ModifyTableState *modify = pieces->modify;

	if (modify->rootResultRelInfo == modify->resultRelInfo)
	{
		guard_actions(modify->resultRelInfo, pieces);
		return;
	}
	guard_actions(modify->rootResultRelInfo, pieces);
	for (int i = 0; i < modify->mt_nrels; i++)
		if (guard_actions(&modify->resultRelInfo[i], pieces))
			guard_partition(&modify->resultRelInfo[i], pieces);
}
