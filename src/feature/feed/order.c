/*-------------------------------------------------------------------------
 * order.c
 *		Put a transaction's row events in an order that breaks no key.
 *
 * A sink that checks its keys after each event needs three things of a value:
 *
 *		the children that cease to refer to it come before the row that gives it up;
 *		that row comes before the row that takes it;
 *		and that one comes before the children that begin to refer to it.
 *
 * These are necessary too, so an order exists unless they form a cycle.  Events are
 * handed out as they were added, each after those that it waits for, by a search in
 * depth.  A wait that would close a cycle is ignored.  All is kept in paged arrays,
 * which together take work_mem.
 *
 * In a timeline key or a temporal foreign key, each step has a span of valid time, and
 * waits only for those that overlap it.  One value can have very many, so they are
 * found in a sorted array, and not in the buckets.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/paged.h"
#include "feature/feed/order.h"

#define ARRAYS 5

/* What happens to a value, in the order that it must.  Each waits for the one before. */
typedef enum Step
{
	STEP_UNREFER,
	STEP_GIVE_UP,
	STEP_TAKE,
	STEP_REFER
} Step;

/* Its ends are as relata_order_hash_keys() gives them.  Both are 0 in a key without time. */
typedef struct Span
{
	uint64 from;
	uint64 to;
} Span;

/* Elements of the arrays count from 1, so that 0 stands for none. */
typedef struct Mark
{
	uint64 value;
	uint64 replacement; /* the event's new value in this key */
	int64 event;
	int64 next; /* in its bucket */
	Step step;
	Span span;
} Mark;

typedef struct SortedMark
{
	Mark mark;
	uint64 reach; /* the latest end so far, among those with this value and step */
} SortedMark;

typedef struct Event
{
	RelataOrderItem item;
	int64 mark;		 /* the one whose waits are being followed */
	int64 last_mark; /* its marks are consecutive */
	int64 candidate; /* the next mark that it may wait for; -1 if the bucket is still to be read */
	int64 waiter;	 /* the event that led the search here */
	bool visited;
} Event;

struct RelataOrder
{
	RelataPaged *events;
	RelataPaged *marks;
	RelataPaged *buckets; /* as many as there are marks */
	RelataPaged *sorted;  /* the marks with a span, by value, step and start */
	int64 nsorted;
	bool has_spans;
	int64 nevents;
	int64 nmarks;
	int64 steps[STEP_REFER + 1];
	int64 root;	   /* every event up to here has been visited */
	int64 current; /* where the search stands */
};

static RelataPaged *
new_array(int shares)
{
	return relata_paged_create((Size) work_mem * 1024 / ARRAYS * shares);
}

/* Make an empty order, which goes with the current memory context. */
RelataOrder *
relata_order_begin(void)
{
	RelataOrder *order = palloc0_object(RelataOrder);

	order->events = new_array(1);
	order->marks = new_array(2);
	order->buckets = new_array(1);
	order->sorted = new_array(1);
	return order;
}

static void
add_mark(RelataOrder *order, Step step, uint64 value, uint64 replacement, Span span)
{
	Mark mark = {value, replacement, order->nevents, 0, step, span};

	if (value == 0)
		return;
	order->has_spans |= span.to != 0;
	order->nmarks++;
	order->steps[step]++;
	relata_paged_set(order->marks, order->nmarks, &mark);
}

/* Mark the parts of a span that lie outside another, which may be empty. */
static void
add_outside(RelataOrder *order, Step step, uint64 value, uint64 replacement, Span span, Span other)
{
	Span parts[] = {{span.from, Min(span.to, other.from)}, {Max(span.from, other.to), span.to}};

	for (size_t i = 0; i < lengthof(parts); i++)
		if (parts[i].from < parts[i].to)
			add_mark(order, step, value, replacement, parts[i]);
}

static Span
period_in(const List *keys, const uint64 *hashes)
{
	return (Span){hashes[list_length(keys) - 2], hashes[list_length(keys) - 1]};
}

/*
 * Add an event, with its row's hashes from relata_order_hash_keys().  Those of a
 * version that it lacks are zeros.
 */
void
relata_order_add(RelataOrder *order, RelataOrderItem item, const List *keys, const uint64 *before,
				 const uint64 *after)
{
	Event event = {.item = item, .mark = order->nmarks + 1, .candidate = -1};

	Assert(order->root == 0);
	order->nevents++;
	foreach_ptr(const RelataOrderKey, key, keys)
	{
		int i = foreach_current_index(key);
		bool refers = OidIsValid(key->parent);
		bool stays = before[i] == after[i];
		Step leave = refers ? STEP_UNREFER : STEP_GIVE_UP;
		Step enter = refers ? STEP_REFER : STEP_TAKE;
		const Span none = {0};

		if (key->kind == RELATA_ORDER_IN_PERIOD)
		{
			Span old = period_in(keys, before);
			Span new = period_in(keys, after);

			add_outside(order, leave, before[i], stays ? 0 : after[i], old, stays ? new : none);
			add_outside(order, enter, after[i], 0, new, stays ? old : none);
		}
		else if (key->kind == RELATA_ORDER_ALWAYS && !stays)
		{
			add_mark(order, leave, before[i], after[i], none);
			add_mark(order, enter, after[i], 0, none);
		}
	}
	event.last_mark = order->nmarks;
	relata_paged_set(order->events, order->nevents, &event);
}

static int64
bucket_of(const RelataOrder *order, uint64 value, Step step)
{
	return (int64) ((value + step) % (uint64) order->nmarks);
}

static bool
may_be_awaited(const RelataOrder *order, const Mark *mark)
{
	return mark->step != STEP_REFER && order->steps[mark->step + 1] > 0;
}

/* From the last to the first, so that each bucket lists its marks as they were added. */
static void
fill_buckets(RelataOrder *order)
{
	for (int64 number = order->nmarks; number > 0; number--)
	{
		Mark mark;
		int64 bucket;

		CHECK_FOR_INTERRUPTS();
		relata_paged_get(order->marks, number, &mark);
		if (mark.span.to != 0 || !may_be_awaited(order, &mark))
			continue;
		bucket = bucket_of(order, mark.value, mark.step);
		relata_paged_get(order->buckets, bucket, &mark.next);
		relata_paged_set(order->buckets, bucket, &number);
		relata_paged_set(order->marks, number, &mark);
	}
}

/* Its bytes sort as the marks do. */
typedef struct SortKey
{
	uint64 words[3];
	int64 number;
} SortKey;

static SortKey
sort_key(uint64 value, Step step, uint64 from, int64 number)
{
	return (SortKey){{pg_hton64(value), pg_hton64(step), pg_hton64(from)}, number};
}

static void
fill_sorted(RelataOrder *order)
{
	Tuplesortstate *sort =
		tuplesort_begin_datum(BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
							  InvalidOid, false, work_mem / ARRAYS, NULL, TUPLESORT_NONE);
	bytea *bytes = palloc(VARHDRSZ + sizeof(SortKey));
	SortedMark last = {0};
	Datum datum;
	bool isnull;
	SortKey key;
	Mark mark;

	SET_VARSIZE(bytes, VARHDRSZ + sizeof(key));
	for (int64 number = 1; number <= order->nmarks; number++)
	{
		CHECK_FOR_INTERRUPTS();
		relata_paged_get(order->marks, number, &mark);
		if (mark.span.to == 0 || !may_be_awaited(order, &mark))
			continue;
		key = sort_key(mark.value, mark.step, mark.span.from, number);
		memcpy(VARDATA(bytes), &key, sizeof(key));
		tuplesort_putdatum(sort, PointerGetDatum(bytes), false);
	}
	tuplesort_performsort(sort);
	while (tuplesort_getdatum(sort, true, true, &datum, &isnull, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		memcpy(&key, VARDATA_ANY(DatumGetPointer(datum)), sizeof(key));
		pfree(DatumGetPointer(datum));
		relata_paged_get(order->marks, key.number, &mark);
		if (mark.value != last.mark.value || mark.step != last.mark.step)
			last.reach = 0;
		last = (SortedMark){mark, Max(last.reach, mark.span.to)};
		order->nsorted++;
		relata_paged_set(order->sorted, order->nsorted, &last);
	}
	tuplesort_end(sort);
}

/*
 * No order helps children that follow their parent to a new key.  The parent goes
 * first, which suits a sink with ON UPDATE CASCADE.
 */
static bool
waits_for(const Mark *mark, const Mark *other)
{
	return other->value == mark->value && other->step + 1 == mark->step &&
		   !(other->step == STEP_UNREFER && other->replacement != 0 &&
			 other->replacement == mark->replacement);
}

/* The last sorted mark that is of the step before this one's and begins before it ends, if any. */
static int64
last_candidate(RelataOrder *order, const Mark *mark)
{
	SortKey limit = sort_key(mark->value, mark->step - 1, mark->span.to, 0);
	int64 low = 0;
	int64 high = order->nsorted;

	while (low < high)
	{
		int64 middle = high - (high - low) / 2;
		SortedMark at;
		SortKey key;

		relata_paged_get(order->sorted, middle, &at);
		key = sort_key(at.mark.value, at.mark.step, at.mark.span.from, 0);
		if (memcmp(key.words, limit.words, sizeof(key.words)) < 0)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* The next event that a mark with a span waits for, or 0. */
static int64
next_overlapping(RelataOrder *order, const Mark *mark, int64 *candidate)
{
	if (*candidate < 0)
		*candidate = last_candidate(order, mark);
	while (*candidate != 0)
	{
		SortedMark other;

		CHECK_FOR_INTERRUPTS();
		relata_paged_get(order->sorted, *candidate, &other);
		--*candidate;
		if (other.mark.value != mark->value || other.mark.step + 1 != mark->step ||
			other.reach <= mark->span.from)
			*candidate = 0;
		else if (other.mark.span.to > mark->span.from && waits_for(mark, &other.mark))
			return other.mark.event;
	}
	return 0;
}

/* The next event that this one waits for, or 0. */
static int64
next_awaited(RelataOrder *order, Event *event)
{
	for (; event->mark <= event->last_mark; event->mark++, event->candidate = -1)
	{
		Mark mark;
		int64 awaited;

		relata_paged_get(order->marks, event->mark, &mark);
		if (mark.step == STEP_UNREFER || order->steps[mark.step - 1] == 0)
			continue;
		if (mark.span.to != 0 && (awaited = next_overlapping(order, &mark, &event->candidate)) != 0)
			return awaited;
		if (event->candidate < 0)
			relata_paged_get(order->buckets, bucket_of(order, mark.value, mark.step - 1),
							 &event->candidate);
		while (event->candidate != 0)
		{
			Mark other;

			CHECK_FOR_INTERRUPTS();
			relata_paged_get(order->marks, event->candidate, &other);
			event->candidate = other.next;
			if (waits_for(&mark, &other))
				return other.event;
		}
	}
	return 0;
}

/* Move the search on to an event, unless it has been there. */
static void
visit(RelataOrder *order, int64 number)
{
	Event event;

	relata_paged_get(order->events, number, &event);
	if (event.visited)
		return;
	event.visited = true;
	event.waiter = order->current;
	relata_paged_set(order->events, number, &event);
	order->current = number;
}

/* Fetch the next event, or return false.  None can be added after this. */
bool
relata_order_next(RelataOrder *order, RelataOrderItem *item)
{
	if (order->root == 0)
		fill_buckets(order);
	if (order->root == 0 && order->has_spans)
		fill_sorted(order);
	while (order->current != 0 || order->root < order->nevents)
	{
		Event event;
		int64 awaited;

		CHECK_FOR_INTERRUPTS();
		if (order->current == 0)
		{
			visit(order, ++order->root);
			continue;
		}
		relata_paged_get(order->events, order->current, &event);
		awaited = next_awaited(order, &event);
		if (awaited == 0)
		{
			*item = event.item;
			order->current = event.waiter;
			return true;
		}
		relata_paged_set(order->events, order->current, &event);
		visit(order, awaited);
	}
	return false;
}
