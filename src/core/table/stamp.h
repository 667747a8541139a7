/*-------------------------------------------------------------------------
 * stamp.h
 *		Replace the provisional time by the transaction's stamp.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_STAMP_H
#define RELATA_TABLE_STAMP_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

#include "core/catalog/tables.h"
#include "core/clock/changes.h"

typedef struct RelataStamper RelataStamper;

extern RelataStamper *relata_stamper_begin(Relation rel, const RelataTable *table,
										   TimestampTz stamp, RelataChangeWriter *log);
extern void relata_stamper_add(RelataStamper *stamper, ItemPointerData tid);
extern void relata_stamper_sweep(RelataStamper *stamper);
extern void relata_stamper_end(RelataStamper *stamper);
extern void relata_stamper_count_returns(RelataStamper *history, const RelataStamper *other);
extern void relata_overwrite(Relation rel, Buffer buffer, const void *place, const void *bytes,
							 Size length);

#endif
