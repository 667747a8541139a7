/*-------------------------------------------------------------------------
 * frozen.c
 *		Add a row to a table outside any transaction.
 *
 * Like that of a sequence, the tuple is frozen from the start.  So it needs no
 * transaction id, survives a rollback, and leaves true whatever the visibility
 * map says of its page.  It can have no index entry and no TOAST.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "core/catalog/extension.h"
#include "core/common/frozen.h"

/* The last page, or a new one, locked and with room for the tuple. */
static Buffer
buffer_with_room(Relation rel, Size size)
{
	BlockNumber count = RelationGetNumberOfBlocks(rel);
	Buffer buffer = count > 0 ? ReadBuffer(rel, count - 1) : InvalidBuffer;

	for (;; buffer = InvalidBuffer)
	{
		if (!BufferIsValid(buffer))
		{
			LockRelationForExtension(rel, ExclusiveLock);
			buffer = ReadBuffer(rel, P_NEW);
			UnlockRelationForExtension(rel, ExclusiveLock);
		}

		/* Another backend may have filled even a page that we have just added. */
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		if (PageIsNew(BufferGetPage(buffer)) ||
			PageGetHeapFreeSpace(BufferGetPage(buffer)) >= MAXALIGN(size))
			return buffer;
		UnlockReleaseBuffer(buffer);
	}
}

static XLogRecPtr
place_tuple(Relation rel, HeapTuple tuple)
{
	Buffer buffer = buffer_with_room(rel, tuple->t_len);
	bool is_new = PageIsNew(BufferGetPage(buffer));
	GenericXLogState *state = GenericXLogStart(rel);
	Page page = GenericXLogRegisterBuffer(state, buffer, is_new ? GENERIC_XLOG_FULL_IMAGE : 0);
	OffsetNumber offset;
	XLogRecPtr end;

	if (is_new)
		PageInit(page, BufferGetPageSize(buffer), 0);
	offset = PageAddItem(page, (Item) tuple->t_data, tuple->t_len, InvalidOffsetNumber, false,
						 true);
	if (offset == InvalidOffsetNumber)
		elog(ERROR, "could not add a row to \"%s\"", RelationGetRelationName(rel));
	ItemPointerSet(&((HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset)))->t_ctid,
				   BufferGetBlockNumber(buffer), offset);
	end = GenericXLogFinish(state);
	UnlockReleaseBuffer(buffer);
	return end;
}

/*
 * Insert a row into one of the extension's tables, frozen, so that it is
 * visible at once and survives a rollback.  Returns how far WAL must be flushed
 * for the row to be safe.  The WAL writer soon does that.
 */
XLogRecPtr
relata_insert_frozen(const char *name, Datum *values, bool *nulls)
{
	Relation rel = relata_extension_open(name, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(rel), values, nulls);
	XLogRecPtr end;

	if (RelationGetIndexList(rel) != NIL || tuple->t_len > MaxHeapTupleSize)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("could not add a row to \"%s.%s\"", RELATA_SCHEMA, name),
				 errhint("The table must have no index, and the row must fit a page.")));
	HeapTupleHeaderSetXmin(tuple->t_data, FrozenTransactionId);
	HeapTupleHeaderSetXminFrozen(tuple->t_data);
	HeapTupleHeaderSetCmin(tuple->t_data, FirstCommandId);
	HeapTupleHeaderSetXmax(tuple->t_data, InvalidTransactionId);
	tuple->t_data->t_infomask |= HEAP_XMAX_INVALID;
	end = place_tuple(rel, tuple);
	table_close(rel, RowExclusiveLock);
	XLogSetAsyncXactLSN(end);
	return end;
}
