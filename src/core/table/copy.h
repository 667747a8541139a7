/*-------------------------------------------------------------------------
 * copy.h
 *		Complete the rows of COPY FROM before it routes and checks them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COPY_H
#define RELATA_TABLE_COPY_H

#include "nodes/nodes.h"

#include "hooks.h"

extern void relata_copy_utility(RelataUtility *utility);
extern Node *relata_copy_condition(void);

#endif
