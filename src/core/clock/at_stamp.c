/*-------------------------------------------------------------------------
 * at_stamp.c
 *		Work that waits for the transaction's stamp.
 *
 * A transaction gets its stamp, the system time of all its writes, only at
 * pre-commit.  Code that must store the stamp somewhere queues a callback here.
 * The callback is dropped if its subtransaction aborts.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/at_stamp.h"

typedef struct Work
{
	SubTransactionId subtransaction;
	RelataStampCallback callback;
	void *argument;
} Work;

static List *waiting = NIL;

/*
 * Give this transaction a stamp and a row in the commit log, and call back once its
 * writes are stamped.  The argument must last as long as TopTransactionContext.
 */
void
relata_at_stamp(RelataStampCallback callback, void *argument)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Work *work = palloc_object(Work);

	*work = (Work){GetCurrentSubTransactionId(), callback, argument};
	waiting = lappend(waiting, work);
	MemoryContextSwitchTo(caller);
}

/* List the arguments that are waiting to be passed to this callback, oldest first. */
List *
relata_at_stamp_arguments(RelataStampCallback callback)
{
	List *arguments = NIL;

	foreach_ptr(Work, work, waiting)
		if (work->callback == callback)
			arguments = lappend(arguments, work->argument);
	return arguments;
}

/* Is any work waiting for the stamp?  False if the extension has been dropped since. */
bool
relata_at_stamp_pending(void)
{
	return waiting != NIL && relata_extension() != NULL;
}

/*
 * Run the waiting callbacks in order, including any that they add.  Each sees
 * what the earlier ones wrote.  Called at pre-commit, once the transaction's
 * versions have been stamped.
 */
void
relata_at_stamp_run(TimestampTz stamp)
{
	for (int i = 0; i < list_length(waiting); i++)
	{
		const Work *work = list_nth(waiting, i);

		CommandCounterIncrement();
		work->callback(stamp, work->argument);
	}
}

/*
 * Discard the work that an aborted subtransaction queued.  Subtransaction ids
 * increase, so work with a later id belongs to one of its children, and goes
 * too.
 */
void
relata_at_stamp_abort_subtransaction(SubTransactionId subtransaction)
{
	while (waiting != NIL && ((Work *) llast(waiting))->subtransaction >= subtransaction)
		waiting = list_delete_last(waiting);
}

/* Forget all waiting work as the transaction ends.  Its memory goes with the transaction. */
void
relata_at_stamp_reset(void)
{
	waiting = NIL;
}
