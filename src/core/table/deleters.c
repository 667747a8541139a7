/*-------------------------------------------------------------------------
 * deleters.c
 *		Name the write that deleted a row which its transaction had updated before.
 *
 * The update closed the stored version, and so would be the one that it names as its end.  The
 * delete is normally named by the successor that it leaves.  Where there is none, as for a row that
 * was not yet valid, the journal notes the delete, and commit puts it in the closed version.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "core/provenance/pending.h"
#include "core/table/deleters.h"
#include "core/table/journal.h"
#include "core/table/period.h"

typedef struct Row
{
	uint64 table_id;
	int64 row_id;
} Row;

typedef struct Deleter
{
	Row row;
	uint32 record;
} Deleter;

/* Those of the transaction that is committing; NULL if it has none. */
static HTAB *deleters;

/* Call this when a live version has been deleted, with the flags that the journal got for that. */
void
relata_deleter_note(Relation rel, const RelataTable *table, const RelataVersion *version,
					uint8 flags, CommandId command)
{
	if (version->system_from != RELATA_PROVISIONAL || !relata_version_was_seen(version) ||
		((flags & JOURNAL_END) &&
		 version->valid_from < relata_period_end(rel, table, GetCurrentStatementStartTimestamp())))
		return;

	/* Under its first record, the transaction has had only one writer. */
	if (relata_record_current() > 1)
		relata_journal_add_deleter(rel, table, version->row_id, command);
}

/* Read the notes, before the journal is played at commit.  They last as long as the transaction. */
void
relata_deleters_gather(void)
{
	HASHCTL control = {
		.keysize = sizeof(Row), .entrysize = sizeof(Deleter), .hcxt = TopTransactionContext};
	JournalReader reader;
	const JournalEntry *entry;

	deleters = NULL;
	if (relata_journal_marks[JOURNAL_MARK_LAST_DELETER] == 0)
		return;
	deleters = hash_create("relata deleters", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	relata_journal_read(&reader, 0);
	while ((entry = relata_journal_next(&reader)) != NULL)
	{
		Row row = {entry->relation->table_id, entry->deleted_row};

		if (entry->flags == 0 && entry->record != 0)
			((Deleter *) hash_search(deleters, &row, HASH_ENTER, NULL))->record = entry->record;
	}
}

/* Call this at commit, for each version that gets the stamp as its end. */
void
relata_deleter_apply(uint64 table_id, RelataVersion *closed)
{
	const Deleter *deleter =
		deleters != NULL && !(closed->tag.flags & RELATA_TAG_ENDED) ?
			hash_search(deleters, &(Row){table_id, closed->row_id}, HASH_FIND, NULL) :
			NULL;

	if (deleter != NULL)
		closed->tag.ended_by = deleter->record;
}
