/*-------------------------------------------------------------------------
 * id_set.c
 *		Arithmetic on sets of row ids.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "core/store/id_set.h"

/* The set of every id that a row can have. */
RelataIdSet
relata_id_set_all(void)
{
	RelataIdSet all = {0};

	relata_id_set_add(&all, 1, PG_INT64_MAX);
	return all;
}

/* How many ids it has. */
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
