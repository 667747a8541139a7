/*-------------------------------------------------------------------------
 * wal.c
 *		How far WAL is safe from a crash and from a failover.
 *
 * Only the server's own positions are believed.  That a commit is visible proves nothing: it may be
 * asynchronous, or its wait for a standby may have been cancelled.  Nor does a hint bit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "core/clock/wal.h"

/* Return the LSN of the end of the last WAL record inserted.  Not for use on a standby. */
XLogRecPtr
relata_wal_end(void)
{
	XLogRecPtr next = GetXLogInsertRecPtr();

	/* The next record may start after a page header, which cannot be flushed by itself. */
	if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD)
		return next - SizeOfXLogLongPHD;
	if (next % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		return next - SizeOfXLogShortPHD;
	return next;
}

/*
 * Is synchronous_standby_names set?  This reads the shared flag, which follows
 * a reload even while this process is in the middle of a statement.
 */
static bool
has_synchronous_standbys(void)
{
#ifdef SYNC_STANDBY_INIT
	bits8 status = ((volatile WalSndCtlData *) WalSndCtl)->sync_standbys_status;

	if (status & SYNC_STANDBY_INIT)
		return (status & SYNC_STANDBY_DEFINED) != 0;
	return SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
#else
	return ((volatile WalSndCtlData *) WalSndCtl)->sync_standbys_defined;
#endif
}

/*
 * How far WAL is flushed here, and on as many standbys as synchronous_standby_names asks for.
 * This session's synchronous_commit plays no part.  Not on a standby.
 */
XLogRecPtr
relata_wal_safe(void)
{
	XLogRecPtr safe = GetFlushRecPtr(NULL);

	if (max_wal_senders > 0 && has_synchronous_standbys())
	{
		LWLockAcquire(SyncRepLock, LW_SHARED);
		safe = Min(safe, WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH]);
		LWLockRelease(SyncRepLock);
	}
	return safe;
}
