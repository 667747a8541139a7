/*-------------------------------------------------------------------------
 * invalidation.h
 *		Tells relata's caches that a relation has changed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_INVALIDATION_H
#define RELATA_CATALOG_INVALIDATION_H

/* Takes InvalidOid when any relation may have changed.  It must not read the catalogs. */
typedef void (*RelataInvalidationListener)(Oid relid);

extern void relata_invalidation_init(void);
extern void relata_invalidation_listen(RelataInvalidationListener listener);
extern uint64 relata_invalidation_count(void);

#endif
