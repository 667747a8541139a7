/*-------------------------------------------------------------------------
 * added_columns.c
 *		What a column shows in the versions that are older than it.
 *
 * A constant default shows in all of them, and anything else as NULL.  The constant costs no
 * rewrite: history's heap gets it as the value for tuples that are too short, as the table does,
 * and a segment gives it for the field that it lacks.  A version is sealed in its own shape, so no
 * seal changes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/ddl/added_columns.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/dry_run.h"
#include "core/segment/remove.h"
#include "core/table/column_map.h"
#include "core/value/type_parts.h"

/*
 * Return the default that ADD COLUMN gave the existing rows, or NULL.  It is
 * taken from the statement and not the catalog, because a later subcommand may
 * have set another.
 */
static Node *
first_default(const ColumnDef *definition, const FormData_pg_attribute *attr)
{
	foreach_node(Constraint, constraint, definition->constraints)
		if (constraint->contype == CONSTR_DEFAULT)
			return cookDefault(make_parsestate(NULL), copyObject(constraint->raw_expr),
							   attr->atttypid, attr->atttypmod, NameStr(attr->attname), '\0');
	return get_typdefault(attr->atttypid);
}

/*
 * Is this default a constant?  A cast of a constant counts, even one that
 * depends on settings, as that of 0 to money does.
 */
static bool
is_constant(Node *expression)
{
	if (IsA(expression, FuncExpr) &&
		castNode(FuncExpr, expression)->funcformat != COERCE_EXPLICIT_CALL &&
		castNode(FuncExpr, expression)->funcformat != COERCE_SQL_SYNTAX &&
		!contain_volatile_functions(expression))
		return is_constant(linitial(castNode(FuncExpr, expression)->args));
	if (IsA(expression, CoerceViaIO))
		return is_constant((Node *) castNode(CoerceViaIO, expression)->arg);
	if (IsA(expression, RelabelType))
		return is_constant((Node *) castNode(RelabelType, expression)->arg);
	if (IsA(expression, CoerceToDomain))
		return is_constant((Node *) castNode(CoerceToDomain, expression)->arg);
	return !contain_mutable_functions((Node *) expression_planner((Expr *) expression));
}

/* Have the tuples of history or a companion that are older than a column read as this value. */
void
relata_set_missing_value(Oid relid, const char *name, Datum value)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopyAttName(relid, name);
	Form_pg_attribute attr = (Form_pg_attribute) GETSTRUCT(tuple);
	int columns[] = {Anum_pg_attribute_atthasmissing, Anum_pg_attribute_attmissingval};
	ArrayType *array = construct_array(&value, 1, attr->atttypid, attr->attlen, attr->attbyval,
									   attr->attalign);
	Datum values[] = {BoolGetDatum(true), PointerGetDatum(array)};
	bool nulls[lengthof(values)] = {0};

	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(attributes), lengthof(values),
									  columns, values, nulls);
	CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
	table_close(attributes, RowExclusiveLock);
	CommandCounterIncrement();
}

/*
 * Add a column to history, with a constant as its value in all existing
 * versions.  Returns the constant's text.  If it is null, does nothing and
 * returns NULL.
 */
static const char *
show_in_history(Oid history, const FormData_pg_attribute *attr, Node *constant)
{
	EState *estate = CreateExecutorState();
	ExprState *state = ExecPrepareExpr((Expr *) constant, estate);
	const char *text = NULL;
	bool isnull;
	Datum value = ExecEvalExpr(state, GetPerTupleExprContext(estate), &isnull);

	if (!isnull)
	{
		relata_history_add_column(history, attr);
		relata_set_missing_value(history, NameStr(attr->attname), value);
		text = relata_column_value_text(attr->atttypid, value);
	}
	FreeExecutorState(estate);
	return text;
}

static bool
is_listed(List *added, const char *name)
{
	foreach_ptr(const RelataAddedColumn, column, added)
		if (strcmp(column->name, name) == 0)
			return true;
	return false;
}

static Form_pg_attribute
attribute_named(const RelataTable *table, const char *name)
{
	return (Form_pg_attribute) GETSTRUCT(SearchSysCacheCopyAttName(table->root, name));
}

/*
 * Describe a column that was just added.  Sets "constant" to the default if
 * that is one, and otherwise to NULL.
 */
static RelataAddedColumn *
describe_column(const RelataTable *table, const ColumnDef *definition, Node **constant)
{
	RelataAddedColumn *column = palloc0_object(RelataAddedColumn);
	Form_pg_attribute attr = attribute_named(table, definition->colname);
	bool computed = attr->attgenerated || attr->attidentity;
	Node *expression = computed ? NULL : first_default(definition, attr);

	column->name = definition->colname;

	/* A serial column has a default that the statement does not spell out. */
	column->varies = expression != NULL ? !is_constant(expression) : computed || attr->atthasdef;
	column->is_drawn = column->varies && !attr->attgenerated &&
					   (expression == NULL || contain_volatile_functions(expression));
	*constant = column->varies ? NULL : expression;
	return column;
}

/*
 * Does the constant name a database object, as a regclass does?  A segment
 * would have only the object's name to go by, and that can change.
 */
static bool
names_object(Node *constant)
{
	return constant != NULL && !(IsA(constant, Const) && ((Const *) constant)->constisnull) &&
		   (relata_type_traits(exprType(constant)) & RELATA_TYPE_NAMES) != 0;
}

/*
 * List, as RelataAddedColumns, the columns that an ALTER has added to a table, and give history
 * those that have a constant.  "old_map" has the columns that the table has kept.  Call this
 * before anything else changes history's columns, since a rewrite would fill them with NULL.
 */
List *
relata_added_columns_begin(const RelataTable *table, List *commands, List *old_map)
{
	List *added = NIL;
	List *constants = NIL;
	bool needs_heap = false;
	ListCell *cell;
	ListCell *other;

	foreach_ptr(const AlterTableCmd, command, commands)
	{
		const ColumnDef *definition = command->subtype == AT_AddColumn ?
										  castNode(ColumnDef, command->def) :
										  NULL;

		/* With IF NOT EXISTS, it may have been there. */
		if (definition != NULL &&
			relata_column_named(table->history, definition->colname) == RELATA_COLUMN_COUNT &&
			relata_column_map_find(old_map, definition->colname) == NULL &&
			!is_listed(added, definition->colname))
		{
			Node *constant;

			added = lappend(added, describe_column(table, definition, &constant));
			constants = lappend(constants, constant);
			needs_heap |= names_object(constant);
		}
	}

	/* Segments can be read only while history has just the columns of its map. */
	if (needs_heap && !relata_dry_run_spares_rows())
		relata_segments_expand(table->history, true);
	forboth(cell, added, other, constants)
	{
		RelataAddedColumn *column = lfirst(cell);

		if (lfirst(other) != NULL)
			column->constant = show_in_history(table->history, attribute_named(table, column->name),
											   lfirst(other));
	}
	return added;
}

/*
 * Record the constant defaults of added columns in the column map, which must
 * have them by now.
 */
void
relata_added_columns_record(const RelataTable *table, List *added)
{
	List *map = relata_column_map_read(table->history);

	foreach_ptr(const RelataAddedColumn, column, added)
	{
		RelataMappedColumn *mapped = relata_column_map_find(map, column->name);

		if (column->constant == NULL)
			continue;
		mapped->existing = column->constant;
		mapped->past = RELATA_PAST_DEFAULT;
	}
	if (added != NIL)
		relata_column_map_write(table->history, map);
}
