/*-------------------------------------------------------------------------
 * errors.h
 *		Which errors may be caught and put down to the input.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_ERRORS_H
#define RELATA_CATALOG_ERRORS_H

/* Does the error say something about this moment, rather than about what was run? */
static inline bool
relata_error_is_transient(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_INTERNAL_ERROR || sqlstate == ERRCODE_LOCK_NOT_AVAILABLE ||
		   sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

#endif
