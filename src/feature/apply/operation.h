/*-------------------------------------------------------------------------
 * operation.h
 *		Tell a retry of an operation from other work under the same id.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_APPLY_OPERATION_H
#define RELATA_APPLY_OPERATION_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "feature/apply/receipts.h"

/* What relata.apply() was asked to run. */
typedef struct RelataOperation
{
	const char *statement; /* as it was given */
	ParamListInfo parameters;
} RelataOperation;

extern Oid *relata_operation_types(const RelataOperation *operation);
extern bytea *relata_operation_digest(const RelataOperation *operation, const bytea *salt);
extern bool relata_operation_has_text(const RelataOperation *operation,
									  const RelataReceipt *receipt);
extern void relata_operation_require_retry(const RelataOperation *operation,
										   const RelataReceipt *first);

#endif
