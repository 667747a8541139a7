/*-------------------------------------------------------------------------
 * holds.h
 *		What keeps versions from being removed: legal holds, and exhibits.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_HOLDS_H
#define RELATA_STORE_HOLDS_H

#include "utils/jsonb.h"

#include "core/base/id_set.h"

/* An exhibit reads the versions with system_from <= to and system_to > from. */
typedef struct RelataPin
{
	TimestampTz from;
	TimestampTz to;
	const char *exhibit;
	int32 seq;
} RelataPin;

/* For those who remove.  Each keeps new holds and pins out until the transaction ends. */
extern bool relata_table_is_held(uint64 table_id);
extern RelataIdSet relata_held_rows(uint64 table_id);
extern void relata_require_not_held(uint64 table_id, const RelataIdSet *rows,
									const char *table_name);
extern List *relata_pinned_times(uint64 table_id);

/* For those who keep. */
extern void relata_lock_out_removals(uint64 table_id);
extern void relata_hold_add(uint64 table_id, const char *name, const RelataIdSet *rows, Jsonb *key);
extern bool relata_hold_remove(uint64 table_id, const char *hold);
extern void relata_pin_add(uint64 table_id, const RelataPin *pin);
extern void relata_pin_remove(uint64 table_id, const char *exhibit, int32 seq);

#endif
