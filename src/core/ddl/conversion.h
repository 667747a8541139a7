/*-------------------------------------------------------------------------
 * conversion.h
 *		Show old versions in a column's new type.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_CONVERSION_H
#define RELATA_DDL_CONVERSION_H

#include "nodes/parsenodes.h"

typedef struct RelataConversion
{
	const char *column;
	int32 column_id;
	bool is_retype;		   /* or it stores the values of a virtual column */
	Expr *expression;	   /* on the columns of history; NULL if there is none */
	AttrNumber old_attnum; /* in history */
	List *added_sources;   /* the columns that it reads, and that some versions predate */
} RelataConversion;

extern bool relata_retype_keeps_values(Oid relid, const AlterTableCmd *command, const char *text);
extern RelataConversion *relata_conversion_for(Oid history, Oid relid, const AlterTableCmd *command,
											   const char *text);
extern void relata_conversions_apply(Oid history, List *conversions);

#endif
