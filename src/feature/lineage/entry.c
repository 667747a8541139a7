/*-------------------------------------------------------------------------
 * entry.c
 *		The provenance of one version, as JSON.
 *
 * No setting changes the text, so it can be sealed.  Nothing here checks privileges.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/provenance/stored.h"
#include "core/store/stored_table.h"
#include "feature/lineage/entry.h"

#define CACHED_BATCHES 64

/* The records that share a row of the commit log. */
typedef struct Batch
{
	MemoryContext context;
	uint64 table_id;
	TimestampTz stamp;
	List *records;
} Batch;

struct RelataRecordCache
{
	MemoryContext context;
	Snapshot snapshot;
	int oldest;
	Batch batches[CACHED_BATCHES];
	List *tables; /* of RelataStoredTable */

	/* The last import that was looked up. */
	uint64 import_table;
	TimestampTz import_after;
	TimestampTz import_stamp;
};

/* An empty text was not given, and is shown as null. */
static void
append_text(StringInfo out, const char *key, const char *text)
{
	appendStringInfo(out, ", \"%s\": ", key);
	if (text == NULL || *text == '\0')
		appendStringInfoString(out, "null");
	else
		escape_json(out, text);
}

static char *
time_text(TimestampTz time, char *buffer)
{
	const int utc = 0;

	return JsonEncodeDateTime(buffer, TimestampTzGetDatum(time), TIMESTAMPTZOID, &utc);
}

static void
append_author(StringInfo out, const RelataRecord *record)
{
	bool known = record != NULL && !record->erased;

	append_text(out, "source", known ? relata_record_source(record) : NULL);
	append_text(out, "role", known ? record->role : NULL);
	append_text(out, "login", !known ? NULL : *record->login ? record->login :
															   record->role);
	append_text(out, "purpose", known ? record->purpose : NULL);
	append_text(out, "reason", known ? record->reason : NULL);

	/* Exhibits have sealed entries without these keys, so they are there only when given. */
	if (known && *record->actor != '\0')
		append_text(out, "actor", record->actor);
	if (known && *record->context != '\0')
		appendStringInfo(out, ", \"context\": %s", record->context);
	if (record != NULL && record->erased)
		appendStringInfoString(out, ", \"erased\": true");
}

/* Return the method of a version with these flags in its tag, if its writer stated none. */
const char *
relata_default_method(uint8 flags)
{
	if (flags & RELATA_TAG_ADOPTED)
		return "adopt";
	if (flags & RELATA_TAG_IMPORTED)
		return "import";
	if (flags & RELATA_TAG_ENDED)
		return "delete";
	return flags & RELATA_TAG_FIRST ? "insert" : "update";
}

/* All but the closing brace. */
static void
open_entry(StringInfo out, uint64 table_id, const RelataVersion *version,
		   const RelataRecord *record, TimestampTz recorded_at)
{
	RelataRef origin = relata_version_origin(version, table_id);
	bool known = record != NULL && !record->erased;
	char confidence[DOUBLE_SHORTEST_DECIMAL_LEN] = "null";
	char time[MAXDATELEN + 1];

	if (known)
		double_to_shortest_decimal_buf(record->confidence, confidence);
	appendStringInfo(out, "{\"ref\": \"%s\", \"row_id\": %lld, \"confidence\": %s",
					 relata_ref_text((RelataRef){table_id, version->row_id, version->system_from}),
					 (long long) version->row_id, confidence);
	append_text(out, "method",
				!known			? NULL :
				*record->method ? record->method :
								  relata_default_method(version->tag.flags));
	append_text(out, "recorded_at", time_text(recorded_at, time));
	append_text(out, "derived_from", origin.row_id != 0 ? relata_ref_text(origin) : NULL);
	append_author(out, record);
}

/* Append a JSON object that says who closed a version, when and why. */
static void
append_ending(StringInfo out, const RelataRecord *record, TimestampTz stamp)
{
	char time[MAXDATELEN + 1];

	appendStringInfo(out, "{\"at\": \"%s\"", time_text(stamp, time));
	append_author(out, record);
	appendStringInfoChar(out, '}');
}

/*
 * Make a cache of provenance records in the current memory context.  The
 * snapshot must last as long; NULL means the active one.
 */
RelataRecordCache *
relata_record_cache(Snapshot snapshot)
{
	RelataRecordCache *cache = palloc0_object(RelataRecordCache);

	cache->context = CurrentMemoryContext;
	cache->snapshot = snapshot;
	return cache;
}

static Snapshot
snapshot_of(const RelataRecordCache *cache)
{
	return cache->snapshot != NULL ? cache->snapshot : GetActiveSnapshot();
}

/* Fetch a commit's record, or NULL if there is none.  The result is good until the next call. */
const RelataRecord *
relata_record_cached(RelataRecordCache *cache, uint64 table_id, TimestampTz stamp, uint32 number)
{
	MemoryContext caller;
	Batch *batch;

	if (number == 0)
		return NULL;
	for (int i = 0; i < CACHED_BATCHES; i++)
	{
		const RelataRecord *record = cache->batches[i].stamp == stamp &&
											 cache->batches[i].table_id == table_id ?
										 relata_record_among(cache->batches[i].records, number) :
										 NULL;

		if (record != NULL)
			return record;
	}
	batch = &cache->batches[cache->oldest];
	cache->oldest = (cache->oldest + 1) % CACHED_BATCHES;
	batch->records = NIL;
	if (batch->context == NULL)
		batch->context = AllocSetContextCreate(cache->context, "relata records",
											   ALLOCSET_SMALL_SIZES);
	MemoryContextReset(batch->context);
	caller = MemoryContextSwitchTo(batch->context);
	batch->records = stamp == RELATA_PROVISIONAL ?
						 relata_pending_records_near(number) :
						 relata_records_fetch_near(table_id, stamp, number, snapshot_of(cache));

	/* FOR UPDATE can return a version that is newer than the snapshot. */
	if (batch->records == NIL && stamp != RELATA_PROVISIONAL)
		batch->records = relata_records_fetch_near(table_id, stamp, number, SnapshotSelf);
	MemoryContextSwitchTo(caller);

	/* A rollback to a savepoint gives a pending record's number to another. */
	batch->stamp = stamp == RELATA_PROVISIONAL ? DT_NOEND : stamp;
	batch->table_id = table_id;
	return relata_record_among(batch->records, number);
}

/* Finding the commit of an import takes a search, so the last is remembered. */
static TimestampTz
commit_of(RelataRecordCache *cache, uint64 table_id, const RelataVersion *version)
{
	TimestampTz loaded_at = version->tag.loaded_at;

	if (!(version->tag.flags & RELATA_TAG_IMPORTED))
		return version->system_from;
	if (cache->import_table != table_id || loaded_at < cache->import_after ||
		loaded_at >= cache->import_stamp)
	{
		cache->import_stamp = relata_version_commit(version, table_id);
		cache->import_table = table_id;
		cache->import_after = loaded_at;
	}
	return cache->import_stamp;
}

static void
fetch_open_entry(StringInfo out, RelataRecordCache *cache, uint64 table_id,
				 const RelataVersion *version)
{
	TimestampTz stamp = commit_of(cache, table_id, version);

	open_entry(out, table_id, version,
			   relata_record_cached(cache, table_id, stamp, version->tag.record), stamp);
}

/* As it was called when the version was written, so that a rename changes no answer. */
static const char *
table_name_at(RelataRecordCache *cache, uint64 table_id, TimestampTz time)
{
	const RelataStoredTable *table = NULL;
	const RelataRevision *revision;

	foreach_ptr(RelataStoredTable, known, cache->tables)
		if (known->id == table_id)
			table = known;
	if (table == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(cache->context);

		table = relata_stored_table(table_id, snapshot_of(cache));
		if (table != NULL)
			cache->tables = lappend(cache->tables, unconstify(RelataStoredTable *, table));
		MemoryContextSwitchTo(caller);
	}
	if (table == NULL)
		return NULL;
	revision = relata_revision_at(table->revisions, time);
	return quote_qualified_identifier(revision->schema_name, revision->table_name);
}

/*
 * Like relata_entry_fetch(), with the keys "table" and "ended", which is null
 * until the version is closed.
 */
void
relata_entry_fetch_whole(StringInfo out, RelataRecordCache *cache, uint64 table_id,
						 const RelataVersion *version)
{
	fetch_open_entry(out, cache, table_id, version);
	append_text(out, "table", table_name_at(cache, table_id, version->system_from));
	appendStringInfoString(out, ", \"ended\": ");
	if (version->system_to == DT_NOEND)
		appendStringInfoString(out, "null");
	else
		append_ending(out,
					  relata_record_cached(cache, table_id,
										   relata_version_closing_commit(version, table_id),
										   version->tag.ended_by),
					  version->system_to);
	appendStringInfoChar(out, '}');
}
