/*-------------------------------------------------------------------------
 * try.c
 *		Do some work that may fail, and go on.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "core/catalog/errors.h"
#include "core/common/try.h"

/*
 * Run "work" in a subtransaction, and in the caller's memory.  Returns NULL if it succeeded.
 * Otherwise it is undone, and the caller must raise the error again unless it expected that one.
 */
ErrorData *
relata_try(void (*work)(void *argument), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(argument);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * The same for work that evaluates a user's expressions.  Returns false if one fails for the
 * values at hand, as subtracting from infinity does.  Other errors are raised again.
 */
bool
relata_try_expression(void (*work)(void *argument), void *argument)
{
	ErrorData *error = relata_try(work, argument);

	if (error == NULL)
		return true;
	if (relata_error_is_transient(error->sqlerrcode) ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		ReThrowError(error);
	return false;
}
