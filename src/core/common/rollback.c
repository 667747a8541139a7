/*-------------------------------------------------------------------------
 * rollback.c
 *		Do some work, and keep nothing of it but what it has put in memory.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "core/common/rollback.h"

/*
 * Run work in the caller's memory context, and in a subtransaction that is always rolled back.
 * So its writes and settings are undone, and its locks released.  Returns its error, or NULL.
 */
ErrorData *
relata_run_and_roll_back(void (*work)(void *argument), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}
