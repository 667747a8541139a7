/*-------------------------------------------------------------------------
 * open_end.c
 *		The integer that stands for an open end.
 *
 * Programs written for stores that count nanoseconds test for an open end by
 * comparing with the largest 64-bit integer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(relata_open_end);
/* SQL function relata.open_end(): infinity, given the largest bigint. */
Datum
relata_open_end(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_INT64(0) != PG_INT64_MAX)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("cannot compare a timestamp with an integer other than " INT64_FORMAT,
						PG_INT64_MAX),
				 errhint("Use to_timestamp() for a number of seconds.")));
	PG_RETURN_TIMESTAMPTZ(DT_NOEND);
}
