/*-------------------------------------------------------------------------
 * ended_version.c
 *		Close the successor that a DELETE has left in history.
 *
 * The version is closed where it lies, with the provisional time.  The journal has it
 * stamped at commit, which also lists its row in the commit log.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/table/ended_version.h"
#include "core/table/journal.h"
#include "core/table/published.h"

/* The plugin needs toasted values, which an update leaves out of WAL unless it stores them. */
static void
fetch_long_values(TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		if (!slot->tts_isnull[i] && TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen == -1 &&
			VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(slot->tts_values[i])))
			slot->tts_values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(slot->tts_values[i])));
	}
}

/*
 * Close the ended version in "stored", which the caller has locked.  One that this transaction
 * wrote is deleted instead.  The rewriter is for its history.  Leaks into the current memory
 * context.
 */
void
relata_ended_version_close(RelataRewriter *rewriter, TupleTableSlot *stored)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	RelataTable history = *relata_relation(RelationGetRelid(rel));
	RelataVersion closed = relata_version_get(stored, history.attnums);
	TM_FailureData failure;

	if (closed.system_from == RELATA_PROVISIONAL)
	{
		if (relata_delete_own_version(rel, &stored->tts_tid, GetCurrentCommandId(true), &failure,
									  false) != TM_Ok)
			elog(ERROR, "could not delete this transaction's own version of a deleted row");
		return;
	}
	relata_journal_stamp_after(closed.system_from);
	closed.system_to = RELATA_PROVISIONAL;
	closed.tag.ended_by = relata_record_current();
	if (XLogLogicalInfoActive())
		fetch_long_values(stored);
	relata_rewriter_update(rewriter, stored, history.attnums, &closed);
	relata_journal_add(rel, &history, JOURNAL_OPEN, &stored->tts_tid, InvalidCommandId);
}
