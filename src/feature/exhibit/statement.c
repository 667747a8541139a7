/*-------------------------------------------------------------------------
 * statement.c
 *		The stored form of a sealed query, and its meaning after tables have changed.
 *
 * A query is stored as pg_dump would store a view: as text in which every name is
 * qualified, * is expanded and each literal has one meaning.  That survives a dump
 * and an upgrade, which a tree would not.  To run it again, each table is found by
 * its id, and aliases give it and its columns the names that they had.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/tables.h"
#include "core/store/stored_table.h"
#include "core/value/text_settings.h"
#include "feature/exhibit/calls.h"
#include "feature/exhibit/statement.h"

/* Fix what decides how SQL is written and read.  Undo with AtEOXact_GUC(). */
static int
pin_syntax(void)
{
	static const char *const settings[][2] = {
		{"array_nulls", "on"}, {"transform_null_equals", "off"}, {"xmloption", "content"}};
	int level = relata_text_settings_pin();

	for (size_t i = 0; i < lengthof(settings); i++)
		relata_set_config(settings[i][0], settings[i][1], GUC_ACTION_SAVE);
	return level;
}

static void
point_into_query(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

static RawStmt *
parse_select(const char *sql)
{
	List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);

	if (list_length(statements) != 1 || !IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot seal anything but one SELECT statement"),
				 errhint("Add each query to the exhibit by itself.")));
	return linitial(statements);
}

/*
 * Parse a query under the session's settings, and return it deparsed, in the
 * form that is stored.  Refuses anything but a SELECT that writes nothing.
 */
char *
relata_statement_resolve(char *sql)
{
	ErrorContextCallback context = {error_context_stack, point_into_query, sql};
	Query *tree;
	char *statement;
	int level;

	error_context_stack = &context;
	tree = parse_analyze_fixedparams(parse_select(sql), sql, NULL, 0, NULL);
	error_context_stack = context.previous;
	if (tree->commandType != CMD_SELECT || tree->hasModifyingCTE)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot seal a query that writes"),
				 errhint("An exhibit holds a plain SELECT.")));
	level = pin_syntax();
	statement = pg_get_querydef(tree, false);
	AtEOXact_GUC(true, level);
	return statement;
}

/* The table under today's names. */
static RelataBoundTable *
describe(const RelataStoredTable *stored)
{
	const RelataRevision *revision = llast(stored->revisions);
	RelataBoundTable *table = palloc0_object(RelataBoundTable);
	Relation rel = table_open(stored->relid, AccessShareLock);

	*table = (RelataBoundTable){stored->id,
								get_namespace_name(RelationGetNamespace(rel)),
								get_rel_name(stored->relid),
								revision->number,
								NIL,
								NIL};
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);
		char *name = pstrdup(NameStr(attribute->attname));
		const RelataRevisionColumn *column = relata_revision_column_named(revision, name);

		if (attribute->attisdropped)
			continue;
		table->column_names = lappend(table->column_names, makeString(name));
		table->column_ids = lappend_int(table->column_ids, column != NULL ? column->id : 0);
	}
	table_close(rel, NoLock);
	return table;
}

static char *
column_subject(uint64 table_id, int column_id)
{
	return psprintf("column %d of table %016llx", column_id, (unsigned long long) table_id);
}

/* Did the sealed statement read this one of the user's columns? */
bool
relata_statement_uses_column(const RelataTerms *terms, uint64 table_id, int column_id)
{
	const char *subject = column_subject(table_id, column_id);
	ListCell *cell;

	foreach(cell, terms->basis)
		if (strstr(strVal(lfirst(cell)), subject) != NULL)
			return true;
	return false;
}

/* Describe a table that a query reads, and add to the basis what it uses of it. */
RelataBoundTable *
relata_statement_bind(const RelataPinnedTable *pinned, List **basis)
{
	RelataTable table = *relata_table_required(pinned->relid);
	const RelataStoredTable *stored;
	const char *subject = psprintf("table %016llx", (unsigned long long) table.id);
	int attnum = -1;

	relata_table_require_history(&table);
	stored = relata_stored_table(table.id, GetActiveSnapshot());
	relata_basis_add(basis, psprintf("option \"reads\" of %s", subject),
					 table.reads_current ? "current" : "all");
	while ((attnum = bms_next_member(pinned->columns, attnum)) >= 0)
	{
		const RelataRevisionColumn *column =
			relata_revision_column_named(llast(stored->revisions),
										 get_attname(table.relid, (AttrNumber) attnum, false));
		Oid type;
		int32 typmod;
		Oid collation;

		get_atttypetypmodcoll(table.relid, (AttrNumber) attnum, &type, &typmod, &collation);
		if (column != NULL)
			relata_basis_add(basis, column_subject(table.id, column->id),
							 psprintf("%d %s %s", column->slot,
									  format_type_with_typemod(type, typmod),
									  OidIsValid(collation) ? get_collation_name(collation) : ""));
	}
	return describe(stored);
}

/* Where a column stood among those of the bound table, or -1. */
static int
former_position(const RelataBoundTable *bound, int id, const String *name)
{
	for (int i = 0; i < list_length(bound->column_ids); i++)
		if (list_nth_int(bound->column_ids, i) == id &&
			(id > 0 || equal(list_nth(bound->column_names, i), name)))
			return i;
	return -1;
}

static void
rebind(RangeVar *name, const RelataBoundTable *bound)
{
	const RelataStoredTable *stored = relata_stored_table(bound->id, GetActiveSnapshot());
	const List *given = name->alias != NULL ? name->alias->colnames : NIL;
	const RelataBoundTable *now;

	if (stored == NULL || !OidIsValid(stored->relid))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("table \"%s\" has been dropped or released", bound->name)));
	now = describe(stored);
	name->alias = makeAlias(name->alias != NULL ? name->alias->aliasname : bound->name, NIL);
	name->schemaname = pstrdup(now->schema);
	name->relname = pstrdup(now->name);
	for (int i = 0; i < list_length(now->column_ids); i++)
	{
		int position = former_position(bound, list_nth_int(now->column_ids, i),
									   list_nth(now->column_names, i));
		String *alias = makeString(psprintf("?added column %d?", i));

		if (position >= 0)
			alias = list_nth(position < list_length(given) ? given : bound->column_names, position);
		name->alias->colnames = lappend(name->alias->colnames, alias);
	}
}

static bool
rebind_names(Node *node, List *tables)
{
	if (node == NULL)
		return false;

	/* Analysis reads literals, and so may already run a domain's constraints. */
	if (IsA(node, TypeCast))
		relata_call_require_trusted_type(
			LookupTypeNameOid(NULL, ((TypeCast *) node)->typeName, false));
	if (IsA(node, RangeVar))
	{
		foreach_ptr(const RelataBoundTable, bound, tables)
		{
			RangeVar *name = (RangeVar *) node;

			if (name->schemaname != NULL && strcmp(name->schemaname, bound->schema) == 0 &&
				strcmp(name->relname, bound->name) == 0)
			{
				rebind(name, bound);
				return false;
			}
		}
	}
	return raw_expression_tree_walker(node, rebind_names, tables);
}

/* The statement as it reads today's tables, with views and the caller's policies in place. */
Query *
relata_statement_analyze(const RelataTerms *terms)
{
	int level = pin_syntax();
	RawStmt *parsed = parse_select(terms->statement);
	Query *query;

	rebind_names(parsed->stmt, terms->tables);
	query = parse_analyze_fixedparams(parsed, terms->statement, NULL, 0, NULL);
	AtEOXact_GUC(true, level);
	return linitial_node(Query, QueryRewrite(query));
}
