/*-------------------------------------------------------------------------
 * old_snapshot.h
 *		Refuse a snapshot from whose reach DDL has taken a table's rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_OLD_SNAPSHOT_H
#define RELATA_STORE_OLD_SNAPSHOT_H

#include "utils/snapshot.h"

extern void relata_shut_out_old_snapshots(Oid history);
extern void relata_require_fresh_snapshot(Oid history, Snapshot snapshot);

#endif
