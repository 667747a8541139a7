/*-------------------------------------------------------------------------
 * matches.h
 *		The rows that a portion write will change, found and locked in advance.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_MATCHES_H
#define RELATA_PORTION_MATCHES_H

#include "access/tableam.h"
#include "datatype/timestamp.h"
#include "nodes/execnodes.h"

/* A row and a portion of it.  A join can give one row several. */
typedef struct RelataMatch
{
	bool ended;
	ResultRelInfo *leaf;
	ItemPointerData tid; /* in history, if ended */
	TimestampTz from;
	TimestampTz to;
	TupleTableSlot *slot; /* as the plan gave it, and ModifyTable expects it */
} RelataMatch;

typedef struct RelataMatches RelataMatches;

extern RelataMatches *relata_matches_find(ModifyTableState *modify, PlanState *plan,
										  TupleTableSlot *slot);
extern bool relata_matches_lock(RelataMatches *matches, bool may_recheck);
extern void relata_matches_rewind(RelataMatches *matches, bool ended);
extern bool relata_matches_next(RelataMatches *matches, RelataMatch *match);
extern void relata_matches_redirect(RelataMatches *matches, RelataMatch *match,
									TupleTableSlot *row);
extern void relata_matches_end(RelataMatches *matches);
extern bool relata_match_same_row(const RelataMatch *a, const RelataMatch *b);
extern TM_Result relata_match_lock(const RelataMatch *match, EState *estate, TupleTableSlot *row,
								   TM_FailureData *failure);

#endif
