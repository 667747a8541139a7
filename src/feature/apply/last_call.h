/*-------------------------------------------------------------------------
 * last_call.h
 *		Tell whether a function call is the last thing its transaction does.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_APPLY_LAST_CALL_H
#define RELATA_APPLY_LAST_CALL_H

#include "fmgr.h"

extern bool relata_is_last_call(FunctionCallInfo fcinfo);

#endif
