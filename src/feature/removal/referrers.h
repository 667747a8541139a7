/*-------------------------------------------------------------------------
 * referrers.h
 *		Find the rows that refer, or have referred, to rows that are to be erased.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_REFERRERS_H
#define RELATA_REMOVAL_REFERRERS_H

#include "feature/removal/references.h"

typedef struct RelataReferredKeys RelataReferredKeys;

typedef struct RelataReferrers
{
	RelataIdSet ever;	/* some version referred to one of them */
	RelataIdSet lastly; /* the row still does, or did when it was deleted */
} RelataReferrers;

extern RelataReferredKeys *relata_referred_keys(const RelataReference *reference,
												const List *parents);
extern RelataReferrers relata_referrers(RelataReferredKeys *keys, const RelataRowSet *child,
										TimestampTz released_at);
extern void relata_referred_keys_end(RelataReferredKeys *keys);

#endif
