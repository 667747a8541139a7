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
is_mentioned(const RelataLink *link, const RelataLoss *loss)
{
	const RelataTerms *terms = relata_terms_decode(link->terms);

	return relata_loss_is_mentioned(loss, terms->query) ||
		   relata_loss_is_mentioned(loss, terms->statement) ||
		   relata_loss_is_mentioned(loss, terms->purpose);
}

/* Review the links that read a table, which lost nothing that was known before "since". */
static bool
review_links(RelataLoss *loss, uint64 table_id, TimestampTz since)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata link review", ALLOCSET_DEFAULT_SIZES);
	bool erased = false;
	ListCell *cell;

	foreach(cell, pins_to_review(table_id))
	{
		RelataPin *pin = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const RelataLink *link = relata_link_fetch(pin->exhibit, pin->seq, NULL);

		if (link != NULL && link->terms != NULL &&
			(loss->kind == RELATA_LOSS_TABLE || (pin->to >= since && !still_replays(link)) ||
			 is_mentioned(link, loss)))
		{
			erase(link);
			relata_receipt_line(&loss->findings, "exhibit", pin->exhibit, psprintf("%d", pin->seq));
			erased = true;
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return erased;
}

/* Erase the links that hold traces of a loss.  This is a holder: see erasure/holders.c. */
bool
relata_exhibits_clear(RelataLoss *loss)
{
	TimestampTz earliest = DT_NOEND;
	bool erased = false;
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		const RelataTableLoss *lost = lfirst(cell);

		erased |= review_links(loss, lost->table->id, lost->earliest);
		earliest = Min(earliest, lost->earliest);
	}
	foreach(cell, loss->record_sharers)
		erased |= review_links(loss, *(uint64 *) lfirst(cell), earliest);
	return erased;
}
