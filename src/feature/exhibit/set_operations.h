/*-------------------------------------------------------------------------
 * set_operations.h
 *		Restate UNION, INTERSECT and EXCEPT in forms that can take a tie key.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_SET_OPERATIONS_H
#define RELATA_EXHIBIT_SET_OPERATIONS_H

#include "nodes/parsenodes.h"

extern bool relata_set_operation_picks(const Node *node);
extern void relata_set_operation_restate(Query *query);
extern void relata_set_operation_order_terms(Query *query);

#endif
