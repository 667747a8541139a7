/*-------------------------------------------------------------------------
 * excluded_write.h
 *		Tell an update of excluded columns alone, which makes no version.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_EXCLUDED_WRITE_H
#define RELATA_TABLE_EXCLUDED_WRITE_H

#include "core/table/write.h"

extern bool relata_changes_only_excluded(const RelataWrite *write, TupleTableSlot *old,
										 TupleTableSlot *new);
extern bool relata_update_is_plain(const RelataWrite *write, ItemPointer tid, TupleTableSlot *new);

#endif
