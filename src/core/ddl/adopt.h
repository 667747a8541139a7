/*-------------------------------------------------------------------------
 * adopt.h
 *		relata.adopt(), relata.adopt_schema() and relata.release().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_ADOPT_H
#define RELATA_DDL_ADOPT_H

#include "datatype/timestamp.h"

extern void relata_adopt_table(Oid relid, bool use_columns, const TimestampTz *valid_from,
							   bool reads_current);
extern void relata_release_table(Oid relid);
extern void relata_lock_as_owner(Oid relid);
extern bool relata_parse_reads(const text *reads);

#endif
