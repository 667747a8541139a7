/*-------------------------------------------------------------------------
 * screen.h
 *		Tell which queries concern relata, and bring their tables into sight.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCREEN_H
#define RELATA_QUERY_SCREEN_H

#include "nodes/pathnodes.h"

extern bool relata_needs_processing(Query *query);
extern bool relata_may_read_versions(Node *query);
extern bool relata_writes_or_locks(Query *statement);
extern bool relata_names_history(const RangeTblEntry *rte);
extern void relata_uninline_if_timed(RangeTblEntry *rte);
extern void relata_inline_functions(Query *query, PlannerInfo *root);

#endif
