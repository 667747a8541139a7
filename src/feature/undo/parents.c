/*-------------------------------------------------------------------------
 * parents.c
 *		Find the rows that a revert has given to another parent than they had.
 *
 * A foreign key is content with any row that has the key.  But the key may have passed to another
 * row since, and a child that comes back would then belong to a stranger.
 *
 * The caller has not named the parent, and planning a query can run its owner's code.  So it is
 * read as that role, like the check of the foreign key itself, and is given only the keys.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/clock/clock.h"
#include "core/common/run_as.h"
#include "core/common/sql_text.h"
#include "feature/undo/revert.h"

typedef struct ForeignKey
{
	const char *name;
	Oid parent;
	int count;
	AttrNumber columns[INDEX_MAX_KEYS];
	AttrNumber referred[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];
} ForeignKey;

typedef struct Children
{
	StringInfo rows;
	ParamListInfo values;
} Children;

/* Those whose parent has a past, which the caller may read. */
static List *
foreign_keys(Oid relid)
{
	List *keys = NIL;

	foreach_catalog_tuple(scan, ConstraintRelationId, ConstraintRelidTypidNameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_constraint_conrelid, relid)))
	{
		Form_pg_constraint constraint = scan->form;
		Oid parent = constraint->confrelid;
		ForeignKey *key;

		if (constraint->contype != CONSTRAINT_FOREIGN || OidIsValid(constraint->conparentid) ||
			relata_table(parent) == NULL || relata_table(parent)->adopting ||
			!relata_may_use_schema_of(parent, GetUserId()) ||
			!relata_may_use_schema_of(parent, relata_relation_owner(parent)) ||
			!relata_has_table_privileges(parent, GetUserId(), ACL_SELECT))
			continue;
		key = palloc_object(ForeignKey);
		key->name = pstrdup(NameStr(constraint->conname));
		key->parent = parent;
		DeconstructFkConstraintRow(scan->tuple, &key->count, key->columns, key->referred,
								   key->operators, NULL, NULL, NULL, NULL);
		keys = lappend(keys, key);
	}
	return keys;
}

static int
place_of(const UndoTable *table, AttrNumber attnum)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].attr->attnum == attnum)
			return i;
	return -1;
}

/* If the change sets the key, add its number and the key's values to the rows of a VALUES list. */
static void
add_child(Children *children, Undo *undo, const ForeignKey *key, int64 number)
{
	UndoChange change = relata_undo_change(undo, number);
	const UndoTable *table = list_nth(undo->tables, change.table);
	MemoryContext caller;
	bool is_set = false;
	UndoRow row;

	if (change.action != UNDO_RETURN && change.action != UNDO_UPDATE)
		return;
	row = relata_undo_row(undo, &change);
	for (int i = 0; i < key->count; i++)
	{
		int place = place_of(table, key->columns[i]);

		if (place < 0 || row.wanted[place].isnull)
			return;
		is_set |= row.states[place] == COLUMN_IS_SET;
	}
	if (!is_set)
		return;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(children->values));
	appendStringInfo(children->rows, "%s(%lld::int8", children->rows->len > 0 ? ", " : "",
					 (long long) number);
	for (int i = 0; i < key->count; i++)
	{
		int place = place_of(table, key->columns[i]);
		const UndoColumn *column = &table->columns[place];

		children->values->params[children->values->numParams++] = (ParamExternData){
			datumCopy(row.wanted[place].value, column->attr->attbyval, column->attr->attlen),
			.pflags = PARAM_FLAG_CONST, .ptype = column->type};
		appendStringInfo(children->rows, ", $%d", children->values->numParams);
	}
	appendStringInfoChar(children->rows, ')');
	MemoryContextSwitchTo(caller);
}

/* A condition that the live version "alias" of the parent has t's key, and was known at a time. */
static char *
has_key(const Children *children, const ForeignKey *key, const char *alias, TimestampTz time)
{
	const RelataTable *parent = relata_table(key->parent);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql,
					 "relata.all_versions(%1$s.*) AND relata.is_live(%1$s.*)"
					 " AND %2$s <= %4$s AND %4$s < %3$s",
					 alias, relata_column_sql(parent, alias, RELATA_SYSTEM_FROM),
					 relata_column_sql(parent, alias, RELATA_SYSTEM_TO), relata_time_literal(time));
	for (int i = 0; i < key->count; i++)
	{
		appendStringInfoString(sql, " AND ");
		generate_operator_clause(
			sql,
			psprintf("%s.%s", alias,
					 quote_identifier(get_attname(key->parent, key->referred[i], false))),
			get_atttype(key->parent, key->referred[i]), key->operators[i],
			psprintf("t.column%d", i + 2), children->values->params[i].ptype);
	}
	return sql->data;
}

/* Leaves the numbers of the changes in SPI_tuptable. */
static void
find_strays(const Children *children, const ForeignKey *key, TimestampTz stamp)
{
	RelataSavedRole saved = relata_run_as(relata_relation_owner(key->parent),
										  RELATA_RUN_ON_ALL_ROWS);
	const RelataTable *parent = relata_table(key->parent);

	relata_sql_run(psprintf("SELECT t.column1 FROM (VALUES %1$s) t"
							" WHERE EXISTS (SELECT FROM %2$s was, %2$s p"
							" WHERE %3$s AND %4$s AND %5$s <> %6$s)",
							children->rows->data, relata_qualified_name(key->parent),
							has_key(children, key, "was", stamp - 1),
							has_key(children, key, "p", RELATA_PROVISIONAL),
							relata_column_sql(parent, "was", RELATA_ROW_ID),
							relata_column_sql(parent, "p", RELATA_ROW_ID)),
				   &(SPIExecuteOptions){.params = children->values});
	relata_run_as_end(saved);
}

/*
 * Check some consecutive changes of a table, which have been made.  Leaks into the current memory
 * context.
 */
void
relata_undo_check_parents(UndoEffects *effects, const UndoTable *table, int64 first, int count)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "relata undo row",
												  ALLOCSET_DEFAULT_SIZES);

	foreach_ptr(const ForeignKey, key, foreign_keys(table->subject.relid))
	{
		Children children = {makeStringInfo(), makeParamList(count * key->count)};

		children.values->numParams = 0;
		MemoryContextSwitchTo(scratch);
		for (int64 i = first; i < first + count; i++, MemoryContextReset(scratch))
			add_child(&children, effects->undo, key, i);
		MemoryContextSwitchTo(caller);
		if (children.rows->len == 0)
			continue;
		find_strays(&children, key, effects->undo->stamp);
		MemoryContextSwitchTo(caller);
		for (uint64 i = 0; i < SPI_processed; i++)
			relata_undo_fail(effects, DatumGetInt64(relata_result(i, 1)),
							 psprintf("foreign key \"%s\" would refer to another row than it did",
									  key->name));
		SPI_freetuptable(SPI_tuptable);
	}
}
