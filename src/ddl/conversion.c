/*-------------------------------------------------------------------------
 * conversion.c
 *		Show old versions in a column's new type.
 *
 * The old values stay in their own column of history.  The new column gets what
 * the ALTER's USING clause, or its cast, makes of them.  That was written for the
 * live rows, so an old value that it rejects becomes NULL and does not stop it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "catalog/errors.h"
#include "catalog/owner_sql.h"
#include "catalog/tables.h"
#include "ddl/conversion.h"
#include "table/load.h"

typedef struct Converter
{
	const RelataConversion *conversion;
	AttrNumber attnum;
	MemoryContext context;
	ExprState *state; /* NULL after an error, which may have left it half built */
	int64 failures;
} Converter;

static Oid converting;
static List *converters;
static char *statement_search_path;
static ExprContext *row_context;

/* The new value as an expression on the table, in the new type's base type; NULL if there is no cast. */
static Expr *
new_value(Oid relid, const AlterTableCmd *command, const char *text)
{
	const ColumnDef *definition = castNode(ColumnDef, command->def);
	Relation rel = table_open(relid, AccessShareLock);
	ParseState *parse = make_parsestate(NULL);
	ColumnRef *column = makeNode(ColumnRef);
	Node *value;
	int32 typmod;
	Oid type;

	parse->p_sourcetext = text;
	addNSItemToQuery(parse, addRangeTableEntryForRelation(parse, rel, AccessShareLock, NULL, false, true),
					 false, true, true);
	column->fields = list_make1(makeString(command->name));
	column->location = -1;
	value = transformExpr(parse, definition->raw_default != NULL ? copyObject(definition->raw_default) : (Node *) column, EXPR_KIND_ALTER_COL_TRANSFORM);
	typenameTypeIdAndMod(parse, definition->typeName, &type, &typmod);
	type = getBaseTypeAndTypmod(type, &typmod);
	value = coerce_to_target_type(parse, value, exprType(value), type, typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	assign_expr_collations(parse, value);
	table_close(rel, NoLock);
	return value != NULL ? expression_planner((Expr *) value) : NULL;
}

static bool
is_plain_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/* Will each value have the same bytes and the same text afterwards, as in a wider varchar? */
bool
relata_retype_keeps_values(Oid relid, const AlterTableCmd *command, const char *text)
{
	Expr *value = new_value(relid, command, text);
	Oid type = value != NULL ? exprType((Node *) value) : InvalidOid;
	Oid old_type;

	while (value != NULL && (IsA(value, RelabelType) || IsA(value, CoerceToDomain)))
		value = IsA(value, RelabelType) ? ((RelabelType *) value)->arg : ((CoerceToDomain *) value)->arg;
	if (value == NULL || !IsA(value, Var) || ((Var *) value)->varattno != get_attnum(relid, command->name))
		return false;
	old_type = getBaseType(((Var *) value)->vartype);
	return old_type == type || (is_plain_text(old_type) && is_plain_text(type));
}

typedef struct Binding
{
	Oid relid;
	Oid history;
	bool impossible; /* it uses the whole row, or a system column */
} Binding;

/* Give the Vars the numbers that they have in history, which they keep when they are hidden. */
static bool
renumber(Node *node, Binding *binding)
{
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, renumber, binding);
	binding->impossible |= var->varattno <= 0;
	if (var->varattno > 0)
		var->varattno = get_attnum(binding->history, get_attname(binding->relid, var->varattno, false));
	return false;
}

/* Before the table is altered. */
RelataConversion *
relata_conversion_for(Oid history, Oid relid, const AlterTableCmd *command, const char *text)
{
	RelataConversion *conversion = palloc(sizeof(RelataConversion));
	Expr *value = copyObject(new_value(relid, command, text));
	Binding binding = {relid, history, false};

	renumber((Node *) value, &binding);

	/* What a volatile function makes of an old value is not that value. */
	*conversion = (RelataConversion){pstrdup(command->name), binding.impossible || contain_volatile_functions((Node *) value) ? NULL : value};
	return conversion;
}

/* History has a domain's base type, and has followed any change that kept a column's values. */
static Node *
relabel(Node *node, Oid *history)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, relabel, history);
	var = copyObject((Var *) node);
	get_atttypetypmodcoll(*history, var->varattno, &var->vartype, &var->vartypmod, &var->varcollid);
	return (Node *) makeRelabelType((Expr *) var, exprType(node), exprTypmod(node), exprCollation(node), COERCE_IMPLICIT_CAST);
}

static bool
is_fault_of_the_value(int code)
{
	return code == ERRCODE_PROGRAM_LIMIT_EXCEEDED || !(relata_error_is_transient(code) || code == ERRCODE_INSUFFICIENT_PRIVILEGE);
}

static void
convert_value(Converter *converter, Datum *value, bool *isnull)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	if (converter->state == NULL)
	{
		MemoryContextReset(converter->context);
		MemoryContextSwitchTo(converter->context);
		converter->state = ExecInitExpr((Expr *) relabel((Node *) converter->conversion->expression, &converting), NULL);
	}
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(row_context->ecxt_per_tuple_memory);
	PG_TRY();
	{
		*value = ExecEvalExpr(converter->state, row_context, isnull);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(row_context->ecxt_per_tuple_memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		if (!is_fault_of_the_value(error->sqlerrcode))
			ReThrowError(error);
		*isnull = true;
		converter->state = NULL;
		converter->failures++;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
}

/* The slot is virtual, and is stored before the next call. */
static void
convert_version(Relation rel, TupleTableSlot *slot)
{
	ListCell *cell;
	int settings;

	if (rel->rd_rel->relrewrite != converting)
		return;

	/* The user's expression finds the same objects for old values as for present ones. */
	settings = NewGUCNestLevel();
	set_config_option("search_path", statement_search_path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	ResetExprContext(row_context);
	slot_getallattrs(slot);
	row_context->ecxt_scantuple = slot;
	foreach(cell, converters)
	{
		Converter *converter = lfirst(cell);

		convert_value(converter, &slot->tts_values[converter->attnum - 1], &slot->tts_isnull[converter->attnum - 1]);
	}
	AtEOXact_GUC(true, settings);
}

/* Once history has the new columns, with nothing in them. */
void
relata_conversions_apply(Oid history, List *conversions)
{
	List *mine = NIL;
	ListCell *cell;

	foreach(cell, conversions)
	{
		const RelataConversion *conversion = lfirst(cell);
		Converter *converter = palloc0(sizeof(Converter));

		converter->conversion = conversion;
		converter->attnum = get_attnum(history, conversion->column);
		converter->context = AllocSetContextCreate(CurrentMemoryContext, "relata conversion", ALLOCSET_SMALL_SIZES);
		if (conversion->expression != NULL)
			mine = lappend(mine, converter);
	}
	if (mine == NIL)
		return;

	converting = history;
	converters = mine;
	statement_search_path = pstrdup(namespace_search_path);
	row_context = CreateStandaloneExprContext();
	relata_rewrite_hook = convert_version;
	PG_TRY();
	{
		/* This changes nothing, but has each version copied. */
		relata_owner_ddl(history, "ALTER TABLE %1$s ALTER %2$s TYPE boolean USING %2$s IS TRUE", relata_qualified_name(history), RELATA_WAS_LIVE_NAME);
	}
	PG_FINALLY();
	{
		relata_rewrite_hook = NULL;
	}
	PG_END_TRY();
	FreeExprContext(row_context, true);

	foreach(cell, converters)
	{
		const Converter *converter = lfirst(cell);

		if (converter->failures > 0)
			ereport(NOTICE,
					(errmsg_plural("%lld past version has a value in column \"%s\" that the new type cannot hold",
								   "%lld past versions have a value in column \"%s\" that the new type cannot hold",
								   converter->failures, (long long) converter->failures, converter->conversion->column),
					 errdetail("Time queries show NULL there."),
					 errhint("relata.versions() shows each version as it was written.")));
	}
}
