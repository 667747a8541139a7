/*-------------------------------------------------------------------------
 * faults.c
 *		What relata.verify() reports.
 *
 * A fault is one row of its result: a way in which the data differs from the
 * ledger, with the table and the commit concerned.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/base/call.h"
#include "core/base/scan.h"
#include "core/common/own_scan.h"
#include "feature/ledger/faults.h"

enum
{
	REVISION_TABLE_ID = 0,
	REVISION_SCHEMA_NAME = 3,
	REVISION_TABLE_NAME
};

struct RelataFaults
{
	ReturnSetInfo *result;
	MemoryContext row_context;
};

/* Set up a set-returning function's result, to receive the rows of relata_fault(). */
RelataFaults *
relata_faults_begin(FunctionCallInfo fcinfo)
{
	RelataFaults *faults = palloc_object(RelataFaults);

	InitMaterializedSRF(fcinfo, 0);
	*faults = (RelataFaults){(ReturnSetInfo *) fcinfo->resultinfo,
							 AllocSetContextCreate(CurrentMemoryContext, "relata fault",
												   ALLOCSET_DEFAULT_SIZES)};
	return faults;
}

/*
 * Return a table's last name from the schema log, or NULL.  The table may be
 * gone, and its revisions unreadable.
 */
static const char *
table_name(uint64 table_id)
{
	const char *name = NULL;
	RelataOwnScan *scan;

	scan = relata_own_scan_begin("schema_log", AccessShareLock, NULL,
								 KEYS(KEY_INT8(REVISION_TABLE_ID + 1, table_id)));
	if (relata_own_scan_next(scan, BackwardScanDirection))
		name = quote_qualified_identifier(TextDatumGetCString(scan->values[REVISION_SCHEMA_NAME]),
										  TextDatumGetCString(scan->values[REVISION_TABLE_NAME]));
	relata_own_scan_end(scan);
	return name;
}

/*
 * Report one fault as a row of relata.verify().  "table_id" is 0 and "stamp" is
 * RELATA_NO_COMMIT if they do not apply.  "fault" is a few words, and "detail"
 * a sentence.
 */
void
relata_fault(RelataFaults *faults, uint64 table_id, TimestampTz stamp, const char *fault,
			 const char *detail)
{
	MemoryContext caller = MemoryContextSwitchTo(faults->row_context);
	const char *name = table_name(table_id);
	Datum values[] = {name != NULL ? CStringGetTextDatum(name) : (Datum) 0,
					  TimestampTzGetDatum(stamp), CStringGetTextDatum(fault),
					  CStringGetTextDatum(detail), UInt64GetDatum(table_id)};
	bool nulls[] = {name == NULL, stamp == RELATA_NO_COMMIT, false, false, table_id == 0};

	relata_return_row(faults->result, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(faults->row_context);
}

/*
 * Report a caught error as the fault "unreadable" and free it, if damaged data
 * can cause it.  Any other error, such as a cancel or a full disk, is raised
 * again.
 */
void
relata_fault_from_error(RelataFaults *faults, uint64 table_id, TimestampTz stamp, ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (category != ERRCODE_INTERNAL_ERROR && category != ERRCODE_DATA_EXCEPTION &&
		error->sqlerrcode != ERRCODE_PROTOCOL_VIOLATION &&
		error->sqlerrcode != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
		ReThrowError(error);
	relata_fault(faults, table_id, stamp, "unreadable",
				 psprintf("Reading failed: %s.", error->message));
	FreeErrorData(error);
}
