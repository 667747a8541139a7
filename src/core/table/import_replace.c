/*-------------------------------------------------------------------------
 * import_replace.c
 *		Live versions that a later import closes, at the time that its source gives.
 *
 * The import updates or deletes such a row as any statement would, so triggers and foreign keys
 * see what they expect.  It first names the row here, with its times.  Those then take the place
 * of the stamp, in the new version and in the old one's copy in history.
 *
 * The old version was sealed as open, in the commit of an earlier import.  So its tag notes which
 * import closed it, and the ledger and the streams have the closing in that one's commit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "core/base/support.h"
#include "core/table/import_replace.h"
#include "core/table/journal.h"
#include "core/table/load.h"

typedef struct Replacement
{
	int64 row_id;
	TimestampTz old_from;
	TimestampTz old_to;

	/* Of the row's new live version, if it gets one. */
	TimestampTz valid_from;
	TimestampTz valid_to;
	TimestampTz system_from;

	bool closed;
} Replacement;

/* Make the empty list for RelataImport.replaced, in the current memory context. */
HTAB *
relata_import_replacements(void)
{
	return relata_hash_create("relata import", sizeof(int64), sizeof(Replacement),
							  CurrentMemoryContext);
}

static Replacement *
find(const RelataTable *table, const RelataVersion *old)
{
	Replacement *found;

	if (relata_importing.table_id == 0 || relata_importing.table_id != table->id ||
		!(old->tag.flags & RELATA_TAG_IMPORTED))
		return NULL;
	found = hash_search(relata_importing.replaced, &old->row_id, HASH_FIND, NULL);
	return found != NULL && found->old_from == old->system_from ? found : NULL;
}

/*
 * If the running import is replacing "old", set *next to the imported version that follows it, and
 * return true.  That needs no stamp and no key check.
 */
bool
relata_import_succeeds(const RelataTable *table, const RelataVersion *old, RelataVersion *next)
{
	const Replacement *found = find(table, old);

	if (found == NULL || found->system_from < found->old_to)
		return false;
	*next = relata_load_imported(table, (RelataVersion){.valid_from = found->valid_from,
														.valid_to = found->valid_to,
														.system_from = found->system_from,
														.system_to = DT_NOEND,
														.row_id = old->row_id});
	return true;
}

/* If the running import has replaced this version, give it its end, and return true. */
bool
relata_import_closes(const RelataTable *table, RelataVersion *closed)
{
	Replacement *found = find(table, closed);

	if (found == NULL)
		return false;
	closed->system_to = found->old_to;
	closed->tag.closed_at = relata_importing.began;
	relata_journal_stamp_after(relata_importing.began);
	found->closed = true;
	return true;
}

/* Raise an error if the import has left a row that it named.  History must have been flushed. */
void
relata_import_require_replaced(Oid relid)
{
	HASH_SEQ_STATUS all;
	const Replacement *one;

	hash_seq_init(&all, relata_importing.replaced);
	while ((one = hash_seq_search(&all)) != NULL)
		if (!one->closed)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("could not replace a row of table \"%s\"", get_rel_name(relid)),
					 errdetail("The row with _row_id %lld was to be closed at %s.",
							   (long long) one->row_id, timestamptz_to_str(one->old_to)),
					 errhint("A trigger or a policy may have skipped it, or the source changes a "
							 "column that is GENERATED ALWAYS AS IDENTITY.")));
}

PG_FUNCTION_INFO_V1(relata_import_replace);
/*
 * SQL function relata_internal.import_replace(): name a live version by its row id and its start,
 * with its end and the times of the row's last version.  Returns the row id.
 */
Datum
relata_import_replace(PG_FUNCTION_ARGS)
{
	Replacement given = {.row_id = PG_GETARG_INT64(0),
						 .old_from = PG_GETARG_TIMESTAMPTZ(1),
						 .old_to = PG_GETARG_TIMESTAMPTZ(2),
						 .valid_from = PG_GETARG_TIMESTAMPTZ(3),
						 .valid_to = PG_GETARG_TIMESTAMPTZ(4),
						 .system_from = PG_GETARG_TIMESTAMPTZ(5)};

	if (relata_importing.table_id == 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no import is running")));
	if (given.old_to <= given.old_from || given.old_to > relata_importing.began)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("cannot close a version at %s", timestamptz_to_str(given.old_to)),
				 errhint("The time must be in the past, and after the version's start.")));
	*(Replacement *) hash_search(relata_importing.replaced, &given.row_id, HASH_ENTER,
								 NULL) = given;
	PG_RETURN_INT64(given.row_id);
}
