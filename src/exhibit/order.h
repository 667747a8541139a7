/*-------------------------------------------------------------------------
 * order.h
 *		Make a query's result independent of the order in which rows are read.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_ORDER_H
#define RELATA_EXHIBIT_ORDER_H

#include "nodes/parsenodes.h"

#include "compat.h"

pg_noreturn extern void relata_exhibit_refuse(const char *what, const char *hint);

/* Each refuses, or changes its argument; the result says whether it did. */
extern bool relata_order_query(Query *query, bool as_array);
extern bool relata_order_aggregate(Aggref *aggregate);
extern bool relata_order_window(Query *query, WindowFunc *call);

#endif
