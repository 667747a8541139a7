/*-------------------------------------------------------------------------
 * parents.c
 *		Find the rows that a revert has given to another parent than they had.
 *
 * A foreign key is content with any row that has the key.  But the key may have passed to another
 * row since, and a child that comes back would then belong to a stranger.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/privileges.h"
#include "core/clock/clock.h"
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

static bool
sets_key(Undo *undo, const UndoTable *table, const UndoChange *change, const ForeignKey *key)
{
	const char *states;

	if (change->action != UNDO_RETURN && change->action != UNDO_UPDATE)
		return false;
	states = relata_undo_row(undo, change).states;
	for (int i = 0; i < table->ncolumns; i++)
		for (int j = 0; j < key->count; j++)
			if (states[i] == COLUMN_IS_SET && table->columns[i].attr->attnum == key->columns[j])
				return true;
	return false;
}

/* A condition that the live version "alias" of the parent has t's key, and was known at a time. */
static char *
has_key(const UndoTable *table, const ForeignKey *key, const char *alias, const char *time)
{
	const RelataTable *parent = relata_table(key->parent);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql,
					 "relata.all_versions(%1$s.*) AND relata.is_live(%1$s.*)"
					 " AND %2$s" SQL_LE "%4$s AND %4$s" SQL_LT "%3$s",
					 alias, relata_column_sql(parent, alias, RELATA_SYSTEM_FROM),
					 relata_column_sql(parent, alias, RELATA_SYSTEM_TO), time);
	for (int i = 0; i < key->count; i++)
	{
		Oid child = table->subject.relid;

		appendStringInfoString(sql, " AND ");
		generate_operator_clause(
			sql,
			psprintf("%s.%s", alias,
					 quote_identifier(get_attname(key->parent, key->referred[i], false))),
			get_atttype(key->parent, key->referred[i]), key->operators[i],
			psprintf("t.%s", quote_identifier(get_attname(child, key->columns[i], false))),
			get_atttype(child, key->columns[i]));
	}
	return sql->data;
}

static char *
query(const Undo *undo, const UndoTable *table, const ForeignKey *key, const char *among)
{
	const RelataTable *parent = relata_table(key->parent);

	return psprintf("SELECT %1$s FROM %2$s AND %3$s AND EXISTS (SELECT FROM %4$s was, %4$s p"
					" WHERE %5$s AND %6$s AND %7$s" SQL_NE "%8$s) ORDER BY 1",
					table->subject.own[RELATA_ROW_ID], relata_sql_live_rows(table->subject.relid),
					among, relata_qualified_name(key->parent),
					has_key(table, key, "was", relata_time_literal(undo->stamp - 1)),
					has_key(table, key, "p", relata_time_literal(RELATA_PROVISIONAL)),
					relata_column_sql(parent, "was", RELATA_ROW_ID),
					relata_column_sql(parent, "p", RELATA_ROW_ID));
}

/* Check some consecutive changes of a table, which have been made. */
void
relata_undo_check_parents(UndoEffects *effects, const UndoTable *table, int64 first, int count)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "relata undo row",
												  ALLOCSET_DEFAULT_SIZES);
	int64 *row_ids = palloc_array(int64, count);
	int64 *numbers = palloc_array(int64, count);

	foreach_ptr(const ForeignKey, key, foreign_keys(table->subject.relid))
	{
		int chosen = 0;
		uint64 next = 0;

		MemoryContextSwitchTo(scratch);
		for (int64 i = first; i < first + count; i++, MemoryContextReset(scratch))
		{
			UndoChange change = relata_undo_change(effects->undo, i);

			row_ids[chosen] = change.row_id;
			numbers[chosen] = i;
			chosen += sets_key(effects->undo, table, &change, key);
		}
		if (chosen == 0)
			continue;
		relata_sql_run(query(effects->undo, table, key, relata_undo_among(table, row_ids, chosen)),
					   &(SPIExecuteOptions){0});
		MemoryContextSwitchTo(scratch);
		for (int i = 0; i < chosen && next < SPI_processed; i++)
		{
			if (DatumGetInt64(relata_result(next, 1)) != row_ids[i])
				continue;
			relata_undo_fail(effects, numbers[i],
							 psprintf("foreign key \"%s\" would refer to another row than it did",
									  key->name));
			next++;
		}
		SPI_freetuptable(SPI_tuptable);
	}
	MemoryContextSwitchTo(caller);
}
