/*-------------------------------------------------------------------------
 * changes.c
 *		The writes that would undo one commit, and what stands in their way.
 *
 * They are kept in paged arrays, which outlast the subtransactions that try them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "compat.h"
#include "core/common/sql_text.h"
#include "feature/undo/changes.h"

/* Make an empty one, which goes with the current memory context. */
Undo *
relata_undo_create(TimestampTz stamp, List *kept_tables, List *kept_columns)
{
	Undo *undo = palloc_object(Undo);

	*undo = (Undo){.stamp = stamp,
				   .kept_tables = kept_tables,
				   .kept_columns = kept_columns,
				   .changes = relata_paged_create((Size) work_mem * 1024 / 4),
				   .bytes = relata_paged_create((Size) work_mem * 1024 / 4),
				   .nbytes = 1,
				   .context = CurrentMemoryContext};
	return undo;
}

/* Returns the place of what it has stored. */
static int64
put_bytes(Undo *undo, const void *bytes, Size size)
{
	int64 place = undo->nbytes;

	relata_paged_write(undo->bytes, place, &size, sizeof(size));
	relata_paged_write(undo->bytes, place + (int64) sizeof(size), bytes, size);
	undo->nbytes += (int64) (sizeof(size) + size);
	return place;
}

static char *
get_bytes(Undo *undo, int64 place)
{
	Size size;
	char *bytes;

	relata_paged_read(undo->bytes, place, &size, sizeof(size));
	bytes = MemoryContextAllocHuge(CurrentMemoryContext, size);
	relata_paged_read(undo->bytes, place + (int64) sizeof(size), bytes, size);
	return bytes;
}

/* Make a row whose values are yet to be filled in. */
UndoRow
relata_undo_row_create(const UndoTable *table)
{
	return (UndoRow){palloc0(table->ncolumns + 1), palloc0_array(NullableDatum, table->ncolumns),
					 palloc0_array(NullableDatum, table->ncolumns)};
}

static void
put_value(StringInfo out, const UndoColumn *column, NullableDatum datum)
{
	const FormData_pg_attribute *attr = column->attr;
	char *end;

	if (!datum.isnull && attr->attlen == -1)
		datum.value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(datum.value));
	enlargeStringInfo(out, (int) datumEstimateSpace(datum.value, datum.isnull, attr->attbyval,
													attr->attlen));
	end = out->data + out->len;
	datumSerialize(datum.value, datum.isnull, attr->attbyval, attr->attlen, &end);
	out->len = (int) (end - out->data);
}

/*
 * Append a change.  "row" is NULL if nothing of it can be shown.  Its wanted values count only in
 * the columns that are set.  Leaks into the current memory context.
 */
void
relata_undo_add(Undo *undo, UndoChange *change, const UndoRow *row)
{
	UndoTable *table = list_nth(undo->tables, change->table);

	if (row != NULL)
	{
		StringInfo bytes = makeStringInfo();

		appendBinaryStringInfo(bytes, row->states, table->ncolumns);
		for (int i = 0; i < table->ncolumns; i++)
		{
			put_value(bytes, &table->columns[i], row->now[i]);
			if (row->states[i] == COLUMN_IS_SET)
				put_value(bytes, &table->columns[i], row->wanted[i]);
		}
		change->row = put_bytes(undo, bytes->data, bytes->len);
	}
	if (table->count++ == 0)
		table->first = undo->count;
	relata_paged_set(undo->changes, undo->count, change);
	undo->count++;
}

/* Fetch a change.  They count from 0. */
UndoChange
relata_undo_change(Undo *undo, int64 number)
{
	UndoChange change;

	CHECK_FOR_INTERRUPTS();
	relata_paged_get(undo->changes, number, &change);
	return change;
}

/* Fetch the values of a change that has them, into the current memory context. */
UndoRow
relata_undo_row(Undo *undo, const UndoChange *change)
{
	const UndoTable *table = list_nth(undo->tables, change->table);
	UndoRow row = relata_undo_row_create(table);
	char *bytes = get_bytes(undo, change->row);

	memcpy(row.states, bytes, table->ncolumns);
	bytes += table->ncolumns;
	for (int i = 0; i < table->ncolumns; i++)
	{
		row.now[i].value = datumRestore(&bytes, &row.now[i].isnull);
		row.wanted[i] = row.now[i];
		if (row.states[i] == COLUMN_IS_SET)
			row.wanted[i].value = datumRestore(&bytes, &row.wanted[i].isnull);
	}
	return row;
}

/* NULL unless the commit is undone in this table. */
UndoTable *
relata_undo_table(const Undo *undo, uint64 table_id)
{
	foreach_ptr(UndoTable, table, undo->tables)
		if (table->subject.table_id == table_id)
			return table;
	return NULL;
}

/* Is there a change for this row? */
bool
relata_undo_has_row(Undo *undo, uint64 table_id, int64 row_id)
{
	const UndoTable *table = relata_undo_table(undo, table_id);
	int64 low = table != NULL ? table->first : 0;
	int64 high = table != NULL ? table->first + table->count : 0;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;
		int64 found = relata_undo_change(undo, middle).row_id;

		if (found == row_id)
			return true;
		if (found < row_id)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

/* Note a conflict of one change, unless it has one, or with NO_CHANGE of the whole commit. */
void
relata_undo_conflict(Undo *undo, int64 number, const char *text)
{
	UndoChange change = number != NO_CHANGE ? relata_undo_change(undo, number) : (UndoChange){0};
	MemoryContext caller;

	if (change.conflict != 0)
		return;
	if (change.row != 0)
	{
		change.conflict = put_bytes(undo, text, strlen(text) + 1);
		relata_paged_set(undo->changes, number, &change);
		undo->nconflicts++;
		return;
	}
	foreach_ptr(const char, other, undo->general_conflicts)
		if (strcmp(other, text) == 0)
			return;
	caller = MemoryContextSwitchTo(undo->context);
	undo->general_conflicts = lappend(undo->general_conflicts, pstrdup(text));
	undo->nconflicts++;
	MemoryContextSwitchTo(caller);
}

/* The text of a change's conflict, or NULL. */
const char *
relata_undo_conflict_of(Undo *undo, const UndoChange *change)
{
	return change->conflict != 0 ? get_bytes(undo, change->conflict) : NULL;
}

/* Compare stored bytes, which needs no equality operator of the type. */
bool
relata_undo_values_equal(const UndoColumn *column, NullableDatum a, NullableDatum b)
{
	if (a.isnull || b.isnull)
		return a.isnull && b.isnull;
	return datum_image_eq(a.value, b.value, column->attr->attbyval, column->attr->attlen);
}

/* Name some columns for a message, as in: columns "a", "b". */
char *
relata_undo_name_columns(const UndoTable *table, const Bitmapset *columns)
{
	StringInfo text = makeStringInfo();
	const char *separator = bms_num_members(columns) > 1 ? "columns " : "column ";

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0; separator = ", ")
		appendStringInfo(text, "%s\"%s\"", separator, NameStr(table->columns[i].attr->attname));
	return text->data;
}

/* SQL for the row id of t, and then its columns. */
char *
relata_undo_select_list(const UndoTable *table)
{
	StringInfo list = makeStringInfo();

	appendStringInfoString(list, table->subject.own[RELATA_ROW_ID]);
	for (int i = 0; i < table->ncolumns; i++)
		appendStringInfo(list, ", t.%s", relata_subject_column(table->columns[i].attr));
	return list->data;
}

/* A condition that t is one of some rows.  A companion's index would not serve a range of ids. */
char *
relata_undo_among(const UndoTable *table, const int64 *row_ids, int count)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "%s" SQL_EQ "ANY ('", table->subject.own[RELATA_ROW_ID]);
	for (int i = 0; i < count; i++)
		appendStringInfo(sql, "%c%lld", i == 0 ? '{' : ',', (long long) row_ids[i]);
	appendStringInfoString(sql, "}'::pg_catalog.int8[])");
	return sql->data;
}
