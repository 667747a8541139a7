/*-------------------------------------------------------------------------
 * reclaim.h
 *		Give back the index space that compaction leaves empty.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPACTION_RECLAIM_H
#define RELATA_COMPACTION_RECLAIM_H

extern void relata_reclaim_init(void);
extern void relata_reclaim(Oid history);

#endif
