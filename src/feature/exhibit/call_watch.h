/*-------------------------------------------------------------------------
 * call_watch.h
 *		Watch what a replay calls, when the one who sealed it could not act as the caller.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_CALL_WATCH_H
#define RELATA_EXHIBIT_CALL_WATCH_H

#include "nodes/nodes.h"

/* Each refuses all that those before it do. */
typedef enum RelataWatch
{
	RELATA_WATCH_NOTHING,
	RELATA_WATCH_STRANGER, /* the caller did not write the query */
	RELATA_WATCH_REMOVAL,  /* a removal waits for it, and must be able to cancel it */
	RELATA_WATCH_STAND_IN  /* it runs with privileges that its author lacks */
} RelataWatch;

/* A mode, set for a replay. */
extern RelataWatch relata_watching;

extern void relata_call_watch_check(Oid function, bool unless_compiled);
extern void relata_call_watch_call(Oid function);
extern bool relata_can_act_as_caller(Oid role);
extern void relata_call_watch_policies(Node *policies);

#endif
