/*-------------------------------------------------------------------------
 * supersede.c
 *		Take from deleted rows the valid time that new rows of their key now claim.
 *
 * This is a correction of the past, so it is made by one portion UPDATE of the writer's own, which
 * gives the deleted rows the new rows' values in the overlap.  Privileges, policies, triggers and
 * events are thus those of any such UPDATE.  Only its changed pieces are not stored, since the new
 * rows stand for them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/tables.h"
#include "core/common/sql_text.h"
#include "feature/portion/supersede.h"

#define NEW_ROWS "relata_new_rows"

/* A mode: the rows that the UPDATE reads.  What its triggers run cannot name them. */
static Tuplestorestate *new_rows = NULL;

/* Is this the executor of our UPDATE? */
bool
relata_supersedes(const EState *estate)
{
	EphemeralNamedRelation rows = new_rows != NULL ? get_ENR(estate->es_queryEnv, NEW_ROWS) : NULL;

	return rows != NULL && rows->reldata == new_rows;
}

/* Is this its query? */
bool
relata_plans_superseding(const Query *query)
{
	foreach_node(RangeTblEntry, rte, query->rtable)
		if (new_rows != NULL && rte->rtekind == RTE_NAMEDTUPLESTORE &&
			strcmp(rte->enrname, NEW_ROWS) == 0)
			return true;
	return false;
}

static bool
is_in_timeline_key(const RelataTable *table, const char *name)
{
	foreach_ptr(const RelataKey, key, relata_table_keys(table))
		if (key->timeline && relata_key_has_column(key, name))
			return true;
	return false;
}

/* Every column that an UPDATE may name is named.  A deleted row's timeline keys cannot change. */
static const char *
assignments(const RelataTable *table)
{
	Relation root = table_open(table->relid, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(root);
	StringInfo list = makeStringInfo();

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		const char *name = NameStr(attr->attname);

		if (!attr->attisdropped && !attr->attgenerated &&
			attr->attidentity != ATTRIBUTE_IDENTITY_ALWAYS &&
			relata_column_of(desc, name) == RELATA_COLUMN_COUNT &&
			!relata_period_has_column(&table->period, name))
			appendStringInfo(list, ", %1$s = %2$s.%1$s", quote_identifier(name),
							 is_in_timeline_key(table, name) ? "t" : "n");
	}
	table_close(root, NoLock);
	return list->len > 0 ? list->data + 2 : "system_to = t.system_to";
}

static char *
statement(const RelataTable *table, const RelataKey *key, TupleDesc desc)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "UPDATE %s t SET %s FROM " NEW_ROWS " n WHERE NOT relata.is_live(t.*)",
					 relata_qualified_name(table->relid), assignments(table));
	for (int i = 0; i < key->ncolumns; i++)
	{
		const char *name = NameStr(key->columns[i]);
		Form_pg_attribute attr = TupleDescAttr(desc, relata_column_in(desc, name) - 1);

		appendStringInfo(sql, " AND %s",
						 relata_sql_same_key(key, attr, psprintf("n.%s", quote_identifier(name)),
											 attr->atttypid));
	}
	appendStringInfo(
		sql, " AND %s",
		relata_sql_portion(&table->period,
						   relata_period_bound_sql(&table->period, "n", RELATA_VALID_FROM),
						   relata_period_bound_sql(&table->period, "n", RELATA_VALID_TO)));
	return sql->data;
}

static void
explain_failure(void *table_name)
{
	if (geterrcode() == ERRCODE_INSUFFICIENT_PRIVILEGE)
		errhint("To write over the period of a deleted row takes the privileges to update it.");
	errcontext("while superseding a deleted row of table \"%s\"", (const char *) table_name);
}

/*
 * Make room for "rows", which the current user has just written to "rel", a table or a partition,
 * and which overlap deleted rows of the same key.  A deleted row that a policy hides or a trigger
 * keeps stays as it is, so the caller checks again.
 */
void
relata_supersede(Relation rel, const RelataKey *key, Tuplestorestate *rows)
{
	RelataTable table = *relata_table(relata_table(RelationGetRelid(rel))->root);
	EphemeralNamedRelationData named = {.md = {.name = NEW_ROWS,
											   .reliddesc = RelationGetRelid(rel),
											   .enrtype = ENR_NAMED_TUPLESTORE,
											   .enrtuples = (double) tuplestore_tuple_count(rows)},
										.reldata = rows};
	ErrorContextCallback context = {error_context_stack, explain_failure,
									get_rel_name(table.relid)};

	error_context_stack = &context;
	SPI_connect();
	SPI_register_relation(&named);
	RELATA_WITH(new_rows, rows,
				relata_sql_run(statement(&table, key, RelationGetDescr(rel)),
							   &(SPIExecuteOptions){0}));
	SPI_finish();
	error_context_stack = context.previous;
}
