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

typedef struct RelataAllowedDrop
{
	List *tables;
	RelataDropKind kind;
} RelataAllowedDrop;

/* Modes: the tables that a handler has prepared to lose, and the one that may lose columns. */
extern RelataAllowedDrop relata_allowed_drop;
extern Oid relata_allowed_columns_of;

extern void relata_guard_access(ObjectAccessType access, Oid catalog, Oid object, int column,
								void *arg);
extern void relata_refuse_inheritance(Oid relid);

#endif
