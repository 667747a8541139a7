/*-------------------------------------------------------------------------
 * pieces.c
 *		Store the pieces into which a portion write cuts a row.
 *
 * A piece outside the portion is a new row that derives from the old version.  That of
 * a live row is inserted, with the table's INSERT triggers and constraints.  It holds
 * only what was there before, so it needs no privilege, passes no policy and takes no
 * default.  That of an ended row is ended too, and goes straight to history.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "executor/execPartition.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/clock/clock.h"
#include "core/provenance/object_names.h"
#include "core/store/kin.h"
#include "core/table/companion.h"
#include "core/table/given_version.h"
#include "feature/portion/pieces.h"
#include "feature/portion/supersede.h"

uint64 relata_pieces_end_in = 0;

/* A foreign key's cascade runs as the table's owner, who is not the one to be told. */
static bool
must_hide_rows(ModifyTableState *modify)
{
	ResultRelInfo *named = modify->rootResultRelInfo;

	return InNoForceRLSOperation() ||
		   !relata_may_read_columns(RelationGetRelid(named->ri_RelationDesc),
									ExecGetUpdatedCols(named, modify->ps.state), GetUserId());
}

/* Prepare to store the pieces that a ModifyTable leaves, under the command id "command". */
RelataPieces *
relata_pieces_begin(ModifyTableState *modify, CommandId command)
{
	RelataPieces *pieces = palloc0_object(RelataPieces);
	Relation rel = modify->rootResultRelInfo->ri_RelationDesc;

	pieces->modify = modify;
	pieces->table = *relata_table(RelationGetRelid(rel));
	pieces->command = command;
	pieces->hides_rows = must_hide_rows(modify);
	pieces->whole = ExecInitExtraTupleSlot(modify->ps.state, RelationGetDescr(rel), &TTSOpsVirtual);
	return pieces;
}

static TupleTableSlot *
in_shape_of_table(ResultRelInfo *leaf, TupleTableSlot *row, TupleTableSlot *result)
{
	TupleConversionMap *map = ExecGetChildToRootMap(leaf);

	if (map == NULL)
		return ExecCopySlot(result, row);
	ExecMaterializeSlot(execute_attr_map_slot(map->attrMap, row, result));
	return result;
}

/* The version of a live row that this transaction has locked or stored. */
static RelataVersion
live_version(const RelataPieces *pieces, Relation rel, TupleTableSlot *row)
{
	EState *estate = pieces->modify->ps.state;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	RelataVersion version;

	if (companion != NULL)
		companion->statement = estate->es_query_cxt;
	version = relata_live_version(companion, relata_table(RelationGetRelid(rel)), row,
								  SnapshotSelf);
	relata_companion_close(companion);
	MemoryContextSwitchTo(caller);
	return version;
}

/*
 * Make "row" the one that later pieces are cut from.  It has the columns of "leaf", one of the
 * statement's result relations.  "version" is NULL for a row that is still live there.
 */
void
relata_pieces_cut(RelataPieces *pieces, ResultRelInfo *leaf, TupleTableSlot *row,
				  const RelataVersion *version)
{
	pieces->version = version != NULL ? *version : live_version(pieces, leaf->ri_RelationDesc, row);
	slot_getallattrs(in_shape_of_table(leaf, row, pieces->whole));
}

/*
 * Set up the insertion of pieces, on first use.  Tuple routing wants a
 * ModifyTableState, though not a plan; COPY gives it the same.
 */
static void
prepare_insert(RelataPieces *pieces)
{
	const ResultRelInfo *named = pieces->modify->rootResultRelInfo;
	EState *estate = pieces->modify->ps.state;
	ModifyTableState *insert;

	if (pieces->insert != NULL)
		return;
	insert = pieces->insert = makeNode(ModifyTableState);
	insert->ps.state = estate;
	insert->operation = CMD_INSERT;
	insert->mt_nrels = 1;
	insert->resultRelInfo = insert->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(insert->resultRelInfo, named->ri_RelationDesc, named->ri_RangeTableIndex,
					  NULL, 0);
	if (named->ri_RelationDesc->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		insert->mt_partition_tuple_routing = ExecSetupPartitionTupleRouting(estate,
																			named->ri_RelationDesc);
	else
		ExecOpenIndices(insert->resultRelInfo, false);
	pieces->piece = ExecInitExtraTupleSlot(estate, RelationGetDescr(named->ri_RelationDesc),
										   &TTSOpsHeapTuple);
}

/* The partition for pieces->piece, or the table itself. */
static ResultRelInfo *
route(RelataPieces *pieces)
{
	ModifyTableState *insert = pieces->insert;

	if (insert->mt_partition_tuple_routing == NULL)
		return insert->resultRelInfo;
	return ExecFindPartition(insert, insert->resultRelInfo, insert->mt_partition_tuple_routing,
							 pieces->piece, insert->ps.state);
}

static void
compute_generated(ResultRelInfo *info, EState *estate, TupleTableSlot *slot)
{
	const TupleConstr *constraints = RelationGetDescr(info->ri_RelationDesc)->constr;

	slot->tts_tableOid = RelationGetRelid(info->ri_RelationDesc);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(info, estate, slot, CMD_INSERT);
}

/*
 * A version of this transaction's own leaves no history, so we pass on its origin.  If it has
 * none, the piece names whatever this transaction leaves of the row.
 */
static RelataRef
origin(const RelataPieces *pieces)
{
	if (pieces->version.system_from == RELATA_PROVISIONAL && pieces->version.tag.has_origin)
		return relata_version_origin(&pieces->version, pieces->table.id);
	return (RelataRef){pieces->table.id, pieces->version.row_id, pieces->version.system_from};
}

/* Holds and erasure go by a piece's origin, so they must be told if that is not the row. */
static void
note_kin(const RelataPieces *pieces, int64 piece)
{
	RelataRef named = origin(pieces);

	if (named.table_id != pieces->table.id || named.row_id != pieces->version.row_id)
		relata_kin_note(pieces->table.id, piece, DT_NOBEGIN, pieces->version.row_id);
}

/* Is the origin that of a row that this transaction has just derived from another? */
static bool
passes_on_derivation(const RelataPieces *pieces)
{
	const RelataTag *tag = &pieces->version.tag;

	return !relata_version_was_seen(&pieces->version) && tag->has_origin &&
		   !(tag->flags & RELATA_TAG_PIECE);
}

/* Fill pieces->piece as an INSERT would offer it to the access method. */
static void
form_piece(RelataPieces *pieces, TimestampTz from, TimestampTz to)
{
	const AttrNumber *attnums = pieces->table.attnums;
	TupleDesc desc = pieces->whole->tts_tupleDescriptor;
	MemoryContext caller =
		MemoryContextSwitchTo(GetPerTupleMemoryContext(pieces->modify->ps.state));
	Datum *values = relata_copy_array(pieces->whole->tts_values, desc->natts);
	bool *nulls = relata_copy_array(pieces->whole->tts_isnull, desc->natts);

	relata_period_write(&pieces->table.period, desc, values, nulls, from, to);
	if (pieces->table.has_columns)
	{
		relata_version_to_values(NULL, attnums, values, nulls);
		values[attnums[RELATA_VALID_FROM] - 1] = TimestampTzGetDatum(from);
		values[attnums[RELATA_VALID_TO] - 1] = TimestampTzGetDatum(to);
		values[attnums[RELATA_TAG] - 1] = passes_on_derivation(pieces) ?
											  relata_tag_derivation(origin(pieces)) :
											  relata_tag_piece(origin(pieces));
		nulls[attnums[RELATA_TAG] - 1] = false;
	}
	if (!(pieces->version.tag.flags & RELATA_TAG_ENDED))
		relata_pieces_renumber(pieces, values, nulls);
	MemoryContextSwitchTo(pieces->piece->tts_mcxt);
	ExecStoreHeapTuple(heap_form_tuple(desc, values, nulls), pieces->piece, true);
	MemoryContextSwitchTo(caller);
}

/*
 * From an error context callback, replace the detail of a constraint violation
 * if the user may not read the row.  The executor shows every column that the
 * statement sets, taking its value to be the user's own.  But the period is
 * not, and a piece has the old values.
 */
void
relata_pieces_hide_row(const RelataPieces *pieces)
{
	int code = geterrcode();

	if (pieces->hides_rows &&
		(code == ERRCODE_CHECK_VIOLATION || code == ERRCODE_NOT_NULL_VIOLATION ||
		 code == ERRCODE_WITH_CHECK_OPTION_VIOLATION))
		errdetail("The failing row is not shown, as it has values that you may not read.");
}

static void
explain_failure(void *arg)
{
	const RelataPieces *pieces = arg;

	relata_pieces_hide_row(pieces);
	if (geterrcode() == ERRCODE_UNIQUE_VIOLATION && pieces->keeps_serial)
		errhint("The pieces of a row share a serial that is in a timeline key. Drop the key that "
				"makes it unique without the period.");
	else if (geterrcode() == ERRCODE_UNIQUE_VIOLATION)
		errhint("The pieces of a row share its key. Add the period's start to the key, to "
				"make it a timeline key.");
	errcontext("while keeping the part of a row that lies outside the portion");
}

static void
store(RelataPieces *pieces, ResultRelInfo *info, TupleTableSlot *slot)
{
	EState *estate = pieces->modify->ps.state;
	Relation rel = info->ri_RelationDesc;
	ErrorContextCallback context = {error_context_stack, explain_failure, pieces};
	RelataVersion given = {.tag = {.flags = passes_on_derivation(pieces) ? 0 : RELATA_TAG_PIECE,
								   .has_origin = true,
								   .derived_from = origin(pieces)}};
	List *recheck;

	error_context_stack = &context;
	compute_generated(info, estate, slot);
	if (RelationGetDescr(rel)->constr != NULL)
		ExecConstraints(info, slot, estate);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(info, slot, estate, true);
	RELATA_WITH(relata_given_version, &given,
				table_tuple_insert(rel, slot, pieces->command, 0, NULL));
	recheck = ExecInsertIndexTuples(info, slot, estate, false, false, NULL, NIL, false);
	error_context_stack = context.previous;
	ExecARInsertTriggers(estate, info, slot, recheck, pieces->insert->mt_transition_capture);
	list_free(recheck);
}

static TupleTableSlot *
insert_live(RelataPieces *pieces)
{
	ModifyTableState *insert = pieces->insert;
	EState *estate = insert->ps.state;
	TupleTableSlot *slot = pieces->piece;
	ResultRelInfo *info;

	if (!pieces->inserted)
	{
		insert->mt_transition_capture =
			MakeTransitionCaptureState(insert->resultRelInfo->ri_TrigDesc, pieces->table.relid,
									   CMD_INSERT);
		ExecBSInsertTriggers(estate, insert->resultRelInfo);
		pieces->inserted = true;
	}
	info = route(pieces);
	if (info != insert->resultRelInfo && ExecGetRootToChildMap(info, estate) != NULL)
		slot = execute_attr_map_slot(ExecGetRootToChildMap(info, estate)->attrMap, slot,
									 info->ri_PartitionTupleSlot);
	if (info->ri_TrigDesc != NULL && info->ri_TrigDesc->trig_insert_before_row &&
		!ExecBRInsertTriggers(estate, info, slot))
		return NULL;
	store(pieces, info, slot);
	note_kin(pieces, live_version(pieces, info->ri_RelationDesc, slot).row_id);
	return slot;
}

static void
add_to_history(RelataPieces *pieces, const RelataVersion *version)
{
	if (pieces->history == NULL)
		pieces->history = relata_history_begin(pieces->insert->resultRelInfo->ri_RelationDesc,
											   &pieces->table);

	/* A row that fits no partition could never be reached again. */
	route(pieces);
	relata_names_note_row(pieces->piece, false);
	relata_history_add(pieces->history, pieces->piece, version, pieces->command);
}

/* The first version of a piece of the ended row that is being cut. */
RelataVersion
relata_pieces_new_row(const RelataPieces *pieces, TimestampTz from, TimestampTz to)
{
	RelataVersion version = {from,
							 to,
							 RELATA_PROVISIONAL,
							 DT_NOEND,
							 0,
							 {.flags = RELATA_TAG_FIRST | RELATA_TAG_PIECE | RELATA_TAG_ENDED}};

	relata_version_begin_row(&version);
	version.tag.derived_from = origin(pieces);
	version.tag.has_origin = true;
	note_kin(pieces, version.row_id);
	return version;
}

/*
 * Store the piece [from, to) of the row that is being cut, with its old values.
 * Returns the new row if it is live.  Returns NULL if the period is empty, or
 * the row had ended, so that the piece went to history.
 */
TupleTableSlot *
relata_pieces_keep(RelataPieces *pieces, TimestampTz from, TimestampTz to)
{
	RelataVersion version;

	if (from >= to)
		return NULL;
	prepare_insert(pieces);
	form_piece(pieces, from, to);
	if (!(pieces->version.tag.flags & RELATA_TAG_ENDED) && relata_pieces_end_in != pieces->table.id)
		return insert_live(pieces);
	version = relata_pieces_new_row(pieces, from, to);
	compute_generated(pieces->insert->resultRelInfo, pieces->modify->ps.state, pieces->piece);
	add_to_history(pieces, &version);
	return NULL;
}

/* Store the changed piece of an ended row, unless a live row has superseded it. */
void
relata_pieces_add_ended(RelataPieces *pieces, ResultRelInfo *leaf, TupleTableSlot *row,
						const RelataVersion *version)
{
	if (relata_supersedes(pieces->modify->ps.state))
		return;
	prepare_insert(pieces);
	in_shape_of_table(leaf, row, pieces->piece);
	add_to_history(pieces, version);
}

/* After the last row: write the pending history, and queue AFTER INSERT statement triggers. */
void
relata_pieces_finish(RelataPieces *pieces)
{
	ModifyTableState *insert = pieces->insert;

	if (pieces->history != NULL)
		relata_history_end(pieces->history);
	if (pieces->inserted)
		ExecASInsertTriggers(insert->ps.state, insert->resultRelInfo,
							 insert->mt_transition_capture);
}

/*
 * Close the partitions and indexes that were opened for pieces.  This must wait
 * until the AFTER triggers have fired, as they use them.
 */
void
relata_pieces_end(RelataPieces *pieces)
{
	ModifyTableState *insert = pieces->insert;

	if (insert == NULL)
		return;
	if (insert->mt_partition_tuple_routing != NULL)
		ExecCleanupTupleRouting(insert, insert->mt_partition_tuple_routing);
	ExecCloseIndices(insert->resultRelInfo);
}
