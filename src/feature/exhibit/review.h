/*-------------------------------------------------------------------------
 * review.h
 *		Replay links for a removal, which their code can neither stop nor stall.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_REVIEW_H
#define RELATA_EXHIBIT_REVIEW_H

#include "feature/exhibit/link.h"

/* The replays of one removal. */
typedef struct RelataReviews
{
	MemoryContext context;
	List *accounts; /* the time that each role's links have had */
} RelataReviews;

extern void relata_review_init(void);
extern const char *relata_review_link(RelataReviews *reviews, const RelataLink *link, bool trusted);

#endif
