/*-------------------------------------------------------------------------
 * expression.h
 *		Build the expression nodes that the planner hook needs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_EXPRESSION_H
#define RELATA_QUERY_EXPRESSION_H

#include "access/stratnum.h"
#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/parsenodes.h"

extern Query *relata_empty_select(void);
extern Expr *relata_call(Oid function, List *arguments);
extern Expr *relata_private_call(Oid function, List *arguments);
extern void relata_require_private_call(const FmgrInfo *function);
extern Expr *relata_integer_constant(int32 value);
extern Expr *relata_time_constant(TimestampTz time);
extern Expr *relata_compare_times(Expr *left, StrategyNumber strategy, Expr *right);
extern Expr *relata_evaluate_once(Expr *expression);
extern Expr *relata_is_not_null(Expr *expression);
extern Var *relata_sibling_var(const Var *var, AttrNumber attnum, Oid type, int32 typmod,
							   Oid collation);

#endif
