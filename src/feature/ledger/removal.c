/*-------------------------------------------------------------------------
 * removal.c
 *		What the ledger keeps of versions that are physically removed.
 *
 * A trace has a version's place in time and the salted hashes of its values, which is
 * enough to make its commits' leaves again.  Traces are stored in batches, and each
 * batch is itself an entry of the commit that removed its versions.  So a trace cannot
 * be slipped in to hide a removal: it would change a commit that is already sealed.
 *
 * A version that loses only some values leaves a trace too: see redaction.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/clock/at_stamp.h"
#include "core/clock/clock.h"
#include "core/common/own_scan.h"
#include "core/value/text_settings.h"
#include "feature/ledger/removal.h"
#include "lib/codec/buffer.h"

/* The first format has numbers of fixed size, and no redaction. */
#define BATCH_FORMAT_FIXED 1
#define BATCH_FORMAT 2
#define BATCH_SIZE 65536
#define TRACE_CLOSED 0x01
#define TRACE_IMPORTED 0x02
#define TRACE_CONVERTED 0x04
#define TRACE_REDACTED 0x08
#define TRACE_SUPERSEDED 0x10
#define TRACE_CLOSED_BY_IMPORT 0x20

enum
{
	REMOVED_TABLE_ID = 1,
	REMOVED_STAMP,
	REMOVED_BATCH,
	REMOVED_TRACES
};

/* Where a batch has got to.  A trace has its row id and times as steps from there. */
typedef struct Position
{
	int64 row_id;
	TimestampTz time;
} Position;

struct RelataRemoval
{
	uint64 table_id;
	RelataEncoder *encoder;
	int settings;
	StringInfoData batch;
	Position position;
};

typedef struct BatchScan
{
	Relation rel;
	SysScanDesc scan;
	HeapTuple tuple;
	uint64 table_id;
	TimestampTz stamp;
} BatchScan;

/* The batches removed after a time, of one table or, for 0, of all in order of time. */
static BatchScan
batches_begin(uint64 table_id, TimestampTz after, Snapshot snapshot, LOCKMODE lockmode)
{
	BatchScan batches = {.rel = relata_extension_open("ledger_removed", lockmode)};
	Oid index = relata_extension_relid(table_id != 0 ? "ledger_removed_pkey" :
													   "ledger_removed_by_stamp");
	ScanKeyData keys[2];
	int nkeys = 0;

	if (table_id != 0)
		keys[nkeys++] = KEY_INT8(REMOVED_TABLE_ID, table_id);
	keys[nkeys++] = KEY_AFTER(REMOVED_STAMP, after);
	batches.scan = systable_beginscan(batches.rel, index, true, snapshot, nkeys, keys);
	return batches;
}

static Datum
batch_column(const BatchScan *batches, int column)
{
	bool isnull;

	return heap_getattr(batches->tuple, column, RelationGetDescr(batches->rel), &isnull);
}

static bool
batches_next(BatchScan *batches)
{
	CHECK_FOR_INTERRUPTS();
	batches->tuple = systable_getnext(batches->scan);
	if (batches->tuple == NULL)
		return false;
	batches->table_id = DatumGetUInt64(batch_column(batches, REMOVED_TABLE_ID));
	batches->stamp = DatumGetTimestampTz(batch_column(batches, REMOVED_STAMP));
	return true;
}

static void
batches_end(BatchScan *batches)
{
	systable_endscan(batches->scan);
	table_close(batches->rel, NoLock);
}

/*
 * At-stamp callback: give this transaction's batches its stamp.  No other's are
 * both provisional and visible.
 */
static void
stamp_batches(TimestampTz stamp, void *argument)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	BatchScan batches = batches_begin(0, RELATA_PROVISIONAL - 1, snapshot, RowExclusiveLock);
	Datum value = TimestampTzGetDatum(stamp);
	int column = REMOVED_STAMP;
	bool isnull = false;

	while (batches_next(&batches))
	{
		HeapTuple tuple = heap_modify_tuple_by_cols(batches.tuple, RelationGetDescr(batches.rel), 1,
													&column, &value, &isnull);

		CatalogTupleUpdate(batches.rel, &batches.tuple->t_self, tuple);
		heap_freetuple(tuple);
	}
	batches_end(&batches);
	UnregisterSnapshot(snapshot);
}

static void
write_batch(RelataRemoval *removal)
{
	Datum values[REMOVED_TRACES] = {UInt64GetDatum(removal->table_id),
									TimestampTzGetDatum(RELATA_PROVISIONAL)};
	bool nulls[REMOVED_TRACES] = {0};
	int64 key;

	if (removal->batch.len == 0)
		return;
	relata_random(&key, sizeof(key));
	values[REMOVED_BATCH - 1] = Int64GetDatum(key);
	values[REMOVED_TRACES - 1] = PointerGetDatum(pq_endtypsend(&removal->batch));
	relata_extension_insert("ledger_removed", values, nulls);
	resetStringInfo(&removal->batch);
	if (relata_at_stamp_arguments(stamp_batches) == NIL)
		relata_at_stamp(stamp_batches, NULL);
}

/*
 * Begin to record the traces of versions that are removed from a table.  The
 * settings that output functions depend on are pinned until
 * relata_removal_end().
 */
RelataRemoval *
relata_removal_begin(const RelataStoredTable *table)
{
	RelataRemoval *removal = palloc_object(RelataRemoval);

	removal->table_id = table->id;
	removal->encoder = relata_encoder_begin(table);
	removal->settings = relata_text_settings_pin();
	initStringInfo(&removal->batch);
	return removal;
}

static void
begin_batch(RelataRemoval *removal)
{
	if (removal->batch.len > 0)
		return;
	appendStringInfoSpaces(&removal->batch, VARHDRSZ);
	pq_sendbyte(&removal->batch, BATCH_FORMAT);
	removal->position = (Position){0};
}

/* Append a number as a step from *last, and move that on. */
static void
put_step(StringInfo out, int64 *last, int64 number)
{
	uint8 bytes[10];
	CodecBuffer step = {.bytes = bytes, .capacity = sizeof(bytes)};

	codec_put_signed(&step, (int64) ((uint64) number - (uint64) *last));
	pq_sendbytes(out, (const char *) bytes, (int) step.size);
	*last = number;
}

/*
 * Hash a version, and append its trace to the batch.  An opening or a closing
 * by this same transaction is left out, as it will never have been in the
 * ledger.
 */
static void
add_trace(RelataRemoval *removal, RelataVersionScan *scan, RelataTrace trace)
{
	bool closed = trace.system_to < RELATA_PROVISIONAL && !trace.superseded;
	bool by_import = closed && trace.closed_at != 0;
	StringInfo out = &removal->batch;

	if (trace.system_from == RELATA_PROVISIONAL)
		return;
	begin_batch(removal);
	trace.opening = relata_encode_opening(removal->encoder, scan, NULL);
	relata_encode_conversions(removal->encoder, scan, &trace);
	pq_sendbyte(out, (closed ? TRACE_CLOSED : 0) | (trace.imported ? TRACE_IMPORTED : 0) |
						 (trace.nconversions > 0 ? TRACE_CONVERTED : 0) |
						 (trace.redacted ? TRACE_REDACTED : 0) |
						 (trace.superseded ? TRACE_SUPERSEDED : 0) |
						 (by_import ? TRACE_CLOSED_BY_IMPORT : 0));
	put_step(out, &removal->position.row_id, trace.row_id);
	put_step(out, &removal->position.time, trace.system_from);
	pq_sendbytes(out, (char *) trace.opening.bytes, MERKLE_HASH_SIZE);
	if (closed)
	{
		put_step(out, &removal->position.time, trace.system_to);
		put_step(out, &(int64){0}, trace.ended_by);
	}
	if (trace.imported)
		pq_sendint64(out, trace.loaded_at);
	if (by_import)
		pq_sendint64(out, trace.closed_at);
	if (trace.redacted)
		pq_sendint64(out, trace.redacted_after);
	if (trace.nconversions > 0)
		pq_sendint16(out, trace.nconversions);
	for (int i = 0; i < trace.nconversions; i++)
	{
		pq_sendint64(out, trace.conversions[i].commit);
		pq_sendbytes(out, (const char *) trace.conversions[i].hash.bytes, MERKLE_HASH_SIZE);
	}
	if (out->len >= BATCH_SIZE)
		write_batch(removal);
}

/* Leave the trace of a version that is about to be removed. */
void
relata_removal_add(RelataRemoval *removal, RelataVersionScan *scan, const RelataVersion *version)
{
	add_trace(removal, scan, relata_trace(version));
}

/*
 * Leave the trace of a version that is about to be redacted.  The commit gets a batch even if the
 * version needs no trace, since that is how the version finds its commit.
 */
void
relata_removal_add_superseded(RelataRemoval *removal, RelataVersionScan *scan)
{
	RelataTrace trace = relata_trace(relata_version_scan_current(scan));

	trace.superseded = true;
	begin_batch(removal);
	add_trace(removal, scan, trace);
}

/* Write the last batch of traces, restore the settings, and free the removal. */
void
relata_removal_end(RelataRemoval *removal)
{
	write_batch(removal);
	AtEOXact_GUC(true, removal->settings);
	relata_encoder_end(removal->encoder);
	pfree(removal->batch.data);
	pfree(removal);
}

static const RelataConversionEntry *
take_conversions(StringInfo in, int count)
{
	RelataConversionEntry *conversions = palloc_array(RelataConversionEntry, count);

	for (int i = 0; i < count; i++)
	{
		conversions[i].commit = pq_getmsgint64(in);
		pq_copymsgbytes(in, (char *) conversions[i].hash.bytes, MERKLE_HASH_SIZE);
	}
	return conversions;
}

/* Read a step from *last, and move that on.  Without "last", read a number of this size. */
static int64
take_number(StringInfo in, int64 *last, int size)
{
	CodecReader rest = {(const uint8 *) in->data + in->cursor, in->len - in->cursor, false};

	if (last == NULL)
		return size == sizeof(int64) ? pq_getmsgint64(in) : pq_getmsgint(in, size);
	*last = (int64) ((uint64) *last + (uint64) codec_get_signed(&rest));
	if (rest.failed)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata ledger has a trace that is cut short")));
	in->cursor = in->len - (int) rest.left;
	return *last;
}

/* "at" is NULL for the first format. */
static RelataTrace
take_trace(StringInfo in, Position *at)
{
	int flags = pq_getmsgbyte(in);
	RelataTrace trace = {.system_to = DT_NOEND, .imported = (flags & TRACE_IMPORTED) != 0};

	trace.redacted = (flags & TRACE_REDACTED) != 0;
	trace.superseded = (flags & TRACE_SUPERSEDED) != 0;
	trace.row_id = take_number(in, at ? &at->row_id : NULL, sizeof(int64));
	trace.system_from = take_number(in, at ? &at->time : NULL, sizeof(int64));
	pq_copymsgbytes(in, (char *) trace.opening.bytes, MERKLE_HASH_SIZE);
	if (flags & TRACE_CLOSED)
	{
		trace.system_to = take_number(in, at ? &at->time : NULL, sizeof(int64));
		trace.ended_by = (uint32) take_number(in, at ? &(int64){0} : NULL, sizeof(uint32));
	}
	if (trace.imported)
		trace.loaded_at = pq_getmsgint64(in);
	if (flags & TRACE_CLOSED_BY_IMPORT)
		trace.closed_at = pq_getmsgint64(in);
	if (trace.redacted)
		trace.redacted_after = pq_getmsgint64(in);
	if (flags & TRACE_CONVERTED)
	{
		trace.nconversions = (int) pq_getmsgint(in, 2);
		trace.conversions = take_conversions(in, trace.nconversions);
	}
	return trace;
}

static void
visit_batch(const bytea *bytes, RelataTraceVisitor visit, void *argument)
{
	StringInfoData in = {.data = VARDATA(bytes), .len = (int) VARSIZE(bytes) - VARHDRSZ};
	int format = pq_getmsgbyte(&in);
	Position position = {0};

	if (format != BATCH_FORMAT && format != BATCH_FORMAT_FIXED)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata ledger has traces of unknown format"),
				 errhint("Install the release of relata that wrote them, or a later one.")));
	while (in.cursor < in.len)
	{
		RelataTrace trace = take_trace(&in, format == BATCH_FORMAT ? &position : NULL);

		visit(&trace, argument);
		if (trace.conversions != NULL)
			pfree(unconstify(RelataConversionEntry *, trace.conversions));
	}
}

/* Visit the traces of a table's versions that were removed or superseded after a time. */
void
relata_removed_visit(uint64 table_id, TimestampTz after, Snapshot snapshot,
					 RelataTraceVisitor visit, void *argument)
{
	BatchScan batches = batches_begin(table_id, after, snapshot, AccessShareLock);

	while (batches_next(&batches))
	{
		bytea *bytes = DatumGetByteaPCopy(batch_column(&batches, REMOVED_TRACES));

		visit_batch(bytes, visit, argument);
		pfree(bytes);
	}
	batches_end(&batches);
}

/*
 * The stamp of a table's last committed batch, or -infinity.  The caller keeps other removers out.
 */
TimestampTz
relata_removal_last(uint64 table_id)
{
	RelataOwnScan *scan;
	ScanKeyData keys[2];
	TimestampTz last = DT_NOBEGIN;

	keys[0] = KEY_INT8(REMOVED_TABLE_ID, table_id);
	ScanKeyInit(&keys[1], REMOVED_STAMP, BTLessStrategyNumber, F_TIMESTAMPTZ_LT,
				TimestampTzGetDatum(RELATA_PROVISIONAL));
	scan = relata_own_scan_begin("ledger_removed", AccessShareLock, NULL, lengthof(keys), keys);
	if (relata_own_scan_next(scan, BackwardScanDirection))
		last = DatumGetTimestampTz(scan->values[REMOVED_STAMP - 1]);
	relata_own_scan_end(scan);
	return last;
}

/*
 * The commit that has the entry with a version's values.  That is the one that opened it, unless
 * it was redacted since its table arrived.  Provisional if that has yet to commit.
 */
TimestampTz
relata_sealing_commit(RelataDating *dating, const RelataTrace *trace)
{
	TimestampTz opening = relata_opening_commit(dating, trace);

	if (!trace->redacted || trace->redacted_after < dating->arrival)
		return opening;
	if (trace->redacted_after < dating->redaction_from ||
		trace->redacted_after >= dating->redaction_commit)
	{
		BatchScan batches = batches_begin(dating->table_id, trace->redacted_after, SnapshotSelf,
										  AccessShareLock);

		dating->redaction_from = trace->redacted_after;
		dating->redaction_commit = batches_next(&batches) ? batches.stamp : RELATA_PROVISIONAL;
		batches_end(&batches);
	}
	return Max(opening, dating->redaction_commit);
}

static void
cover_superseded(const RelataTrace *trace, void *argument)
{
	RelataIdRange *rows = argument;

	if (trace->superseded)
		*rows = (RelataIdRange){Min(rows->first, trace->row_id), Max(rows->last, trace->row_id)};
}

/*
 * Add an entry for each batch of traces that a wanted commit later than "after"
 * wrote.  For a batch of redacted versions, "visit" is called with the range of
 * their row ids, unless it is NULL.
 */
void
relata_removals_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot,
					   RelataRedactionVisitor visit, void *argument)
{
	BatchScan batches = batches_begin(0, after, snapshot, AccessShareLock);

	while (batches_next(&batches) && relata_entries_want(entries, batches.stamp))
	{
		bytea *bytes = DatumGetByteaPCopy(batch_column(&batches, REMOVED_TRACES));
		uint8 header[1 + 8] = {MERKLE_ENTRY_REMOVAL};
		RelataIdRange rows = {PG_INT64_MAX, 0};
		MerkleHasher hasher;

		if (visit != NULL && VARSIZE(bytes) > VARHDRSZ && *VARDATA(bytes) == BATCH_FORMAT)
			visit_batch(bytes, cover_superseded, &rows);
		if (visit != NULL && rows.first <= rows.last)
			visit(batches.table_id, batches.stamp, rows, argument);
		merkle_put_integer(header + 1, 8, batches.table_id);
		merkle_hash_begin_leaf(&hasher);
		merkle_hash_add(&hasher, header, sizeof(header));
		merkle_hash_add(&hasher, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
		relata_entries_add(entries,
						   (RelataEntryKey){batches.stamp, batches.table_id, MERKLE_ENTRY_REMOVAL,
											0, 0},
						   merkle_hash_end(&hasher));
		pfree(bytes);
	}
	batches_end(&batches);
}
