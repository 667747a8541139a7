/*-------------------------------------------------------------------------
 * row_id_paths.c
 *		Find live rows by their row ids, where a companion has those.
 *
 * The table has no index on them, but its companion has.  So a function turns the ids into TIDs as
 * the scan starts, and the server's own scan fetches those.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parse_coerce.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/query/row_id_paths.h"
#include "core/table/keyless.h"

/* A search for the tuples of one table or partition. */
typedef struct Search
{
	RelataCompanion *companion;
	TupleTableSlot *row;
	Oid index; /* on row ids; InvalidOid until a restore has made it */
	ArrayBuildState *places;
	List *moved; /* the hashes of keyless rows that are no longer at their place */
} Search;

static bool
is_row_id(const Node *node)
{
	return relata_column_looked_up(node) == RELATA_ROW_ID;
}

/* The bigint[] that a condition says the row id is in, or NULL.  *lookup gets that id. */
static Node *
wanted_ids(const Expr *condition, const FuncExpr **lookup)
{
	const ScalarArrayOpExpr *any = (const ScalarArrayOpExpr *) condition;
	bool is_any = IsA(condition, ScalarArrayOpExpr) && any->useOr;
	List *args = is_any ? any->args : is_opclause(condition) ? ((const OpExpr *) condition)->args :
															   NIL;
	bool swapped = !is_any && list_length(args) == 2 && is_row_id(lsecond(args));
	ArrayExpr *array;
	Node *ids;

	if (list_length(args) != 2 || !(swapped || is_row_id(linitial(args))) ||
		get_op_opfamily_strategy(is_any ? any->opno : ((const OpExpr *) condition)->opno,
								 INTEGER_BTREE_FAM_OID) != BTEqualStrategyNumber)
		return NULL;
	*lookup = list_nth(args, swapped);
	ids = list_nth(args, !swapped);
	if (contain_var_clause(ids) || contain_volatile_functions(ids) || contain_subplans(ids))
		return NULL;
	ids = coerce_to_target_type(NULL, ids, exprType(ids), is_any ? INT8ARRAYOID : INT8OID, -1,
								COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
	if (is_any || ids == NULL)
		return ids;
	array = makeNode(ArrayExpr);
	*array = (ArrayExpr){array->xpr, .array_typeid = INT8ARRAYOID, .element_typeid = INT8OID,
						 .elements = list_make1(ids), .location = -1};
	return (Node *) array;
}

/*
 * Offer a scan by TID, for a table or partition that has a companion, if a condition names row ids.
 * The condition is still tested.  A recheck would not find its tuple among the TIDs, so a table
 * that is written or locked gets no such scan.
 */
void
relata_row_id_add_path(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	const Oid types[] = {OIDOID, INT8ARRAYOID};

	if (root->rowMarks != NIL || bms_is_member((int) rel->relid, root->all_result_relids))
		return;
	foreach_node(RestrictInfo, condition, rel->baserestrictinfo)
	{
		const FuncExpr *lookup;
		Node *ids = wanted_ids(condition->clause, &lookup);
		ScalarArrayOpExpr *test;
		Expr *places;
		TidPath *path;

		if (ids == NULL)
			continue;
		places = relata_private_call(
			relata_extension_function("companion_places", lengthof(types), types),
			list_make2(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(relid),
								 false, true),
					   ids));
		test = makeNode(ScalarArrayOpExpr);
		*test = (ScalarArrayOpExpr){test->xpr, .opno = TIDEqualOperator, .opfuncid = F_TIDEQ,
									.useOr = true,
									.args = list_make2(lsecond(lookup->args), places),
									.location = -1};
		path = create_tidscan_path(root, rel,
								   list_make1(make_simple_restrictinfo(root, (Expr *) test)),
								   rel->lateral_relids);
		add_path(rel, &path->path);
		return;
	}
}

static Oid
row_id_index(const RelataCompanion *companion)
{
	Oid found = InvalidOid;

	foreach_oid(index_oid, RelationGetIndexList(companion->rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
			index->rd_index->indkey.values[0] == companion->stored.attnums[RELATA_ROW_ID] &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			found = index_oid;
		index_close(index, AccessShareLock);
	}
	return found;
}

static void
add_place(Search *search)
{
	accumArrayResult(search->places, PointerGetDatum(&search->row->tts_tid), false, TIDOID,
					 CurrentMemoryContext);
}

/* Is a keyless row still where its copy says, and paired with that? */
static bool
is_at_its_place(Search *search, TupleTableSlot *beside, Snapshot snapshot)
{
	RelataCompanion *companion = search->companion;
	bool isnull;
	Datum value = slot_getattr(beside, companion->shape->place, &isnull);
	ItemPointer place = isnull ? NULL : (ItemPointer) DatumGetPointer(value);

	return ItemPointerIsValid(place) &&
		   ItemPointerGetBlockNumber(place) < RelationGetNumberOfBlocks(companion->table) &&
		   table_tuple_fetch_row_version(companion->table, place, snapshot, search->row) &&
		   relata_companion_find(companion, search->row, snapshot) &&
		   ItemPointerEquals(&companion->slot->tts_tid, &beside->tts_tid);
}

static void
search_for(Search *search, int64 row_id, Snapshot snapshot)
{
	RelataCompanion *companion = search->companion;
	const RelataCompanionShape *shape = companion->shape;
	ScanKeyData key;
	SysScanDesc scan;
	bool isnull;

	ScanKeyInit(&key, companion->stored.attnums[RELATA_ROW_ID], BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(row_id));
	scan = systable_beginscan(companion->rel, search->index, OidIsValid(search->index),
							  snapshot, 1, &key);
	while (systable_getnext(scan) != NULL)
	{
		if (shape->hash == InvalidAttrNumber ?
				relata_companion_find_row(companion, scan->slot, snapshot, search->row) :
				is_at_its_place(search, scan->slot, snapshot))
			add_place(search);
		else if (shape->hash != InvalidAttrNumber)
			search->moved = lappend_int(
				search->moved, DatumGetInt32(slot_getattr(scan->slot, shape->hash, &isnull)));
	}
	systable_endscan(scan);
}

/* Any tuple that is equal to a row which has moved may be dealt its id. */
static void
search_for_moved(Search *search, Snapshot snapshot)
{
	TableScanDesc scan = table_beginscan(search->companion->table, snapshot, 0, NULL);

	list_sort(search->moved, list_int_cmp);
	while (table_scan_getnextslot(scan, ForwardScanDirection, search->row))
	{
		ListCell hash = {.int_value = relata_keyless_hash(search->companion, search->row)};

		if (bsearch(&hash, search->moved->elements, list_length(search->moved), sizeof(ListCell),
					(int (*)(const void *, const void *)) list_int_cmp) != NULL)
			add_place(search);
	}
	table_endscan(scan);
}

PG_FUNCTION_INFO_V1(relata_companion_places);
/*
 * relata_internal.companion_places(): the TIDs of a table's or partition's live rows that have one
 * of some row ids, and perhaps of others.
 */
Datum
relata_companion_places(PG_FUNCTION_ARGS)
{
	Snapshot snapshot = GetActiveSnapshot();
	ArrayIterator ids;
	Relation rel;
	Search search;
	Datum row_id;
	bool isnull;

	relata_require_private_call(fcinfo->flinfo);
	rel = table_open(PG_GETARG_OID(0), AccessShareLock);
	search = (Search){relata_companion_open(rel, AccessShareLock), table_slot_create(rel, NULL),
					  .places = initArrayResult(TIDOID, CurrentMemoryContext, false)};
	search.index = row_id_index(search.companion);
	search.companion->statement = fcinfo->flinfo->fn_mcxt;
	ids = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
	while (array_iterate(ids, &row_id, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (!isnull)
			search_for(&search, DatumGetInt64(row_id), snapshot);
	}
	if (search.moved != NIL)
		search_for_moved(&search, snapshot);
	ExecDropSingleTupleTableSlot(search.row);
	relata_companion_close(search.companion);
	table_close(rel, NoLock);
	return makeArrayResult(search.places, CurrentMemoryContext);
}
