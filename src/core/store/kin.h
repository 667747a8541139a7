/*-------------------------------------------------------------------------
 * kin.h
 *		The row ids under which one table has kept one row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_KIN_H
#define RELATA_STORE_KIN_H

#include "core/base/id_set.h"
#include "core/store/version_scan.h"

typedef struct RelataKinJudge RelataKinJudge;

extern void relata_rows_add_kin(const RelataStoredTable *table, RelataIdSet *rows);

extern void relata_kin_note(uint64 table_id, int64 row_id, TimestampTz system_from,
							int64 origin_row_id);
extern RelataKinJudge *relata_kin_judge_begin(const RelataStoredTable *table, Snapshot snapshot);
extern void relata_kin_preserve(const RelataKinJudge *judge, const RelataVersion *version);
extern void relata_kin_judge_end(RelataKinJudge *judge);

#endif
