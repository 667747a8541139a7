/*-------------------------------------------------------------------------
 * erase.c
 *		Erase the links of exhibits that hold traces of removed rows.
 *
 * A link does not list the rows that it used.  So once rows are gone, each link that could
 * have seen them is replayed, and is erased unless that shows it to be none the worse.  A
 * result that it kept goes with it, unless the eraser has asked for that to stay.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/common/own_scan.h"
#include "core/store/holds.h"
#include "core/store/horizon.h"
#include "feature/exhibit/erase.h"
#include "feature/exhibit/owner.h"
#include "feature/exhibit/removals.h"
#include "feature/exhibit/review.h"
#include "feature/exhibit/terms.h"

/* A link that reads a table of the loss. */
typedef struct Candidate
{
	const RelataPin *pin;
	bool may_have_seen; /* anything that was lost? */
} Candidate;

static bool
may_have_seen(const RelataLoss *loss, const RelataPin *pin, uint64 table_id, TimestampTz since)
{
	RelataHorizon horizon;

	if (loss->kind != RELATA_LOSS_EXPIRED)
		return pin->to >= since;
	horizon = relata_horizon(table_id, NULL);
	return pin->from < horizon.system_from || horizon.valid_from != DT_NOBEGIN;
}

/* Add the links that read a table, which lost nothing that was known before "since". */
static List *
add_candidates(List *candidates, const RelataLoss *loss, uint64 table_id, TimestampTz since)
{
	/* Retention comes round again, so it need not fail a link that is about to commit. */
	if (loss->kind != RELATA_LOSS_EXPIRED)
		relata_links_lock_out(table_id);
	foreach_ptr(const RelataPin, time, relata_pinned_times(table_id))
	{
		Candidate *candidate = palloc_object(Candidate);

		*candidate = (Candidate){time, may_have_seen(loss, time, table_id, since)};
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

static int
compare_links(const RelataPin *a, const RelataPin *b)
{
	int order = strcmp(a->exhibit, b->exhibit);

	return order != 0 ? order : a->seq - b->seq;
}

static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	return compare_links(((const Candidate *) lfirst(a))->pin,
						 ((const Candidate *) lfirst(b))->pin);
}

/* List the links that a loss may concern, each once, in order. */
static List *
find_candidates(const RelataLoss *loss)
{
	TimestampTz earliest = DT_NOEND;
	List *all = NIL;
	List *distinct = NIL;

	foreach_ptr(const RelataTableLoss, lost, loss->tables)
	{
		all = add_candidates(all, loss, lost->table->id, lost->earliest);
		earliest = Min(earliest, lost->earliest);
	}
	foreach_ptr(uint64, table_id, loss->record_sharers)
		all = add_candidates(all, loss, *table_id, earliest);
	list_sort(all, compare_candidates);
	foreach_ptr(Candidate, candidate, all)
	{
		Candidate *last = distinct != NIL ? llast(distinct) : NULL;

		if (last != NULL && compare_links(last->pin, candidate->pin) == 0)
			last->may_have_seen |= candidate->may_have_seen;
		else
			distinct = lappend(distinct, candidate);
	}
	return distinct;
}

static bool
is_to_be_kept(const RelataLoss *loss, const RelataLink *link)
{
	ListCell *cell;

	foreach(cell, loss->keep_exhibits)
		if (strcmp(lfirst(cell), link->exhibit) == 0)
			return link->keep_result;
	return false;
}

static void
require_kept_results(const char *exhibit)
{
	const RelataLink *link;

	for (int32 seq = 1; (link = relata_link_fetch(exhibit, seq, NULL)) != NULL; seq++)
		if (link->keep_result)
			return;
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("there is no exhibit \"%s\" that keeps a result", exhibit),
			 errhint(
				 "Only a link that was added with keep_result => true can outlive an erasure.")));
}

static bool
has_mention(const RelataLoss *loss, const RelataLink *link,
			bool (*mentions)(const RelataLoss *loss, const char *text))
{
	const RelataTerms *terms = relata_terms_decode(link->terms);
	const RelataKeptResult *kept;
	ListCell *cell;

	foreach(cell, terms->definitions)
		if (mentions(loss, strVal(lfirst(cell))))
			return true;

	/* A result that has outlived an erasure holds more than a replay can tell of. */
	kept = link->replayed_seal != NULL ? relata_link_kept_result(link) : NULL;
	return mentions(loss, terms->query) ||
		   mentions(loss, terms->statement) ||
		   mentions(loss, terms->purpose) ||
		   (kept != NULL && mentions(loss, kept->lines));
}

static void
list_link(RelataLoss *loss, const char *label, const RelataLink *link)
{
	relata_receipt_line(&loss->findings, label, relata_loss_blank(loss, link->exhibit),
						psprintf("%d", link->seq));
}

static void
erase(RelataLoss *loss, const RelataLink *link)
{
	foreach_ptr(RelataBoundTable, table, relata_terms_decode(link->terms)->tables)
		relata_pin_remove(table->id, link->exhibit, link->seq);
	relata_link_erase(link);
	list_link(loss, "exhibit", link);
}

/*
 * Erase a link, or mark it as kept, if the loss changes its result or is
 * mentioned in its text.  Returns whether it was erased.
 */
static bool
review(RelataLoss *loss, RelataReviews *reviews, const Candidate *candidate)
{
	const RelataLink *link = relata_link_fetch(candidate->pin->exhibit, candidate->pin->seq, NULL);
	const RelataStoredTable *table = ((const RelataTableLoss *) linitial(loss->tables))->table;
	const char *seal = NULL;
	bool changed = loss->kind == RELATA_LOSS_TABLE;

	if (link == NULL || link->terms == NULL)
		return false;
	if (!changed && candidate->may_have_seen)
	{
		bool keeps_versions = relata_link_keeps_versions(link, table);

		if (keeps_versions && loss->kind == RELATA_LOSS_EXPIRED)
			return false;
		seal = relata_review_link(reviews, link, keeps_versions);
		changed = seal == NULL ||
				  strcmp(seal, link->replayed_seal != NULL ? link->replayed_seal : link->seal) != 0;
	}
	if (!changed && !has_mention(loss, link, relata_loss_is_mentioned))
		return false;
	if (!is_to_be_kept(loss, link))
	{
		erase(loss, link);
		return true;
	}
	if (changed)
		relata_link_keep(link, seal != NULL ? seal : "");
	list_link(loss, "exhibit_kept", link);
	return false;
}

/*
 * A link that reads none of the tables may hold the same words by chance, such as a town's name.
 * That is no reason to destroy it, but the receipt must not be silent.
 */
static void
list_other_mentions(RelataLoss *loss, MemoryContext scratch)
{
	RelataOwnScan *scan = relata_own_scan_begin("exhibit_links", AccessShareLock, NULL, 0, NULL);

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const RelataLink *link = relata_link_from_row(scan);

		if (link->terms != NULL && !is_to_be_kept(loss, link) &&
			has_mention(loss, link, relata_loss_is_named))
			list_link(loss, "exhibit_mentions", link);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	relata_own_scan_end(scan);
}

/* Erase the links that hold traces of a loss.  This is a holder: see feature/removal/holders.c. */
bool
relata_exhibits_clear(RelataLoss *loss)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata link review", ALLOCSET_DEFAULT_SIZES);
	RelataReviews reviews = {.context = CurrentMemoryContext};
	List *candidates = find_candidates(loss);
	bool erased = false;

	foreach_ptr(const char, exhibit, loss->keep_exhibits)
		require_kept_results(exhibit);

	/* A link may read several tables, so removals take turns. */
	if (candidates != NIL)
		LockDatabaseObject(RelationRelationId, relata_extension_relid("pinned_times"), 0,
						   ExclusiveLock);
	foreach_ptr(const Candidate, candidate, candidates)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		erased |= review(loss, &reviews, candidate);
		CommandCounterIncrement();
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	if (loss->kind & RELATA_LOSS_ERASURE)
		list_other_mentions(loss, scratch);
	MemoryContextDelete(scratch);
	return erased;
}
