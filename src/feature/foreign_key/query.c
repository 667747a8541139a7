/*-------------------------------------------------------------------------
 * query.c
 *		The statements behind a temporal foreign key.
 *
 * Like those of the server's own foreign keys, each runs as the owner of the table that
 * it names, past row security, and leaves its AFTER triggers to the enclosing statement.
 * Its parameters are a period ($1, $2), a row id ($3), a key, and a new key.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/outdated.h"
#include "core/catalog/tables.h"
#include "core/common/run_as.h"
#include "core/common/sql_text.h"
#include "feature/foreign_key/foreign_key.h"

#define FIXED_PARAMETERS 3
#define MAX_PARAMETERS (FIXED_PARAMETERS + 2 * INDEX_MAX_KEYS)
#define CHILDREN_PER_FETCH 256

static RelataSavedRole
become_owner(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	RelataSavedRole saved = relata_run_as(rel->rd_rel->relowner, RELATA_RUN_FOREIGN_KEY);

	table_close(rel, NoLock);
	return saved;
}

static const ForeignKeySide *
side_read(const ForeignKey *key, ForeignKeyQuery query)
{
	return query < FIND_CHILD ? &key->parent : &key->child;
}

static const ForeignKeySide *
side_given(const ForeignKey *key, ForeignKeyQuery query)
{
	return query < FIND_REMAINING ? &key->child : &key->parent;
}

static char *
same_key(const ForeignKey *key, ForeignKeyQuery query)
{
	const ForeignKeySide *side = side_read(key, query);
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, side->columns)
	{
		int i = foreach_current_index(cell);
		const char *equal = relata_sql_equal(psprintf("t.%s", quote_identifier(lfirst(cell))),
											 side->types[i],
											 psprintf("$%d", FIXED_PARAMETERS + i + 1),
											 side_given(key, query)->types[i]);

		if (equal == NULL)
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("temporal foreign key \"%s\" cannot compare its columns", key->name),
					 errdetail("Their types are %s and %s.", format_type_be(key->child.types[i]),
							   format_type_be(key->parent.types[i])),
					 errhint("Give the two columns the same type.")));
		appendStringInfo(sql, "%s%s", i > 0 ? " AND " : "", equal);
	}
	return sql->data;
}

/* A list of a side's columns.  With "first", each is assigned a parameter, counting from that. */
static char *
column_list(const ForeignKeySide *side, int first)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, side->columns)
	{
		appendStringInfo(sql, ", %s", quote_identifier(lfirst(cell)));
		if (first > 0)
			appendStringInfo(sql, " = $%d", first + foreach_current_index(cell));
	}
	return sql->data + 2;
}

/* A condition on t.  Until the extension is updated, there is no relata.all_versions(). */
static const char *
believed(const RelataTable *table)
{
	if (relata_extension_is_outdated())
		return "relata.as_of(t.*, t.valid_from)";
	return psprintf("relata.all_versions(t.*) AND %s" SQL_EQ "'infinity'",
					relata_column_sql(table, "t", RELATA_SYSTEM_TO));
}

/* A select list with the period of t, in period time. */
static char *
period_list(Oid relid)
{
	const RelataPeriod *period = &relata_table(relid)->period;

	return psprintf("%s, %s", relata_period_bound_sql(period, "t", RELATA_VALID_FROM),
					relata_period_bound_sql(period, "t", RELATA_VALID_TO));
}

static char *
query_text(const ForeignKey *key, ForeignKeyQuery query)
{
	const ForeignKeySide *side = side_read(key, query);
	const char *table = relata_qualified_name(side->relid);
	const char *live = relata_sql_live_rows(side->relid);
	const char *matches = same_key(key, query);
	RelataTable read = *relata_table(side->relid);
	const char *from = relata_period_bound_sql(&read.period, "t", RELATA_VALID_FROM);
	const char *to = relata_period_bound_sql(&read.period, "t", RELATA_VALID_TO);
	const char *period = period_list(side->relid);
	const char *overlapping = psprintf("%s AND %s" SQL_LT "$2 AND %s" SQL_GT "$1", matches, from,
									   to);
	const char *sticks_out = psprintf("(%s" SQL_LT "$1 OR %s" SQL_GT "$2)", from, to);
	const char *same_row = psprintf("%s" SQL_EQ "$3", relata_column_sql(&read, "t", RELATA_ROW_ID));
	const char *portion = psprintf("relata.portion(%s, %s)",
								   relata_period_text_sql(&read.period, "$1"),
								   relata_period_text_sql(&read.period, "$2"));

	switch (query)
	{
		case FIND_PARENTS:
		case LOCK_PARENTS:
		case FIND_REMAINING:
			/* The server does not count valid_to as part of the key, so KEY SHARE would not do. */
			return psprintf("SELECT %s FROM %s AND %s ORDER BY 1%s", period, live, overlapping,
							query == LOCK_PARENTS ? " FOR SHARE" : "");
		case FIND_SUCCESSOR:
			return psprintf("SELECT %s, (%s) IS NOT TRUE, %s FROM %s AND %s", period, matches,
							column_list(side, 0), live, same_row);
		case FIND_ENDED:
			/* A row that has left its companion has no id.  No other has its key in that time. */
			return psprintf("SELECT FROM %s t WHERE %s AND %s AND NOT relata.is_live(t.*)", table,
							believed(&read), read.has_companion ? overlapping : same_row);
		case FIND_CHILD:
			return psprintf("SELECT %s FROM %s AND %s LIMIT 1", period, live, overlapping);
		case REKEY_CHILDREN:
			return psprintf("UPDATE %s t SET %s WHERE %s AND relata.is_live(t.*) AND %s", table,
							column_list(side, FIXED_PARAMETERS + list_length(side->columns) + 1),
							matches, portion);
		case RETRACT_CHILDREN:
			return psprintf("DELETE FROM %s t WHERE %s AND %s", table, matches, portion);
		case SPLIT_CHILDREN:
			return psprintf("UPDATE %1$s t SET %2$s = %2$s WHERE %3$s AND relata.is_live(t.*) "
							"AND %4$s AND %5$s",
							table,
							read.has_companion ? quote_identifier(linitial(side->columns)) :
												 "_row_id",
							matches, sticks_out, portion);
		default:
			return psprintf("DELETE FROM %s t WHERE %s AND NOT %s", table, matches, sticks_out);
	}
}

static SPIPlanPtr
prepare(const ForeignKey *key, ForeignKeyQuery query)
{
	int ncolumns = list_length(key->child.columns);
	Oid types[MAX_PARAMETERS] = {TIMESTAMPTZOID, TIMESTAMPTZOID, INT8OID};
	SPIPlanPtr plan;

	for (int i = 0; i < 2 * ncolumns; i++)
		types[FIXED_PARAMETERS + i] = side_given(key, query)->types[i % ncolumns];
	plan = SPI_prepare(query_text(key, query), FIXED_PARAMETERS + 2 * ncolumns, types);
	SPI_keepplan(plan);
	return plan;
}

/*
 * Run one of a key's queries for a row, as the owner of the table that it
 * reads.
 *
 * The caller has connected to SPI, and reads the result there.  A transaction that
 * keeps its snapshot may rely only on parents that it sees, but must find children
 * that it does not; a cascade fails on those.
 */
void
relata_foreign_key_run(ForeignKey *key, ForeignKeyQuery query, const ForeignKeyRow *row)
{
	int ncolumns = list_length(key->child.columns);
	Datum values[MAX_PARAMETERS] = {TimestampTzGetDatum(row->from), TimestampTzGetDatum(row->to),
									Int64GetDatum(row->row_id)};
	char nulls[MAX_PARAMETERS];
	RelataSavedRole saved = become_owner(side_read(key, query)->relid);
	Snapshot snapshot = InvalidSnapshot;
	Snapshot crosscheck = InvalidSnapshot;

	memset(nulls, ' ', sizeof(nulls));
	for (int i = 0; i < ncolumns; i++)
	{
		values[FIXED_PARAMETERS + i] = row->key[i];
		values[FIXED_PARAMETERS + ncolumns + i] = row->new_key != NULL ? row->new_key[i] :
																		 (Datum) 0;
		nulls[FIXED_PARAMETERS + ncolumns + i] = row->new_key == NULL || row->new_nulls[i] ? 'n' :
																							 ' ';
	}
	if (key->plans[query] == NULL)
		key->plans[query] = prepare(key, query);
	if (IsolationUsesXactSnapshot() && query != LOCK_PARENTS)
	{
		CommandCounterIncrement();
		snapshot = GetLatestSnapshot();
		crosscheck = GetTransactionSnapshot();
	}
	if (SPI_execute_snapshot(key->plans[query], values, nulls, snapshot, crosscheck, false, false,
							 0) < 0)
		elog(ERROR, "could not run a query of temporal foreign key \"%s\"", key->name);
	relata_run_as_end(saved);
}

static void
visit_children(ForeignKey *key, SPITupleTable *children,
			   void (*visit)(ForeignKey *key, const ForeignKeyRow *row))
{
	for (uint64 i = 0; i < children->numvals; i++)
	{
		Datum values[2 + INDEX_MAX_KEYS];
		bool nulls[2 + INDEX_MAX_KEYS];
		ForeignKeyRow row = {0};

		heap_deform_tuple(children->vals[i], children->tupdesc, values, nulls);
		row.from = DatumGetTimestampTz(values[0]);
		row.to = DatumGetTimestampTz(values[1]);
		memcpy(row.key, &values[2], sizeof(Datum) * list_length(key->child.columns));
		SPI_connect();
		visit(key, &row);
		SPI_finish();
	}
}

/* Visit each live child that has a whole key, with SPI connected. */
void
relata_foreign_key_each_child(ForeignKey *key,
							  void (*visit)(ForeignKey *key, const ForeignKeyRow *row))
{
	const char *columns = column_list(&key->child, 0);
	Portal cursor = NULL;
	bool more = true;

	/* Even if there is no child, the types must fit. */
	same_key(key, FIND_PARENTS);
	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	while (more)
	{
		RelataSavedRole saved = become_owner(key->child.relid);
		SPITupleTable *children;

		if (cursor == NULL)
			cursor =
				SPI_cursor_open_with_args(NULL,
										  psprintf("SELECT %3$s, %1$s FROM %2$s "
												   "AND pg_catalog.num_nulls(%1$s)" SQL_EQ "0",
												   columns, relata_sql_live_rows(key->child.relid),
												   period_list(key->child.relid)),
										  0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
		SPI_cursor_fetch(cursor, true, CHILDREN_PER_FETCH);
		relata_run_as_end(saved);
		children = SPI_tuptable;
		more = SPI_processed > 0;
		visit_children(key, children, visit);
		SPI_freetuptable(children);
	}
	SPI_cursor_close(cursor);
	PopActiveSnapshot();
	SPI_finish();
}
