/*-------------------------------------------------------------------------
 * time_limit.c
 *		Cancel a replay that takes too long, and nothing else.
 *
 * The timer raises the server's own cancel request, which ends loops and waits for locks
 * alike.  PL/pgSQL can catch that error.  So each error that is raised after the time is up
 * renews the request, and no handler gets to run a statement.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"

#include "feature/exhibit/time_limit.h"

static TimeoutId timer = MAX_TIMEOUTS; /* until it is registered */
static volatile sig_atomic_t expired = false;
static ErrorContextCallback on_error;

static void
renew_request(void *unused)
{
	if (expired)
		QueryCancelPending = InterruptPending = true;
}

static void
on_timer(void)
{
	expired = true;
	renew_request(NULL);
	SetLatch(MyLatch);
}

/*
 * Start the timer.  Call this inside a PG_TRY(), and relata_time_limit_end() both as that
 * block ends and as its PG_CATCH() begins.  Limits do not nest.
 */
void
relata_time_limit_begin(int milliseconds)
{
	Assert(!expired && milliseconds > 0);
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, on_timer);
	on_error = (ErrorContextCallback){error_context_stack, renew_request, NULL};
	error_context_stack = &on_error;
	enable_timeout_after(timer, milliseconds);
}

/* Stop the timer, and take back its request.  Returns whether the time was up. */
bool
relata_time_limit_end(void)
{
	bool was_up;

	if (timer != MAX_TIMEOUTS)
		disable_timeout(timer, false);
	if (error_context_stack == &on_error)
		error_context_stack = on_error.previous;
	was_up = expired;
	expired = false;
	if (was_up)
		QueryCancelPending = false;
	return was_up;
}
