/*-------------------------------------------------------------------------
 * conversion.c
 *		Show old versions in a column's new type.
 *
 * The old values stay in their own column of history.  The new column gets what
 * the ALTER's USING clause, or its cast, makes of them.  If that fails on an old value,
 * or gives a result that does not follow from the row, the ALTER is refused.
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
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/ddl/conversion.h"
#include "core/ddl/converted_ends.h"
#include "core/ddl/history_relation.h"
#include "core/table/column_map.h"
#include "core/table/revision.h"
#include "core/table/version.h"

typedef struct Converter
{
	const RelataConversion *conversion;
	AttrNumber attnum;
	bool is_volatile;
	ErrorContextCallback *callers; /* of the user's statement */
	ExprState *state;			   /* NULL until the first version */
} Converter;

/* A column that a conversion reads, and that was added to the table. */
typedef struct AddedSource
{
	AttrNumber attnum; /* in history */
	const char *name;
	TimestampTz added_at;
} AddedSource;

/* All the conversions of one statement. */
typedef struct Converting
{
	Oid history;
	List *revisions;
	List *converters;
	char *search_path; /* the statement's */
	MemoryContext context;
	ExprContext *row_context;
} Converting;

/*
 * The new value as an expression on the table, in the new type's base type; NULL if there is no
 * cast.
 */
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
	addNSItemToQuery(parse,
					 addRangeTableEntryForRelation(parse, rel, AccessShareLock, NULL, false, true),
					 false, true, true);
	column->fields = list_make1(makeString(command->name));
	column->location = -1;
	value = transformExpr(parse,
						  definition->raw_default != NULL ? copyObject(definition->raw_default) :
															(Node *) column,
						  EXPR_KIND_ALTER_COL_TRANSFORM);
	typenameTypeIdAndMod(parse, definition->typeName, &type, &typmod);
	type = getBaseTypeAndTypmod(type, &typmod);
	value = coerce_to_target_type(parse, value, exprType(value), type, typmod, COERCION_ASSIGNMENT,
								  COERCE_IMPLICIT_CAST, -1);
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
		value = IsA(value, RelabelType) ? ((RelabelType *) value)->arg :
										  ((CoerceToDomain *) value)->arg;
	if (value == NULL || !IsA(value, Var) ||
		((Var *) value)->varattno != get_attnum(relid, command->name))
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
		var->varattno = get_attnum(binding->history,
								   get_attname(binding->relid, var->varattno, false));
	return false;
}

/* The AddedSources of an expression on history's columns. */
static List *
added_sources(Oid history, Oid relid, Expr *expression)
{
	List *revisions = relata_revisions_with_pending(relata_table(relid)->id, relid, SnapshotSelf);
	Bitmapset *read = NULL;
	List *sources = NIL;

	pull_varattnos((Node *) expression, 1, &read);
	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(history))
	{
		const RelataRevision *first = relata_revision_adding(revisions, column->id);
		AttrNumber attnum = get_attnum(history, column->name);
		AddedSource *source;

		if (first == NULL || !bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, read))
			continue;
		source = palloc_object(AddedSource);
		*source = (AddedSource){attnum, column->name, first->stamp};
		sources = lappend(sources, source);
	}
	return sources;
}

/*
 * Describe how ALTER COLUMN TYPE computes a column's new values, in terms of
 * history's columns, for relata_conversions_apply().  Must be called before the
 * table is altered.  "text" is the statement's source.
 */
RelataConversion *
relata_conversion_for(Oid history, Oid relid, const AlterTableCmd *command, const char *text)
{
	RelataConversion *conversion = palloc_object(RelataConversion);
	Expr *value = copyObject(new_value(relid, command, text));
	const RelataMappedColumn *mapped = relata_column_map_find(relata_column_map_read(history),
															  command->name);
	Binding binding = {relid, history, false};

	renumber((Node *) value, &binding);

	*conversion = (RelataConversion){
		.column = pstrdup(command->name),
		.column_id = mapped != NULL ? mapped->id : 0,
		.is_retype = command->subtype == AT_AlterColumnType,
		.expression = binding.impossible ? NULL : value,
		.old_attnum = get_attnum(history, command->name),
		.added_sources = added_sources(history, relid, value),
	};
	return conversion;
}

/*
 * Make an expression's Vars match the types of history's columns, relabelling
 * each as the type that the expression expects.  History has a domain's base
 * type, and has followed any change of type that kept a column's values.
 */
static Node *
relabel(Node *node, Oid *history)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, relabel, history);
	var = copyObject((Var *) node);
	get_atttypetypmodcoll(*history, var->varattno, &var->vartype, &var->vartypmod, &var->varcollid);
	return (Node *) makeRelabelType((Expr *) var, exprType(node), exprTypmod(node),
									exprCollation(node), COERCE_IMPLICIT_CAST);
}

static void
refuse(const Converter *converter, int code, const char *detail, const char *hint)
{
	/* The statement by which we rewrite history would mean nothing to the user. */
	error_context_stack = converter->callers;
	ereport(ERROR,
			(errcode(code),
			 errmsg("cannot convert the past values of column \"%s\"",
					converter->conversion->column),
			 errdetail_internal("%s", detail),
			 errhint("%s", hint)));
}

static void
refuse_arbitrary(const Converter *converter, const char *detail)
{
	refuse(converter, ERRCODE_FEATURE_NOT_SUPPORTED, detail,
		   "Add a new column for the new values, and drop this one.");
}

/* Report the error that the expression has just raised.  The caller has left ErrorContext. */
static void
refuse_failure(const Converter *converter)
{
	ErrorData *error = CopyErrorData();
	int code = error->sqlerrcode;

	FlushErrorState();
	if (code == ERRCODE_READ_ONLY_SQL_TRANSACTION)
		refuse_arbitrary(converter, "The USING clause writes to the database.");
	if (code != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
		(relata_error_is_transient(code) || code == ERRCODE_INSUFFICIENT_PRIVILEGE))
		ReThrowError(error);
	refuse(converter, code, psprintf("A past version fails with: %s.", error->message),
		   "Write a USING clause that covers the past values too. It may make NULL of them.");
}

/* The expression runs read-only, so that the past takes no numbers from a sequence. */
static Datum
evaluate(const Converter *converter, ExprContext *row, bool *isnull)
{
	MemoryContext caller = CurrentMemoryContext;
	bool read_only = XactReadOnly;
	volatile Datum value = 0;

	XactReadOnly = true;
	PG_TRY();
	{
		value = ExecEvalExprSwitchContext(converter->state, row, isnull);
	}
	PG_CATCH();
	{
		XactReadOnly = read_only;
		MemoryContextSwitchTo(caller);
		refuse_failure(converter);
	}
	PG_END_TRY();
	XactReadOnly = read_only;
	return value;
}

/*
 * Called when a conversion turns a value into NULL.  Refuse the ALTER if that
 * may be only because the version is older than another column that the USING
 * clause reads.
 */
static void
require_sources(const Converting *converting, const Converter *converter, TupleTableSlot *slot)
{
	foreach_ptr(const AddedSource, source, converter->conversion->added_sources)
	{
		const RelataTable *history = relata_relation(converting->history);
		RelataVersion version = relata_version_get(slot, history->attnums);

		if (slot->tts_isnull[source->attnum - 1] &&
			relata_version_commit(&version, history->id) < source->added_at)
			refuse(converter, ERRCODE_NULL_VALUE_NOT_ALLOWED,
				   psprintf("The USING clause reads column \"%s\", which some past versions "
							"predate.",
							source->name),
				   "Fall back on the old value with coalesce(), or drop this column and rename "
				   "that one.");
	}
}

/*
 * Compute one new column of one version.  Most functions are volatile only
 * because that is the default, so a volatile expression is evaluated twice, and
 * refused only if the results differ.
 */
static void
convert_value(Converting *converting, Converter *converter, TupleTableSlot *slot)
{
	int i = converter->attnum - 1;
	Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, i);
	Datum value;
	Datum again;
	bool isnull;

	if (converter->conversion->expression == NULL)
		refuse(converter, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "The USING clause refers to the whole row or to a system column.",
			   "Name only the table's columns in it.");
	if (converter->state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(converting->context);
		Node *expression = relabel((Node *) converter->conversion->expression,
								   &converting->history);

		converter->state = ExecInitExpr((Expr *) expression, NULL);
		converter->is_volatile = contain_volatile_functions(expression);
		MemoryContextSwitchTo(caller);
	}
	value = evaluate(converter, converting->row_context, &slot->tts_isnull[i]);
	slot->tts_values[i] = value;
	if (slot->tts_isnull[i] && !slot->tts_isnull[converter->conversion->old_attnum - 1])
		require_sources(converting, converter, slot);
	if (!converter->is_volatile)
		return;
	again = evaluate(converter, converting->row_context, &isnull);
	if (isnull != slot->tts_isnull[i] ||
		(!isnull && !datum_image_eq(value, again, attr->attbyval, attr->attlen)))
		refuse_arbitrary(converter, "The USING clause gives different results for the same row.");
}

/* Has the version no value in the column, since that was erased or excluded? */
static bool
lacks_value(const Converting *converting, const RelataConversion *conversion,
			const TupleTableSlot *slot, const RelataVersion *version)
{
	const RelataRevision *revision = relata_revision_at(converting->revisions,
														version->system_from);
	const RelataRevisionColumn *column = relata_revision_column(revision, conversion->column_id);

	return relata_tag_is_erased(&version->tag, conversion->column_id) ||
		   (column != NULL && column->excluded && slot->tts_isnull[conversion->old_attnum - 1]);
}

static void
convert_version(TupleTableSlot *slot, void *argument)
{
	Converting *converting = argument;
	int settings = NewGUCNestLevel();
	RelataVersion version = relata_version_get(slot, relata_relation(converting->history)->attnums);

	/* The user's expression finds the same objects for old values as for present ones. */
	relata_set_config("search_path", converting->search_path, GUC_ACTION_SAVE);
	ResetExprContext(converting->row_context);
	converting->row_context->ecxt_scantuple = slot;

	/* A missing value stays NULL, whatever the expression would make of that. */
	foreach_ptr(Converter, converter, converting->converters)
		if (!lacks_value(converting, converter->conversion, slot, &version))
			convert_value(converting, converter, slot);
	AtEOXact_GUC(true, settings);
}

/*
 * Rewrite history, filling each retyped column from the old values by its
 * RelataConversion.  The new columns must exist and be empty, and all segments
 * must have been expanded.
 */
void
relata_conversions_apply(Oid history, List *conversions)
{
	Converting converting = {.history = history, .context = CurrentMemoryContext};
	ListCell *cell;

	if (conversions == NIL)
		return;
	foreach(cell, conversions)
	{
		Converter *converter = palloc0_object(Converter);

		converter->conversion = lfirst(cell);
		converter->callers = error_context_stack;
		converter->attnum = get_attnum(history, converter->conversion->column);
		converting.converters = lappend(converting.converters, converter);
	}
	converting.revisions =
		relata_revisions_with_pending(relata_relation(history)->id, history, SnapshotSelf);
	converting.search_path = pstrdup(namespace_search_path);
	converting.row_context = CreateStandaloneExprContext();
	relata_history_rewrite(history, convert_version, &converting);
	FreeExprContext(converting.row_context, true);
	relata_renew_converted_ends(history, conversions);
}
