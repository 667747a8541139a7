/*-------------------------------------------------------------------------
 * version.h
 *		Read and replace relata's columns in a slot.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_VERSION_H
#define RELATA_TABLE_VERSION_H

#include "executor/tuptable.h"

#include "core/catalog/tables.h"
#include "core/table/dependents.h"
#include "core/table/tag.h"
#include "datatype/timestamp.h"

typedef struct RelataVersion
{
	TimestampTz valid_from;
	TimestampTz valid_to;
	TimestampTz system_from;
	TimestampTz system_to;
	int64 row_id;
	RelataTag tag;
} RelataVersion;

extern RelataVersion relata_version_get(TupleTableSlot *slot, const AttrNumber *attnums);
extern void relata_version_to_values(const RelataVersion *version, const AttrNumber *attnums,
									 Datum *values, bool *nulls);
extern void relata_version_set(TupleTableSlot *slot, const AttrNumber *attnums,
							   const RelataVersion *version);
extern void relata_version_set_checked(TupleTableSlot *slot, const AttrNumber *attnums,
									   const RelataVersion *version,
									   RelataDependents *dependents);
extern void relata_version_take_period(RelataVersion *version, const RelataTable *table,
									   TupleTableSlot *row);
extern void relata_version_take_new_period(RelataVersion *version, const RelataTable *table,
										   Relation rel, TupleTableSlot *row);
extern RelataVersion relata_offered_period(const RelataTable *table, TupleTableSlot *row);
extern void relata_version_begin_row(RelataVersion *version);
extern RelataVersion relata_version_first(TimestampTz valid_from, uint8 flags);
extern void relata_version_succeed(RelataVersion *version, uint32 record);
extern bool relata_version_has_returned(const RelataVersion *version);
extern bool relata_version_was_seen(const RelataVersion *version);
extern RelataRef relata_version_origin(const RelataVersion *version, uint64 table_id);
extern TimestampTz relata_version_ceased(const RelataVersion *version);
extern TimestampTz relata_version_commit(const RelataVersion *version, uint64 table_id);
extern TimestampTz relata_version_closing_commit(const RelataVersion *version, uint64 table_id);

#endif
