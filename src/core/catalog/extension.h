/*-------------------------------------------------------------------------
 * extension.h
 *		The extension's own objects in the current database.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_EXTENSION_H
#define RELATA_CATALOG_EXTENSION_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#define RELATA_SCHEMA "relata"
#define RELATA_INTERNAL_SCHEMA "relata_internal"
#define RELATA_HISTORY_SCHEMA "relata_history"
#define RELATA_TABLE_AM "relata"
#define RELATA_ADOPTED_AM "relata_adopted" /* for tables that have a companion */
#define RELATA_HISTORY_AM "relata_history"

typedef struct RelataExtension
{
	Oid schema;
	Oid internal_schema; /* InvalidOid until release 1.0 is updated */
	Oid history_schema;
	Oid table_am;
	Oid adopted_am; /* InvalidOid until release 1.0 is updated */
	Oid history_am;
} RelataExtension;

extern const RelataExtension *relata_extension(void);
extern bool relata_is_extension_schema(Oid schema);
extern Oid relata_extension_relid(const char *name);
extern Relation relata_extension_open(const char *name, LOCKMODE lockmode);
extern Relation relata_extension_open_updated(const char *name, int columns, LOCKMODE lockmode);
extern Oid relata_extension_find_function(const char *name, int nargs, const Oid *argtypes);
extern Oid relata_extension_function(const char *name, int nargs, const Oid *argtypes);
extern const char *relata_extension_function_name(Oid function);
extern void relata_extension_insert(const char *name, Datum *values, bool *nulls);

#endif
