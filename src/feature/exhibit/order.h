/*-------------------------------------------------------------------------
 * order.h
 *		Make a query's result independent of the order in which rows are read.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_ORDER_H
#define RELATA_EXHIBIT_ORDER_H

#include "nodes/parsenodes.h"

#include "compat.h"

typedef enum RelataSensitivity
{
	RELATA_ANY_ORDER,
	RELATA_PICKS_BY_ORDER,	/* only which of several equal values it gives */
	RELATA_ROUNDS_BY_ORDER, /* only in its last digits */
	RELATA_NEEDS_ORDER
} RelataSensitivity;

pg_noreturn extern void relata_exhibit_refuse(const char *what, const char *hint);

/* Each refuses, or changes its argument; the result says whether it did. */
extern bool relata_order_query(Query *query, bool as_array, bool breaks_ties);
extern bool relata_order_aggregate(Aggref *aggregate, bool breaks_ties);
extern bool relata_order_window(Query *query, WindowFunc *call, bool breaks_ties);

extern RelataSensitivity relata_sensitivity(Oid aggregate);
extern RelataSensitivity relata_window_sensitivity(const WindowFunc *call,
												   const WindowClause *window);
extern List *relata_window_calls(Query *query);
extern List *relata_window_inputs(Query *query);
extern WindowClause *relata_window_of(const Query *query, const WindowFunc *call);
extern WindowClause *relata_window_make_own(Query *query, WindowFunc *call);
extern bool relata_window_takes_one_key(const WindowClause *window);

#endif
