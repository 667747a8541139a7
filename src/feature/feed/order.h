/*-------------------------------------------------------------------------
 * order.h
 *		Put a transaction's row events in an order that breaks no key.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_ORDER_H
#define RELATA_FEED_ORDER_H

#include "feature/feed/order_keys.h"

/* Where the caller finds an event again. */
typedef struct RelataOrderItem
{
	int64 table;
	int64 first;
	int64 last;
} RelataOrderItem;

typedef struct RelataOrder RelataOrder;

extern RelataOrder *relata_order_begin(void);
extern void relata_order_add(RelataOrder *order, RelataOrderItem item, const List *keys,
							 const uint64 *before, const uint64 *after);
extern bool relata_order_next(RelataOrder *order, RelataOrderItem *item);

#endif
