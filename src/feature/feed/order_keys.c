/*-------------------------------------------------------------------------
 * order_keys.c
 *		The unique and foreign keys that the order of events must respect.
 *
 * A row's value in a key is known by a hash of its JSON, which the feed and the
 * plugin both have.  A foreign key hashes as the unique key that it refers to.
 * Only catalogs are read, and no code of a table's owner is run.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/keys.h"
#include "core/catalog/tables.h"
#include "core/table/column_map.h"
#include "core/value/json_value.h"
#include "feature/feed/order_bounds.h"
#include "feature/feed/order_keys.h"

typedef struct Reading
{
	Oid relid;
	List *map;
	MemoryContext keep;
	RelataOrderKey *key; /* the one being read */
} Reading;

typedef struct TableKeys
{
	MemoryContext context;
	List *keys;		  /* those of its partitions come first */
	List *own;		  /* the others */
	bool partitioned; /* the rest is unused if not */
	List *members;	  /* the table and all its partitions */
	uint64 known_at;
	MemoryContext of_partitions;
} TableKeys;

static void
begin_key(Reading *reading, Oid parent)
{
	reading->key = MemoryContextAllocZero(reading->keep, sizeof(RelataOrderKey));
	reading->key->parent = parent;
}

/* Add a column whose values are compared as those of column "like" of "owner". */
static RelataOrderColumn *
add_column(Reading *reading, AttrNumber attnum, Oid owner, AttrNumber like)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->keep);
	RelataOrderColumn *column = palloc0_object(RelataOrderColumn);
	const RelataMappedColumn *mapped;
	Oid type;
	int32 typmod;
	Oid collation;

	column->name = attnum > 0 ? get_attname(reading->relid, attnum, false) : "";
	reading->key->columns = lappend(reading->key->columns, column);
	MemoryContextSwitchTo(caller);
	if (attnum <= 0)
		return column;

	mapped = relata_column_map_find(reading->map, column->name);
	column->id = mapped != NULL ? mapped->id : 0;
	column->seed = ((uint64) owner << 32) | (uint64) like;
	get_atttypetypmodcoll(owner, like, &type, &typmod, &collation);
	type = getBaseType(type);
	column->ignores_padding = type == BPCHAROID;

	/* A string type that is not built in is taken for citext. */
	column->ignores_case = OidIsValid(collation) &&
						   (type >= FirstNormalObjectId ||
							!get_collation_isdeterministic(collation));
	return column;
}

static RelataOrderColumn *
add_own_column(Reading *reading, const Var *var)
{
	return add_column(reading, var->varattno, reading->relid, var->varattno);
}

/* Rows that agree in an expression's columns agree in its value. */
static void
add_expression(Reading *reading, Node *expression)
{
	Oid function = IsA(expression, FuncExpr) ? ((FuncExpr *) expression)->funcid : InvalidOid;

	foreach_node(Var, var, pull_var_clause(expression, 0))
		add_own_column(reading, var)->ignores_case |= function == F_LOWER_TEXT ||
													  function == F_UPPER_TEXT;
}

static bool
add_comparison(Reading *reading, Node *operand, JsonbValue value, bool must_equal)
{
	RelataOrderColumn *column;
	StringInfo json = makeStringInfo();

	operand = strip_implicit_coercions(operand);
	while (IsA(operand, RelabelType))
		operand = (Node *) ((RelabelType *) operand)->arg;
	if (!IsA(operand, Var))
		return false;
	relata_json_append(json, &value);
	column = add_own_column(reading, (Var *) operand);
	column->compared = MemoryContextStrdup(reading->keep, json->data);
	column->must_equal = must_equal;
	return true;
}

/* Returns false for a condition that is more than a comparison of a column with a constant. */
static bool
add_condition(Reading *reading, Node *condition)
{
	if (IsA(condition, NullTest))
		return add_comparison(reading, (Node *) ((NullTest *) condition)->arg, RELATA_JSON_NULL,
							  ((NullTest *) condition)->nulltesttype == IS_NULL);
	if (is_notclause(condition))
		return add_comparison(reading, (Node *) get_notclausearg(condition),
							  relata_json_boolean(false), true);
	if (is_opclause(condition) && get_rightop(condition) != NULL &&
		IsA(get_rightop(condition), Const))
	{
		const Const *constant = (Const *) get_rightop(condition);
		const char *name = get_opname(((OpExpr *) condition)->opno);

		return !constant->constisnull && (strcmp(name, "=") == 0 || strcmp(name, "<>") == 0) &&
			   add_comparison(reading, get_leftop(condition), RELATA_JSON_NULL, false) &&
			   add_comparison(reading, get_leftop(condition),
							  relata_json_value(constant->constvalue, constant->consttype),
							  strcmp(name, "=") == 0);
	}
	return add_comparison(reading, condition, relata_json_boolean(true), true);
}

static Node *
node_in(const RelataScan *scan, int attnum)
{
	return heap_attisnull(scan->tuple, attnum, NULL) ?
			   NULL :
			   stringToNode(TextDatumGetCString(relata_scan_value(scan, attnum)));
}

static bool
read_unique_key(Reading *reading, const RelataScan *scan)
{
	Form_pg_index index = scan->form;
	List *expressions = (List *) node_in(scan, Anum_pg_index_indexprs);
	Node *predicate = node_in(scan, Anum_pg_index_indpred);
	int used = 0;

	begin_key(reading, InvalidOid);
	reading->key->is_plain = expressions == NIL && predicate == NULL;
	reading->key->nulls_equal = index->indnullsnotdistinct;
	for (int i = 0; i < index->indnkeyatts; i++)
		if (index->indkey.values[i] == InvalidAttrNumber)
			add_expression(reading, list_nth(expressions, used++));
		else
			add_column(reading, index->indkey.values[i], reading->relid, index->indkey.values[i]);

	/* No foreign key refers to such an index, so its values must not be taken for a plain one's. */
	if (expressions != NIL || predicate != NULL)
		foreach_ptr(RelataOrderColumn, column, reading->key->columns)
			column->seed = hash_combine64(column->seed, index->indexrelid);
	foreach_ptr(Node, condition, make_ands_implicit((Expr *) predicate))
		if (!add_condition(reading, condition))
			return false;
	return true;
}

/* The relation on which a unique index was declared: a partition's may be part of its parent's. */
static Oid
declared_on(Oid index)
{
	while (get_rel_relispartition(index))
		index = get_partition_parent(index, true);
	return IndexGetRelation(index, false);
}

static void
read_foreign_key(Reading *reading, const RelataScan *scan)
{
	Oid parent = ((Form_pg_constraint) scan->form)->confrelid;
	Oid owner = declared_on(((Form_pg_constraint) scan->form)->conindid);
	AttrNumber columns[INDEX_MAX_KEYS];
	AttrNumber referred[INDEX_MAX_KEYS];
	int count;

	DeconstructFkConstraintRow(scan->tuple, &count, columns, referred, NULL, NULL, NULL, NULL,
							   NULL);
	begin_key(reading, relata_table(parent) != NULL ? relata_table(parent)->root : parent);
	for (int i = 0; i < count; i++)
		add_column(reading, columns[i], owner,
				   get_attnum(owner, get_attname(parent, referred[i], false)));
}

static List *
keep_key(const Reading *reading, List *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->keep);

	keys = lappend(keys, reading->key);
	MemoryContextSwitchTo(caller);
	return keys;
}

/* The columns that a trigger names, if it is one side of a temporal foreign key; otherwise NIL. */
static List *
trigger_columns(const RelataScan *scan, const char *function)
{
	Form_pg_trigger trigger = scan->form;

	if (OidIsValid(trigger->tgparentid) ||
		get_func_namespace(trigger->tgfoid) != relata_extension()->schema ||
		strcmp(get_func_name(trigger->tgfoid), function) != 0)
		return NIL;
	return pull_var_clause(node_in(scan, Anum_pg_trigger_tgqual), 0);
}

/* The arguments of the parent's trigger begin with those of the child's, which name the key. */
static List *
referred_columns(const RelataScan *child)
{
	Form_pg_trigger trigger = child->form;
	const bytea *name = DatumGetByteaP(relata_scan_value(child, Anum_pg_trigger_tgargs));
	List *columns = NIL;

	foreach_catalog_tuple(scan, TriggerRelationId, TriggerRelidNameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_trigger_tgrelid, trigger->tgconstrrelid)))
	{
		const bytea *arguments = DatumGetByteaP(relata_scan_value(scan, Anum_pg_trigger_tgargs));

		if (columns == NIL && ((Form_pg_trigger) scan->form)->tgconstrrelid == trigger->tgrelid &&
			VARSIZE(arguments) >= VARSIZE(name) &&
			memcmp(VARDATA(arguments), VARDATA(name), VARSIZE(name) - VARHDRSZ) == 0)
			columns = trigger_columns(scan, "check_parent");
	}
	return columns;
}

/* Append the keys that hold within a row's period. */
static List *
read_period_keys(Reading *reading, List *keys)
{
	Oid relid = reading->relid;
	Oid history = relata_relation(relid)->history;
	int others = list_length(keys);

	foreach_ptr(const RelataKey, key, relata_table_keys(relata_relation(relid)))
	{
		if (!key->timeline)
			continue;
		begin_key(reading, InvalidOid);
		reading->key->kind = RELATA_ORDER_IN_PERIOD;
		reading->key->nulls_equal = key->nulls_equal;
		for (int i = 0; i < key->ncolumns; i++)
		{
			AttrNumber attnum = get_attnum(relid, NameStr(key->columns[i]));

			add_column(reading, attnum, relid, attnum);
		}
		keys = keep_key(reading, keys);
	}
	foreach_catalog_tuple(scan, TriggerRelationId, TriggerRelidNameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_trigger_tgrelid, relid)))
	{
		List *columns = trigger_columns(scan, "check_child");
		List *referred = columns != NIL ? referred_columns(scan) : NIL;

		if (referred == NIL || list_length(referred) != list_length(columns))
			continue;
		begin_key(reading, ((Form_pg_trigger) scan->form)->tgconstrrelid);
		reading->key->kind = RELATA_ORDER_IN_PERIOD;
		foreach_node(Var, var, columns)
			add_column(reading, var->varattno, reading->key->parent,
					   list_nth_node(Var, referred, foreach_current_index(var))->varattno);
		keys = keep_key(reading, keys);
	}

	/* The table may lack relata's columns, but history has them under the names that events use. */
	for (int i = RELATA_VALID_FROM; list_length(keys) > others && i <= RELATA_VALID_TO; i++)
	{
		Reading bound = {.relid = history, .keep = reading->keep};
		AttrNumber attnum = get_attnum(history, relata_column_name(history, i));

		begin_key(&bound, InvalidOid);
		bound.key->kind = RELATA_ORDER_BOUND;
		add_column(&bound, attnum, history, attnum);
		keys = keep_key(&bound, keys);
	}
	return keys;
}

/* The unique and foreign keys that a table or a partition does not inherit. */
static List *
read_declared_keys(Reading reading)
{
	List *keys = NIL;

	foreach_catalog_tuple(scan, IndexRelationId, IndexIndrelidIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_index_indrelid, reading.relid)))
		if (((Form_pg_index) scan->form)->indisunique &&
			!get_rel_relispartition(((Form_pg_index) scan->form)->indexrelid) &&
			read_unique_key(&reading, scan))
			keys = keep_key(&reading, keys);

	/* A key has a constraint of its own for each partition of its parent. */
	foreach_catalog_tuple(scan, ConstraintRelationId, ConstraintRelidTypidNameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_constraint_conrelid, reading.relid)))
	{
		Form_pg_constraint constraint = scan->form;

		if (constraint->contype != CONSTRAINT_FOREIGN || OidIsValid(constraint->conparentid))
			continue;
		read_foreign_key(&reading, scan);
		keys = keep_key(&reading, keys);
	}
	return keys;
}

static Datum
read_keys(const void *argument, MemoryContext keep)
{
	Reading reading = {.relid = *(const Oid *) argument, .keep = keep};
	TableKeys *table = MemoryContextAllocZero(keep, sizeof(TableKeys));

	reading.map = relata_column_map_read(relata_relation(reading.relid)->history);
	table->context = keep;
	table->keys = table->own = read_period_keys(&reading, read_declared_keys(reading));
	table->partitioned = get_rel_relkind(reading.relid) == RELKIND_PARTITIONED_TABLE;
	return PointerGetDatum(table);
}

static void
read_partition_keys(TableKeys *table, Oid relid)
{
	uint64 began = relata_invalidation_count();
	Reading reading = {.map = relata_column_map_read(relata_relation(relid)->history),
					   .keep = AllocSetContextCreate(CurrentMemoryContext, "relata partition keys",
													 ALLOCSET_SMALL_SIZES)};
	RelataOrderBounds *bounds = relata_order_bounds_begin(reading.keep);
	List *members = find_all_inheritors(relid, NoLock, NULL);
	List *keys = NIL;
	MemoryContext caller;

	foreach_oid(member, list_copy_tail(members, 1))
	{
		List *declared;
		ExprState *constraint;

		reading.relid = member;
		declared = read_declared_keys(reading);
		if (declared == NIL ||
			(constraint = relata_order_bounds_add(bounds, member, reading.map)) == NULL)
			continue;
		foreach_ptr(RelataOrderKey, key, declared)
		{
			key->is_plain = false;
			key->bounds = bounds;
			key->constraint = constraint;
			keys = lappend(keys, key);
		}
	}
	caller = MemoryContextSwitchTo(reading.keep);
	keys = list_concat_copy(keys, table->own);
	members = list_copy(members);
	MemoryContextSwitchTo(caller);

	/* The earlier keys may be in use. */
	if (table->of_partitions != NULL)
		MemoryContextSetParent(table->of_partitions, TopTransactionContext);
	MemoryContextSetParent(table->of_partitions = reading.keep, table->context);
	table->keys = keys;
	table->members = members;
	table->known_at = relata_invalidation_known_at(began);
}

/* The server does not tell a table that one of its partitions has changed. */
static bool
partitions_are_known(TableKeys *table)
{
	if (table->known_at == relata_invalidation_count())
		return true;
	foreach_oid(member, table->members)
		if (relata_relation_changed(member, table->known_at))
			return false;
	if (table->members != NIL)
		table->known_at = relata_invalidation_count();
	return table->members != NIL;
}

/*
 * Return the RelataOrderKeys of a relata table, or NIL for InvalidOid.  They are
 * good until the next call for that table.
 */
const List *
relata_order_keys(Oid relid)
{
	static RelataCache cache = {.name = "relata order keys", .read = read_keys};
	TableKeys *table;

	if (!OidIsValid(relid))
		return NIL;
	table = (TableKeys *) DatumGetPointer(
		relata_cache_lookup(&cache, relid, relid, InvalidOid, &relid));
	if (table->partitioned && !partitions_are_known(table))
		read_partition_keys(table, relid);
	return table->keys;
}

/* Values that are equal though written differently, such as 1.50 and 1.5, hash alike. */
static uint64
hash_value(const RelataOrderColumn *column, const StringInfoData *json)
{
	const char *text = json->data;
	int length = json->len;

	if (text[0] == '"')
	{
		if (column->ignores_case)
			text = str_tolower(text, length, DEFAULT_COLLATION_OID);
		length = (int) strlen(text) - 1;
		while (column->ignores_padding && text[length - 1] == ' ')
			length--;
	}
	else if (strchr(text, '.') != NULL && strspn(text, "-.0123456789") == (size_t) length)
	{
		while (text[length - 1] == '0')
			length--;
		length -= text[length - 1] == '.';
	}
	return hash_bytes_extended((const unsigned char *) text, length, column->seed);
}

/* A number that sorts as the time does. */
static uint64
rank_time(const StringInfoData *json)
{
	Datum time = DirectFunctionCall3(timestamptz_in,
									 CStringGetDatum(pnstrdup(json->data + 1, json->len - 2)),
									 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	return (uint64) DatumGetTimestampTz(time) ^ (UINT64CONST(1) << 63);
}

/* A sum, since a foreign key may list the columns in another order. */
static uint64
hash_key(const RelataOrderKey *key, RelataOrderValue value, void *argument, StringInfo json)
{
	uint64 hash = key->kind; /* differs from that of a plain key on the same columns */

	foreach_ptr(const RelataOrderColumn, column, key->columns)
	{
		resetStringInfo(json);
		if (!value(json, column, argument))
			return 0;
		if (key->kind == RELATA_ORDER_BOUND)
			return json->data[0] == '"' ? rank_time(json) : 0;
		if (column->compared != NULL)
		{
			if ((strcmp(json->data, column->compared) == 0) != column->must_equal)
				return 0;
		}
		else if (!key->nulls_equal && strcmp(json->data, "null") == 0)
			return 0;
		else
			hash += hash_value(column, json);
	}
	return hash;
}

/*
 * Set a hash for each key from one version of a row: 0 where it has no value in
 * that key.  Leaks into the current memory context.
 */
void
relata_order_hash_keys(const List *keys, RelataOrderValue value, void *argument, uint64 *hashes)
{
	RelataOrderBounds *bounds = keys != NIL ? ((RelataOrderKey *) linitial(keys))->bounds : NULL;
	bool is_placed = bounds != NULL && relata_order_bounds_load(bounds, value, argument);
	StringInfoData json;

	initStringInfo(&json);
	foreach_ptr(const RelataOrderKey, key, keys)
	{
		bool applies = key->bounds == NULL ||
					   (is_placed && relata_order_bounds_hold(bounds, key->constraint));

		hashes[foreach_current_index(key)] = applies ? hash_key(key, value, argument, &json) : 0;
	}
	pfree(json.data);
}

/* The place in the list of the table that a key refers to, or -1. */
static int
find_parent(const List *tables, const RelataOrderKey *key)
{
	if (OidIsValid(key->parent))
		foreach_ptr(const RelataOrderTable, table, tables)
			if (table->relid == key->parent)
				return foreach_current_index(table);
	return -1;
}

static List *
add_after_parents(List *ordered, const List *tables, int place, bool *visited)
{
	RelataOrderTable *table;

	check_stack_depth();
	if (place < 0 || visited[place])
		return ordered;
	visited[place] = true;
	table = list_nth(tables, place);
	foreach_ptr(const RelataOrderKey, key, table->keys)
		ordered = add_after_parents(ordered, tables, find_parent(tables, key), visited);
	return lappend(ordered, table);
}

/* Return the RelataOrderTables in a new list, each after those it refers to, cycles apart. */
List *
relata_order_parents_first(const List *tables)
{
	bool *visited = palloc0_array(bool, list_length(tables));
	List *ordered = NIL;

	for (int i = 0; i < list_length(tables); i++)
		ordered = add_after_parents(ordered, tables, i, visited);
	return ordered;
}

static bool
may_break_key(const List *tables, int place, const RelataOrderKey *key)
{
	const RelataOrderTable *table = list_nth(tables, place);
	int parent_place = find_parent(tables, key);
	const RelataOrderTable *parent = parent_place >= 0 ? list_nth(tables, parent_place) : NULL;

	if (key->kind == RELATA_ORDER_BOUND)
		return false;
	if (!OidIsValid(key->parent))
		return table->has_several_rows && table->has_before && table->has_after &&
			   !(table->keeps_keys && key->is_plain);
	if (parent == NULL)
		return false;
	if (parent == table)
		return table->has_several_rows;
	return parent_place < place ? parent->has_before && table->has_before :
								  parent->has_after && table->has_after;
}

/*
 * Might a key be broken if these RelataOrderTables came in turn, each in order
 * of row id?  If so, their rows must be looked at.
 */
bool
relata_order_needs_rows(const List *tables)
{
	foreach_ptr(const RelataOrderTable, table, tables)
		foreach_ptr(const RelataOrderKey, key, table->keys)
			if (may_break_key(tables, foreach_current_index(table), key))
				return true;
	return false;
}
