/*-------------------------------------------------------------------------
 * subscribed.h
 *		Keep a relata table from subscribing to the live rows of another.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_SUBSCRIBED_H
#define RELATA_TABLE_SUBSCRIBED_H

#include "access/xact.h"
#include "nodes/parsenodes.h"

extern void relata_subscription_check_new(const CreateSubscriptionStmt *stmt);
extern void relata_subscription_check_altered(const AlterSubscriptionStmt *stmt);
extern void relata_subscription_note_delete(Oid relid);
extern void relata_subscription_on_transaction(XactEvent event);

#endif
