/*-------------------------------------------------------------------------
 * beginning.h
 *		Where the history of a table that was adopted with rows begins.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_BEGINNING_H
#define RELATA_STORE_BEGINNING_H

#include "datatype/timestamp.h"

#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"

extern void relata_beginning_note(Oid relid, TimestampTz valid_from);
extern void relata_beginning_advance(Oid history);
extern void relata_beginning_extend(const RelataTable *table);
extern void relata_beginning_clear(Oid history);
extern bool relata_may_have_beginning(const RelataTable *table, RelataAxis axis);
extern TimestampTz relata_require_begun(Oid relid, RelataAxis axis, TimestampTz time);

#endif
