/*-------------------------------------------------------------------------
 * reclaim.h
 *		Give back the index space that compaction leaves empty.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPACTION_RECLAIM_H
#define RELATA_COMPACTION_RECLAIM_H

#include "hooks.h"

extern void relata_reclaim_utility(RelataUtility *utility);
extern void relata_reclaim(Oid history);

#endif
