/*-------------------------------------------------------------------------
 * replication.h
 *		What stock publications and subscriptions need from relata.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REPLICATION_REPLICATION_H
#define RELATA_REPLICATION_REPLICATION_H

#include "hooks.h"

extern void relata_replication_utility(RelataUtility *utility);

#endif
