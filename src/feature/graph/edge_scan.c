/*-------------------------------------------------------------------------
 * edge_scan.c
 *		Fetch the edges at a set of nodes.
 *
 * Edges are read by ordinary queries, one for a whole level of the search,
 * so grants, row security, partitions and both tiers of versions apply as
 * they do everywhere else.
 *
 * A query runs code that the table's owner chose: policies, and expressions that
 * the planner folds.  So a search that names no table follows only those of roles
 * that the caller relies on, and lends none of them privileges that they lack.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/role_ref.h"
#include "core/common/run_as.h"
#include "feature/graph/edge_scan.h"
#include "feature/graph/node_type.h"
#include "feature/graph/registry.h"

/* Reads a table by one of its two columns. */
typedef struct EdgeScan
{
	Oid relid;
	Oid reader;		/* the role that runs the query */
	bool serves[2]; /* by Heading */
	const NodeType *near_type;
	SPIPlanPtr plan;
	TimestampTz valid_time;
} EdgeScan;

typedef struct SavedPlan
{
	char *sql;
	SPIPlanPtr plan;
} SavedPlan;

typedef struct EdgeReceiver
{
	DestReceiver receiver;
	Oid relid;
	EdgeVisitor visit;
	void *context;
} EdgeReceiver;

#define MAX_SAVED_PLANS 256

static List *saved_plans = NIL;

/*
 * Planning costs more than a small search.  The text is the key, as it says all
 * that varies.  A plan is never freed, since an outer search may be using it.
 */
static SPIPlanPtr
plan_for(const char *sql)
{
	Oid types[] = {TEXTARRAYOID, TIMESTAMPTZOID};
	MemoryContext caller;
	SavedPlan *saved;
	SPIPlanPtr plan;
	ListCell *cell;

	foreach(cell, saved_plans)
	{
		saved = lfirst(cell);
		if (strcmp(saved->sql, sql) == 0)
			return saved->plan;
	}

	plan = SPI_prepare_cursor(sql, lengthof(types), types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL)
		elog(ERROR, "SPI_prepare_cursor failed: %s", SPI_result_code_string(SPI_result));
	if (list_length(saved_plans) >= MAX_SAVED_PLANS)
		return plan;

	SPI_keepplan(plan);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	saved = palloc_object(SavedPlan);
	*saved = (SavedPlan){pstrdup(sql), plan};
	saved_plans = lappend(saved_plans, saved);
	MemoryContextSwitchTo(caller);
	return plan;
}

/* The table need not be locked, or exist. */
static bool
may_read_edges(const EdgeTable *table, Oid role)
{
	for (int end = 0; end < 2; end++)
	{
		AttrNumber attnum = get_attnum(table->relid, NameStr(table->columns[end]));

		if (!relata_may_read_column(table->relid, attnum, role))
			return false;
	}
	return relata_table(table->relid) != NULL && relata_may_use_schema_of(table->relid, role);
}

static EdgeScan *
prepare_scan(const EdgeTable *table, int near_end, Oid reader)
{
	Oid relid = table->relid;
	const char *near = NameStr(table->columns[near_end]);
	const char *far = NameStr(table->columns[1 - near_end]);
	const NodeType *far_type = relata_node_type(relid, relata_edge_column(relid, far));
	EdgeScan *scan = palloc_object(EdgeScan);
	bool shows_row_id = relata_may_read_own_column(relid, RELATA_ROW_ID, reader);
	TimestampTz system_time;
	bool in_the_past;

	scan->relid = relid;
	scan->reader = reader;
	scan->serves[HEADING_FORWARD] = near_end == 0 || !table->directed;
	scan->serves[HEADING_BACKWARD] = near_end == 1 || !table->directed;
	scan->near_type = relata_node_type(relid, relata_edge_column(relid, near));

	/* relata.system_time fills the axis that as_of() leaves unnamed. */
	scan->valid_time = GetCurrentStatementStartTimestamp();
	in_the_past = relata_read_context_time(RELATA_VALID_AXIS, &scan->valid_time) ||
				  relata_read_context_time(RELATA_SYSTEM_AXIS, &system_time);

	near = quote_identifier(near);
	scan->plan = plan_for(psprintf("SELECT %s(e.%s)::pg_catalog.text, %s(e.%s)::pg_catalog.text, "
								   "%s FROM %s e"
								   " WHERE e.%s OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.%s[]) "
								   "AND relata.%s",
								   scan->near_type->normalizer, near, far_type->normalizer,
								   quote_identifier(far),
								   shows_row_id ?
									   relata_column_sql(relata_table(relid), "e", RELATA_ROW_ID) :
									   "NULL::pg_catalog.int8",
								   relata_qualified_name(relid), near, scan->near_type->compared_as,
								   in_the_past ? "as_of(e.*, $2)" : "as_of_current(e.*)"));
	return scan;
}

/*
 * The role that reads a table for a search that did not name it, or InvalidOid if it is left out.
 * A caller who has all the privileges of the table's owner has no need to bring more.
 */
static Oid
reader_of_unnamed(const EdgeTable *table)
{
	Oid owner = relata_relation_owner(table->relid);

	if (!relata_user_relies_on(owner) && !relata_user_relies_on(table->author))
		return InvalidOid;
	if (!relata_user_owns(owner) || has_privs_of_role(owner, GetUserId()))
		return GetUserId();
	if (may_read_edges(table, owner))
		return owner;
	return superuser_arg(table->author) ? GetUserId() : InvalidOid;
}

static Oid
lock_named(const EdgeTable *table)
{
	LockRelationOid(table->relid, AccessShareLock);
	relata_table_required(table->relid);
	if (!may_read_edges(table, GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table->relid));
	return GetUserId();
}

/* A table that is left out is not locked, or its owner could hold up every search. */
static Oid
lock_unnamed(const EdgeTable *table)
{
	if (!may_read_edges(table, GetUserId()))
		return InvalidOid;
	if (!OidIsValid(reader_of_unnamed(table)))
	{
		ereport(NOTICE,
				(errmsg("leaving out the edges in %s, which belong to another role",
						relata_qualified_name(table->relid)),
				 errhint("To follow them, name the table in \"via\".")));
		return InvalidOid;
	}

	/* It may be dropped meanwhile, or made a plain table. */
	LockRelationOid(table->relid, AccessShareLock);
	return may_read_edges(table, GetUserId()) ? reader_of_unnamed(table) : InvalidOid;
}

/*
 * Lock a list of EdgeTable, and prepare a query for each end of each.  With
 * "required" the user named the tables, and one that cannot be read is an
 * error; otherwise it is left out.  The caller is connected to SPI.
 */
List *
relata_edge_scans(List *tables, bool required)
{
	List *scans = NIL;

	foreach_ptr(const EdgeTable, table, tables)
	{
		Oid reader = required ? lock_named(table) : lock_unnamed(table);

		for (int end = 0; end < 2 && OidIsValid(reader); end++)
			scans = lappend(scans, prepare_scan(table, end, reader));
	}
	return scans;
}

static bool
receive_edge(TupleTableSlot *slot, DestReceiver *receiver)
{
	EdgeReceiver *self = (EdgeReceiver *) receiver;
	EdgeRef edge = {.relid = self->relid};
	text *ids[2];

	slot_getallattrs(slot);
	if (slot->tts_isnull[1])
		return true;
	edge.row_id_is_hidden = slot->tts_isnull[2];
	edge.row_id = edge.row_id_is_hidden ? 0 : DatumGetInt64(slot->tts_values[2]);

	for (int i = 0; i < 2; i++)
		ids[i] = DatumGetTextPP(slot->tts_values[i]);
	self->visit(self->context, ids[0], ids[1], &edge);
	for (int i = 0; i < 2; i++)
	{
		if (PointerGetDatum(ids[i]) != slot->tts_values[i])
			pfree(ids[i]);
	}
	return true;
}

static void
start_receiving(DestReceiver *receiver, int operation, TupleDesc columns)
{
}

static void
stop_receiving(DestReceiver *receiver)
{
}

/* Returns NULL if the column can hold none of them. */
static ArrayType *
ids_for_column(const NodeType *type, List *ids)
{
	Datum *elements = palloc(list_length(ids) * sizeof(Datum));
	int count = 0;
	ListCell *cell;

	foreach(cell, ids)
	{
		if (type->can_hold == NULL || type->can_hold(text_to_cstring(lfirst(cell))))
			elements[count++] = PointerGetDatum(lfirst(cell));
	}
	return count > 0 ? construct_array(elements, count, TEXTOID, -1, false, TYPALIGN_INT) : NULL;
}

/* The caller's times do not by themselves reach what runs as another role. */
static int
execute_as_reader(const EdgeScan *scan, const SPIExecuteOptions *options)
{
	RelataImposedTime times[] = {relata_read_context_capture(RELATA_SYSTEM_AXIS),
								 relata_read_context_capture(RELATA_VALID_AXIS)};
	RelataReadContext outer = relata_read_context_save();
	RelataSavedRole saved;
	volatile int status;

	if (scan->reader == GetUserId())
		return SPI_execute_plan_extended(scan->plan, options);

	/* To those who listen for reads, such as a job, this is the caller's read too. */
	relata_check_read(scan->relid, NULL, GetUserId());
	saved = relata_run_as(scan->reader, relata_policies_apply(scan->relid, GetUserId()) ?
											RELATA_RUN_MAINTENANCE :
											RELATA_RUN_ON_ALL_ROWS);
	for (RelataAxis axis = RELATA_SYSTEM_AXIS; axis <= RELATA_VALID_AXIS; axis++)
	{
		times[axis].user = scan->reader;
		relata_read_context_impose(axis, &times[axis]);
	}
	RELATA_READ_AND_LEAVE(&outer, status = SPI_execute_plan_extended(scan->plan, options));
	relata_run_as_end(saved);
	return status;
}

static void
run_scan(const EdgeScan *scan, List *ids, EdgeVisitor visit, void *context)
{
	EdgeReceiver receiver = {{receive_edge, start_receiving, stop_receiving, stop_receiving,
							  DestTuplestore},
							 scan->relid,
							 visit,
							 context};
	SPIExecuteOptions options = {.params = makeParamList(2),
								 .read_only = true,
								 .dest = &receiver.receiver};
	ArrayType *array = ids_for_column(scan->near_type, ids);
	int status;

	if (array == NULL)
		return;
	options.params->params[0] = (ParamExternData){.value = PointerGetDatum(array),
												  .ptype = TEXTARRAYOID};
	options.params->params[1] =
		(ParamExternData){.value = TimestampTzGetDatum(scan->valid_time), .ptype = TIMESTAMPTZOID};
	status = execute_as_reader(scan, &options);
	if (status < 0)
		elog(ERROR, "SPI_execute_plan_extended failed: %s", SPI_result_code_string(status));
}

/*
 * Call "visit" for each edge that can be followed in this direction from the
 * nodes in "ids".  It runs in a short-lived memory context.  The SPI connection
 * of relata_edge_scans() must still be open.
 */
void
relata_edge_scans_run(List *scans, Heading heading, List *ids, EdgeVisitor visit, void *context)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata edge scan",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = CurrentMemoryContext;

	foreach_ptr(const EdgeScan, scan, scans)
	{
		if (!scan->serves[heading])
			continue;
		MemoryContextSwitchTo(scratch);
		run_scan(scan, ids, visit, context);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
