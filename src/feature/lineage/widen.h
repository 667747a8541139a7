/*-------------------------------------------------------------------------
 * widen.h
 *		Add a column to a subquery, unnoticed by the rest of the statement.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_WIDEN_H
#define RELATA_LINEAGE_WIDEN_H

#include "nodes/parsenodes.h"

/* "levels" has a query and then those around it, innermost first. */
extern CommonTableExpr *relata_find_cte(const RangeTblEntry *rte, const List *levels);

extern void relata_widen_begin(Query *statement);
extern AttrNumber relata_widen_query(Query *query, Expr *value);
extern AttrNumber relata_widen_union(Query *query);
extern void relata_widen_cte(CommonTableExpr *cte);
extern void relata_widen_end(Query *statement);

#endif
