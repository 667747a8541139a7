/*-------------------------------------------------------------------------
 * paths.c
 *		relata.paths_between(): list the simple paths of a loaded subgraph.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "core/base/call.h"
#include "feature/graph/registry.h"
#include "feature/graph/subgraph.h"

#define ANY_TARGET "?"

/* Lists the paths of one length, so that shorter ones can come first. */
typedef struct Walk
{
	ReturnSetInfo *result;
	MemoryContext row_context;
	bool any_target;
	int max_paths;
	int paths;

	int length;
	bool could_go_further;

	/* The path so far. */
	Datum *node_ids;
	Datum *tables;
	Datum *row_ids;
	bool *row_id_is_hidden;
} Walk;

static void
emit_path(Walk *walk)
{
	MemoryContext caller;
	int lower_bound = 1;
	Datum values[4];

	if (walk->paths == walk->max_paths)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("there are more than %d paths", walk->max_paths),
				 errhint("Lower max_hops, or raise max_paths.")));
	walk->paths++;

	caller = MemoryContextSwitchTo(walk->row_context);
	values[0] = Int32GetDatum(walk->length);
	values[1] = PointerGetDatum(
		construct_array(walk->node_ids, walk->length + 1, TEXTOID, -1, false, TYPALIGN_INT));
	values[2] = PointerGetDatum(
		construct_array(walk->tables, walk->length, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
	values[3] = PointerGetDatum(
		construct_md_array(walk->row_ids, walk->row_id_is_hidden, 1, &walk->length, &lower_bound,
						   INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
	relata_return_row(walk->result, values, NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(walk->row_context);
}

static void
walk_from(Walk *walk, GraphNode *node, int hops)
{
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();

	walk->node_ids[hops] = PointerGetDatum(node->id);
	if (hops + node->hops_to_target > walk->length)
	{
		walk->could_go_further |= node->hops_to_target <= GRAPH_MAX_HOPS;
		return;
	}
	if (hops == walk->length)
	{
		walk->could_go_further |= walk->any_target;
		emit_path(walk);
		return;
	}

	node->on_path = true;
	for (const GraphArc *arc = node->arcs[HEADING_FORWARD]; arc != NULL;
		 arc = arc->next[HEADING_FORWARD])
	{
		if (arc->ends[HEADING_FORWARD]->on_path)
			continue;
		walk->tables[hops] = ObjectIdGetDatum(arc->edge.relid);
		walk->row_ids[hops] = Int64GetDatum(arc->edge.row_id);
		walk->row_id_is_hidden[hops] = arc->edge.row_id_is_hidden;
		walk_from(walk, arc->ends[HEADING_FORWARD], hops + 1);
	}
	node->on_path = false;
}

static void
list_paths(Walk *walk, GraphNode *start, int max_hops)
{
	walk->row_context = AllocSetContextCreate(CurrentMemoryContext, "relata path",
											  ALLOCSET_DEFAULT_SIZES);
	walk->node_ids = palloc((max_hops + 1) * sizeof(Datum));
	walk->tables = palloc(max_hops * sizeof(Datum));
	walk->row_ids = palloc(max_hops * sizeof(Datum));
	walk->row_id_is_hidden = palloc(max_hops * sizeof(bool));

	walk->could_go_further = true;
	for (walk->length = 1; walk->length <= max_hops && walk->could_go_further; walk->length++)
	{
		walk->could_go_further = false;
		walk_from(walk, start, 0);
	}
}

static List *
named_edge_tables(ArrayType *via)
{
	List *relids = NIL;
	List *tables = NIL;
	Datum *elements;
	int count;

	deconstruct_array(via, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		Oid relid = DatumGetObjectId(elements[i]);

		if (list_member_oid(relids, relid))
			continue;
		relids = lappend_oid(relids, relid);
		tables = lappend(tables, relata_edge_table_required(relid));
	}
	return tables;
}

static int
bounded_argument(FunctionCallInfo fcinfo, int number, const char *name, int maximum)
{
	if (PG_ARGISNULL(number) || PG_GETARG_INT32(number) < 0 || PG_GETARG_INT32(number) > maximum)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be between 0 and %d", name, maximum)));
	return PG_GETARG_INT32(number);
}

PG_FUNCTION_INFO_V1(relata_paths_between);
/*
 * SQL function relata.paths_between(): simple paths between two nodes, shortest
 * first; '?' is any target.
 */
Datum
relata_paths_between(PG_FUNCTION_ARGS)
{
	int max_hops = bounded_argument(fcinfo, 2, "max_hops", GRAPH_MAX_HOPS);
	Walk walk = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
				 .max_paths = bounded_argument(fcinfo, 3, "max_paths", PG_INT32_MAX)};
	bool tables_are_named = !PG_ARGISNULL(4);
	text *to;
	List *scans;
	bool was_read_only = XactReadOnly;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return (Datum) 0;
	to = PG_GETARG_TEXT_PP(1);
	walk.any_target = strcmp(text_to_cstring(to), ANY_TARGET) == 0;

	/*
	 * The caller did not choose the tables, so their policies may change nothing in its name.  An
	 * abort undoes this.
	 */
	XactReadOnly = true;
	SPI_connect();
	scans = relata_edge_scans(tables_are_named ? named_edge_tables(PG_GETARG_ARRAYTYPE_P(4)) :
												 relata_edge_tables(),
							  tables_are_named);
	if (scans == NIL && !tables_are_named)
		ereport(NOTICE,
				(errmsg("there are no edges to follow"),
				 errhint("Register a table that you can read with relata.register_edges().")));
	list_paths(&walk,
			   relata_subgraph_load(scans, PG_GETARG_TEXT_PP(0), walk.any_target ? NULL : to,
									max_hops),
			   max_hops);
	SPI_finish();
	XactReadOnly = was_read_only;
	return (Datum) 0;
}
