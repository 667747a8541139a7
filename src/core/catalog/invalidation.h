/*-------------------------------------------------------------------------
 * invalidation.h
 *		Whether what a backend has read from the catalogs is still true.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_INVALIDATION_H
#define RELATA_CATALOG_INVALIDATION_H

#include "utils/hsearch.h"

/* Takes InvalidOid when any relation may have changed.  It must not read the catalogs. */
typedef void (*RelataInvalidationListener)(Oid relid);

/* Values by OID.  Define one statically, with its first two members. */
typedef struct RelataCache
{
	const char *name;

	/* Runs in the caller's memory context.  What the value points to must be in "keep". */
	Datum (*read)(const void *argument, MemoryContext keep);
	HTAB *entries;
	void *last_used; /* one of those */
} RelataCache;

extern void relata_invalidation_init(void);
extern void relata_invalidation_listen(RelataInvalidationListener listener);
extern uint64 relata_invalidation_count(void);
extern uint64 relata_invalidation_known_at(uint64 began);
extern bool relata_relation_changed(Oid relid, uint64 known_at);
extern bool relata_syscache_changed(int syscache, uint64 known_at);
extern Datum relata_cache_lookup(RelataCache *cache, Oid key, Oid relid, Oid other,
								 const void *argument);

#endif
