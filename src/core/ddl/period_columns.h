/*-------------------------------------------------------------------------
 * period_columns.h
 *		DDL on a period of the user's own, and on columns that have relata's names.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_PERIOD_COLUMNS_H
#define RELATA_DDL_PERIOD_COLUMNS_H

#include "core/catalog/tables.h"

extern void relata_yield_name(Oid relid, const char *name);
extern void relata_declare_period(Oid relid, const List *names);
extern void relata_period_follow_rename(const RelataTable *before, const char *old_name,
										const char *new_name);

#endif
