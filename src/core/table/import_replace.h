/*-------------------------------------------------------------------------
 * import_replace.h
 *		Live versions that a later import closes, at the time that its source gives.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_IMPORT_REPLACE_H
#define RELATA_TABLE_IMPORT_REPLACE_H

#include "utils/hsearch.h"

#include "core/catalog/tables.h"
#include "core/table/version.h"

extern HTAB *relata_import_replacements(void);
extern bool relata_import_succeeds(const RelataTable *table, const RelataVersion *old,
								   RelataVersion *next);
extern bool relata_import_closes(const RelataTable *table, RelataVersion *closed);
extern void relata_import_require_replaced(Oid relid);

#endif
