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
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "lib/codec/buffer.h"

#define CHANGES_FORMAT 1
#define CHANGES_FORMAT_FLAGS 2 /* a section may have flags beside CHANGES_LOADED */
#define CHANGES_LOADED 0x01
#define CHANGES_ENDED 0x02
#define CHANGES_KEPT_KEYS 0x04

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

static int
flags_of(const RelataChangeWriter *writer, const RelataChanges *changes)
{
	int flags = changes->loaded ? CHANGES_LOADED : 0;

	if (changes->ended_inserted > 0 || changes->ended_updated > 0 || changes->returned > 0)
		flags |= CHANGES_ENDED;

	/* It spares the streams a search for the order of many rows, and is of no use for one. */
	if (!changes->may_free_keys && !changes->loaded &&
		(changes->closed > 1 || writer->next_part > 0))
		flags |= CHANGES_KEPT_KEYS;
	return flags;
}

static void
encode_table(CodecBuffer *out, RelataChanges *changes, int flags)
{
	uint64 table_id = pg_hton64(changes->table_id);
	int64 previous = 0;

	relata_id_set_normalize(&changes->rows);
	codec_put_bytes(out, &table_id, sizeof(table_id));
	codec_put_varint(out, flags);
	codec_put_varint(out, changes->inserted);
	codec_put_varint(out, changes->updated);
	codec_put_varint(out, changes->closed);
	if (flags & CHANGES_ENDED)
	{
		codec_put_varint(out, changes->ended_inserted);
		codec_put_varint(out, changes->ended_updated);
		codec_put_varint(out, changes->returned);
	}
	codec_put_varint(out, changes->rows.count);
	for (int i = 0; i < changes->rows.count; i++)
	{
		RelataIdRange range = changes->rows.ranges[i];

		codec_put_varint(out, range.first - previous);
		codec_put_varint(out, range.last - range.first);
		previous = range.last;
	}
}

/*
 * Write the changes collected so far as one row of the commit log, and start
 * collecting afresh.  "provenance" is a batch of provenance records, or NULL.
 * A large commit has several such parts; every commit must end with a call of
 * this.
 */
void
relata_changes_write_part(RelataChangeWriter *writer, bytea *provenance)
{
	CodecBuffer out = {.memory = &(CodecMemory){.allocate = palloc, .release = pfree}};
	int format = CHANGES_FORMAT;

	foreach_ptr(const RelataChanges, table, writer->tables)
		if (flags_of(writer, table) & ~CHANGES_LOADED)
			format = CHANGES_FORMAT_FLAGS;
	codec_extend(&out, VARHDRSZ);
	codec_put_varint(&out, format);
	foreach_ptr(RelataChanges, changes, writer->tables)
	{
		encode_table(&out, changes, flags_of(writer, changes));
		if (changes->rows.ranges != NULL)
			pfree(changes->rows.ranges);
		*changes = (RelataChanges){.table_id = changes->table_id};
	}
	SET_VARSIZE(out.bytes, out.size);
	relata_commit_log_append(&writer->clock, writer->next_part++, (bytea *) out.bytes, provenance);
	pfree(out.bytes);
	writer->nranges = 0;
}

/* Begin to collect what the commit with this stamp changes, in the current memory context. */
RelataChangeWriter *
relata_changes_begin(const RelataStamp *clock)
{
	RelataChangeWriter *writer = palloc0_object(RelataChangeWriter);

	writer->context = CurrentMemoryContext;
	writer->clock = *clock;
	return writer;
}

/* Find or make the writer's entry for one table.  The caller increments its counts. */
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

/*
 * Record that the commit changed a row.  To bound memory this may write a part
 * of the commit log, which resets the counts in "changes".
 */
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

/* Decode the "changes" column of one commit log row into a list of RelataChanges. */
List *
relata_changes_decode(Datum encoded)
{
	bytea *bytes = DatumGetByteaPP(encoded);
	CodecReader in = {(uint8 *) VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes), false};
	uint64 format = codec_get_varint(&in);
	List *tables = NIL;

	if (format != CHANGES_FORMAT && format != CHANGES_FORMAT_FLAGS)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata commit log has an entry of unknown format"),
				 errhint("Install the release of relata that wrote it, or a later one.")));
	while (in.left >= sizeof(uint64) && !in.failed)
	{
		RelataChanges *changes = palloc0_object(RelataChanges);
		int64 previous = 0;
		uint64 flags;

		memcpy(&changes->table_id, codec_get_bytes(&in, sizeof(uint64)), sizeof(uint64));
		changes->table_id = pg_ntoh64(changes->table_id);
		flags = codec_get_varint(&in);
		changes->loaded = (flags & CHANGES_LOADED) != 0;
		changes->may_free_keys = (flags & CHANGES_KEPT_KEYS) == 0;
		changes->inserted = codec_get_varint(&in);
		changes->updated = codec_get_varint(&in);
		changes->closed = codec_get_varint(&in);
		if (flags & CHANGES_ENDED)
		{
			changes->ended_inserted = codec_get_varint(&in);
			changes->ended_updated = codec_get_varint(&in);
			changes->returned = codec_get_varint(&in);
		}
		for (int64 n = codec_get_varint(&in); n > 0 && !in.failed; n--)
		{
			int64 first = previous + codec_get_varint(&in);

			previous = first + codec_get_varint(&in);
			relata_id_set_add(&changes->rows, first, previous);
		}
		tables = lappend(tables, changes);
	}
	if (in.failed || in.left > 0)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata commit log has an entry that is cut short")));
	return tables;
}

PG_FUNCTION_INFO_V1(relata_commit_changes);
/* SQL function relata.commit_changes(): decode the changes column of relata.commit_log. */
Datum
relata_commit_changes(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = relata_return_set(fcinfo, 0);

	foreach_ptr(RelataChanges, changes, relata_changes_decode(PG_GETARG_DATUM(0)))
	{
		Datum values[] = {Int64GetDatum((int64) changes->table_id), BoolGetDatum(changes->loaded),
						  Int64GetDatum(changes->inserted), Int64GetDatum(changes->updated),
						  Int64GetDatum(changes->closed), Int64GetDatum(changes->ended_inserted),
						  Int64GetDatum(changes->ended_updated), Int64GetDatum(changes->returned)};

		relata_return_row(result, values, NULL);
	}
	return (Datum) 0;
}
