/*-------------------------------------------------------------------------
 * review.c
 *		Replay links for a removal, which their code can neither stop nor stall.
 *
 * A link runs as the role that sealed it, never as the remover.  call_watch.c refuses what
 * could act on the session, any error counts as the link's own, and time is limited.
 *
 * Sealing a link took no longer than it has existed, so that is how long its replay may take.
 * A role that has no say over the table must not gain time by sealing many.  So its links
 * share that time when they fail, and together get at most relata.erasure_replay_limit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_authid.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "feature/exhibit/replay.h"
#include "feature/exhibit/review.h"

#define REPLAY_PURPOSE "erasure"
#define GRACE_MS 2000
#define LEAST_MS 100

typedef struct Account
{
	Oid author;
	TimestampTz opened_at;
	long spent_ms;
	long wasted_ms; /* on replays that failed */
} Account;

static int replay_limit_ms = 60000;

/* Define relata.erasure_replay_limit.  Called at library load. */
void
relata_review_init(void)
{
	DefineCustomIntVariable("relata.erasure_replay_limit",
							"How long a removal replays the exhibits of a role that only reads.",
							"Links that are not replayed by then are erased.", &replay_limit_ms,
							replay_limit_ms, 1, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

static Account *
account_of(RelataReviews *reviews, Oid author)
{
	MemoryContext caller;

	foreach_ptr(Account, account, reviews->accounts)
		if (account->author == author)
			return account;
	caller = MemoryContextSwitchTo(reviews->context);
	reviews->accounts = lappend(reviews->accounts, palloc_object(Account));
	MemoryContextSwitchTo(caller);
	*(Account *) llast(reviews->accounts) = (Account){author, GetCurrentTimestamp(), 0, 0};
	return llast(reviews->accounts);
}

/* How long the link may run.  Not positive if its role has had all its time. */
static long
time_left(const RelataLink *link, const Account *account, bool trusted)
{
	long age_ms = TimestampDifferenceMilliseconds(link->added_at, account->opened_at);
	long allowed_ms = Min(age_ms, INT_MAX - GRACE_MS) + GRACE_MS;

	if (trusted)
		return Max(allowed_ms, replay_limit_ms);
	return Min(Max(allowed_ms - account->wasted_ms, LEAST_MS), replay_limit_ms - account->spent_ms);
}

static RelataReplay
replay_as(const RelataLink *link, Oid role, Account *account, bool trusted)
{
	RelataRun run = {.link = link, .role = role, .purpose = REPLAY_PURPOSE};
	TimestampTz start = GetCurrentTimestamp();
	long limit_ms = time_left(link, account, trusted);
	RelataReplay replay;
	long spent_ms;

	if (limit_ms <= 0)
		return (RelataReplay){.status = RELATA_UNREPLAYABLE, .detail = RELATA_OUT_OF_TIME};
	run.time_limit_ms = (int) limit_ms;
	replay = relata_replay(run);
	spent_ms = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	account->spent_ms += spent_ms;
	if (replay.seal == NULL)
		account->wasted_ms += spent_ms;
	return replay;
}

static void
name_link(void *argument)
{
	const RelataLink *link = argument;

	errcontext("replay of link %d of exhibit \"%s\", sealed by \"%s\"", link->seq, link->exhibit,
			   link->role);
}

/*
 * The seal that a link gives now, or NULL if it cannot be run.  "trusted" says that its role may
 * keep the table's versions, and so could hold up the removal by other means.
 */
const char *
relata_review_link(RelataReviews *reviews, const RelataLink *link, bool trusted)
{
	ErrorContextCallback context = {error_context_stack, name_link, (void *) link};
	Account *account = account_of(reviews, link->author);
	RelataReplay replay = {.status = RELATA_DENIED};

	error_context_stack = &context;
	if (OidIsValid(link->author))
		replay = replay_as(link, link->author, account, trusted);

	/* Evidence must outlive the role that sealed it, and that role's privileges. */
	if (replay.status == RELATA_DENIED && replay.seal == NULL)
		replay = replay_as(link, ROLE_PG_READ_ALL_DATA, account, trusted);
	error_context_stack = context.previous;
	if (replay.seal == NULL && strcmp(replay.detail, RELATA_OUT_OF_TIME) == 0)
		ereport(WARNING,
				(errmsg("link %d of exhibit \"%s\" was not replayed in time", link->seq,
						link->exhibit),
				 errdetail("It is taken to have used what was removed.")));
	return replay.seal;
}
