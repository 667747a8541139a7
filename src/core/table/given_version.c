/*-------------------------------------------------------------------------
 * given_version.c
 *		What a statement says about a version, where the row has no columns to say it in.
 *
 * A copy names its origin, and an import its times.  A table with relata's columns gets them in
 * the row.  For a table with a companion, the statement calls a function as it computes each row,
 * and the access method takes what that was given when the row arrives.
 *
 * Triggers may write in between.  Each statement that writes runs under a snapshot of its own, so
 * that tells whose row has arrived.  What is given for a row that is then skipped is replaced by
 * the call for the next, or goes with the statement.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "lib/ilist.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/table/given_version.h"
#include "core/table/load.h"

/* One for each place in a running plan that has called. */
typedef struct Given
{
	Snapshot statement;
	uint64 table_id; /* 0 once it is taken */
	bool for_update;
	RelataVersion version;
	dlist_node link;
	MemoryContextCallback cleanup;
} Given;

const RelataVersion *relata_given_version = NULL;
RelataIdGiver *relata_id_giver = NULL;

/* The latest comes first. */
static dlist_head pending = DLIST_STATIC_INIT(pending);

static void
forget_given(void *given)
{
	dlist_delete(&((Given *) given)->link);
}

static void
give(FmgrInfo *function, uint64 table_id, bool for_update, RelataVersion version)
{
	Given *given = function->fn_extra;

	if (given == NULL)
	{
		given = function->fn_extra = MemoryContextAlloc(function->fn_mcxt, sizeof(Given));
		given->cleanup = (MemoryContextCallback){.func = forget_given, .arg = given};
		dlist_push_head(&pending, &given->link);
		MemoryContextRegisterResetCallback(function->fn_mcxt, &given->cleanup);
	}
	dlist_move_head(&pending, &given->link);
	given->statement = GetActiveSnapshot();
	given->table_id = table_id;
	given->for_update = for_update;
	given->version = version;
}

/*
 * What the running statement gave for the row that it has just written to this table, or NULL.
 * Only an import gives a row id and times.  Otherwise the id is 0, and the tag may have an origin.
 *
 * ON CONFLICT updates another row than the one that it was given.  But an UPDATE that moves a row
 * between partitions inserts it.
 */
const RelataVersion *
relata_given_version_take(uint64 table_id, CmdType write)
{
	dlist_iter iter;

	if (relata_given_version != NULL)
		return relata_given_version;
	dlist_foreach(iter, &pending)
	{
		Given *given = dlist_container(Given, link, iter.cur);

		if (!ActiveSnapshotSet() || given->statement != GetActiveSnapshot())
			continue;
		if (given->table_id != table_id || (write == CMD_UPDATE && !given->for_update))
			return NULL;
		given->table_id = 0;
		return &given->version;
	}
	return NULL;
}

PG_FUNCTION_INFO_V1(relata_give_origin);
/*
 * SQL function relata_internal.give_origin(): takes a table's id, a derivation or NULL, and whether
 * the statement is an UPDATE.  It lets a writer say no more than it could in the column "_relata".
 */
Datum
relata_give_origin(PG_FUNCTION_ARGS)
{
	RelataVersion version = {0};

	version.tag.has_origin =
		!PG_ARGISNULL(1) && relata_tag_is_derivation(PG_GETARG_DATUM(1), &version.tag.derived_from);
	if (version.tag.has_origin && relata_tag_is_piece(PG_GETARG_DATUM(1)))
		version.tag.flags = RELATA_TAG_PIECE;
	if (!PG_ARGISNULL(0))
		give(fcinfo->flinfo, PG_GETARG_INT64(0), !PG_ARGISNULL(2) && PG_GETARG_BOOL(2), version);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(relata_import_version);
/* SQL function relata_internal.import_version(): the times and the row id of a live version. */
Datum
relata_import_version(PG_FUNCTION_ARGS)
{
	if (relata_importing.table_id == 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no import is running")));
	give(fcinfo->flinfo, relata_importing.table_id, false,
		 (RelataVersion){.valid_from = PG_GETARG_TIMESTAMPTZ(0),
						 .valid_to = PG_GETARG_TIMESTAMPTZ(1),
						 .system_from = PG_GETARG_TIMESTAMPTZ(2),
						 .system_to = DT_NOEND,
						 .row_id = PG_GETARG_INT64(3)});
	PG_RETURN_BOOL(true);
}
