/*-------------------------------------------------------------------------
 * indexes.h
 *		The indexes that relata makes for a table and its history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_INDEXES_H
#define RELATA_DDL_INDEXES_H

extern void relata_indexes_update(Oid relid, bool concurrently);
extern bool relata_indexes_refit(Oid relid);
extern void relata_indexes_add_valid_time(Oid relid);
extern void relata_indexes_drop_history(Oid history);
extern void relata_indexes_retire(Oid history);

#endif
