/*-------------------------------------------------------------------------
 * order_bounds.h
 *		Which partitions a version belongs to, for the keys that only they have.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_ORDER_BOUNDS_H
#define RELATA_FEED_ORDER_BOUNDS_H

#include "nodes/execnodes.h"

#include "feature/feed/order_keys.h"

/* The values that some partitions of one table go by. */
typedef struct RelataOrderBounds RelataOrderBounds;

extern RelataOrderBounds *relata_order_bounds_begin(MemoryContext keep);
extern ExprState *relata_order_bounds_add(RelataOrderBounds *bounds, Oid partition,
										  const List *map);
extern bool relata_order_bounds_load(RelataOrderBounds *bounds, RelataOrderValue value,
									 void *argument);
extern bool relata_order_bounds_hold(const RelataOrderBounds *bounds, ExprState *constraint);

#endif
