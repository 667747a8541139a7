/*-------------------------------------------------------------------------
 * try.c
 *		Do some work that may fail, and go on.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "core/base/support.h"
#include "core/base/try.h"

/*
 * Run "work" in a subtransaction.  Returns NULL if it succeeded.  Otherwise it is undone, and the
 * caller must raise the error again unless it expected that one.
 */
ErrorData *
relata_try(RelataTryKind kind, RelataWork work, void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	if (kind != RELATA_TRY_AND_FREE)
		MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(argument);
		if (kind == RELATA_TRY_AND_KEEP)
			ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		error = relata_take_error(caller);
	}
	PG_END_TRY();
	if (error != NULL || kind != RELATA_TRY_AND_KEEP)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * The same for work that can be left undone.  Returns false if it would have to wait for a lock.
 * Other errors are raised again.
 */
bool
relata_try_unless_locked(RelataTryKind kind, RelataWork work, void *argument)
{
	int level = NewGUCNestLevel();
	ErrorData *error;

	relata_set_config("lock_timeout", RELATA_BRIEF_WAIT, GUC_ACTION_SAVE);
	error = relata_try(kind, work, argument);
	AtEOXact_GUC(true, level);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

/*
 * The same for work that evaluates a user's expressions.  Returns false if one fails for the
 * values at hand, as subtracting from infinity does.  Other errors are raised again.
 */
bool
relata_try_expression(RelataWork work, void *argument)
{
	ErrorData *error = relata_try(RELATA_TRY_AND_KEEP, work, argument);

	if (error == NULL)
		return true;
	if (relata_error_is_transient(error->sqlerrcode) ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		ReThrowError(error);
	return false;
}

/* In PG_CATCH(): switch to a memory context, and move the error there from the error stack. */
ErrorData *
relata_take_error(MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

/* Does the error say something about this moment, rather than about what was run? */
bool
relata_error_is_transient(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_INTERNAL_ERROR || sqlstate == ERRCODE_LOCK_NOT_AVAILABLE ||
		   sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}
