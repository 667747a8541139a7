/*-------------------------------------------------------------------------
 * review.c
 *		Replay links for a removal, which their code can neither stop nor stall.
 *
 * A link runs as the role that sealed it, never as the remover.  call_watch.c refuses what
 * could act on the session, any error counts as the link's own, and time is limited.
 *
 * Sealing a role's links took no longer than the oldest of them has existed, so that is how
 * long their replays may take together.  A role that has no say over the table gets at most
 * relata.erasure_replay_limit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_authid.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "exhibit/replay.h"
#include "exhibit/review.h"

#define REPLAY_PURPOSE "erasure"
#define GRACE_MS 2000

typedef struct Account
{
	Oid author;
	long allowed_ms;
	long spent_ms;
} Account;

static int replay_limit_ms = 60000;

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
	ListCell *cell;

	foreach(cell, reviews->accounts)
		if (((Account *) lfirst(cell))->author == author)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(reviews->context);
	reviews->accounts = lappend(reviews->accounts, palloc0(sizeof(Account)));
	MemoryContextSwitchTo(caller);
	((Account *) llast(reviews->accounts))->author = author;
	return llast(reviews->accounts);
}

static RelataReplay
replay_as(const RelataLink *link, Oid role, Account *account, long limit_ms)
{
	TimestampTz start = GetCurrentTimestamp();
	RelataReplay replay;

	if (account->spent_ms >= limit_ms)
		return (RelataReplay){.status = RELATA_UNREPLAYABLE, .detail = RELATA_OUT_OF_TIME};
	replay = relata_replay((RelataRun){.link = link,
									   .role = role,
									   .purpose = REPLAY_PURPOSE,
									   .time_limit_ms = (int) (limit_ms - account->spent_ms)});
	account->spent_ms += TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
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
	long age_ms = TimestampDifferenceMilliseconds(link->added_at, GetCurrentTimestamp());
	RelataReplay replay = {.status = RELATA_DENIED};
	long limit_ms;

	account->allowed_ms = Max(account->allowed_ms, Min(age_ms, INT_MAX - GRACE_MS) + GRACE_MS);
	limit_ms = trusted ? account->allowed_ms : Min(account->allowed_ms, replay_limit_ms);
	error_context_stack = &context;
	if (OidIsValid(link->author))
		replay = replay_as(link, link->author, account, limit_ms);

	/* Evidence must outlive the role that sealed it, and that role's rights. */
	if (replay.status == RELATA_DENIED && replay.seal == NULL)
		replay = replay_as(link, ROLE_PG_READ_ALL_DATA, account, limit_ms);
	error_context_stack = context.previous;
	if (replay.seal == NULL && strcmp(replay.detail, RELATA_OUT_OF_TIME) == 0)
		ereport(WARNING,
				(errmsg("link %d of exhibit \"%s\" was not replayed in time", link->seq,
						link->exhibit),
				 errdetail("It is taken to have used what was removed.")));
	return replay.seal;
}
