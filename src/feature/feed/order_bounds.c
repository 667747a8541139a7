/*-------------------------------------------------------------------------
 * order_bounds.c
 *		Which partitions a version belongs to, for the keys that only they have.
 *
 * History does not record that, so the version's values are read back from their JSON and put to
 * the partition's constraint.  No code of a table's owner may run, which rules out the partitions
 * that go by an expression, or by a type or operator class that is not built in.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/table/column_map.h"
#include "core/value/json_tree.h"
#include "core/value/value_input.h"
#include "feature/feed/order_bounds.h"

struct RelataOrderBounds
{
	MemoryContext keep;
	List *columns; /* of RelataOrderColumn */
	List *types;   /* their base types */
	ExprContext *context;
};

/* Make bounds that have no partition yet.  They are kept in the given memory context. */
RelataOrderBounds *
relata_order_bounds_begin(MemoryContext keep)
{
	RelataOrderBounds *bounds = MemoryContextAllocZero(keep, sizeof(RelataOrderBounds));

	bounds->keep = keep;
	return bounds;
}

/* Is the JSON of a value of this base type its text, and read without anyone's code? */
static bool
is_readable(Oid type)
{
	return type_is_enum(type) || (type < FirstGenbkiObjectId && !type_is_array(type) &&
								  !type_is_rowtype(type) && type != MONEYOID && type != JSONBOID);
}

static bool
has_plain_key(Oid parent)
{
	HeapTuple tuple = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(parent));
	Form_pg_partitioned_table key;
	const oidvector *classes;
	bool isnull;

	if (tuple == NULL)
		return false;
	key = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	classes = (oidvector *) DatumGetPointer(
		SysCacheGetAttr(PARTRELID, tuple, Anum_pg_partitioned_table_partclass, &isnull));
	for (int i = 0; i < key->partnatts; i++)
		if (key->partattrs.values[i] == InvalidAttrNumber ||
			classes->values[i] >= FirstNormalObjectId ||
			!is_readable(getBaseType(get_atttype(parent, key->partattrs.values[i]))))
			return false;
	return true;
}

/* The number of a column in the slot, to which it is added if it is new. */
static AttrNumber
number_of(RelataOrderBounds *bounds, const char *name, Oid type, const List *map)
{
	const RelataMappedColumn *mapped = relata_column_map_find(map, name);
	RelataOrderColumn *added;

	foreach_ptr(const RelataOrderColumn, column, bounds->columns)
		if (strcmp(column->name, name) == 0)
			return (AttrNumber) (foreach_current_index(column) + 1);
	added = palloc_object(RelataOrderColumn);
	*added = (RelataOrderColumn){.name = name, .id = mapped != NULL ? mapped->id : 0};
	bounds->columns = lappend(bounds->columns, added);
	bounds->types = lappend_oid(bounds->types, type);
	return (AttrNumber) list_length(bounds->columns);
}

/*
 * Return a partition's constraint, for relata_order_bounds_hold(); or NULL if that cannot be told.
 * "map" is the table's column map.  All are added before the first version is loaded.
 */
ExprState *
relata_order_bounds_add(RelataOrderBounds *bounds, Oid partition, const List *map)
{
	MemoryContext caller;
	Expr *constraint;
	ExprState *state;

	Assert(bounds->context == NULL);
	foreach_oid(parent, get_partition_ancestors(partition))
		if (!has_plain_key(parent))
			return NULL;
	constraint = get_partition_qual_relid(partition);
	caller = MemoryContextSwitchTo(bounds->keep);
	constraint = constraint != NULL ? copyObject(constraint) : make_ands_explicit(NIL);
	foreach_node(Var, var, pull_var_clause((Node *) constraint, 0))
	{
		var->vartype = getBaseType(var->vartype);
		var->varattno =
			number_of(bounds, get_attname(partition, var->varattno, false), var->vartype, map);
	}
	fix_opfuncids((Node *) constraint);
	state = ExecInitExpr(constraint, NULL);
	MemoryContextSwitchTo(caller);
	return state;
}

static void
make_slot(RelataOrderBounds *bounds)
{
	MemoryContext caller = MemoryContextSwitchTo(bounds->keep);
	TupleDesc desc = CreateTemplateTupleDesc(list_length(bounds->types));
	ExprContext *context = CreateStandaloneExprContext();

	foreach_oid(type, bounds->types)
		TupleDescInitEntry(desc, (AttrNumber) (foreach_current_index(type) + 1), NULL, type, -1, 0);
	context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	bounds->context = context;
	MemoryContextSwitchTo(caller);
}

/*
 * Take the values of one version, which last as long as the current memory context.  Returns false
 * if one is not known.
 */
bool
relata_order_bounds_load(RelataOrderBounds *bounds, RelataOrderValue value, void *argument)
{
	TupleTableSlot *slot;

	if (bounds->context == NULL)
		make_slot(bounds);
	slot = ExecClearTuple(bounds->context->ecxt_scantuple);
	foreach_ptr(const RelataOrderColumn, column, bounds->columns)
	{
		int i = foreach_current_index(column);
		StringInfo json = makeStringInfo();
		const char *text;

		if (!value(json, column, argument))
			return false;
		text = json->data;
		slot->tts_isnull[i] = strcmp(text, "null") == 0;
		if (text[0] == '"')
		{
			JsonbValue string = relata_json_unpack(
				DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text))));

			text = pnstrdup(string.val.string.val, string.val.string.len);
		}
		if (!slot->tts_isnull[i] && relata_value_read(text, list_nth_oid(bounds->types, i), -1,
													  &slot->tts_values[i]) != RELATA_READ_WHOLE)
			return false;
	}
	ExecStoreVirtualTuple(slot);
	return true;
}

/* Does the version that was last loaded meet a partition's constraint? */
bool
relata_order_bounds_hold(const RelataOrderBounds *bounds, ExprState *constraint)
{
	bool isnull;

	return DatumGetBool(ExecEvalExpr(constraint, bounds->context, &isnull)) && !isnull;
}
