/*-------------------------------------------------------------------------
 * erase.c
 *		Erase the links of exhibits that hold traces of erased rows.
 *
 * A link does not list the rows that it used.  So once rows are gone, each link that
 * could have seen them is replayed, as the role that sealed it, and is erased unless
 * that shows it to be none the worse.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "catalog/extension.h"
#include "exhibit/erase.h"
#include "exhibit/replay.h"
#include "store/holds.h"

#define REPLAY_PURPOSE "erasure"

/* A link may read several tables, so erasures take turns. */
static List *
pins_to_review(uint64 table_id)
{
	List *pins = relata_pinned_times(table_id);

	if (pins != NIL)
		LockDatabaseObject(RelationRelationId, relata_extension_relid("pinned_times"), 0, ExclusiveLock);
	return pins;
}

static void
erase(const RelataLink *link)
{
	ListCell *cell;

	foreach(cell, relata_terms_decode(link->terms)->tables)
		relata_pin_remove(((RelataBoundTable *) lfirst(cell))->id, link->exhibit, link->seq);
	relata_link_erase(link);
	CommandCounterIncrement();
}

static bool
replays_as(const RelataLink *link, Oid role)
{
	return OidIsValid(role) && relata_replay((RelataRun){.link = link, .role = role, .purpose = REPLAY_PURPOSE}).status == RELATA_VERIFIED;
}

static void
name_link(void *argument)
{
	const RelataLink *link = argument;

	errcontext("replay of link %d of exhibit \"%s\", sealed by \"%s\"", link->seq, link->exhibit, link->role);
}

/* The role that sealed it may be gone, or may have lost its rights. */
static bool
still_replays(const RelataLink *link)
{
	Oid sealer = get_role_oid(link->role, true);
	ErrorContextCallback context = {error_context_stack, name_link, (void *) link};
	bool replays;

	error_context_stack = &context;
	replays = replays_as(link, sealer) || (sealer != GetUserId() && replays_as(link, GetUserId()));
	error_context_stack = context.previous;
	return replays;
}

static bool
is_mentioned(const RelataLink *link, RelataMentionTest mentions, void *argument)
{
	const RelataTerms *terms = relata_terms_decode(link->terms);

	return mentions(terms->query, argument) || mentions(terms->statement, argument) || mentions(terms->purpose, argument);
}

/*
 * Call this after removing rows, none of which was known before "since".  Returns
 * the RelataPins of the links that it erased.
 */
List *
relata_exhibits_erase_used(uint64 table_id, TimestampTz since, RelataMentionTest mentions, void *argument)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata link review", ALLOCSET_DEFAULT_SIZES);
	List *erased = NIL;
	ListCell *cell;

	foreach(cell, pins_to_review(table_id))
	{
		RelataPin *pin = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const RelataLink *link = relata_link_fetch(pin->exhibit, pin->seq, NULL);
		bool used = link != NULL && link->terms != NULL &&
					((pin->to >= since && !still_replays(link)) || is_mentioned(link, mentions, argument));

		if (used)
			erase(link);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (used)
			erased = lappend(erased, pin);
	}
	MemoryContextDelete(scratch);
	return erased;
}

/* For a table that is emptied. */
void
relata_exhibits_erase_all(uint64 table_id)
{
	ListCell *cell;

	foreach(cell, pins_to_review(table_id))
	{
		const RelataPin *pin = lfirst(cell);
		const RelataLink *link = relata_link_fetch(pin->exhibit, pin->seq, NULL);

		if (link != NULL && link->terms != NULL)
			erase(link);
	}
}
