/*-------------------------------------------------------------------------
 * plan.c
 *		Deliver the rows of a snapshot or a commit in an order that breaks no key.
 *
 * Mostly it is enough that the tables take turns, parents first.  Otherwise the
 * rows' keys are read beforehand, as far as the reader may see them, and order.c
 * gives a plan: runs of one table's consecutive rows.
 *
 * A cursor has only the number of its run, so whoever resumes makes the plan again.
 * A hash in the cursor shows whether that begins as the first did.  A session keeps
 * the plan that it left unfinished, so that paging does not make it for every page.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/base/paged.h"
#include "core/value/json_value.h"
#include "feature/feed/order.h"
#include "feature/feed/set.h"

/* Keys are read for so many row ids at a time. */
#define CHUNK_ROWS 128

typedef struct Run
{
	RelataOrderItem rows; /* its table is a place among the parts */
	uint64 check;		  /* covers the runs before it, and where it begins */
} Run;

typedef struct RowPlan
{
	MemoryContext context;
	uint64 subject; /* a hash of what it is for */
	int64 count;
	RelataPaged *runs; /* from 1 */
} RowPlan;

typedef struct Version
{
	RelataFeed *feed;
	const RelataFeedShape *shape;
	const RelataVersion *version;
} Version;

static RowPlan *unfinished = NULL;

/* Is it this one of relata's columns, under either of its names? */
static bool
is_own(const RelataOrderColumn *wanted, RelataColumn own)
{
	return wanted->id == 0 && (strcmp(wanted->name, relata_columns[own].name) == 0 ||
							   strcmp(wanted->name, relata_columns[own].spare_name) == 0);
}

static bool
append_value(StringInfo out, const RelataOrderColumn *wanted, void *argument)
{
	const Version *at = argument;
	const RelataRevision *revision = at->shape->revision;
	const RelataRevisionColumn *column = relata_revision_column(revision, wanted->id);
	JsonbValue json = RELATA_JSON_NULL;

	if (column != NULL && at->shape->seen[column - revision->columns])
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(at->feed->scan, column->slot, &type, &isnull);

		if (!isnull)
			json = relata_json_value(value, type);
	}
	else if (is_own(wanted, RELATA_VALID_FROM) && at->feed->sees_own[RELATA_VALID_FROM])
		json = relata_json_time(at->version->valid_from);
	else if (is_own(wanted, RELATA_VALID_TO) && at->feed->sees_own[RELATA_VALID_TO])
		json = relata_json_time(at->version->valid_to);
	else
		return false;
	relata_json_append(out, &json);
	return true;
}

/*
 * Add the rows of one chunk.  Where rows are not listed, the ids from *done on that have no
 * version go with the row that follows them, so that the runs have no gaps.
 */
static void
add_chunk(RelataOrder *order, RelataFeedPart *part, int place, RelataIdRange chunk, int64 *done)
{
	RelataFeed *feed = part->feed;
	Size nkeys = list_length(part->order.keys);
	uint64 *before = palloc0_array(uint64, nkeys * CHUNK_ROWS);
	uint64 *after = palloc0_array(uint64, nkeys * CHUNK_ROWS);
	bool found[CHUNK_ROWS] = {0};
	Version at = {.feed = feed};

	part->window.start_scan(feed, chunk.first, chunk.last);
	while ((at.version = relata_version_scan_next(feed->scan)) != NULL)
	{
		int64 i = at.version->row_id - chunk.first;
		bool closed = part->order.has_before &&
					  relata_version_ceased(at.version) <= feed->cursor.time;

		at.shape = part->window.choose(feed, at.version);
		if (at.shape == NULL || !relata_reader_sees_row(feed->reader))
			continue;
		found[i] = true;
		if (at.version->tag.flags & RELATA_TAG_ENDED)
			continue;
		relata_order_hash_keys(part->order.keys, append_value, &at,
							   (closed ? before : after) + nkeys * i);
	}
	for (int64 i = 0; i <= chunk.last - chunk.first; i++)
	{
		int64 id = chunk.first + i;

		if (part->next_listed == NULL && !found[i])
			continue;
		relata_order_add(order,
						 (RelataOrderItem){place, part->next_listed != NULL ? id : *done + 1, id},
						 part->order.keys, before + nkeys * i, after + nkeys * i);
		*done = id;
	}
}

static bool
next_chunk(RelataFeedPart *part, RelataIdRange *chunk)
{
	if (part->next_listed == NULL)
		*chunk = (RelataIdRange){relata_version_scan_row_after(part->feed->scan, chunk->last),
								 PG_INT64_MAX};
	else if (!part->next_listed(part, chunk->last, chunk))
		return false;
	chunk->last = Min(chunk->last, chunk->first + CHUNK_ROWS - 1);
	return chunk->first != 0;
}

static void
add_part(RelataOrder *order, RelataFeedPart *part, int place)
{
	RelataFeed *feed = part->feed;
	MemoryContext caller = MemoryContextSwitchTo(feed->window_context);
	RelataIdRange chunk = {0};
	int64 done = 0;

	relata_feed_open(feed);
	for (; feed->scan != NULL && next_chunk(part, &chunk); MemoryContextReset(feed->window_context))
		add_chunk(order, part, place, chunk, &done);

	/* Every part has a run, in which it can tell that rows are missing. */
	if (part->next_listed == NULL || feed->scan == NULL)
		relata_order_add(order, (RelataOrderItem){place, done + 1, PG_INT64_MAX}, NIL, NULL, NULL);
	MemoryContextSwitchTo(caller);
}

/* Join the events into runs.  Returns whether any has been moved. */
static bool
fill_plan(RowPlan *plan, RelataOrder *order)
{
	Run run = {0};
	RelataOrderItem item;
	bool moved = false;

	while (relata_order_next(order, &item))
	{
		moved |= item.table != run.rows.table ? item.table < run.rows.table :
												item.first <= run.rows.last;
		if (plan->count > 0 && item.table == run.rows.table && item.first - 1 == run.rows.last)
			run.rows.last = item.last;
		else
		{
			uint64 words[] = {run.rows.last, item.table, item.first};

			run = (Run){item, hash_bytes_extended((const unsigned char *) words, sizeof(words),
												  run.check)};
			plan->count++;
		}
		relata_paged_set(plan->runs, plan->count, &run);
	}
	return moved;
}

/* Returns NULL if the rows have not begun, and the tables can take turns after all. */
static RowPlan *
make_plan(RelataFeedSet *set, const List *parts, uint64 subject)
{
	MemoryContext context = AllocSetContextCreate(set->lead.context, "relata feed plan",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch = AllocSetContextCreate(context, "relata feed order",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RowPlan *plan = palloc_object(RowPlan);
	RelataOrder *order;
	bool moved;

	/* Runs are written and read in sequence, so they need little memory. */
	*plan = (RowPlan){context, subject, 0, relata_paged_create(0)};
	MemoryContextSwitchTo(scratch);
	order = relata_order_begin();
	foreach_ptr(RelataFeedPart, part, parts)
	{
		part->feed->cursor = set->lead.cursor;
		part->feed->cursor.row_id = 0;
		add_part(order, part, foreach_current_index(part));
	}
	moved = fill_plan(plan, order);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (moved || set->lead.cursor.run != 0)
		return plan;
	MemoryContextDelete(context);
	return NULL;
}

static uint64
subject_of(const RelataCursor *cursor)
{
	uint64 words[] = {cursor->position, cursor->phase, GetUserId()};

	return hash_bytes_extended((const unsigned char *) words, sizeof(words),
							   cursor->tables->ordered.crc);
}

static bool
plan_fits(const RowPlan *plan, const RelataCursor *cursor)
{
	Run run;

	if (cursor->run > plan->count)
		return false;
	relata_paged_get(plan->runs, cursor->run, &run);
	return run.check == cursor->check && cursor->row_id <= run.rows.last;
}

/* The plan that a cursor was following. */
static RowPlan *
resume_plan(RelataFeedSet *set, const List *parts)
{
	const RelataCursor *cursor = &set->lead.cursor;
	RowPlan *plan = unfinished;

	if (plan != NULL && plan->subject == subject_of(cursor) && plan_fits(plan, cursor))
	{
		MemoryContextSetParent(plan->context, set->lead.context);
		unfinished = NULL;
		return plan;
	}
	plan = make_plan(set, parts, subject_of(cursor));
	if (!plan_fits(plan, cursor))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not resume within a snapshot or transaction whose order "
						"has changed"),
				 errdetail("Its events are ordered by their keys.  Some have since been erased, or "
						   "the keys or privileges have changed."),
				 errhint("Read it again from its start: the last position that you saved.")));
	return plan;
}

static void
follow_plan(RelataFeedSet *set, const List *parts, RelataFeedTurn turn, RowPlan *plan)
{
	RelataCursor *cursor = &set->lead.cursor;

	for (int64 number = Max(cursor->run, 1); number <= plan->count && set->lead.room > 0; number++)
	{
		Run run;

		CHECK_FOR_INTERRUPTS();
		relata_paged_get(plan->runs, number, &run);
		if (number != cursor->run)
			cursor->row_id = run.rows.first - 1;
		cursor->run = number;
		cursor->check = run.check;
		relata_feed_take_turn(set, list_nth(parts, (int) run.rows.table), turn, run.rows.last);
	}
	if (set->lead.room > 0)
	{
		MemoryContextDelete(plan->context);
		return;
	}
	if (unfinished != NULL)
		MemoryContextDelete(unfinished->context);
	MemoryContextSetParent(plan->context, TopMemoryContext);
	unfinished = plan;
}

/*
 * Deliver the rows of these RelataFeedParts that follow the cursor.  They have all
 * been delivered if there is room left.
 */
void
relata_feed_rows(RelataFeedSet *set, const List *parts, RelataFeedTurn turn)
{
	const RelataCursor *cursor = &set->lead.cursor;
	RowPlan *plan = NULL;

	if (cursor->run != 0)
		plan = resume_plan(set, parts);
	else if (cursor->turn == 0 && cursor->row_id == 0 && relata_order_needs_rows(parts))
		plan = make_plan(set, parts, subject_of(cursor));
	if (plan != NULL)
		follow_plan(set, parts, turn, plan);
	else
		relata_feed_take_turns(set, parts, turn, false);
}
