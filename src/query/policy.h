/*-------------------------------------------------------------------------
 * policy.h
 *		Keep the functions that a policy calls in the present.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_POLICY_H
#define RELATA_QUERY_POLICY_H

#include "nodes/pathnodes.h"

extern void relata_policy_init(void);
extern bool relata_policy_may_read_tables(Node *call);
extern Node *relata_policy_shield(PlannerInfo *root, Node *call);

#endif
