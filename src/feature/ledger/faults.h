/*-------------------------------------------------------------------------
 * faults.h
 *		What relata.verify() reports.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_FAULTS_H
#define RELATA_LEDGER_FAULTS_H

#include "datatype/timestamp.h"
#include "fmgr.h"

/* In place of a stamp, for a fault of no one commit. */
#define RELATA_NO_COMMIT DT_NOBEGIN

typedef struct RelataFaults RelataFaults;

extern RelataFaults *relata_faults_begin(FunctionCallInfo fcinfo);
extern void relata_fault(RelataFaults *faults, uint64 table_id, TimestampTz stamp,
						 const char *fault, const char *detail);
extern void relata_fault_from_error(RelataFaults *faults, uint64 table_id, TimestampTz stamp,
									ErrorData *error);

#endif
