/*-------------------------------------------------------------------------
 * invalidation.c
 *		Whether what a backend has read from the catalogs is still true.
 *
 * Invalidations are counted.  A cache keeps with each value the count from before it was read,
 * and asks at each use whether a source of the value has changed since.  So news that arrives
 * in the middle of a reading is not lost, and no invalidation frees what a caller is using.
 * A value that has never been read has the count 0, which is always out of date.
 *
 * The server's caches give no such promise.  Taking a lock, and so any catalog lookup, can
 * rebuild an open relation.  Its tuple descriptor and rd_rel stay in place, but its triggers and
 * its list of foreign keys do not: copy them before walking them.  Copy a name out of a row
 * type's descriptor before releasing that.
 *
 * A backend has room for ten relcache callbacks, and ends with a FATAL error at the eleventh.
 * The server itself can use six, and other extensions need some, so all of relata shares one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/base/support.h"
#include "core/catalog/invalidation.h"

/* Relations share these; a collision costs one needless reading. */
#define RELATION_SLOTS 4096

typedef struct CacheEntry
{
	Oid key;
	Oid relid;
	Oid other;
	uint64 known_at;
	Datum value;
	MemoryContext context; /* NULL if the value points to nothing */
} CacheEntry;

static const int watched_syscaches[] = {AMOID, AUTHOID, NAMESPACEOID, SUBSCRIPTIONRELMAP, TYPEOID};

static RelataInvalidationListener listeners[4];
static size_t nlisteners = 0;

static uint64 count = 1;
static uint64 all_changed_at = 1;
static uint64 relation_changed_at[RELATION_SLOTS];
static uint64 syscache_changed_at[SysCacheSize];

static void
note_relation(Datum arg, Oid relid)
{
	if (OidIsValid(relid))
		relation_changed_at[relid % RELATION_SLOTS] = ++count;
	else
		all_changed_at = ++count;
	for (size_t i = 0; i < nlisteners; i++)
		listeners[i](relid);
}

static void
note_syscache(Datum arg, int syscache, uint32 hash)
{
	syscache_changed_at[syscache] = ++count;
}

/* Register the callback that all of relata's caches share.  Called at library load. */
void
relata_invalidation_init(void)
{
	CacheRegisterRelcacheCallback(note_relation, (Datum) 0);
	for (size_t i = 0; i < lengthof(watched_syscaches); i++)
	{
		syscache_changed_at[watched_syscaches[i]] = count;
		CacheRegisterSyscacheCallback(watched_syscaches[i], note_syscache, (Datum) 0);
	}
}

/* For work that cannot wait for the next use: have a function called as a relation changes. */
void
relata_invalidation_listen(RelataInvalidationListener listener)
{
	if (nlisteners == lengthof(listeners))
		elog(FATAL, "too many listeners for invalidations");
	listeners[nlisteners++] = listener;
}

/* Return a counter that stays the same as long as no relation, type or schema has changed. */
uint64
relata_invalidation_count(void)
{
	return count;
}

/*
 * The count to keep with a value that has just been read, given the count before the reading.
 * Under debug_discard_caches every reading takes in invalidations, so there they must pass.
 */
uint64
relata_invalidation_known_at(uint64 began)
{
	return debug_discard_caches > 0 ? count : began;
}

/* May a relation have changed since the count was "known_at"? */
bool
relata_relation_changed(Oid relid, uint64 known_at)
{
	return Max(all_changed_at, relation_changed_at[relid % RELATION_SLOTS]) > known_at;
}

/* The same for any row behind one of watched_syscaches. */
bool
relata_syscache_changed(int syscache, uint64 known_at)
{
	Assert(syscache_changed_at[syscache] != 0);
	return syscache_changed_at[syscache] > known_at;
}

static bool
is_fresh(const CacheEntry *entry, Oid relid, Oid other)
{
	return entry->relid == relid && entry->other == other &&
		   !relata_relation_changed(relid, entry->known_at) &&
		   !relata_relation_changed(other, entry->known_at);
}

/*
 * The value for a key.  It follows from the definitions of two relations, which may be the same,
 * and is read again, with "argument", once either has changed.  What it points to lasts at least
 * until the transaction ends.
 */
Datum
relata_cache_lookup(RelataCache *cache, Oid key, Oid relid, Oid other, const void *argument)
{
	uint64 began = count;
	MemoryContext context;
	CacheEntry *entry;
	Datum value;
	bool found;

	if (cache->entries == NULL)
	{
		cache->entries =
			relata_hash_create(cache->name, sizeof(Oid), sizeof(CacheEntry), TopMemoryContext);
	}
	entry = cache->last_used;
	if (entry == NULL || entry->key != key)
		entry = cache->last_used = hash_search(cache->entries, &key, HASH_FIND, NULL);
	if (entry != NULL && is_fresh(entry, relid, other))
		return entry->value;

	/* It joins the cache only once it is complete. */
	context = AllocSetContextCreate(CurrentMemoryContext, "relata cache", ALLOCSET_SMALL_SIZES);
	MemoryContextSetIdentifier(context, cache->name);
	value = cache->read(argument, context);
	entry = hash_search(cache->entries, &key, HASH_ENTER, &found);
	if (found && entry->context != NULL)
		MemoryContextSetParent(entry->context, TopTransactionContext);
	*entry = (CacheEntry){key, relid, other, relata_invalidation_known_at(began), value, NULL};
	if (MemoryContextIsEmpty(context))
		MemoryContextDelete(context);
	else
		MemoryContextSetParent(entry->context = context, CacheMemoryContext);
	return value;
}
