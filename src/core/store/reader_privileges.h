/*-------------------------------------------------------------------------
 * reader_privileges.h
 *		What the current user may see of the versions that a scan finds.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_READER_PRIVILEGES_H
#define RELATA_STORE_READER_PRIVILEGES_H

#include "core/store/version_scan.h"

typedef struct RelataReader RelataReader;
typedef struct RelataRowQuery RelataRowQuery;

extern RelataRowQuery *relata_row_query_plan(Oid relid);
extern bool relata_row_query_finds(const RelataRowQuery *row_query, int64 row_id, TimestampTz time,
								   Snapshot snapshot);

extern bool relata_reader_is_admitted(const RelataStoredTable *table);
extern RelataReader *relata_reader_begin(const RelataStoredTable *table, RelataVersionScan *scan);
extern void relata_reader_follow(RelataReader *reader, RelataVersionScan *scan);
extern bool relata_reader_may_read_column(const RelataReader *reader,
										  const RelataRevisionColumn *column);
extern bool relata_reader_sees_column(const RelataReader *reader,
									  const RelataRevisionColumn *column);
extern bool relata_reader_sees_own_column(const RelataReader *reader, RelataColumn column);
extern bool relata_reader_sees_all_rows(const RelataReader *reader);
extern bool relata_reader_sees_row(RelataReader *reader);
extern void relata_reader_end(RelataReader *reader);

#endif
