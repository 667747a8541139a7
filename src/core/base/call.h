/*-------------------------------------------------------------------------
 * call.h
 *		The arguments and results of SQL functions that are written in C.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_CALL_H
#define RELATA_BASE_CALL_H

#include "funcapi.h"

extern void relata_refuse_null(bool isnull, const char *what);
extern ReturnSetInfo *relata_return_set(FunctionCallInfo fcinfo, int flags);
extern void relata_return_row(const ReturnSetInfo *result, Datum *values, bool *nulls);

#endif
