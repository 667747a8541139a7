/*-------------------------------------------------------------------------
 * id_set.h
 *		Arithmetic on sets of row ids.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_ID_SET_H
#define RELATA_BASE_ID_SET_H

#include "nodes/pg_list.h"

typedef struct RelataIdRange
{
	int64 first;
	int64 last;
} RelataIdRange;

typedef struct RelataIdSet
{
	int count;
	int capacity;
	RelataIdRange *ranges;
} RelataIdSet;

extern void relata_id_set_add(RelataIdSet *set, int64 first, int64 last);
extern void relata_id_set_normalize(RelataIdSet *set);

/* Every set that these take or give is normalized. */
extern int relata_id_set_search(const RelataIdSet *set, int64 id);
extern bool relata_id_set_overlaps(const RelataIdSet *set, int64 first, int64 last);
extern RelataIdSet relata_id_set_all(void);
extern int64 relata_id_set_size(const RelataIdSet *set);
extern char *relata_id_set_text(const RelataIdSet *set);
extern bool relata_id_set_unite(RelataIdSet *set, const RelataIdSet *more);
extern RelataIdSet relata_id_set_except(const RelataIdSet *set, const RelataIdSet *unwanted);

#endif
