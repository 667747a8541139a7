/*-------------------------------------------------------------------------
 * row_times_order.c
 *		Join the rows that give times before their partners: see row_times.c.
 *
 * A plan that joined the partner earlier, or looked the rows up by it, would never meet a row that
 * has none.  So the search for a plan is split.  It first joins the relations that the time is made
 * from, with all that they are linked to other than through the partner.  The result is one
 * relation in the rest of the search, where nothing may look its rows up.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "core/query/row_times.h"

/* The relations of one search, and a time that some of them give to another. */
typedef struct Split
{
	PlannerInfo *root;
	List *rels;
	Relids all;
	Relids sources;
	Relids barred; /* the partner, and what cannot be joined without it */
} Split;

static Relids
span_of(const Split *split, const SpecialJoinInfo *join)
{
	return bms_int_members(bms_union(join->min_lefthand, join->min_righthand),
						   split->root->all_baserels);
}

/* An outer join meets every row of its left side in any plan. */
static bool
keeps_every_row(const Split *split, const RelOptInfo *partner)
{
	foreach_ptr(const SpecialJoinInfo, join, split->root->join_info_list)
		if ((join->jointype == JOIN_LEFT || join->jointype == JOIN_ANTI) &&
			bms_overlap(join->min_righthand, partner->relids) &&
			bms_is_subset(split->sources, join->min_lefthand))
			return true;
	return false;
}

/* Bar what needs a barred relation.  The right side of an outer or semi join cannot be left. */
static void
bar_dependents(Split *split)
{
	Relids before;

	do
	{
		before = split->barred;
		foreach_ptr(const SpecialJoinInfo, join, split->root->join_info_list)
			if (bms_overlap(span_of(split, join), split->barred) ||
				!bms_is_subset(span_of(split, join), split->all))
				split->barred = bms_union(split->barred,
										  bms_overlap(split->sources, join->min_righthand) ?
											  bms_difference(split->all, join->min_righthand) :
											  bms_intersect(split->all, join->min_righthand));
		foreach_ptr(const RelOptInfo, rel, split->rels)
			if (bms_overlap(rel->relids, split->barred) ||
				bms_overlap(rel->lateral_relids, split->barred))
				split->barred = bms_union(split->barred, bms_intersect(rel->relids, split->all));
	} while (!bms_equal(before, split->barred));
}

/* Does a member of the first search need this relation, or have an inner join's condition on it? */
static bool
draws_in(const Split *split, RelOptInfo *member, RelOptInfo *rel)
{
	foreach_ptr(const SpecialJoinInfo, join, split->root->join_info_list)
		if (bms_overlap(join->min_righthand, member->relids) &&
			bms_overlap(span_of(split, join), rel->relids))
			return true;
	foreach_ptr(const RestrictInfo, info, member->joininfo)
		if (info->is_pushed_down && bms_overlap(info->clause_relids, member->relids) &&
			bms_overlap(info->clause_relids, rel->relids) &&
			!bms_overlap(info->clause_relids, split->barred))
			return true;
	return bms_overlap(member->lateral_relids, rel->relids) ||
		   have_relevant_eclass_joinclause(split->root, member, rel);
}

/* The relations of the first search, or NIL if the query allows none. */
static List *
first_search(Split *split)
{
	List *members = NIL;

	bar_dependents(split);
	if (bms_overlap(split->sources, split->barred))
		return NIL;
	foreach_ptr(RelOptInfo, rel, split->rels)
		if (bms_overlap(rel->relids, split->sources))
			members = lappend(members, rel);

	/* The list grows as it is read. */
	foreach_ptr(RelOptInfo, member, members)
		foreach_ptr(RelOptInfo, rel, split->rels)
			if (!bms_overlap(rel->relids, split->barred) && !list_member_ptr(members, rel) &&
				draws_in(split, member, rel))
				members = lappend(members, rel);
	return members;
}

/* Prepare a split for one of the partner's conditions, if that compares a time which needs one. */
static bool
begin_split(Split *split, const RelOptInfo *partner, const RestrictInfo *condition)
{
	const FuncExpr *time = relata_compared_time(condition->clause);

	if (time == NULL || !bms_overlap(condition->left_relids, partner->relids) ||
		!relata_asks_limited_past(time))
		return false;
	split->all = NULL;
	foreach_ptr(const RelOptInfo, rel, split->rels)
		split->all = bms_add_members(split->all, rel->relids);
	split->all = bms_int_members(split->all, split->root->all_baserels);
	split->sources = relata_time_sources(split->root, time);
	split->barred = bms_intersect(partner->relids, split->all);
	return bms_is_subset(split->sources, split->all) && !keeps_every_row(split, partner);
}

static void
forbid_lookups(const Split *split, RelOptInfo *rel)
{
	Relids others = bms_difference(split->all, rel->lateral_relids);
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (bms_overlap(PATH_REQ_OUTER((Path *) lfirst(cell)), others))
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
	set_cheapest(rel);
}

/* Find the best way to join these relations, by one call of "search" or several. */
RelOptInfo *
relata_row_times_search(PlannerInfo *root, List *rels, join_search_hook_type search)
{
	Split split = {.root = root, .rels = rels};

	/* The partner that is named last is joined last. */
	for (int i = list_length(rels) - 1; i >= 0; i--)
	{
		const RelOptInfo *partner = list_nth(rels, i);

		foreach_ptr(const RestrictInfo, condition, partner->joininfo)
		{
			List *first = begin_split(&split, partner, condition) ? first_search(&split) : NIL;

			if (list_length(first) > 1)
				return relata_row_times_search(root,
											   lcons(relata_row_times_search(root, first, search),
													 list_difference_ptr(rels, first)),
											   search);
			if (first != NIL)
				forbid_lookups(&split, linitial(first));
		}
	}
	root->initial_rels = rels;
	return search(root, list_length(rels), rels);
}
