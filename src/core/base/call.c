/*-------------------------------------------------------------------------
 * call.c
 *		The arguments and results of SQL functions that are written in C.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "core/base/call.h"

/* Refuse a null argument.  "what" is the subject of the message. */
void
relata_refuse_null(bool isnull, const char *what)
{
	if (isnull)
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", what)));
}

/* Have a function return a set of rows, all at once.  The flags are InitMaterializedSRF()'s. */
ReturnSetInfo *
relata_return_set(FunctionCallInfo fcinfo, int flags)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	/* To look the row type up would leak until the query ends, and a join calls us for each row. */
	if (result != NULL && IsA(result, ReturnSetInfo) && result->expectedDesc != NULL)
		flags |= MAT_SRF_USE_EXPECTED_DESC;
	InitMaterializedSRF(fcinfo, flags);
	return result;
}

/* Add a row to that set.  Without "nulls", no column is null. */
void
relata_return_row(const ReturnSetInfo *result, Datum *values, bool *nulls)
{
	static bool none[MaxTupleAttributeNumber];

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls != NULL ? nulls : none);
}
