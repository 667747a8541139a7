/*-------------------------------------------------------------------------
 * cache.h
 *		What a backend remembers of segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_CACHE_H
#define RELATA_SEGMENT_CACHE_H

#include "core/segment/set.h"
#include "core/segment/shelf.h"

/* What some notes are about.  Members that do not matter are 0. */
typedef struct SegmentSubject
{
	void (*forget)(void *note); /* frees one */
	int field;
	Oid type;
	Oid collation;
	bool has_default; /* of the column, whose field a rollback can pass to another */
} SegmentSubject;

/* Of one history relation.  It is good until the next call here for another set. */
typedef struct SegmentCache
{
	Oid history;
	MemoryContext context;			  /* for notes */
	MemoryContext generation_context; /* for what holds only for this generation */
	List *summaries;				  /* see choice.c */
	Shelf segments;					  /* see holder.c */

	/* The rest is private. */
	uint64 generation;
	int count;
	int32 last_era;
	SegmentEntry *entries;
	List *notebooks;
} SegmentCache;

/* Beyond this, bloom filters are read each time, and other tables are forgotten. */
#define SEGMENT_CACHE_BYTES (32 * 1024 * 1024)

extern const SegmentLayout *relata_cached_layout(Relation history);
extern bool relata_cached_entries(SegmentSet *set);
extern SegmentCache *relata_cache_entries(const SegmentSet *set);
extern SegmentCache *relata_segment_cache(const SegmentSet *set);
extern void **relata_cache_notes(SegmentCache *cache, SegmentSubject subject);
extern bool relata_cache_is_full(void);

#endif
