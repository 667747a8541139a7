/*-------------------------------------------------------------------------
 * virtual_columns.c
 *		Virtual generated columns, which a relata table stores.
 *
 * A virtual column has no value but what its present expression gives when it is read.  A
 * version must keep the value that it had, for history, the seals and the streams alike.  So
 * a virtual column becomes a stored one as it enters a relata table.
 *
 * Release 1.0 let virtual columns in, and sealed their versions with NULL there.  SET EXPRESSION
 * makes such a column a stored one, as a change of type would: the past gets what the old
 * expression gives, beside what was sealed.  relata.repair() does so too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/ddl/virtual_columns.h"
#include "core/value/text_settings.h"

static void
announce(Oid relid, const char *column)
{
	ereport(NOTICE, (errmsg("generated column \"%s\" of \"%s\" will be stored", column,
							get_rel_name(relid)),
					 errdetail("Each version of a relata table keeps the value that it had.")));
}

static void
mark_stored(Oid relid, AttrNumber attnum)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopyAttNum(relid, attnum);

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for attribute %d of relation %u", attnum, relid);
	((Form_pg_attribute) GETSTRUCT(tuple))->attgenerated = ATTRIBUTE_GENERATED_STORED;
	CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
	table_close(attributes, RowExclusiveLock);
}

/*
 * Make one relation's virtual columns stored.  PostgreSQL has no command for
 * this, so we change the catalog, and then have SET EXPRESSION fill them.
 */
static void
store_columns_of(Oid relid, bool is_root)
{
	Relation rel = table_open(relid, NoLock);
	bool has_rows = rel->rd_rel->relkind == RELKIND_RELATION && RelationGetNumberOfBlocks(rel) > 0;
	List *context = deparse_context_for(RelationGetRelationName(rel), relid);
	StringInfo fills = makeStringInfo();

	for (AttrNumber attnum = 1; attnum <= RelationGetNumberOfAttributes(rel); attnum++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), attnum - 1);

		if (attr->attisdropped || attr->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL)
			continue;
		if (is_root)
			announce(relid, NameStr(attr->attname));
		appendStringInfo(
			fills, ", ALTER %s SET EXPRESSION AS (%s)", quote_identifier(NameStr(attr->attname)),
			deparse_expression(build_column_default(rel, attnum), context, false, false));
		mark_stored(relid, attnum);
	}
	table_close(rel, NoLock);
	CommandCounterIncrement();
	if (has_rows && fills->len > 0)
		relata_owner_ddl(relid, "ALTER TABLE %s %s", relata_qualified_name(relid), fills->data + 1);
}

/*
 * Make the virtual generated columns of a table stored ones, before it begins
 * to keep history.  The caller has exclusive locks on it and its partitions.
 */
void
relata_store_virtual_columns(Oid relid)
{
	int settings = relata_text_settings_pin();

	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		store_columns_of(member, member == relid);
	AtEOXact_GUC(true, settings);
}

/* The clause that makes an added column virtual, or NULL. */
static Constraint *
virtual_clause(const AlterTableCmd *command)
{
	if (command->subtype != AT_AddColumn)
		return NULL;
	foreach_ptr(Constraint, clause, castNode(ColumnDef, command->def)->constraints)
		if (clause->contype == CONSTR_GENERATED &&
			compat_generated_kind(clause) == ATTRIBUTE_GENERATED_VIRTUAL)
			return clause;
	return NULL;
}

static void
refuse_new_expression(Oid relid, const AlterTableCmd *command)
{
	AttrNumber attnum;

	if (!compat_is_set_expression(command->subtype) && command->subtype != AT_AlterColumnType)
		return;
	attnum = get_attnum(relid, command->name);
	if (attnum > 0 && get_attgenerated(relid, attnum) == ATTRIBUTE_GENERATED_VIRTUAL &&
		(command->subtype == AT_AlterColumnType || relata_table(relid)->root != relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change virtual column \"%s\" of relata table \"%s\"", command->name,
					get_rel_name(relid)),
			 errdetail("Past versions would change."),
			 errhint("Call relata.repair() on the table first, which makes it a stored column.")));
}

/*
 * Edit an ALTER TABLE of a relata table, so that the virtual columns it adds
 * are stored.  Call this before it runs.  Returns the subcommands, which may
 * now be copies.
 */
List *
relata_alter_virtual_columns(RelataUtility *utility, Oid relid)
{
	List *commands = castNode(AlterTableStmt, utility->plan->utilityStmt)->cmds;

	for (int i = 0; i < list_length(commands); i++)
	{
		AlterTableCmd *command = list_nth(commands, i);
		Constraint *clause;

		refuse_new_expression(relid, command);
		if (virtual_clause(command) == NULL)
			continue;
		commands = ((AlterTableStmt *) relata_utility_edit(utility))->cmds;
		command = list_nth(commands, i);
		clause = virtual_clause(command);
		compat_make_stored(clause);
		announce(relid, castNode(ColumnDef, command->def)->colname);
	}
	return commands;
}

/*
 * The names of the virtual columns of a table, on which the caller has a lock.  A period is left
 * out: whatever its definition says, each version has one.
 */
List *
relata_virtual_columns(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	List *names = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);

		if (!attr->attisdropped && attr->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL &&
			relata_column_of(RelationGetDescr(rel), NameStr(attr->attname)) == RELATA_COLUMN_COUNT)
			names = lappend(names, pstrdup(NameStr(attr->attname)));
	}
	table_close(rel, NoLock);
	return names;
}

/*
 * Deparse a column's generation expression.  The caller has called
 * relata_text_settings_pin().
 */
static char *
expression_text(Oid relid, const char *name)
{
	Relation rel = table_open(relid, NoLock);
	Node *expression = build_column_default(rel, get_attnum(relid, name));

	table_close(rel, NoLock);
	return deparse_expression(expression, deparse_context_for(get_rel_name(relid), relid), false,
							  false);
}

/* What gives past versions the values of a column, if it is virtual; otherwise NULL. */
RelataConversion *
relata_virtual_column_conversion(Oid history, Oid relid, const char *name)
{
	AttrNumber attnum = get_attnum(relid, name);
	AlterTableCmd *retype = makeNode(AlterTableCmd);
	RelataConversion *conversion;
	ColumnDef *definition;
	const SelectStmt *select;
	char *text;
	Oid type;
	int32 typmod;
	Oid collation;
	int settings;

	if (get_attgenerated(relid, attnum) != ATTRIBUTE_GENERATED_VIRTUAL)
		return NULL;
	settings = relata_text_settings_pin();
	text = psprintf("SELECT %s", expression_text(relid, name));
	select =
		castNode(SelectStmt, linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT))->stmt);
	get_atttypetypmodcoll(relid, attnum, &type, &typmod, &collation);
	definition = makeColumnDef(name, type, typmod, collation);
	definition->raw_default = linitial_node(ResTarget, select->targetList)->val;
	retype->name = definition->colname;
	retype->def = (Node *) definition;
	conversion = relata_conversion_for(history, relid, retype, text);
	AtEOXact_GUC(true, settings);
	return conversion;
}

/*
 * Mark a virtual column as stored in the catalog, just before the SET
 * EXPRESSION that will fill it.  Takes AccessExclusiveLock on the table's
 * partitions.
 */
void
relata_virtual_column_mark_stored(Oid relid, const char *name)
{
	announce(relid, name);
	foreach_oid(member, find_all_inheritors(relid, AccessExclusiveLock, NULL))
		mark_stored(member, get_attnum(member, name));
	CommandCounterIncrement();
}

/* Make a virtual column of a relata table a stored one, by an ordinary ALTER of the caller's. */
void
relata_virtual_column_repair(Oid relid, const char *name)
{
	int settings = relata_text_settings_pin();

	SPI_connect();
	if (SPI_execute(psprintf("ALTER TABLE %s ALTER %s SET EXPRESSION AS (%s)",
							 relata_qualified_name(relid), quote_identifier(name),
							 expression_text(relid, name)),
					false, 0) < 0)
		elog(ERROR, "could not set the expression of column \"%s\"", name);
	SPI_finish();
	AtEOXact_GUC(true, settings);
}
