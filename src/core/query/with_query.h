/*-------------------------------------------------------------------------
 * with_query.h
 *		Let a time predicate reach the tables inside a WITH query.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_WITH_QUERY_H
#define RELATA_QUERY_WITH_QUERY_H

#include "nodes/parsenodes.h"

extern void relata_with_query_to_subquery(RangeTblEntry *rte, const CommonTableExpr *definition);

#endif
