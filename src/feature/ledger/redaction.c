/*-------------------------------------------------------------------------
 * redaction.c
 *		Erase some values of sealed versions, and keep the ledger true.
 *
 * A version that loses values leaves a trace with its old hashes, from which its commits are
 * made again, as for one that is removed.  What is left of it is sealed in the commit of the
 * erasure.  The version finds that commit by a time in its tag, after which the erasure is the
 * table's first removal.
 *
 * An old hash would confirm a guess at the erased values, given its salt, and every version of
 * the row has the secret from which the salts follow.  So all of them get a new secret.  Those
 * that lose nothing keep the salt that they were sealed with, which tells nothing of the others.
 * Their entries stay as they were, so they can still be proved against an earlier checkpoint.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/sha2.h"
#include "utils/timestamp.h"

#include "core/clock/clock.h"
#include "core/table/journal.h"
#include "feature/ledger/redaction.h"
#include "feature/ledger/removal.h"

struct RelataRedaction
{
	RelataVersionChange change;
	const Bitmapset *column_ids;
	const RelataRevision *present;
	RelataRemoval *removal;
	TimestampTz after;
	uint8 key[PG_SHA256_DIGEST_LENGTH]; /* of the new secrets; it is stored nowhere */
};

static void
retag(RelataVersion *version, bool emptied, void *argument)
{
	const RelataRedaction *redaction = argument;
	RelataTag *tag = &version->tag;

	if (emptied)
	{
		bool live = version->system_to == DT_NOEND && !(tag->flags & RELATA_TAG_ENDED);

		for (int id = -1; (id = bms_next_member(redaction->column_ids, id)) >= 0;)
			if (!live || relata_revision_column(redaction->present, id) == NULL)
				relata_tag_mark_erased(tag, id);
		tag->redacted_after = redaction->after;
		tag->flags &= ~RELATA_TAG_SALTED;
	}
	else if (version->system_from != RELATA_PROVISIONAL)
	{
		relata_version_salt(version, tag->salt);
		tag->flags |= RELATA_TAG_SALTED;
	}
	relata_derive_secret(redaction->key, sizeof(redaction->key), version->row_id, tag->secret);
}

/*
 * Begin to erase the columns with these ids, whose values are in these slots.  The caller keeps
 * writers and other removers out of the table until its transaction ends.  The settings that
 * text depends on are pinned until the end.
 */
RelataRedaction *
relata_redaction_begin(const RelataStoredTable *table, const Bitmapset *column_ids,
					   const Bitmapset *slots)
{
	RelataRedaction *redaction = palloc_object(RelataRedaction);
	TimestampTz arrival = relata_dating(table->id, table->revisions).arrival;

	redaction->change = (RelataVersionChange){slots, retag, redaction};
	redaction->column_ids = column_ids;
	redaction->present = llast(table->revisions);
	redaction->after = relata_removal_last(table->id);
	if (arrival != RELATA_PROVISIONAL)
		redaction->after = Max(redaction->after, arrival);
	relata_journal_stamp_after(redaction->after);
	relata_random(redaction->key, sizeof(redaction->key));
	redaction->removal = relata_removal_begin(table);
	return redaction;
}

/*
 * Give the scan's current version its new secret.  If "loses_values", also
 * leave its trace and erase the columns.  If any version of a row is added, all
 * of them must be, from one scan.  Leaks into the current memory context.
 */
void
relata_redaction_add(RelataRedaction *redaction, RelataVersionScan *scan, bool loses_values)
{
	if (loses_values)
		relata_removal_add_superseded(redaction->removal, scan);
	relata_version_scan_change(scan, &redaction->change, loses_values);
}

/*
 * Write the last traces, and free the redaction.  Call this once the scan has
 * ended, in the same subtransaction.
 */
void
relata_redaction_end(RelataRedaction *redaction)
{
	relata_removal_end(redaction->removal);
	explicit_bzero(redaction->key, sizeof(redaction->key));
	pfree(redaction);
}
