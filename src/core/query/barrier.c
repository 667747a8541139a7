/*-------------------------------------------------------------------------
 * barrier.c
 *		Who may move a security_barrier view into the past.
 *
 * Such a view decides what its user sees, often from a table of members.  At an earlier time it
 * would admit a member who has since been removed.  So whoever chooses the time must be able to
 * read each of its tables directly, even a plain one or one that stays in the present: the former
 * member would see today's rows of those.  A time that the view names itself is its owner's
 * choice, and needs no check.
 *
 * The planner lists those tables.  The check is made each time the plan starts, since the user
 * and the privileges can change while it is cached.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/query/barrier.h"

/* An item of the list is itself a list of OIDs, so that a plan can carry it. */
enum
{
	MOVED_TABLE,
	MOVED_BY,
	MOVED_READ_AS,
	MOVED_COLUMNS /* the members of that set, to the end */
};

static List *
make_item(const RTEPermissionInfo *privileges, Oid mover)
{
	List *item = list_make3_oid(privileges->relid, mover, privileges->checkAsUser);

	for (int member = -1; (member = bms_next_member(privileges->selectedCols, member)) >= 0;)
		item = lappend_oid(item, (Oid) member);
	return item;
}

/* Note a table in a barrier view, if there is one, and in those around it. */
void
relata_barrier_add_table(RelataBarrier *barrier, const RTEPermissionInfo *privileges)
{
	for (; barrier != NULL; barrier = barrier->outer)
		barrier->tables = lappend(barrier->tables, make_item(privileges, InvalidOid));
}

/* Note that a time which "mover" chose has entered a barrier view, and those around it. */
void
relata_barrier_move(RelataBarrier *barrier, Oid mover)
{
	for (; barrier != NULL; barrier = barrier->outer)
		barrier->movers = list_append_unique_oid(barrier->movers, mover);
}

/*
 * Add to a plan's list a table that a time reaches through a barrier view.  "privileges" are those
 * that the view needs on it.  "mover" chose the time; InvalidOid is whoever runs the plan.
 * "barrier" is NULL if the view is in a query that has called this one.
 */
void
relata_barrier_note(RelataBarrier *barrier, List **moved, const RTEPermissionInfo *privileges,
					Oid mover)
{
	*moved = list_append_unique(*moved, make_item(privileges, mover));
	relata_barrier_move(barrier, mover);
}

/* Once a view has been walked: if any of its tables has moved, add them all to the plan's list. */
void
relata_barrier_finish(const RelataBarrier *barrier, List **moved)
{
	foreach_oid(mover, barrier->movers)
	{
		foreach_ptr(List, table, barrier->tables)
		{
			List *item = list_copy(table);

			lfirst_oid(list_nth_cell(item, MOVED_BY)) = mover;
			*moved = list_append_unique(*moved, item);
		}
	}
}

static Oid
role_at(const List *item, int place)
{
	return OidIsValid(list_nth_oid(item, place)) ? list_nth_oid(item, place) : GetUserId();
}

static void
check_table(const List *item, int flags)
{
	Oid relid = list_nth_oid(item, MOVED_TABLE);
	Oid mover = role_at(item, MOVED_BY);
	Bitmapset *columns = NULL;

	/* Then the query does read it directly, under that role's own privileges and policies. */
	if (mover == role_at(item, MOVED_READ_AS))
		return;
	for (int i = MOVED_COLUMNS; i < list_length(item); i++)
		columns = bms_add_member(columns, (int) list_nth_oid(item, i));
	if (!relata_may_read_columns(relid, columns, mover) ||
		!relata_may_use_schema_of(relid, mover) || relata_policies_apply(relid, mover))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to read a security_barrier view at another time"),
				 errdetail("That takes the right to read all rows of table \"%s\" directly.",
						   get_rel_name(relid)),
				 errhint("Read the view with no time predicate, and with relata.system_time and "
						 "relata.valid_time unset.")));

	/* A job must learn of this privilege, to ask for it again when its result is read. */
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		relata_check_read(relid, columns, mover);
}

/* Raise an error unless a plan with this list may run.  The executor has started with "flags". */
void
relata_barrier_check(const List *moved, int flags)
{
	foreach_ptr(const List, table, moved)
		check_table(table, flags);
}
