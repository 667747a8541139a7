/*-------------------------------------------------------------------------
 * id_set.h
 *		Arithmetic on sets of row ids.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_ID_SET_H
#define RELATA_STORE_ID_SET_H

#include "nodes/pg_list.h"

#include "core/clock/changes.h"

/* Every set that these take or give is normalized. */
extern RelataIdSet relata_id_set_all(void);
extern int64 relata_id_set_size(const RelataIdSet *set);
extern char *relata_id_set_text(const RelataIdSet *set);
extern bool relata_id_set_unite(RelataIdSet *set, const RelataIdSet *more);
extern RelataIdSet relata_id_set_except(const RelataIdSet *set, const RelataIdSet *unwanted);

#endif
