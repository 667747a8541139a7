/*-------------------------------------------------------------------------
 * excluded.h
 *		The columns that a table's versions leave out.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_EXCLUDED_H
#define RELATA_CATALOG_EXCLUDED_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

/* The key in the label of a table, or of a retired history. */
#define RELATA_EXCLUDED_KEY "exclude_columns"

extern List *relata_excluded_names(Oid relid);
extern void relata_excluded_names_set(Oid relid, const List *names);
extern const Bitmapset *relata_excluded_columns(Oid relid);
extern bool relata_column_is_excluded(Oid relid, const char *name);

#endif
