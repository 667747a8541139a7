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
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "core/base/paged.h"
#include "feature/feed/order.h"

#define ARRAYS 4

/* What happens to a value, in the order that it must.  Each waits for the one before. */
typedef enum Step
{
	STEP_UNREFER,
	STEP_GIVE_UP,
	STEP_TAKE,
	STEP_REFER
} Step;

/* Elements of the arrays count from 1, so that 0 stands for none. */
typedef struct Mark
{
	uint64 value;
	uint64 replacement; /* the event's new value in this key */
	int64 event;
	int64 next; /* in its bucket */
	Step step;
} Mark;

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
	return order;
}

static void
add_mark(RelataOrder *order, Step step, uint64 value, uint64 replacement)
{
	Mark mark = {value, replacement, order->nevents, 0, step};

	if (value == 0)
		return;
	order->nmarks++;
	order->steps[step]++;
	relata_paged_set(order->marks, order->nmarks, &mark);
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

		if (before[i] == after[i])
			continue;
		add_mark(order, refers ? STEP_UNREFER : STEP_GIVE_UP, before[i], after[i]);
		add_mark(order, refers ? STEP_REFER : STEP_TAKE, after[i], 0);
	}
	event.last_mark = order->nmarks;
	relata_paged_set(order->events, order->nevents, &event);
}

static int64
bucket_of(const RelataOrder *order, uint64 value, Step step)
{
	return (int64) ((value + step) % (uint64) order->nmarks);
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
		if (mark.step == STEP_REFER || order->steps[mark.step + 1] == 0)
			continue;
		bucket = bucket_of(order, mark.value, mark.step);
		relata_paged_get(order->buckets, bucket, &mark.next);
		relata_paged_set(order->buckets, bucket, &number);
		relata_paged_set(order->marks, number, &mark);
	}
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

/* The next event that this one waits for, or 0. */
static int64
next_awaited(RelataOrder *order, Event *event)
{
	for (; event->mark <= event->last_mark; event->mark++, event->candidate = -1)
	{
		Mark mark;

		relata_paged_get(order->marks, event->mark, &mark);
		if (mark.step == STEP_UNREFER || order->steps[mark.step - 1] == 0)
			continue;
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
