/*-------------------------------------------------------------------------
 * changes.c
 *		What a commit changed, as the commit log records it.
 *
 * Listing row ids here is what lets live rows go without an index on
 * system_from, which would cost every update its HOT.  The bytes are described
 * in doc/formats/catalog.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/table_log.h"

#define CHANGES_FORMAT 1
#define CHANGES_LOADED 0x01

/* A part is written out at this many ranges, which bounds memory. */
#define RANGES_PER_PART 16384

struct RelataChangeWriter
{
	MemoryContext context;
	RelataStamp clock;
	int32 next_part;
	int nranges;
	List *tables; /* of RelataChanges */
};

/* Ids mostly arrive in order, so they are merged with the last range at once. */
void
relata_id_set_add(RelataIdSet *set, int64 first, int64 last)
{
	if (set->count > 0)
	{
		RelataIdRange *previous = &set->ranges[set->count - 1];

		if (first >= previous->first && first - 1 <= previous->last)
		{
			previous->last = Max(previous->last, last);
			return;
		}
	}
	if (set->count == set->capacity)
	{
		Size size = sizeof(RelataIdRange) * (set->capacity = Max(8, set->capacity * 2));

		set->ranges = set->ranges ? repalloc(set->ranges, size) : palloc(size);
	}
	set->ranges[set->count++] = (RelataIdRange){first, last};
}

static int
compare_ranges(const void *a, const void *b)
{
	int64 left = ((const RelataIdRange *) a)->first;
	int64 right = ((const RelataIdRange *) b)->first;

	return (left > right) - (left < right);
}

/* Sort the ranges, and merge those that touch. */
void
relata_id_set_normalize(RelataIdSet *set)
{
	int count = set->count;

	if (count < 2)
		return;
	qsort(set->ranges, count, sizeof(RelataIdRange), compare_ranges);
	set->count = 0;
	for (int i = 0; i < count; i++)
		relata_id_set_add(set, set->ranges[i].first, set->ranges[i].last);
}

static void
put_varint(StringInfo out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		pq_sendbyte(out, (uint8) (value | 0x80));
	pq_sendbyte(out, (uint8) value);
}

static int64
get_varint(StringInfo in)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		int byte = pq_getmsgbyte(in);

		value |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return (int64) value;
}

static void
encode_table(StringInfo out, RelataChanges *changes)
{
	int64 previous = 0;

	relata_id_set_normalize(&changes->rows);
	pq_sendint64(out, changes->table_id);
	pq_sendbyte(out, changes->loaded ? CHANGES_LOADED : 0);
	put_varint(out, changes->inserted);
	put_varint(out, changes->updated);
	put_varint(out, changes->closed);
	put_varint(out, changes->rows.count);
	for (int i = 0; i < changes->rows.count; i++)
	{
		RelataIdRange range = changes->rows.ranges[i];

		put_varint(out, range.first - previous);
		put_varint(out, range.last - range.first);
		previous = range.last;
	}
}

/* Log the changes so far, with provenance records or NULL.  A commit ends with this. */
void
relata_changes_write_part(RelataChangeWriter *writer, bytea *provenance)
{
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendbyte(&out, CHANGES_FORMAT);
	foreach_ptr(RelataChanges, changes, writer->tables)
	{
		relata_table_log_note(changes->table_id, writer->clock.stamp, false);
		encode_table(&out, changes);
		if (changes->rows.ranges != NULL)
			pfree(changes->rows.ranges);
		*changes = (RelataChanges){.table_id = changes->table_id};
	}
	relata_commit_log_append(&writer->clock, writer->next_part++, pq_endtypsend(&out), provenance);
	pfree(out.data);
	writer->nranges = 0;
}

RelataChangeWriter *
relata_changes_begin(const RelataStamp *clock)
{
	RelataChangeWriter *writer = palloc0_object(RelataChangeWriter);

	writer->context = CurrentMemoryContext;
	writer->clock = *clock;
	return writer;
}

/* The counts of one table, for the caller to raise. */
RelataChanges *
relata_changes_for(RelataChangeWriter *writer, uint64 table_id)
{
	MemoryContext caller;
	RelataChanges *changes;

	foreach_ptr(RelataChanges, table, writer->tables)
		if (table->table_id == table_id)
			return table;
	caller = MemoryContextSwitchTo(writer->context);
	changes = palloc0_object(RelataChanges);
	changes->table_id = table_id;
	writer->tables = lappend(writer->tables, changes);
	MemoryContextSwitchTo(caller);
	return changes;
}

void
relata_changes_add_row(RelataChangeWriter *writer, RelataChanges *changes, int64 row_id)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	int before = changes->rows.count;

	relata_id_set_add(&changes->rows, row_id, row_id);
	writer->nranges += changes->rows.count - before;
	if (writer->nranges >= RANGES_PER_PART)
		relata_changes_write_part(writer, NULL);
	MemoryContextSwitchTo(caller);
}

/* A list of RelataChanges, from one row of the commit log. */
List *
relata_changes_decode(Datum encoded)
{
	bytea *bytes = DatumGetByteaPP(encoded);
	StringInfoData in = {.data = VARDATA_ANY(bytes), .len = (int) VARSIZE_ANY_EXHDR(bytes)};
	List *tables = NIL;

	if (pq_getmsgbyte(&in) != CHANGES_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata commit log has an entry of unknown format"),
				 errhint("Install the release of relata that wrote it, or a later one.")));
	while (in.cursor < in.len)
	{
		RelataChanges *changes = palloc0_object(RelataChanges);
		int64 previous = 0;

		changes->table_id = pq_getmsgint64(&in);
		changes->loaded = (pq_getmsgbyte(&in) & CHANGES_LOADED) != 0;
		changes->inserted = get_varint(&in);
		changes->updated = get_varint(&in);
		changes->closed = get_varint(&in);
		for (int64 n = get_varint(&in); n > 0; n--)
		{
			int64 first = previous + get_varint(&in);

			previous = first + get_varint(&in);
			relata_id_set_add(&changes->rows, first, previous);
		}
		tables = lappend(tables, changes);
	}
	return tables;
}

PG_FUNCTION_INFO_V1(relata_commit_changes);
Datum
relata_commit_changes(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	foreach_ptr(RelataChanges, changes, relata_changes_decode(PG_GETARG_DATUM(0)))
	{
		bool nulls[5] = {0};
		Datum values[5] = {Int64GetDatum((int64) changes->table_id), BoolGetDatum(changes->loaded),
						   Int64GetDatum(changes->inserted), Int64GetDatum(changes->updated),
						   Int64GetDatum(changes->closed)};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
