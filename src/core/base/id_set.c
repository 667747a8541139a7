/*-------------------------------------------------------------------------
 * id_set.c
 *		Arithmetic on sets of row ids.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "core/base/id_set.h"

/*
 * Add the ids from "first" to "last", inclusive.  Ids mostly arrive in order,
 * so a range that continues the last one is merged with it.  Otherwise ranges
 * may overlap until relata_id_set_normalize().
 */
void
relata_id_set_add(RelataIdSet *set, int64 first, int64 last)
{
	if (set->count > 0)
	{
		RelataIdRange *previous = &set->ranges[set->count - 1];

		if (first >= previous->first && first - 1 <= previous->last)
		{
			previous->last = Max(previous->last, last);
			return;
		}
	}
	if (set->count == set->capacity)
	{
		Size size = sizeof(RelataIdRange) * (set->capacity = Max(8, set->capacity * 2));

		set->ranges = set->ranges ? repalloc(set->ranges, size) : palloc(size);
	}
	set->ranges[set->count++] = (RelataIdRange){first, last};
}

static int
compare_ranges(const void *a, const void *b)
{
	int64 left = ((const RelataIdRange *) a)->first;
	int64 right = ((const RelataIdRange *) b)->first;

	return (left > right) - (left < right);
}

/* Sort the ranges, and merge those that touch. */
void
relata_id_set_normalize(RelataIdSet *set)
{
	int count = set->count;

	if (count < 2)
		return;
	qsort(set->ranges, count, sizeof(RelataIdRange), compare_ranges);
	set->count = 0;
	for (int i = 0; i < count; i++)
		relata_id_set_add(set, set->ranges[i].first, set->ranges[i].last);
}

/* Return the place of the first range that ends at an id or after it, or else the count. */
int
relata_id_set_search(const RelataIdSet *set, int64 id)
{
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (set->ranges[middle].last < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Has the set any of the ids from "first" to "last"? */
bool
relata_id_set_overlaps(const RelataIdSet *set, int64 first, int64 last)
{
	int place = relata_id_set_search(set, first);

	return place < set->count && set->ranges[place].first <= last;
}

/* The set of every id that a row can have. */
RelataIdSet
relata_id_set_all(void)
{
	RelataIdSet all = {0};

	relata_id_set_add(&all, 1, PG_INT64_MAX);
	return all;
}

/* Count the ids in a normalized set. */
int64
relata_id_set_size(const RelataIdSet *set)
{
	int64 size = 0;

	for (int i = 0; i < set->count; i++)
		size += set->ranges[i].last - set->ranges[i].first + 1;
	return size;
}

/* Like "3,7-9". */
char *
relata_id_set_text(const RelataIdSet *set)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < set->count; i++)
	{
		appendStringInfo(out, "%s" INT64_FORMAT, i > 0 ? "," : "", set->ranges[i].first);
		if (set->ranges[i].last > set->ranges[i].first)
			appendStringInfo(out, "-" INT64_FORMAT, set->ranges[i].last);
	}
	return out->data;
}

/* Add one set to another.  Returns whether that grew. */
bool
relata_id_set_unite(RelataIdSet *set, const RelataIdSet *more)
{
	int64 size = relata_id_set_size(set);

	for (int i = 0; i < more->count; i++)
		relata_id_set_add(set, more->ranges[i].first, more->ranges[i].last);
	relata_id_set_normalize(set);
	return relata_id_set_size(set) > size;
}

/* The ids of one set that are not in another. */
RelataIdSet
relata_id_set_except(const RelataIdSet *set, const RelataIdSet *unwanted)
{
	RelataIdSet rest = {0};
	int passed = 0;

	for (int i = 0; i < set->count; i++)
	{
		RelataIdRange range = set->ranges[i];
		int64 done = range.first - 1;

		while (passed < unwanted->count && unwanted->ranges[passed].last < range.first)
			passed++;
		for (int j = passed; j < unwanted->count && unwanted->ranges[j].first <= range.last; j++)
		{
			if (unwanted->ranges[j].first - 1 > done)
				relata_id_set_add(&rest, done + 1, unwanted->ranges[j].first - 1);
			done = unwanted->ranges[j].last;
		}
		if (done < range.last)
			relata_id_set_add(&rest, done + 1, range.last);
	}
	return rest;
}
