/*-------------------------------------------------------------------------
 * dependencies.h
 *		What applications have said depends on a table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_DEPENDENCIES_H
#define RELATA_DDL_DEPENDENCIES_H

#include "nodes/pg_list.h"

extern void relata_dependencies_check(Oid relid, const List *dropped);

#endif
