/*-------------------------------------------------------------------------
 * deleters.h
 *		Name the write that deleted a row which its transaction had updated before.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_DELETERS_H
#define RELATA_TABLE_DELETERS_H

#include "core/catalog/tables.h"
#include "core/table/version.h"

extern void relata_deleter_note(Relation rel, const RelataTable *table,
								const RelataVersion *version, uint8 flags, CommandId command);
extern void relata_deleters_gather(void);
extern void relata_deleter_apply(uint64 table_id, RelataVersion *closed);

#endif
