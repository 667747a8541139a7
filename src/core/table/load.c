/*-------------------------------------------------------------------------
 * load.c
 *		Rows that do not come from an ordinary write: restore, import and adoption.
 *
 * These are the only ways in for a system time that no commit gave.  All are for
 * the table's owner.  After an ordinary write, only an import of older history is open.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/progress.h"
#include "core/catalog/loading.h"
#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/common/owner_sql.h"
#include "core/provenance/pending.h"
#include "core/table/load.h"
#include "core/table/load_companion.h"
#include "core/table/period.h"
#include "core/table/references.h"
#include "core/table/revision.h"
#include "core/table/write.h"

/* Row ids are shared by a database's tables; one owner must not use them up. */
#define LARGEST_LOADED_ROW_ID (PG_INT64_MAX / 2)

/* Kept from one row of an adoption to the next. */
typedef struct Adopted
{
	Oid copy;
	RelataDependents *dependents; /* on the columns that it fills; NULL if there are none */
	bool refers[2];				  /* are valid_from and valid_to in a foreign key? */
	MemoryContextCallback cleanup;
} Adopted;

static Adopted *adopted = NULL;

const RelataAdoption *relata_adoption = NULL;
RelataImport relata_importing;
const RelataRewrite *relata_rewriting = NULL;

static void
refuse_version(Oid relid, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg("cannot load a version into \"%s\"", get_rel_name(relid)),
			 errdetail_internal("%s", detail),
			 errhint("Use relata.import() to load versions that are no longer current.")));
}

/*
 * Refuse a loaded version whose periods or row id are not valid, and make later
 * row ids and this transaction's stamp follow its own.  A system time in the
 * future would therefore move the whole database's clock, so only a superuser
 * may restore from a server that ran ahead.
 */
static void
check_version(Oid relid, const RelataVersion *version, bool live)
{
	TimestampTz latest = version->system_to == DT_NOEND ? version->system_from : version->system_to;

	/* A tool that copied rows in mid-transaction left some so.  relata.repair() mends them. */
	bool unstamped = live && version->system_from == RELATA_PROVISIONAL &&
					 !(version->tag.flags & RELATA_TAG_IMPORTED);

	relata_write_check_period(get_rel_name(relid), version);
	if (version->system_from >= version->system_to)
		refuse_version(relid, "Its system period is empty or inverted.");
	if (live != (version->system_to == DT_NOEND && !(version->tag.flags & RELATA_TAG_ENDED)))
		refuse_version(relid, live ? "It is not live." : "It is live.");
	if ((latest >= RELATA_PROVISIONAL && !unstamped) ||
		(latest > GetCurrentTimestamp() && !superuser()))
		refuse_version(relid, "Its system time is in the future.");
	if (version->row_id <= 0 || version->row_id > LARGEST_LOADED_ROW_ID)
		refuse_version(relid, "Its row id is out of range.");
	relata_row_ids_skip(version->row_id);
	if (!unstamped)
		relata_journal_stamp_after(latest);
}

/*
 * Mark a tag as imported.  Such a version's system time is not the stamp of the
 * commit that wrote it, so the tag gets a time from which
 * relata_version_commit() can find that commit.
 */
static void
mark_imported(RelataTag *tag, TimestampTz began)
{
	/* The table's earlier events all precede this.  One time for all takes no room in a segment. */
	tag->flags |= RELATA_TAG_IMPORTED | RELATA_TAG_FORMAT_2;
	tag->loaded_at = began;
	relata_journal_stamp_after(tag->loaded_at);
	relata_progress_count_row();
}

/* Fill in the tag of a row that relata.import() is inserting. */
static void
tag_imported(const RelataTable *table, TupleTableSlot *slot)
{
	int tag = table->attnums[RELATA_TAG] - 1;
	RelataVersion version;
	RelataTag imported = {.record = relata_record_current()};

	mark_imported(&imported, relata_importing.began);
	slot->tts_values[tag] = relata_tag_encode(&imported);
	slot->tts_isnull[tag] = false;
	version = relata_version_get(slot, table->attnums);
	relata_import_secret(version.row_id, version.tag.secret);
	relata_version_set(slot, table->attnums, &version);
}

/*
 * The version of a row that relata.import() has inserted into a table with a companion, from its
 * times and its row id.  Raises an error as relata_load_accept() does.
 */
RelataVersion
relata_load_imported(const RelataTable *table, RelataVersion version)
{
	relata_require_owner(table->relid);
	version.tag = (RelataTag){.record = relata_record_current()};
	mark_imported(&version.tag, relata_importing.began);
	relata_import_secret(version.row_id, version.tag.secret);
	check_version(table->relid, &version, true);
	return version;
}

/* A dump leaves out a generated period, and its expression may give NULL. */
static void
complete_generated_period(Relation rel, const RelataTable *table, TupleTableSlot *slot)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	Datum stamp = slot->tts_values[table->attnums[RELATA_SYSTEM_FROM] - 1];
	RelataVersion version;

	if (constraints == NULL || !constraints->has_generated_stored ||
		!relata_period_complete(
			slot, table->attnums,
			relata_period_start(RelationGetDescr(rel), table->attnums, DatumGetTimestampTz(stamp))))
		return;
	version = relata_version_get(slot, table->attnums);
	relata_version_set(slot, table->attnums, &version);
}

/*
 * Decide whether a row that brings its own system columns may be stored.
 * Returns false unless its table is being restored or imported into, and the
 * caller then refuses it.  Raises an error if the user is not the owner, or the
 * version is invalid.  An imported row gets its tag here.
 */
bool
relata_load_accept(Relation rel, RelataTable *table, TupleTableSlot *slot)
{
	RelataVersion version;

	slot_getallattrs(slot);
	if (relata_importing.table_id != 0 && relata_importing.table_id == table->id)
		tag_imported(table, slot);
	else if (!table->loading || (table->retired && !relata_may_restore()))
		return false;
	if (relata_is_mirror(table))
		relata_mirror_refuse("load versions");
	relata_require_owner(table->relid);
	complete_generated_period(rel, table, slot);
	version = relata_version_get(slot, table->attnums);
	check_version(table->relid, &version, !table->is_history || table->is_companion);
	return true;
}

/*
 * Advance the clock and the row id counter past all that was loaded into a table, even if the
 * server has restarted since, or the dump did not include the commit log.
 */
void
relata_load_skip_row_ids(const RelataTable *table)
{
	const char *largest;

	relata_clock_reload();
	largest = relata_owner_query(
		table->root,
		"SELECT greatest((SELECT max(%1$s) FROM %2$s), (SELECT max(%1$s) FROM %3$s), 0)",
		relata_column_name(table->history, RELATA_ROW_ID),
		relata_qualified_name(table->has_companion ? table->companion : table->root),
		relata_qualified_name(table->history));
	relata_row_ids_skip(pg_strtoint64(largest));
}

/*
 * End a table's loading state, at its first ordinary write.  Returns whether that has begun a new
 * command: see relata_load_pair_rows().
 */
bool
relata_load_finish(RelataTable *table, Relation rel)
{
	bool paired = relata_load_pair_rows(table->relid);

	/*
	 * The ledger covers a table that was restored by itself from its first revision on.  And an
	 * ALTER that could have been the dump's own has left its revision to us.
	 */
	if (relata_loading_end(table->root))
		relata_revision_note(table->root);
	relata_loading_end(table->history);
	if (table->has_companion)
		relata_loading_end(table->companion);
	relata_load_skip_row_ids(table);
	relata_journal_add(rel, table, JOURNAL_LOADED, NULL, InvalidCommandId);
	relata_write_target(rel)->loading = false;
	return paired;
}

static void
forget_adopted(void *arg)
{
	adopted = NULL;
}

/* The rewrite that fills "copy" holds the table open, and itself checks nothing. */
static void
prepare_adopted(Relation copy)
{
	MemoryContext caller;
	Relation rel;
	int on = RELATA_ON_PERIOD | (relata_adoption->keep_system_time ? RELATA_ON_SYSTEM : 0);

	if (adopted != NULL && adopted->copy == RelationGetRelid(copy))
		return;
	if (adopted != NULL)
		MemoryContextDelete(GetMemoryChunkContext(adopted));
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurTransactionContext, "relata adoption", ALLOCSET_SMALL_SIZES));
	adopted = palloc0_object(Adopted);
	adopted->cleanup.func = forget_adopted;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &adopted->cleanup);
	rel = table_open(copy->rd_rel->relrewrite, NoLock);
	if (relata_dependents_of(rel) & on)
		adopted->dependents = relata_dependents_begin(rel, on);
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
		adopted->refers[column] = relata_references_from(rel, relata_adoption->attnums[column]);
	table_close(rel, NoLock);
	adopted->copy = RelationGetRelid(copy);
	MemoryContextSwitchTo(caller);
}

/* A foreign key passes a NULL, and would not be asked about the time that replaces it. */
static void
require_referring_times(TupleTableSlot *slot)
{
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
		if (adopted->refers[column] && slot_attisnull(slot, relata_adoption->attnums[column]))
			ereport(ERROR,
					(errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
					 errmsg("cannot adopt a row of table \"%s\" that has NULL in column \"%s\" of "
							"a foreign key",
							get_rel_name(relata_adoption->relid), relata_columns[column].name),
					 errhint("Give the column its value first.")));
}

/* Make a version of a plain row, whose new columns are NULL. */
static void
adopt_row(Relation copy, TupleTableSlot *slot)
{
	const RelataAdoption *adoption = relata_adoption;
	TimestampTz start =
		relata_period_start(RelationGetDescr(copy), adoption->attnums, adoption->valid_from);
	RelataVersion version = {.valid_from = start,
							 .valid_to = DT_NOEND,
							 .system_from = RELATA_PROVISIONAL,
							 .system_to = DT_NOEND,
							 .tag.flags = RELATA_TAG_FIRST | RELATA_TAG_ADOPTED};
	TimestampTz *times[] = {&version.valid_from, &version.valid_to, &version.system_from,
							&version.system_to};
	bool completed;

	prepare_adopted(copy);
	require_referring_times(slot);
	completed =
		relata_period_complete(slot, adoption->attnums, start) || adoption->keep_system_time;
	for (int i = 0; i <= (adoption->keep_system_time ? RELATA_SYSTEM_TO : RELATA_VALID_TO); i++)
		if (!slot->tts_isnull[adoption->attnums[i] - 1])
			*times[i] = DatumGetTimestampTz(slot->tts_values[adoption->attnums[i] - 1]);
	relata_version_take_period(&version, adoption->table, slot);
	relata_version_begin_row(&version);
	if (version.system_from == RELATA_PROVISIONAL && version.system_to == DT_NOEND)
		relata_write_check_period(get_rel_name(adoption->relid), &version);
	else
	{
		mark_imported(&version.tag, adoption->began);
		check_version(adoption->relid, &version, true);
	}
	if (completed && adopted->dependents != NULL)
		relata_version_set_checked(slot, adoption->attnums, &version, adopted->dependents);
	else
		relata_version_set(slot, adoption->attnums, &version);
}

/*
 * Handle a row that ALTER TABLE is copying into "rel", the new heap of a table
 * rewrite.  If the table is being adopted, this makes the row its first
 * version.
 */
void
relata_load_rewritten(Relation rel, TupleTableSlot *slot)
{
	const RelataRewrite *rewrite = relata_rewriting;

	relata_progress_count_row();
	if (rewrite != NULL && (!OidIsValid(rewrite->relid) ||
							rewrite->relid == rel->rd_rel->relrewrite))
	{
		slot_getallattrs(slot);
		rewrite->change(slot, rewrite->argument);
	}
	if (relata_adoption != NULL && relata_adoption->relid == rel->rd_rel->relrewrite)
		adopt_row(rel, slot);
}
