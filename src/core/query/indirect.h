/*-------------------------------------------------------------------------
 * indirect.h
 *		Find the functions that an expression runs, and make a call of one that is no call.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_INDIRECT_H
#define RELATA_QUERY_INDIRECT_H

#include "nodes/primnodes.h"

extern bool relata_is_built_in_reader(Oid function);
extern List *relata_functions_run(Node *node);
extern List *relata_functions_of_domain(Oid type);
extern FuncExpr *relata_as_call(Node *node);

#endif
