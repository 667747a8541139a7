/*-------------------------------------------------------------------------
 * output.c
 *		Hand events to the caller, with the provenance of their rows.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "core/base/call.h"
#include "core/provenance/stored.h"
#include "core/value/json_pack.h"
#include "feature/feed/feed.h"

#define REMEMBERED_RECORDS 1021
#define REMEMBERED_BYTES (4 * 1024 * 1024)

typedef struct Remembered
{
	TimestampTz stamp;
	uint32 number; /* 0 if unused */
	RelataAuthor author;
} Remembered;

typedef struct RelataFeedOrigins
{
	MemoryContext context;
	Remembered *records;
	TimestampTz listed_stamp; /* whose records "listed" has some of */
	List *listed;

	/* Versions loaded from the first time up to the second were committed at the second. */
	TimestampTz loaded_at;
	TimestampTz load_commit;
} RelataFeedOrigins;

static RelataFeedOrigins *
origins_of(RelataFeed *feed)
{
	if (feed->origins == NULL)
	{
		feed->origins = MemoryContextAllocZero(feed->context, sizeof(RelataFeedOrigins));
		feed->origins->context = AllocSetContextCreate(feed->context, "relata feed provenance",
													   ALLOCSET_DEFAULT_SIZES);
	}
	return feed->origins;
}

/*
 * Like relata_version_commit(), but remember the last import, to spare searches
 * of the event log.
 */
TimestampTz
relata_feed_writer(RelataFeed *feed, const RelataVersion *version)
{
	RelataFeedOrigins *origins;

	if (!(version->tag.flags & RELATA_TAG_IMPORTED))
		return version->system_from;
	origins = origins_of(feed);
	if (version->tag.loaded_at < origins->loaded_at ||
		version->tag.loaded_at >= origins->load_commit)
	{
		origins->loaded_at = version->tag.loaded_at;
		origins->load_commit = relata_version_commit(version, feed->table->id);
	}
	return origins->load_commit;
}

/*
 * Return relata_event_author() of a commit's record, valid until the next call, or
 * NULL if the reader may not see it.  "at_hand" is 0, or records of that commit
 * which may spare a lookup.
 */
const RelataAuthor *
relata_feed_author(RelataFeed *feed, TimestampTz stamp, uint32 record, Datum at_hand)
{
	RelataFeedOrigins *origins = origins_of(feed);
	MemoryContext caller;
	Remembered *entry;

	if (!feed->sees_own[RELATA_TAG] || record == 0)
		return NULL;
	if (origins->records == NULL ||
		MemoryContextMemAllocated(origins->context, false) > REMEMBERED_BYTES)
	{
		MemoryContextReset(origins->context);
		origins->records = MemoryContextAllocZero(origins->context,
												  sizeof(Remembered) * REMEMBERED_RECORDS);
		origins->listed = NIL;
	}
	entry = &origins->records[((uint64) stamp + record) % REMEMBERED_RECORDS];
	if (entry->stamp == stamp && entry->number == record)
		return &entry->author;

	caller = MemoryContextSwitchTo(origins->context);
	if (origins->listed_stamp != stamp)
		origins->listed = at_hand != (Datum) 0 ?
							  relata_records_decode(datumCopy(at_hand, false, -1)) :
							  NIL;
	if (relata_record_among(origins->listed, record) == NULL)
		origins->listed = relata_records_fetch_near(feed->table->id, stamp, record, feed->snapshot);
	origins->listed_stamp = stamp;
	*entry = (Remembered){stamp, record,
						  relata_event_author(relata_record_among(origins->listed, record))};
	MemoryContextSwitchTo(caller);
	return &entry->author;
}

/*
 * Return an event to the caller of relata.changes(), with the cursor, which
 * must already follow it.  The current memory context is feed->event_context,
 * and this resets it.
 */
void
relata_feed_emit(RelataFeed *feed, JsonbValue event)
{
	Datum values[] = {PointerGetDatum(relata_cursor_text(&feed->cursor)),
					  JsonbPGetDatum(relata_json_pack(&event))};

	Assert(feed->room > 0 && CurrentMemoryContext == feed->event_context);
	relata_return_row(feed->result, values, NULL);
	feed->room--;
	MemoryContextReset(feed->event_context);
}
