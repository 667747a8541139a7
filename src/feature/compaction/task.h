/*-------------------------------------------------------------------------
 * task.h
 *		The background task that compacts history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPACTION_TASK_H
#define RELATA_COMPACTION_TASK_H

extern void relata_compaction_init(void);
extern void relata_compaction_request(void);

#endif
