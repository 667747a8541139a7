/*-------------------------------------------------------------------------
 * table_log.c
 *		A sparse index of the commit log, by table.
 *
 * It lets a reader of one table pass over the commits of all others.  An entry
 * for every commit would slow a busy writer, so a backend adds none while its own
 * last entry, which has committed, still covers the stamp.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "utils/timestamp.h"

#include "core/catalog/extension.h"
#include "core/clock/table_log.h"

#define REMEMBERED_TABLES 256

typedef struct Entry
{
	uint64 table_id;
	TimestampTz stamp;
	TimestampTz made_at;
	TransactionId unconfirmed; /* its transaction, until that is seen to have committed */
} Entry;

static Entry remembered[REMEMBERED_TABLES];

/*
 * Is the transaction that wrote this entry known to have committed?  An old xid
 * may be gone from pg_xact, so only a recent one is looked up.  Its age is
 * judged by the system clock, because stamps can run ahead of that.
 */
static bool
has_committed(Entry *entry)
{
	if (TransactionIdIsValid(entry->unconfirmed) &&
		!TimestampDifferenceExceeds(entry->made_at, GetCurrentTimestamp(),
									RELATA_TABLE_LOG_SPAN / 1000) &&
		TransactionIdDidCommit(entry->unconfirmed))
		entry->unconfirmed = InvalidTransactionId;
	return !TransactionIdIsValid(entry->unconfirmed);
}

/*
 * Make sure that the table log leads a reader of this table to the commit with
 * this stamp.  A recent entry will do, unless "exactly" asks for one with this
 * very stamp, as every commit with events must have.  Called at pre-commit.
 */
void
relata_table_log_note(uint64 table_id, TimestampTz stamp, bool exactly)
{
	Entry *entry = &remembered[table_id % REMEMBERED_TABLES];
	Datum values[] = {Int64GetDatum((int64) table_id), TimestampTzGetDatum(stamp)};
	bool nulls[] = {false, false};

	if (table_id == 0)
		return;
	if (entry->table_id == table_id &&
		(entry->stamp == stamp ||
		 (!exactly && entry->stamp < stamp && stamp - entry->stamp < RELATA_TABLE_LOG_SPAN &&
		  has_committed(entry))))
		return;
	relata_extension_insert("table_log", values, nulls);
	*entry = (Entry){table_id, stamp, GetCurrentTimestamp(), GetTopTransactionId()};
}
