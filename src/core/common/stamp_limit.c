/*-------------------------------------------------------------------------
 * stamp_limit.c
 *		Limit how long a role's code can keep a stamp from finishing.
 *
 * A stamp in hand holds back everyone's stable time.  Some of a user's code can only run then: a
 * table's expressions on the stamped rows, and the rest of a statement that was told its stamp.
 * The first such code starts a timer.  Most commits run none, and have no timer.
 *
 * The timer ends the session, as transaction_timeout does.  A cancel could be caught, and would
 * not end a wait for the client.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "core/common/stamp_limit.h"

/* A large commit may take longer, by this much for each row that it wrote. */
#define MS_PER_WRITE 10

static int limit_ms = 10000;

static TimeoutId timer = MAX_TIMEOUTS; /* until it is registered */
static int allowed_ms = 0;			   /* 0 while no code would be timed */
static bool running = false;
static volatile sig_atomic_t expired = false;

/* Define relata.stamp_timeout.  Called at library load. */
void
relata_stamp_limit_init(void)
{
	DefineCustomIntVariable("relata.stamp_timeout",
							"How long an ordinary role's code may hold back the stable time.",
							"Its session is then ended. Zero turns this off.", &limit_ms, limit_ms,
							0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

static void
on_timer(void)
{
	expired = true;
	ProcDiePending = InterruptPending = true;
	SetLatch(MyLatch);
}

/* The transaction has its stamp, for this many writes. */
void
relata_stamp_limit_open(uint64 writes)
{
	if (limit_ms > 0)
		allowed_ms = (int) Min(limit_ms + writes * MS_PER_WRITE, INT_MAX);
}

/* Code that the role has chosen is about to run.  This does nothing unless the limit is open. */
void
relata_stamp_limit_start(Oid role)
{
	if (allowed_ms == 0 || running || superuser_arg(role))
		return;
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, on_timer);
	running = true;
	enable_timeout_after(timer, allowed_ms);
}

/* No more such code will run, or the transaction is being aborted. */
void
relata_stamp_limit_close(void)
{
	if (running)
		disable_timeout(timer, false);
	running = false;
	allowed_ms = 0;
	if (!expired)
		return;

	/* The session must end before its commit, and the server's own message blames an admin. */
	CHECK_FOR_INTERRUPTS();
	ereport(WARNING,
			(errmsg("transaction held back the stable time for longer than relata.stamp_timeout"),
			 errhint("Look for a slow function in a table's indexes or constraints, or in a "
					 "statement that calls relata.apply().")));
	expired = false;
}
