/*-------------------------------------------------------------------------
 * published.h
 *		What logical decoding must be able to see of our writes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_PUBLISHED_H
#define RELATA_TABLE_PUBLISHED_H

#include "access/tableam.h"

#include "core/table/version.h"

#define RELATA_ALL_TABLES_DETAIL "It would send relata's own tables, and so stop its subscribers."
#define RELATA_ALL_TABLES_HINT "Publish FOR TABLES IN SCHEMA instead, or use relata.publish()."

extern void relata_refuse_all_tables_publication(Oid relid);
extern bool relata_stamp_is_published(Relation rel);
extern bool relata_may_be_decoded(const char *plugin);
extern void relata_announce_adopted(Relation rel, TupleTableSlot **rows,
									const RelataVersion *versions, int count);
extern void relata_announce_moved(Oid root, TupleTableSlot *beside, const RelataVersion *version);
extern void relata_announce_versions(Oid relid);
extern void relata_announce_reshape(uint64 table_id);
extern TM_Result relata_delete_own_version(Relation rel, ItemPointer tid, CommandId command,
										   TM_FailureData *failure, bool moving);

#endif
