/*-------------------------------------------------------------------------
 * statements.c
 *		Make one change, by ordinary statements of the caller's.
 *
 * An UPDATE names only the columns that go back, for the sake of column privileges and triggers.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/common/sql_text.h"
#include "feature/undo/revert.h"

/* Beyond this many for a table, statements are planned for each row. */
#define MOST_STATEMENTS 64

#define ALL_VALID_TIME " AND relata.portion('-infinity', 'infinity')"

/* Every statement has these parameters, and then two for each column: now, and wanted. */
static const Oid fixed_types[] = {OIDOID, TIDOID, INT8OID, TIMESTAMPTZOID, TIMESTAMPTZOID,
								  TIMESTAMPTZOID, BYTEAOID};
#define LEAF "$1"
#define TID "$2"
#define ROW_ID "$3"
#define SYSTEM_FROM "$4"
#define VALID_FROM "$5"
#define VALID_TO "$6"
#define DERIVATION "$7"
#define NOW(column) ((int) lengthof(fixed_types) + 2 * (column) + 1)
#define WANTED(column) (NOW(column) + 1)

typedef struct Statement
{
	const char *text;
	SPIPlanPtr plan;
} Statement;

typedef struct Write
{
	Undo *undo;
	UndoTable *table;
	UndoChange change;
	UndoRow row;
	bool fires_triggers;
} Write;

/* A condition that finds the row as it is now.  Its key spares a look in every partition. */
static char *
target(const Write *write)
{
	const UndoTable *table = write->table;
	const char *const *own = table->subject.own;
	StringInfo sql = makeStringInfo();

	if (write->change.is_live)
		appendStringInfoString(sql, "t.tableoid" SQL_EQ LEAF " AND t.ctid" SQL_EQ TID);
	else
		appendStringInfo(sql,
						 "NOT relata.is_live(t.*) AND %s" SQL_EQ ROW_ID " AND %s" SQL_EQ SYSTEM_FROM
						 " AND %s" SQL_EQ VALID_FROM " AND %s" SQL_EQ VALID_TO ALL_VALID_TIME,
						 own[RELATA_ROW_ID], own[RELATA_SYSTEM_FROM], own[RELATA_VALID_FROM],
						 own[RELATA_VALID_TO]);
	for (int i = 0; i < table->ncolumns; i++)
	{
		const FormData_pg_attribute *attr = table->columns[i].attr;
		char *equal;

		if (!relata_subject_in_key(&table->subject, attr) || write->row.now[i].isnull ||
			write->row.states[i] == COLUMN_IS_FREE)
			continue;
		equal = relata_sql_equal(psprintf("t.%s", relata_subject_column(attr)), attr->atttypid,
								 psprintf("$%d", NOW(i)), table->columns[i].type);
		if (equal != NULL)
			appendStringInfo(sql, " AND %s", equal);
	}
	return sql->data;
}

/* The names of the columns that are set, or else their values, each after a comma. */
static char *
set_columns(const Write *write, bool names)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < write->table->ncolumns; i++)
	{
		if (write->row.states[i] != COLUMN_IS_SET)
			continue;
		if (names)
			appendStringInfo(list, ", %s", relata_subject_column(write->table->columns[i].attr));
		else
			appendStringInfo(list, ", $%d", WANTED(i));
	}
	return list->data;
}

/* How a table with a companion is told the origin of a version: see given_version.c. */
static char *
give_origin(const Write *write, bool updates)
{
	return psprintf("relata_internal.give_origin('%lld', " DERIVATION ", %s)",
					(long long) write->table->subject.table_id, updates ? "true" : "false");
}

/* Without that, a version derives from the one that it replaces. */
static bool
may_set_origin(const UndoTable *table)
{
	return table->subject.has_companion ||
		   relata_undo_may_set(table, relata_table(table->subject.relid)->attnums[RELATA_TAG]);
}

static char *
update(const Write *write)
{
	const Subject *subject = &write->table->subject;
	const char *names = set_columns(write, true) + 2;
	const char *values = set_columns(write, false) + 2;
	char *assignment;

	if (!write->change.is_live || !may_set_origin(write->table))
		assignment = psprintf("(%s) = ROW(%s)", names, values);
	else if (subject->has_companion)
		assignment = psprintf("(%s) = (SELECT %s WHERE %s)", names, values,
							  give_origin(write, true));
	else
		assignment = psprintf("(_relata, %s) = ROW(" DERIVATION ", %s)", names, values);
	return psprintf("UPDATE %s t SET %s WHERE %s", subject->name, assignment, target(write));
}

static char *
insertion(const Write *write)
{
	const Subject *subject = &write->table->subject;
	const char *names = set_columns(write, true);
	const char *values = set_columns(write, false);
	const char *row;

	if (!subject->has_companion)
		row = psprintf("(_relata%s) OVERRIDING SYSTEM VALUE VALUES (" DERIVATION "%s)", names,
					   values);
	else if (names[0] != '\0')
		row = psprintf("(%s) OVERRIDING SYSTEM VALUE SELECT %s WHERE %s", names + 2, values + 2,
					   give_origin(write, false));
	else
		row = psprintf("SELECT WHERE %s", give_origin(write, false));
	return psprintf("INSERT INTO %s AS t %s%s", subject->name, row,
					write->change.action == UNDO_END_AGAIN ? " RETURNING t.tableoid, t.ctid" : "");
}

static char *
deletion(const Write *write)
{
	return psprintf("DELETE FROM %s t WHERE %s%s", write->table->subject.name, target(write),
					write->change.action == UNDO_RETRACT ? ALL_VALID_TIME : "");
}

static uint32
hash_text(const void *text, Size size)
{
	return hash_bytes(*(const unsigned char *const *) text,
					  (int) strlen(*(const char *const *) text));
}

static int
compare_texts(const void *a, const void *b, Size size)
{
	return strcmp(*(const char *const *) a, *(const char *const *) b);
}

/* The plan goes with undo->context if it is kept, and otherwise with the current one. */
static SPIPlanPtr
prepare(const Write *write, const char *text, Oid *types, int count)
{
	UndoTable *table = write->table;
	MemoryContext caller = CurrentMemoryContext;
	Statement *statement;
	SPIPlanPtr plan;
	bool is_kept;

	if (table->statements == NULL)
		table->statements = hash_create("relata undo statements", 8,
										&(HASHCTL){.keysize = sizeof(char *),
												   .entrysize = sizeof(Statement),
												   .hash = hash_text,
												   .match = compare_texts,
												   .hcxt = write->undo->context},
										HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	statement = hash_search(table->statements, &text, HASH_FIND, NULL);
	if (statement != NULL)
		return statement->plan;
	is_kept = hash_get_num_entries(table->statements) < MOST_STATEMENTS;
	plan = SPI_prepare(text, count, types);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(GetMemoryChunkContext(plan), is_kept ? write->undo->context : caller);
	if (is_kept)
	{
		text = MemoryContextStrdup(write->undo->context, text);
		((Statement *) hash_search(table->statements, &text, HASH_ENTER, NULL))->plan = plan;
	}
	return plan;
}

/* Returns false if it wrote no row.  What it returns is where the row is now. */
static bool
run(Write *write, const char *text)
{
	const UndoTable *table = write->table;
	UndoChange *change = &write->change;
	MemoryContext caller = CurrentMemoryContext;
	int count = NOW(table->ncolumns) - 1;
	Oid *types = memcpy(palloc_array(Oid, count), fixed_types, sizeof(fixed_types));
	char *nulls = memset(palloc(count), ' ', count);
	const Datum fixed[] = {ObjectIdGetDatum(change->leaf),
						   PointerGetDatum(&change->tid),
						   Int64GetDatum(change->row_id),
						   TimestampTzGetDatum(change->system_from),
						   TimestampTzGetDatum(change->period.from),
						   TimestampTzGetDatum(change->period.to),
						   relata_tag_derivation((RelataRef){table->subject.table_id,
															 change->row_id, change->origin})};
	Datum *values = memcpy(palloc_array(Datum, count), fixed, sizeof(fixed));

	for (int i = 0; i < table->ncolumns; i++)
	{
		types[NOW(i) - 1] = types[WANTED(i) - 1] = table->columns[i].type;
		values[NOW(i) - 1] = write->row.now[i].value;
		nulls[NOW(i) - 1] = write->row.now[i].isnull ? 'n' : ' ';
		values[WANTED(i) - 1] = write->row.wanted[i].value;
		nulls[WANTED(i) - 1] = write->row.wanted[i].isnull ? 'n' : ' ';
	}
	if (SPI_execute_snapshot(prepare(write, text, types, count), values, nulls, InvalidSnapshot,
							 InvalidSnapshot, false, write->fires_triggers, 0) < 0)
		elog(ERROR, "could not run \"%s\"", text);
	MemoryContextSwitchTo(caller);
	if (SPI_tuptable != NULL && SPI_processed > 0)
	{
		change->is_live = true;
		change->leaf = DatumGetObjectId(relata_result(0, 1));
		change->tid = *(ItemPointer) DatumGetPointer(relata_result(0, 2));
	}
	SPI_freetuptable(SPI_tuptable);
	return SPI_processed > 0;
}

static bool
bring_back(Write *write)
{
	RelataReturning *returning = &write->table->returning;
	volatile bool done = false;

	returning->replaces = write->change.system_from;
	RELATA_WITH(relata_id_giver, &returning->giver, done = run(write, insertion(write)));
	if (returning->was_refused)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent update of a deleted row")));
	return done;
}

/*
 * Make a change.  Returns false if a statement wrote no row.  Unless "fires_triggers", its AFTER
 * triggers are left to the caller's query.  Leaks into the current memory context.
 */
bool
relata_undo_write(Undo *undo, const UndoChange *change, bool fires_triggers)
{
	Write write = {undo, list_nth(undo->tables, change->table), *change,
				   relata_undo_row(undo, change), fires_triggers};

	if (change->action == UNDO_UPDATE)
		return run(&write, update(&write));
	if (change->action == UNDO_RETURN)
		return bring_back(&write);
	if (change->action == UNDO_END_AGAIN && !bring_back(&write))
		return false;
	return run(&write, deletion(&write));
}
