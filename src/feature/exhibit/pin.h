/*-------------------------------------------------------------------------
 * pin.h
 *		Make a query read the database as it stood at one system time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_PIN_H
#define RELATA_EXHIBIT_PIN_H

#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"

/* A table that a query reads. */
typedef struct RelataPinnedTable
{
	Oid relid;
	Bitmapset *columns; /* attribute numbers */
} RelataPinnedTable;

typedef struct RelataPinning
{
	TimestampTz system_time;
	TimestampTz now;  /* for AS OF CURRENT */
	bool breaks_ties; /* will it be planned by planning.c? */

	/* What was found. */
	List *tables;
	List *basis;		/* see relata_basis_add() */
	List *definitions;	/* see relata_definition_add() */
	List *policies;		/* Strings: the SQL of those on the tables that are read under some */
	bool reads_earlier; /* does it name system times of its own? */
	bool under_policies;
} RelataPinning;

extern void relata_pin_query(Query *query, RelataPinning *pinning);

#endif
