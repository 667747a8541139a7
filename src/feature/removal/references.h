/*-------------------------------------------------------------------------
 * references.h
 *		The foreign keys that refer to a table from which rows are erased.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_REFERENCES_H
#define RELATA_REMOVAL_REFERENCES_H

#include "feature/removal/row_set.h"

/* One side of a foreign key. */
typedef struct RelataKeySide
{
	Oid relid;	   /* a table or a partition */
	List *columns; /* names */
} RelataKeySide;

/* An ordinary or a temporal foreign key. */
typedef struct RelataReference
{
	RelataKeySide parent;
	RelataKeySide child;
	bool temporal;
	Oid overlaps;	  /* for one with PERIOD: the function that compares the last columns */
	bool by_equality; /* are all other columns compared so? */
} RelataReference;

extern List *relata_references_to(Oid relid);
extern bool relata_fits_partition(Oid relid, TupleTableSlot *row);
extern void relata_references_check(const RelataRowSet *removed, Snapshot before);

#endif
