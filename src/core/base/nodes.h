/*-------------------------------------------------------------------------
 * nodes.h
 *		Make and extend the nodes of queries and plans.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_NODES_H
#define RELATA_BASE_NODES_H

#include "nodes/extensible.h"

extern void relata_add_target(Query *query, Expr *value, const char *name, bool junk);
extern RangeTblRef *relata_add_subquery(Query *query, Query *subquery, const char *alias,
										List *columns);
extern Node *relata_custom_state(Size size, const CustomExecMethods *methods);

#endif
