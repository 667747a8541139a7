/*-------------------------------------------------------------------------
 * guard.h
 *		The last line of defence: no drop or truncation loses versions unannounced.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_GUARD_H
#define RELATA_DDL_GUARD_H

#include "catalog/objectaccess.h"
#include "nodes/pg_list.h"

typedef enum RelataDropKind
{
	RELATA_DROP_RETIRES,  /* the tables that are allowed keep their history */
	RELATA_DROP_EXTENSION /* everything goes */
} RelataDropKind;

extern void relata_guard_access(ObjectAccessType access, Oid catalog, Oid object, int column,
								void *arg);
extern void relata_guard_allow_columns(Oid root);
extern void relata_guard_allow_tables(List *relids, RelataDropKind kind);
extern void relata_refuse_inheritance(Oid relid);

#endif
