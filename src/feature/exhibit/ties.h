/*-------------------------------------------------------------------------
 * ties.h
 *		Give rows an order that cannot change, wherever a query's result depends on one.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_TIES_H
#define RELATA_EXHIBIT_TIES_H

#include "nodes/parsenodes.h"

extern void relata_break_ties(Query *query, bool order_counts);
extern void relata_break_window_ties(Query *query, WindowFunc *call);

#endif
