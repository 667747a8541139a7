/*-------------------------------------------------------------------------
 * call_watch.h
 *		Watch what a replay calls, when the one who sealed it could not act as the caller.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_CALL_WATCH_H
#define RELATA_EXHIBIT_CALL_WATCH_H

#include "nodes/nodes.h"

extern void relata_call_watch_init(void);
extern bool relata_can_act_as_caller(Oid role);
extern bool relata_call_watch(bool on);
extern void relata_call_watch_policies(Node *policies);

#endif
