/*-------------------------------------------------------------------------
 * replay.h
 *		Run a link again, and say what became of its seal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_REPLAY_H
#define RELATA_EXHIBIT_REPLAY_H

#include "feature/exhibit/run.h"

#define RELATA_OUT_OF_TIME "its replay took too long"

typedef enum RelataReplayStatus
{
	RELATA_VERIFIED,
	RELATA_MISMATCH,
	RELATA_ERASED,
	RELATA_DENIED,
	RELATA_UNREPLAYABLE,
	RELATA_KEPT
} RelataReplayStatus;

typedef struct RelataReplay
{
	RelataReplayStatus status;
	const char *seal;			  /* NULL unless the statement ran */
	const char *detail;			  /* NULL if verified */
	const RelataKeptResult *kept; /* if that is the status */
	List *definitions;			  /* if it ran, and all is defined as when it was sealed */
} RelataReplay;

extern const char *const relata_replay_statuses[];

extern RelataLink *relata_link_required(const char *exhibit, const int32 *seq);
extern RelataReplay relata_replay(RelataRun run);

#endif
