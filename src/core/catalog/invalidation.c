/*-------------------------------------------------------------------------
 * invalidation.c
 *		Tells relata's caches that a relation has changed.
 *
 * A backend has room for ten relcache callbacks, and ends with a FATAL error
 * at the eleventh.  The server itself can use six, and other extensions need
 * some, so all of relata shares one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"

#include "core/catalog/invalidation.h"

static RelataInvalidationListener listeners[16];
static size_t nlisteners = 0;
static uint64 count = 0;

static void
tell_listeners(Datum arg, Oid relid)
{
	count++;
	for (size_t i = 0; i < nlisteners; i++)
		listeners[i](relid);
}

void
relata_invalidation_init(void)
{
	CacheRegisterRelcacheCallback(tell_listeners, (Datum) 0);
}

/* Have a function called for each invalidation from now on.  Each cache does this once. */
void
relata_invalidation_listen(RelataInvalidationListener listener)
{
	if (nlisteners == lengthof(listeners))
		elog(FATAL, "too many listeners for invalidations");
	listeners[nlisteners++] = listener;
}

/*
 * The number of invalidations that this backend has seen.  What was read from the catalogs is
 * still true if the number is the same as before the reading began.
 */
uint64
relata_invalidation_count(void)
{
	return count;
}
