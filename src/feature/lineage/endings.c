/*-------------------------------------------------------------------------
 * endings.c
 *		Who may learn why a version was closed.
 *
 * The write that closed a version is the one that made the next.  Its role and reason are that
 * version's provenance, so they are shown only to someone who can see it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/store/reader_privileges.h"
#include "feature/lineage/endings.h"

/* Could a row that the role reads in this relation have a next version that it may not read? */
bool
relata_endings_may_be_hidden(Oid relid, Oid role)
{
	Oid root = relata_relation(relid)->root;

	return relata_policies_apply(relid, role) ||
		   (root != relid && !relata_may_read_whole(root, role));
}

static const RelataRowQuery *
query_for(RelataEndings *endings, Oid relid)
{
	MemoryContext caller;

	for (int i = 0; i < list_length(endings->relids); i++)
		if (list_nth_oid(endings->relids, i) == relid)
			return list_nth(endings->queries, i);
	caller = MemoryContextSwitchTo(endings->context);
	endings->queries = lappend(endings->queries, relata_row_query_plan(relid));
	endings->relids = lappend_oid(endings->relids, relid);
	MemoryContextSwitchTo(caller);
	return llast(endings->queries);
}

/*
 * Take from a version the number of the record that closed it, unless the role finds the next
 * version in the same relation.  Only the current user's privileges can be tried.
 */
void
relata_ending_hide(RelataEndings *endings, Oid relid, Oid role, RelataVersion *version)
{
	if (version->system_to == DT_NOEND)
		return;
	if (role != GetUserId() || !relata_may_read_some(relid, role) ||
		!relata_row_query_finds(query_for(endings, relid), version->row_id, version->system_to,
								GetActiveSnapshot()))
		version->tag.ended_by = 0;
}
