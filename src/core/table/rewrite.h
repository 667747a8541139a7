/*-------------------------------------------------------------------------
 * rewrite.h
 *		Heap writes of our own, which keep indexes up to date.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_REWRITE_H
#define RELATA_TABLE_REWRITE_H

#include "nodes/execnodes.h"

#include "core/table/shared_values.h"
#include "core/table/version.h"

typedef struct RelataRewriter
{
	EState *estate;
	ResultRelInfo *info;
	RelataReleased *released;
	List *references; /* triggers of the foreign keys on the columns that change */
	List *rechecked;  /* indexes whose deferrable constraints are checked at once */
	bool runs_code;	  /* may an index run code of the owner's? */
} RelataRewriter;

extern RelataRewriter *relata_rewriter_begin(Relation rel);
extern void relata_rewriter_index(RelataRewriter *rewriter, TupleTableSlot *slot);
extern void relata_rewriter_changes_only(RelataRewriter *rewriter, AttrNumber attnum);
extern void relata_rewriter_update(RelataRewriter *rewriter, TupleTableSlot *slot,
								   const AttrNumber *attnums, const RelataVersion *version);
extern void relata_rewriter_resend(RelataRewriter *rewriter, TupleTableSlot *slot);
extern void relata_rewriter_end(RelataRewriter *rewriter);
extern void relata_rewrite_period(Relation rel, TupleTableSlot *slot, const AttrNumber *attnums,
								  const RelataVersion *version);

#endif
