/*-------------------------------------------------------------------------
 * flaws.h
 *		Find what is wrong with a live row that release 1.0 let in.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_FLAWS_H
#define RELATA_TABLE_FLAWS_H

#include "core/catalog/columns.h"
#include "core/table/dependents.h"

#define RELATA_FLAW_UNSTAMPED 0x01 /* committed, with the provisional time */
#define RELATA_FLAW_PRECISION 0x02 /* more digits than the period's columns have */
#define RELATA_FLAW_STALE 0x04	   /* a generated value is of another period */
#define RELATA_FLAW_PARTITION 0x08 /* routed by a NULL */
#define RELATA_FLAW_CHECK 0x10	   /* breaks a constraint, or fails a generated column */
#define RELATA_FLAW_COUNT 5

/* Which of a row's times the executor may have seen as NULL: any sum of these. */
#define RELATA_NULL_END 0x01
#define RELATA_NULL_START 0x02
#define RELATA_NULL_VARIANTS 4

/* For the rows of one relation, which the caller keeps open. */
typedef struct RelataFlaws
{
	Relation rel;
	AttrNumber attnums[RELATA_COLUMN_COUNT];
	RelataDependents *on_period;
	RelataDependents *on_system;
	List *generated;	  /* the numbers of the columns that are computed from the period */
	TupleTableSlot *work; /* the last variant */
	bool passes;		  /* ... and whether it passes the CHECK constraints on the period */
} RelataFlaws;

/* Is given a row with flaws, in a slot that holds its buffer. */
typedef void (*RelataFlawVisitor)(RelataFlaws *flaws, TupleTableSlot *row, int found,
								  void *argument);

extern RelataFlaws *relata_flaws_begin(Relation rel);
extern bool relata_flaws_variant(RelataFlaws *flaws, TupleTableSlot *row, int variant);
extern bool relata_flaws_has_variant(const RelataFlaws *flaws, const TupleTableSlot *row);
extern bool relata_flaws_variant_as_restored(RelataFlaws *flaws, TupleTableSlot *row);
extern bool relata_flaws_is_as_restored(RelataFlaws *flaws, TupleTableSlot *row);
extern void relata_flaws_take_variant(const RelataFlaws *flaws, TupleTableSlot *row);
extern int relata_flaws_find(RelataFlaws *flaws, TupleTableSlot *row);
extern void relata_flaws_visit(Oid relid, bool unstamped_too, RelataFlawVisitor visit,
							   void *argument);
extern const char *relata_flaw_text(int flaw);
extern void relata_flaws_end(RelataFlaws *flaws);

#endif
