/*-------------------------------------------------------------------------
 * find.h
 *		Find a table by name, also once it is retired.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_FIND_H
#define RELATA_CATALOG_FIND_H

#include "fmgr.h"

extern Oid relata_table_argument(FunctionCallInfo fcinfo);

#endif
