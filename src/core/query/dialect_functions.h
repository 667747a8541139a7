/*-------------------------------------------------------------------------
 * dialect_functions.h
 *		For functions that take a statement and its parameters.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_DIALECT_FUNCTIONS_H
#define RELATA_QUERY_DIALECT_FUNCTIONS_H

#include "fmgr.h"
#include "nodes/params.h"

extern char *relata_native_sql(const char *sql);
extern ParamListInfo relata_variadic_parameters(FunctionCallInfo fcinfo, int first);

#endif
